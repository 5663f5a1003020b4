LOAD 'adaptive_join';
-- Full joins inside an eddy.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA full_joins;
SET search_path = full_joins, public;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE a AS SELECT i AS id, i % 30 AS x, nullif(i % 7, 0) AS y FROM generate_series(1, 120) i;
CREATE TABLE b AS SELECT i + 90 AS id, i % 25 + 15 AS x, nullif(i % 9, 0) AS y FROM generate_series(1, 60) i;
CREATE TABLE c AS SELECT i AS id, i * 3 % 50 AS x, nullif(i % 4, 0) AS y FROM generate_series(1, 20) i;
CREATE TABLE nothing (id int, x int);
CREATE INDEX ON a (x);
CREATE INDEX ON b (id);
ANALYZE a, b, c, nothing;

-- Unique, duplicate and null keys, and empty sides
SELECT same_with_roles('SELECT * FROM a FULL JOIN b USING (id)');
SELECT same_with_roles('SELECT * FROM b FULL JOIN a USING (x)');
SELECT same_by_default('SELECT * FROM a FULL JOIN b USING (y)');
SELECT same_by_default('SELECT * FROM a FULL JOIN b USING (x, y)');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b ON coalesce(a.y, 8) = coalesce(b.y, 1)');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b ON a.y::numeric = b.y / 2.0 AND a.x::text = b.x::text');
SELECT same_as_stock('SELECT * FROM a FULL JOIN nothing USING (x)');
SELECT same_as_stock('SELECT * FROM (SELECT * FROM a WHERE id + 0 < 0 OR x + 0 < 0) a FULL JOIN c USING (y)');
SELECT same_as_stock('SELECT * FROM (SELECT * FROM a WHERE false) a FULL JOIN b USING (y)');
SELECT same_as_stock('SELECT FROM a FULL JOIN b USING (x)');

-- The stored side is read whole, though it has an index on its key.
SELECT input -> 'Access Methods', input -> 'Rows Hashed', input -> 'Rows Without a Match'
FROM input_of('SELECT * FROM a FULL JOIN b USING (id)', 'b') input;

-- A condition in ON decides what matches, and drops no row of either side.
SELECT same_by_default('SELECT * FROM a FULL JOIN b ON a.x = b.x AND a.y < b.y');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b ON a.id = b.id AND a.y = 1');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b ON a.x = b.x AND b.y = 1');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b ON a.x = b.x AND (a.y = b.y OR a.id = b.id)');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b ON a.x = b.x AND (SELECT false)');

-- One in WHERE comes afterwards: a row whose only match it drops is not unmatched.
SELECT same_by_default('SELECT * FROM a FULL JOIN b USING (id) WHERE a.id IS NULL OR b.id IS NULL');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b USING (id) WHERE a.y IS NULL');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b USING (id) WHERE b.y IS NULL');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b USING (x) WHERE coalesce(a.y, 1) = coalesce(b.y, 1)');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b USING (x) WHERE x > 25');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b USING (x) WHERE now() IS NOT NULL');

-- A one-time filter empties only its own side.
SELECT same_as_stock('SELECT * FROM (SELECT * FROM a WHERE now() IS NULL) a FULL JOIN b USING (x)');
SELECT same_as_stock('SELECT * FROM a FULL JOIN (SELECT * FROM b WHERE now() IS NULL) b USING (x)');

