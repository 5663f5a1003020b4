LOAD 'adaptive_join';
-- Semi and anti joins inside an eddy.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA semi_joins;
SET search_path = semi_joins, public;

CREATE TABLE a AS SELECT i AS id, i % 30 AS x, nullif(i % 7, 0) AS y FROM generate_series(1, 120) i;
CREATE TABLE b AS SELECT i AS id, i % 25 AS x, nullif(i % 5, 0) AS y FROM generate_series(1, 60) i;
CREATE TABLE c AS SELECT i AS id, i * 3 % 20 AS x, nullif(i % 4, 0) AS y FROM generate_series(1, 20) i;
CREATE TABLE nothing (id int, x int);
CREATE INDEX ON a (x);
CREATE INDEX ON b (id);
ANALYZE a, b, c, nothing;

-- Both forms of a query, whose rows must add up to those of the outer one.
CREATE FUNCTION both_ways(outer_query text, subquery text) RETURNS text LANGUAGE sql
RETURN same_with_roles(format('%s EXISTS (%s)', outer_query, subquery)) || ', ' ||
       same_with_roles(format('%s NOT EXISTS (%s)', outer_query, subquery));
\set a 'SELECT * FROM a WHERE'

-- Duplicates on the right do not multiply rows, and those on the left stay.
SELECT both_ways(:'a', 'SELECT FROM b WHERE b.x = a.x');
SELECT both_ways('SELECT y FROM a WHERE', 'SELECT FROM b WHERE b.x = a.x');
SELECT both_ways('SELECT * FROM c WHERE', 'SELECT FROM a WHERE a.x = c.x + 15');
SELECT both_ways(:'a', 'SELECT FROM b WHERE b.id = a.id');

-- Null, composite and cross-type keys, and an empty side
SELECT both_ways(:'a', 'SELECT FROM b WHERE b.y = a.y');
SELECT both_ways(:'a', 'SELECT FROM b WHERE b.x = a.x AND b.y = a.y');
SELECT both_ways(:'a', 'SELECT FROM b WHERE b.x::bigint = a.x');
SELECT both_ways(:'a', 'SELECT FROM nothing n WHERE n.x = a.x');

-- Values that are equal without being identical count once.
SELECT both_ways(:'a', 'SELECT FROM b WHERE round(b.x::numeric, b.id % 3) = a.x::numeric');

-- Conditions besides keys, and instead of them
SELECT both_ways(:'a', 'SELECT FROM b WHERE b.x = a.x AND b.y > 2');
SELECT both_ways(:'a', 'SELECT FROM b WHERE b.x = a.x AND b.id > a.id');
SELECT both_ways(:'a', 'SELECT FROM b WHERE b.x = a.x AND a.y > 2');
SELECT both_ways(:'a', 'SELECT FROM c WHERE c.x > a.x');
SELECT both_ways(:'a', 'SELECT FROM c WHERE c.x = a.x OR c.y = a.y');

-- Several tables on either side
SELECT both_ways('SELECT * FROM a JOIN c USING (x) WHERE', 'SELECT FROM b WHERE b.id = a.id AND b.y = c.y');
SELECT both_ways('SELECT * FROM a LEFT JOIN c USING (x) WHERE', 'SELECT FROM b WHERE b.y = c.y');
SELECT both_ways(:'a' || ' NOT EXISTS (SELECT FROM c WHERE c.id = a.id) AND', 'SELECT FROM b WHERE b.x = a.x');
SELECT both_ways(:'a', 'SELECT FROM b JOIN c USING (x) WHERE b.id = a.id');
SELECT both_ways(:'a', 'SELECT FROM b WHERE b.x = a.x AND NOT EXISTS (SELECT FROM c WHERE c.id = b.id)');

-- IN is a semi join. NOT IN is no anti join, since one null rejects every row.
SELECT same_with_roles('SELECT * FROM a WHERE x IN (SELECT x FROM b) AND y IN (SELECT y FROM c)');
SELECT same_with_roles('SELECT * FROM a JOIN b USING (id) WHERE a.y NOT IN (SELECT y FROM c)');

