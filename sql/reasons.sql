LOAD 'adaptive_join';
-- At DEBUG1 the planner says why it leaves a join to PostgreSQL.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA reasons;
SET search_path = reasons, public;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE towns (id int PRIMARY KEY, name text);
CREATE TABLE people (id int PRIMARY KEY, town int, value text);
INSERT INTO towns SELECT i, 't' || i FROM generate_series(1, 20) i;
INSERT INTO people SELECT i, i % 20 + 1, CASE i % 20 WHEN 0 THEN i::text ELSE 'text' END
FROM generate_series(1, 20000) i;
CREATE TABLE prices AS SELECT i::money AS price FROM generate_series(1, 100) i;
CREATE TABLE parted (id int) PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ANALYZE towns, people, prices, parted;

-- Plans a query under the default "enabled", and tells whether it has an eddy.
CREATE FUNCTION plan(query text) RETURNS boolean LANGUAGE plpgsql SET client_min_messages = debug1 AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan LIKE '%"Eddy"%';
END $$;

-- A join that gets an eddy has no message.
SELECT plan('SELECT * FROM people p JOIN towns t ON t.id = p.town');

-- Nothing says that the first rows have a match, so a limit does not make this safe.
SELECT plan('SELECT * FROM people p JOIN people q ON q.id = p.id / 2 ORDER BY p.id LIMIT 5');

-- Aggregates that are left above an eddy, and subqueries that may be read only in part.
SELECT plan('SELECT sum(p.id + random()) FROM people p JOIN towns t ON t.id = p.town');
CREATE TABLE numbers AS SELECT i AS id FROM generate_series(1, 60) i;
CREATE TABLE others (LIKE people INCLUDING INDEXES);
INSERT INTO others TABLE people;
ANALYZE numbers, others;
\set totals '(SELECT id, sum(q.town) FROM people p JOIN others q USING (id) GROUP BY id)'
SET enable_hashjoin = off;
SET enable_hashagg = off;
SET enable_nestloop = off;
SELECT plan('WITH s AS MATERIALIZED (' || :'totals' || ' UNION ALL SELECT 0, 0) TABLE s ORDER BY 2 LIMIT 1');
SELECT plan('WITH s AS MATERIALIZED ' || :'totals' || ' SELECT FROM s LIMIT 1');
SELECT plan('SELECT * FROM numbers JOIN (' || :'totals' || ' OFFSET 1) s USING (id)');
RESET enable_hashjoin;
RESET enable_hashagg;
RESET enable_nestloop;

-- An eddy could run, but would gain nothing or do harm. A lower join may get one.
SELECT plan('SELECT * FROM people p JOIN people q ON q.id = p.id + 1 WHERE p.id = 7');
SELECT plan('SELECT * FROM people p LEFT JOIN people q ON q.id = p.id + 1 ORDER BY p.id LIMIT 5');
SELECT plan('SELECT * FROM prices a JOIN prices b USING (price)');
SELECT plan('SELECT * FROM people p JOIN people q ON q.id = p.id + 1 ORDER BY p.id LIMIT 5');

-- It could not.
SELECT plan('SELECT * FROM towns a FULL JOIN towns b ON false');
SELECT plan('SELECT * FROM towns t, generate_series(1, t.id)');
SELECT plan('SELECT * FROM people p JOIN towns t ON t.id = p.town AND p.id + t.id > random()');
SELECT plan('SELECT * FROM people p JOIN towns t ON t.id = p.town WHERE p.id > random()');
SELECT plan('SELECT s.r FROM (SELECT id, ROW(id, name) AS r FROM towns OFFSET 0) s JOIN towns t USING (id)');

-- Settings ask for another plan.
SET enable_partitionwise_join = on;
SELECT plan('SELECT * FROM parted a JOIN parted b USING (id) FOR UPDATE');
SET join_collapse_limit = 1;
SELECT plan('SELECT * FROM towns a JOIN towns b USING (name) JOIN towns c USING (name)');

-- Switched off, the extension says nothing.
SET adaptive_join.enabled = off;
SELECT plan('SELECT * FROM prices a JOIN prices b USING (price)');

SET client_min_messages = warning;
DROP SCHEMA reasons CASCADE;
