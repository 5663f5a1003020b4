LOAD 'adaptive_join';
-- What the eddy declines even when forced.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA left_to_stock;
SET search_path = left_to_stock, public;

CREATE TABLE a AS SELECT i AS id, i % 20 AS x, nullif(i % 7, 0) AS y FROM generate_series(1, 200) i;
CREATE TABLE b AS SELECT i AS id, i % 25 AS x, nullif(i % 5, 0) AS y FROM generate_series(1, 60) i;
CREATE TABLE c AS SELECT i AS id, i * 3 % 20 AS x, i % 4 AS y FROM generate_series(1, 20) i;
CREATE INDEX ON a (x);
CREATE INDEX ON b (id);
ANALYZE a, b, c;

-- The join that the cases below vary does get an eddy.
SELECT same_as_stock('SELECT * FROM a JOIN b USING (x)');

-- No join that an eddy runs
SELECT left_to_stock('SELECT * FROM a');
SELECT left_to_stock('SELECT * FROM a FULL JOIN b ON false');
SELECT left_to_stock('SELECT * FROM c, generate_series(1, c.y)');

-- Routing would change how often a volatile clause runs. The output may be volatile.
SELECT left_to_stock('SELECT * FROM a JOIN b ON a.x = b.x AND a.id + b.id > random() - 1');
SELECT left_to_stock('SELECT * FROM a JOIN b USING (x) WHERE a.id > random() - 1');
CREATE SEQUENCE calls;
SELECT same_as_stock($$SELECT nextval('calls') > 0 FROM a JOIN b USING (x)$$);

-- Anonymous records
SELECT left_to_stock('SELECT s.r FROM (SELECT id, ROW(x, y) AS r FROM a OFFSET 0) s JOIN b USING (id)');

-- A placeholder computed over several inputs
SELECT left_to_stock('SELECT * FROM a FULL JOIN
    (SELECT b.id, coalesce(b.y, c.y) AS either FROM b JOIN c USING (x)) s ON false');

-- Joins that the planner proves empty
SELECT left_to_stock('SELECT * FROM a JOIN b USING (x) WHERE false');
SELECT left_to_stock('SELECT * FROM a JOIN b USING (x) WHERE a.x = 1 AND b.x = 2');

-- Partitionwise joins whose rows are to be locked
CREATE TABLE parted (id int, x int) PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted SELECT id, x FROM a;
SELECT same_as_stock('SELECT * FROM parted p JOIN parted q USING (id)');
SET enable_partitionwise_join = on;
SELECT left_to_stock('SELECT * FROM parted p JOIN parted q USING (id) FOR UPDATE');

-- Switched off
SET adaptive_join.enabled = off;
SELECT rows_of('EXPLAIN SELECT * FROM a JOIN b USING (x)')::text LIKE '%Eddy%';

-- An anonymous record inside a placeholder, which EXPLAIN VERBOSE could not name
CREATE TABLE pairs AS SELECT i AS id, i % 10 AS x FROM generate_series(1, 30) i;
SELECT left_to_stock('SELECT ss.f FROM pairs a FULL JOIN (SELECT coalesce((s.r).f1, 0) AS f, b.id
    FROM (SELECT row(x, id) AS r, x FROM pairs OFFSET 0) s JOIN pairs b ON b.id = s.x) ss USING (id)');

SET client_min_messages = warning;
DROP SCHEMA left_to_stock CASCADE;