-- Values that a side computes, and whole rows, become null too.
SELECT same_as_stock('SELECT * FROM (SELECT x, 1 AS one FROM a) a FULL JOIN
    (SELECT x, coalesce(y, 0) AS z FROM b) b USING (x)');
SELECT same_as_stock('SELECT a, b, a.ctid, b.tableoid IS NULL FROM a FULL JOIN b USING (id)');

-- Joins beneath and above have eddies of their own.
SELECT same_by_default('SELECT * FROM (a JOIN c USING (x)) FULL JOIN (b LEFT JOIN c d USING (y)) ON a.id = b.id');
SELECT same_with_roles('SELECT * FROM a FULL JOIN b USING (x) FULL JOIN c USING (x)');
SELECT same_with_roles('SELECT * FROM c LEFT JOIN (a FULL JOIN b USING (x)) USING (x)');

-- In place of a merge, the smaller side is stored.
SET enable_hashjoin = off;
SELECT same_as_stock('SELECT * FROM a FULL JOIN b USING (y)');
SELECT input_of(query, 'b') ? 'Rows Without a Match'
FROM unnest(ARRAY['SELECT * FROM a FULL JOIN b USING (y)', 'SELECT * FROM b FULL JOIN a USING (y)']) query;
RESET enable_hashjoin;

-- Aggregates are computed in the eddy, but nothing is folded.
SELECT same_by_default('SELECT count(*) FROM a FULL JOIN b USING (x)');
SELECT same_as_stock('SELECT a.y, count(*), sum(b.id) FROM a FULL JOIN b USING (x) GROUP BY a.y');
SELECT same_as_stock('SELECT x, count(a.id), count(DISTINCT b.y), min(a.y) FROM a FULL JOIN b USING (x) GROUP BY x');
SELECT eddy_of('SELECT count(*) FROM a FULL JOIN b USING (x)') ? 'Aggregates';

-- Limits, and rescans that change either side, the matches, or nothing
SELECT same_as_stock('SELECT count(*) FROM (SELECT * FROM a FULL JOIN b USING (id) LIMIT 130) s');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b USING (id) ORDER BY b.id DESC NULLS LAST, a.id LIMIT 40');
SELECT same_as_stock('SELECT (SELECT sum(coalesce(a.id, 1000) + coalesce(b.id, 0))
    FROM (SELECT * FROM a WHERE y <> c.y) a FULL JOIN b USING (y)) FROM c');
SELECT same_as_stock('SELECT (SELECT sum(coalesce(a.id, 1000) + coalesce(b.id, 0))
    FROM a FULL JOIN (SELECT * FROM b WHERE x < c.x) b USING (y)) FROM c');
SELECT same_as_stock('SELECT (SELECT count(*) FROM a FULL JOIN b ON a.y = b.y AND b.x < c.x) FROM c');
SELECT same_as_stock('SELECT id FROM c WHERE EXISTS
    (SELECT FROM a FULL JOIN b USING (id) WHERE a.id IS NULL AND coalesce(b.x, 0) = c.x OFFSET 0)');

-- An error comes if it does in stock's plan, also for a row of nulls.
SELECT fails_like_stock('SELECT * FROM a FULL JOIN b USING (id) WHERE 1 / coalesce(a.id, 0) = 0');
SELECT same_as_stock('SELECT * FROM a FULL JOIN b ON a.id = b.id AND 1000 / (a.id - 1) > 9');

-- Returns the number of rows that a cursor gives, provided that they are stock's.
CREATE FUNCTION same_by_cursor(query text) RETURNS int LANGUAGE plpgsql
SET adaptive_join.enabled = force AS $$
DECLARE
    source refcursor;
    r record;
    result text[] := '{}';
BEGIN
    OPEN source FOR EXECUTE query;
    LOOP
        FETCH source INTO r;
        EXIT WHEN NOT FOUND;
        result := array_append(result, r::text);
    END LOOP;
    PERFORM assert_same_rows(result, stock_rows(query));
    RETURN cardinality(result);
END $$;
SELECT same_by_cursor('SELECT * FROM a FULL JOIN b USING (y)');

-- No partition is pruned, and a partitionwise join has an eddy for each.
CREATE TABLE p (LIKE a) PARTITION BY RANGE (id);
CREATE TABLE p_low PARTITION OF p FOR VALUES FROM (0) TO (100);
CREATE TABLE p_high PARTITION OF p FOR VALUES FROM (100) TO (200);
CREATE TABLE q (LIKE b) PARTITION BY RANGE (id);
CREATE TABLE q_low PARTITION OF q FOR VALUES FROM (0) TO (100);
CREATE TABLE q_high PARTITION OF q FOR VALUES FROM (100) TO (200);
INSERT INTO p TABLE a;
INSERT INTO q TABLE b;
ANALYZE p, q;
SELECT same_as_stock('SELECT * FROM (SELECT * FROM a WHERE id < 95) a FULL JOIN q USING (id)');
SET enable_partitionwise_join = on;
SELECT same_with_roles('SELECT * FROM p FULL JOIN q USING (id) WHERE p.y IS DISTINCT FROM 1');
SELECT same_with_roles('SELECT q.y, count(*), sum(p.x) FROM p FULL JOIN q USING (id) GROUP BY q.y');
RESET enable_partitionwise_join;

-- Workers do not share a full join, but each may run it as an input of theirs.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT eddy_of('SELECT * FROM a FULL JOIN b USING (x)') -> 'Parallel Aware';
SELECT same_as_stock('SELECT count(*), sum(c.id) FROM (a FULL JOIN b USING (x)) JOIN c USING (x)');
SET max_parallel_workers_per_gather = 0;

-- Spilling: partitions, one key that takes several portions, and more null keys than fit
CREATE TABLE many AS SELECT i AS id, nullif(i * 7 % 4000, 21) AS x FROM generate_series(1, 5000) i;
CREATE TABLE spread AS SELECT i AS id, nullif(i * 3 % 5000, 9) AS x, 'row ' || i AS note
FROM generate_series(1, 2500) i;
CREATE TABLE skewed AS SELECT i AS id, CASE WHEN i % 6 = 0 THEN i ELSE 7 END AS x FROM generate_series(1, 3000) i;
CREATE TABLE sparse AS SELECT i AS id, CASE WHEN i % 100 = 0 THEN i END AS x, 'row ' || i AS note
FROM generate_series(1, 2500) i;
ANALYZE many, spread, skewed, sparse;
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
SET enable_mergejoin = off;

-- Says whether the query uses temporary files, provided that its rows have stock's checksum.
CREATE FUNCTION spills(query text) RETURNS boolean LANGUAGE sql
RETURN same_as_stock(format('SELECT count(*), sum(hashtext(q::text)) FROM (%s OFFSET 0) q', query)) = 1
    AND (eddy_of(query) ->> 'Disk Usage')::int > 0;

SELECT spills('SELECT * FROM many FULL JOIN spread USING (x)');
SELECT spills('SELECT * FROM many m FULL JOIN skewed s ON m.x = s.x AND (m.id + s.id) % 3 = 0');
SELECT spills('SELECT * FROM many FULL JOIN sparse USING (x)');

-- No tuple comes to most partitions, or to any.
SELECT spills('SELECT * FROM (SELECT * FROM many WHERE (id < 3) IS NOT DISTINCT FROM true) m FULL JOIN spread USING (x)');
SELECT spills('SELECT * FROM (SELECT * FROM many WHERE (id < 0) IS NOT DISTINCT FROM true) m FULL JOIN spread USING (x)');

-- A parent that wants first rows has the partitions loaded several times.
SELECT spills('SELECT * FROM many FULL JOIN spread USING (x) LIMIT 6000');
SELECT same_by_cursor('SELECT * FROM many FULL JOIN spread USING (x)');
SELECT spills('SELECT (SELECT count(*) FROM many m FULL JOIN sparse s ON m.x = s.x AND m.id > 1000 * c.id)
    FROM c WHERE id < 3');
SELECT spills('SELECT (SELECT count(*) FROM many m FULL JOIN spread s ON m.x = s.x AND m.id > 1000 * c.id)
    FROM c WHERE id < 3');

-- What is left to PostgreSQL, and why
CREATE FUNCTION has_eddy(query text) RETURNS boolean LANGUAGE plpgsql SET client_min_messages = debug1 AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan LIKE '%"Eddy"%';
END $$;
SELECT has_eddy('SELECT * FROM (SELECT * FROM a WHERE now() IS NULL) a FULL JOIN b USING (x)');
SELECT has_eddy('SELECT * FROM many FULL JOIN spread USING (x)');
SELECT has_eddy('SELECT * FROM many FULL JOIN spread USING (x) LIMIT 10');
RESET work_mem;
RESET hash_mem_multiplier;
RESET enable_mergejoin;
SET adaptive_join.enabled = force;
SELECT has_eddy('SELECT * FROM a FULL JOIN b ON false');
SELECT has_eddy('SELECT * FROM a FULL JOIN b ON a.x::money = b.x::money');
SELECT has_eddy('SELECT * FROM (SELECT * FROM a WHERE 1000 / (id - 100) <> 0 OR x > 0) a FULL JOIN c USING (x) LIMIT 1');
SELECT has_eddy('SELECT * FROM (SELECT x, coalesce(1 / (id - 100), 0) FROM a) a FULL JOIN c USING (x) LIMIT 1');
SELECT has_eddy('SELECT * FROM (SELECT x, random() FROM a) a FULL JOIN b USING (x)');
SELECT has_eddy('UPDATE c SET y = 0 FROM a FULL JOIN b USING (x) WHERE c.x = coalesce(a.id, b.id)');

SET client_min_messages = warning;
DROP SCHEMA full_joins CASCADE;
