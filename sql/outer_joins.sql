LOAD 'adaptive_join';
-- Left and right joins inside an eddy.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA outer_joins;
SET search_path = outer_joins, public;

CREATE TABLE a AS SELECT i AS id, i % 30 AS x, nullif(i % 7, 0) AS y FROM generate_series(1, 120) i;
CREATE TABLE b AS SELECT i AS id, i % 25 AS x, nullif(i % 5, 0) AS y FROM generate_series(1, 60) i;
CREATE TABLE c AS SELECT i AS id, i * 3 % 20 AS x, nullif(i % 4, 0) AS y FROM generate_series(1, 20) i;
CREATE TABLE nothing (id int, x int);
CREATE INDEX ON a (x);
CREATE INDEX ON b (id);
ANALYZE a, b, c, nothing;

-- Hashed and looked up, with duplicate keys, null keys and empty sides
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b USING (x)');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b USING (id)');
SELECT same_with_roles('SELECT * FROM a RIGHT JOIN c ON a.x = c.x + 15');
SELECT same_with_roles('SELECT * FROM c LEFT JOIN b USING (y)');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b USING (x, y)');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN nothing USING (x)');
SELECT same_with_roles('SELECT * FROM nothing LEFT JOIN a USING (x)');

-- A condition in ON decides what matches, and never drops a preserved row.
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b ON a.x = b.x AND b.y > 2');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b ON a.x = b.x AND a.y > 2');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b ON a.x = b.x AND a.y < b.y');
SELECT same_with_roles('SELECT * FROM b LEFT JOIN c ON b.id < c.x');
SELECT same_with_roles('SELECT * FROM b LEFT JOIN c ON b.x = c.x OR b.y = c.id');
SELECT same_with_roles('SELECT * FROM b LEFT JOIN c ON b.y IS NOT DISTINCT FROM c.y');
SELECT same_with_roles('SELECT * FROM b LEFT JOIN c ON true');
SELECT same_with_roles('SELECT * FROM b LEFT JOIN c ON b.x = c.x AND (SELECT count(*) = 0 FROM a)');

-- One in WHERE sees the nulls.
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b USING (x) WHERE b.y IS NULL');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b USING (x) WHERE coalesce(b.y, 3) = a.y');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b USING (x) WHERE b.id IS NULL OR b.id > a.id');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b ON a.x = b.x WHERE b.x IS NULL');

-- Stars and chains, among inner joins
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b ON a.x = b.x LEFT JOIN c ON a.id = c.id');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b ON a.x = b.x LEFT JOIN c ON b.id = c.id');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b ON a.x = b.x LEFT JOIN c ON coalesce(b.y, 1) = c.id');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b ON a.id = b.id JOIN c ON a.x = c.x');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN b ON a.id = b.id JOIN c ON coalesce(b.x, 3) = c.x');
SELECT same_with_roles('SELECT * FROM a JOIN c ON a.x = c.x LEFT JOIN b ON b.id = a.id + c.id');
SELECT same_with_roles('SELECT * FROM (a LEFT JOIN b USING (id)) JOIN (c LEFT JOIN b d USING (id)) ON a.x = c.x');

-- A right side of several tables becomes null as a whole.
SELECT same_with_roles('SELECT * FROM a LEFT JOIN (b JOIN c USING (x)) ON a.id = b.id');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN (b LEFT JOIN c USING (x)) ON a.id = b.id');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN (b LEFT JOIN c ON coalesce(b.y, 1) = c.id) ON a.id = b.id');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN (b LEFT JOIN c USING (x)) ON a.id = coalesce(c.id, b.id)');

-- So do its constants, expressions and whole rows.
SELECT same_with_roles($$SELECT * FROM a LEFT JOIN (SELECT id, 'here' AS mark FROM b) s USING (id)$$);
SELECT same_with_roles('SELECT * FROM a LEFT JOIN (SELECT id, coalesce(y, 0) AS z FROM b) s USING (id)');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN
    (SELECT b.id, coalesce(b.y, c.y, 0) AS either FROM b JOIN c USING (x)) s USING (id)');
SELECT same_with_roles('SELECT a.id, b, b.ctid FROM a LEFT JOIN b USING (id)');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN (SELECT x, sum(id)::text FROM b GROUP BY x) s USING (x)');

-- A full join is an input.
SELECT same_with_roles('SELECT * FROM (b FULL JOIN c USING (x)) LEFT JOIN a USING (x)');
SELECT same_with_roles('SELECT * FROM a LEFT JOIN (b FULL JOIN c USING (x)) USING (x)');

-- Rescans forget which rows matched.
SELECT same_with_roles($$SELECT p, (SELECT ROW(count(*), count(b.id)) FROM a LEFT JOIN b
    ON a.x = b.x AND b.y = p) FROM unnest('{1,1,NULL,4,9,1}'::int[]) p$$);
SELECT same_with_roles($$SELECT p, (SELECT ROW(count(*), count(b.id)) FROM a LEFT JOIN b
    ON a.x = b.x AND a.y + b.y > p) FROM unnest('{1,1,NULL,4,99,1}'::int[]) p$$);

-- A selective inner join goes ahead of a left join, although stock has it last.
SET adaptive_join.seed = 1;
SET max_parallel_workers_per_gather = 0;
SET random_page_cost = 1.1;
SET work_mem = '16MB';
CREATE TABLE events AS SELECT i AS id, i % 60 AS x, i % 1000 AS kind FROM generate_series(1, 30000) i;
ANALYZE events;
SET join_collapse_limit = 2;
SELECT (eddy_of('SELECT count(b.y) FROM events e LEFT JOIN b ON b.x = e.x
    JOIN c ON c.id = e.kind') ->> 'Intermediate Tuples')::int < 10000;

SET client_min_messages = warning;
DROP SCHEMA outer_joins CASCADE;
