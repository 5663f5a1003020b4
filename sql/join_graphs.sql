LOAD 'adaptive_join';
-- Join graphs of every shape and size.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA join_graphs;
SET search_path = join_graphs, public;

CREATE TABLE a AS SELECT i AS id, i % 40 AS x, nullif(i % 7, 0) AS y FROM generate_series(1, 300) i;
CREATE TABLE b AS SELECT i AS id, i % 25 AS x, nullif(i % 5, 0) AS y FROM generate_series(1, 60) i;
CREATE TABLE c AS SELECT i AS id, i * 3 % 20 AS x, i % 4 AS y FROM generate_series(1, 20) i;
CREATE TABLE fact AS
SELECT i AS id, i * 11 % 350 AS a_id, nullif(i % 70, 3) AS b_id, 25 / (1 + i % 25) AS c_id
FROM generate_series(1, 1500) i;
CREATE TABLE nothing (id int, x int);
CREATE TABLE single AS SELECT 3 AS id, 5 AS x;
ALTER TABLE a ADD PRIMARY KEY (id);
CREATE INDEX ON b (x);
CREATE INDEX ON fact (a_id);
ANALYZE a, b, fact;

-- Pair, chain, star and snowflake
SELECT same_as_stock('SELECT * FROM a JOIN b ON a.x = b.x');
SELECT same_as_stock('SELECT * FROM a, b, c WHERE a.x = b.id AND b.x = c.id');
SELECT same_as_stock('SELECT * FROM fact f, a, b, c
    WHERE f.a_id = a.id AND f.b_id = b.id AND f.c_id = c.id AND a.y < 4 AND c.y <> 1');
SELECT same_as_stock('SELECT f.id, c.id, c2.id FROM fact f, a, b, c, c c2
    WHERE f.a_id = a.id AND f.b_id = b.id AND a.x = c.id AND b.x = c2.x');

-- One equivalence class, with and without a constant
SELECT same_as_stock('SELECT a.id, b.id, c.id FROM a, b, c WHERE a.x = b.x AND b.x = c.x');
SELECT same_as_stock('SELECT * FROM a, b, c WHERE a.x = b.x AND b.x = c.x AND c.x = 9');
SELECT same_as_stock('SELECT * FROM a, b WHERE a.x = b.x AND a.y = b.x');

-- Cycles, where a key that fails for one row can succeed for the next
SELECT same_as_stock('SELECT * FROM a, b, c WHERE a.x = b.x AND b.y = c.y AND c.x = a.y');
SELECT same_as_stock('SELECT * FROM fact f, a, b, c
    WHERE f.a_id = a.id AND a.x = b.x AND b.y = c.y AND c.id = f.c_id');
SELECT same_as_stock('SELECT * FROM fact f, a, b
    WHERE f.a_id = a.id AND a.x = b.id AND b.x > f.b_id');

-- Self-joins
SELECT same_as_stock('SELECT * FROM a, a parent, a grandparent
    WHERE a.x = parent.id AND parent.y = grandparent.id');
SELECT same_as_stock('SELECT * FROM b, b twin WHERE b.x = twin.x AND b.id <> twin.id');

-- Disconnected graphs
SELECT same_as_stock('SELECT * FROM c, c c2');
SELECT same_as_stock('SELECT * FROM a, b, c, single s WHERE a.id = b.id AND c.y = s.id');

-- Conditions other than equality
SELECT same_as_stock('SELECT * FROM b, c WHERE b.x < c.x');
SELECT same_as_stock('SELECT * FROM a, c WHERE a.id BETWEEN c.x AND c.x + c.y');
SELECT same_as_stock('SELECT * FROM b, c WHERE b.x = c.x OR b.y = c.id');
SELECT same_as_stock('SELECT * FROM b, b b2 WHERE b.y IS NOT DISTINCT FROM b2.y');
SELECT same_as_stock('SELECT * FROM b, c WHERE b.id = ANY (ARRAY[c.x, c.y])');
SELECT same_as_stock('SELECT * FROM a, b, c WHERE a.id = b.id AND b.y = c.y
    AND (a.y = 1 AND c.x < 9 OR a.y IS NULL AND c.x > 12)');

-- Keys that span inputs, and keys that turn null into a value
SELECT same_as_stock('SELECT * FROM a, b, c WHERE a.id = b.x * 20 + c.x');
SELECT same_as_stock('SELECT * FROM a, b, c, single s WHERE a.id + s.x = b.x + c.x AND b.y = c.y');
SELECT same_as_stock('SELECT * FROM b, c WHERE coalesce(b.y, 0) = c.y');

-- Composite keys
SELECT same_as_stock('SELECT * FROM a JOIN b USING (x, y)');
SELECT same_as_stock('SELECT * FROM a, b, c WHERE a.x = b.x AND a.y = c.y AND b.id = c.id');

-- Empty inputs, inputs filtered to nothing, and keys that are all null
SELECT same_as_stock('SELECT * FROM a, b, nothing n WHERE a.x = b.x AND b.id = n.id');
SELECT same_as_stock('SELECT * FROM a, nothing');
SELECT same_as_stock('SELECT * FROM a JOIN b USING (x) WHERE b.id < 0');
SELECT same_as_stock('SELECT * FROM a JOIN b USING (y) WHERE b.id % 5 = 0');

-- Fan-out beyond a batch, and output without columns
SELECT same_as_stock('SELECT count(*), sum(f.id * c.id) FROM fact f, c, single s
    WHERE f.id / 2000 = c.id / 2000 AND c.y = s.id');
SELECT same_as_stock('SELECT FROM a JOIN b USING (x)');

-- What stands above the join
SELECT same_as_stock('SELECT b.y, count(*), max(a.id) FROM a JOIN b USING (x) GROUP BY 1');
SELECT same_as_stock($$SELECT a.id + b.id, 'v' || a.y, generate_series(1, b.y)
    FROM a JOIN b USING (id)$$);
SELECT same_as_stock('SELECT a.id, b.id FROM a JOIN b USING (x) ORDER BY 1 DESC, 2 LIMIT 9');
SELECT same_as_stock('SELECT count(*) FROM (SELECT FROM a JOIN b USING (x) LIMIT 5) s');
SELECT same_as_stock('SELECT a.id, rank() OVER (ORDER BY b.y) FROM a JOIN b USING (id)');

-- Many inputs go into one eddy, whatever the collapse limits and GEQO do.
CREATE TABLE ring AS SELECT i AS id, i % 6 + 1 AS next FROM generate_series(1, 6) i;
CREATE INDEX ON ring (id);
ANALYZE ring;
CREATE FUNCTION chain(inputs int) RETURNS text LANGUAGE sql RETURN
    (SELECT format('SELECT r1.id, r%s.id FROM ring r1 ', inputs) || string_agg(
        format('JOIN ring r%s ON r%1$s.id = r%s.next', i, i - 1), ' ' ORDER BY i)
     FROM generate_series(2, inputs) i);
CREATE FUNCTION comma_list(inputs int) RETURNS text LANGUAGE sql RETURN
    (SELECT format('SELECT r1.id, r%s.id FROM ring r1, %s WHERE %s', inputs,
        string_agg('ring r' || i, ', ' ORDER BY i),
        string_agg(format('r%s.id = r%s.next', i, i / 2), ' AND ' ORDER BY i))
     FROM generate_series(2, inputs) i);
SET geqo_effort = 1;
SET geqo_generations = 1;
SELECT label, same_as_stock(query), eddies_run(query),
       (SELECT count(*) FROM plan_nodes(query, false) node
        WHERE node ->> 'Node Type' IN ('Nested Loop', 'Hash Join', 'Merge Join')) AS stock_joins
FROM (VALUES ('chain of 10', chain(10)), ('chain of 64', chain(64)), ('chain of 65', chain(65)),
             ('chain of 100', chain(100)), ('tree of 64', comma_list(64))) v (label, query);

SET client_min_messages = warning;
DROP SCHEMA join_graphs CASCADE;
