LOAD 'adaptive_join';
-- Inputs that are read through a child plan.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA child_plans;
SET search_path = child_plans, public;

CREATE TABLE a AS SELECT i AS id, i % 20 AS x, nullif(i % 7, 0) AS y FROM generate_series(1, 200) i;
CREATE TABLE b AS SELECT i AS id, i % 25 AS x, nullif(i % 5, 0) AS y FROM generate_series(1, 60) i;
CREATE TABLE c AS SELECT i AS id, i * 3 % 20 AS x, i % 4 AS y FROM generate_series(1, 20) i;
CREATE INDEX ON a (x);
CREATE INDEX ON b (id);
ANALYZE a, b, c;

-- Views, subqueries and CTEs
CREATE VIEW flattened AS SELECT a.id, b.y FROM a JOIN b USING (x);
CREATE VIEW grouped AS SELECT x, count(*), string_agg(id::text, ',' ORDER BY id) FROM a GROUP BY x;
SELECT same_as_stock('SELECT * FROM flattened JOIN c USING (id)');
SELECT same_as_stock('SELECT * FROM grouped JOIN b USING (x)');
SELECT same_as_stock('SELECT * FROM (SELECT * FROM flattened OFFSET 0) f JOIN c USING (id)');
SELECT same_as_stock('SELECT * FROM (SELECT * FROM a ORDER BY id LIMIT 30) s JOIN b USING (x)');
SELECT same_as_stock('SELECT * FROM (TABLE a UNION ALL TABLE b) u JOIN c USING (x)');
SELECT same_as_stock('SELECT * FROM (SELECT x FROM b EXCEPT SELECT y FROM a) e JOIN c USING (x)');
SELECT same_as_stock('WITH w AS MATERIALIZED (SELECT * FROM b WHERE y > 1)
    SELECT * FROM w, w w2, c WHERE w.x = w2.id AND w2.y = c.y');

-- The working table of a recursive CTE changes between rescans.
SELECT same_as_stock('WITH RECURSIVE r (id, depth) AS (VALUES (1, 0), (2, 0)
    UNION ALL SELECT b.id, depth + 1 FROM r JOIN b ON b.x = r.id + 1 WHERE depth < 6) TABLE r');
SELECT same_as_stock('WITH RECURSIVE r (id) AS (SELECT 1
    UNION SELECT a.id FROM r, c, a WHERE c.id = r.id AND a.x = c.x) SELECT * FROM r JOIN b USING (id)');

-- Functions and VALUES
CREATE FUNCTION lists() RETURNS TABLE (id int, list int[]) LANGUAGE plpgsql STABLE AS $$
BEGIN
    FOR i IN 1..10 LOOP
        id := i;
        list := array_append(list, i);
        RETURN NEXT;
    END LOOP;
END $$;
SELECT same_as_stock('SELECT * FROM generate_series(1, 2000) g JOIN a ON a.id * 9 = g');
SELECT same_as_stock('SELECT * FROM lists() JOIN c USING (id)');
SELECT same_as_stock($$SELECT * FROM unnest('{3,3,NULL,5}'::int[]) WITH ORDINALITY u (x, n)
    JOIN (VALUES (3, 'three'), (5, NULL), (NULL, 'none')) v (x, word) USING (x) JOIN a USING (x)$$);

-- Partitions and children whose columns lie elsewhere, and whose TIDs coincide
CREATE TABLE parted (id int, x int) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (50);
CREATE TABLE parted_high (x int, gone text, id int);
ALTER TABLE parted_high DROP gone;
ALTER TABLE parted ATTACH PARTITION parted_high DEFAULT;
CREATE INDEX ON parted (id);
INSERT INTO parted SELECT id, x FROM a;
SELECT same_as_stock('SELECT p.tableoid::regclass, p, b.x FROM parted p JOIN b USING (id)');
SELECT same_as_stock('SELECT * FROM parted p JOIN c USING (x) WHERE p.id < 40');
SELECT same_as_stock('SELECT * FROM parted p JOIN c USING (x) WHERE p.id > (SELECT 150)');
SELECT same_as_stock('SELECT * FROM parted p JOIN parted q ON p.x = q.id');
CREATE TABLE parent AS SELECT id, x FROM c;
CREATE TABLE child (extra text) INHERITS (parent);
INSERT INTO child SELECT id, x, 'more' FROM b;
SELECT same_as_stock('SELECT * FROM parent JOIN b USING (id)');
SELECT same_as_stock('SELECT * FROM ONLY parent JOIN b USING (id)');

SELECT same_as_stock('SELECT * FROM a TABLESAMPLE BERNOULLI (30) REPEATABLE (1) JOIN c USING (x)')
       BETWEEN 1 AND 199;

-- Outer, semi and anti joins as inputs
SELECT same_as_stock('SELECT * FROM a LEFT JOIN b USING (id) JOIN c ON c.id = coalesce(b.x, a.y)');
SELECT same_as_stock('SELECT * FROM b FULL JOIN c USING (x) JOIN a ON a.id = coalesce(b.id, c.id)');
SELECT same_as_stock('SELECT * FROM a LEFT JOIN (SELECT id, 1 AS one FROM b) s USING (id)
    JOIN c ON c.id = coalesce(s.one, a.y)');
SELECT same_as_stock('SELECT * FROM a JOIN c USING (x) WHERE EXISTS (SELECT FROM b WHERE b.x = a.id)');
SELECT same_as_stock('SELECT * FROM a JOIN c USING (x) WHERE NOT EXISTS (SELECT FROM b WHERE b.x = a.id)');
SELECT same_as_stock('SELECT * FROM a JOIN c USING (x) WHERE a.id IN (SELECT x FROM b)');

-- Inner joins beneath them
SELECT same_as_stock('SELECT * FROM a LEFT JOIN (b JOIN c USING (x)) ON a.id = b.id');
SELECT same_as_stock('SELECT * FROM (a JOIN c USING (x)) FULL JOIN (b JOIN c c2 USING (y)) ON a.id = b.id');
SELECT same_as_stock('SELECT * FROM a LEFT JOIN
    (SELECT b.id, coalesce(b.y, 9) AS filled FROM b JOIN c USING (x)) s USING (id)');
SELECT same_as_stock('SELECT * FROM a WHERE NOT EXISTS (SELECT FROM b JOIN c USING (x) WHERE b.id = a.id)');

-- A merge join above marks and restores its position.
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT same_as_stock('SELECT * FROM c c2 LEFT JOIN (b JOIN c USING (x)) ON c2.y = b.y');
RESET enable_hashjoin;
RESET enable_nestloop;

-- Lateral pairs
SELECT same_as_stock('SELECT * FROM c, generate_series(1, c.y) g, b WHERE b.id = g + c.x');
SELECT same_as_stock('SELECT * FROM c JOIN b USING (id),
    LATERAL (SELECT max(a.id) FROM a WHERE a.x = c.x AND a.y = b.y) s');

-- A foreign table
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE numbers (id int) SERVER files OPTIONS (program 'echo 3; echo 5; echo 5');
SELECT same_as_stock('SELECT * FROM numbers n JOIN a ON a.x = n.id');
DROP FOREIGN TABLE numbers;
DROP SERVER files;
DROP EXTENSION file_fdw;

SET client_min_messages = warning;
DROP SCHEMA child_plans CASCADE;