-- Rescans
SELECT same_with_roles($$SELECT p, (SELECT sum(id) FROM a WHERE EXISTS
    (SELECT FROM b WHERE b.x = a.x AND b.y = p)) FROM unnest('{1,1,NULL,4,9,1}'::int[]) p$$);
SELECT same_with_roles($$SELECT p, (SELECT sum(id) FROM a WHERE NOT EXISTS
    (SELECT FROM b WHERE b.x = a.x AND b.y = p)) FROM unnest('{1,1,NULL,4,9,1}'::int[]) p$$);

-- The right side of a semi join drives when it is small.
SET adaptive_join.seed = 1;
SET max_parallel_workers_per_gather = 0;
SET random_page_cost = 1.1;
SET work_mem = '16MB';
CREATE TABLE accounts AS SELECT i AS id, i % 7 AS kind FROM generate_series(1, 30000) i;
CREATE INDEX ON accounts (id);
CREATE TABLE flags AS SELECT i % 10 * 3000 + 1 AS account FROM generate_series(1, 100) i;
ANALYZE accounts, flags;
\set query 'SELECT * FROM accounts a WHERE EXISTS (SELECT FROM flags f WHERE f.account = a.id)'
SELECT same_with_roles(:'query');
SELECT rows_read(input_of(:'query', 'a')) < 5000;

-- An eddy that holds only a part of a semi join must keep the other part's values.
CREATE TABLE lows AS SELECT i AS x FROM generate_series(1, 100) i;
CREATE TABLE pairs AS SELECT i % 10 AS y, i AS w FROM generate_series(1, 50) i;
CREATE TABLE highs AS SELECT i AS z FROM generate_series(1, 10000) i;
ANALYZE lows, pairs, highs;
SELECT same_as_stock('SELECT x, z FROM lows, highs
    WHERE (x, z) IN (SELECT y, w FROM pairs) AND x + z > random()');

-- To make a subquery unique by sorting, PostgreSQL adds a column for each expression. The
-- gate keeps the eddy from doing that itself.
SET enable_hashagg = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
CREATE TABLE spans AS SELECT i AS id, i % 3000 * interval '1 day' AS span FROM generate_series(1, 6000) i;
CREATE INDEX ON spans (span);
CREATE INDEX ON highs (z);
CREATE TABLE hours AS SELECT i AS id, i % 9 * interval '24 hours' AS span FROM generate_series(1, 40) i;
ANALYZE spans, hours;
SELECT same_as_stock(query), EXISTS (SELECT FROM plan_nodes(query, false) node WHERE node ->> 'Node Type' = 'Unique')
FROM unnest(ARRAY['', 'FOR SHARE']) locking,
     format('SELECT s.id FROM spans s JOIN highs h ON h.z = s.id WHERE (SELECT true) AND (s.span, h.z & 1) IN
             (SELECT o.span, o.id & 1 FROM hours o LEFT JOIN c ON c.x = o.id) %s', locking) query;
RESET enable_hashagg;
RESET enable_hashjoin;
RESET enable_mergejoin;

-- Keys that were set aside on disk are still new when reading in turn ends.
CREATE TABLE many AS SELECT i * 7919 % 30000 + 1 AS x, i % 5 AS p FROM generate_series(1, 30000) i;
CREATE TABLE five AS SELECT i AS p FROM generate_series(0, 4) i;
ANALYZE many, five;
SET work_mem = '256kB';
SELECT same_as_stock('SELECT count(*) FROM many JOIN five USING (p) JOIN five d USING (p)
    JOIN five e USING (p) JOIN five f USING (p) WHERE x IN (SELECT id FROM accounts)');
RESET work_mem;

SET client_min_messages = warning;
DROP SCHEMA semi_joins CASCADE;
