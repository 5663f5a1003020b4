LOAD 'adaptive_join';
-- Under an aggregate, a join costs its inputs and not its output.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA folding;
SET search_path = folding, public;

CREATE TABLE a AS SELECT i AS id, i % 6 AS x, nullif(i % 5, 0) AS y FROM generate_series(1, 30) i;
CREATE TABLE b AS SELECT i AS id, i % 5 AS x, nullif(i % 7, 0) AS y FROM generate_series(1, 25) i;
CREATE TABLE c AS SELECT i AS id, i % 6 AS x, i % 4 AS y, 'value number ' || i % 9 AS word FROM generate_series(1, 24) i;
CREATE TABLE d AS SELECT i AS id, i % 3 AS x, i % 5 AS y FROM generate_series(1, 12) i;
CREATE INDEX ON a (x);
CREATE INDEX ON c (x);
ANALYZE a, b, c, d;

-- Stock's answer, and whether lists were counted and partial results kept.
CREATE FUNCTION folded(query text) RETURNS text LANGUAGE sql
RETURN same_as_stock(query) || ' ' || (total_of(query, 'Lists Counted') > 0) || ' ' || (total_of(query, 'Partial Results') > 0);

SELECT folded('SELECT count(*) FROM a, b, c, d WHERE b.x = a.x AND c.x = a.x AND d.x = a.x');
SELECT folded('SELECT count(*), sum(a.id), sum(d.id) FROM a, b, c, d WHERE b.x = a.x AND c.x = b.y AND d.x = c.y');
SELECT folded('SELECT a.y, d.y, count(*), avg(b.id), min(word) FROM a, b, c, d WHERE b.x = a.x AND c.x = b.y AND d.x = a.y GROUP BY 1, 2');
SELECT folded('SELECT a.id, count(DISTINCT b.y), count(DISTINCT word), count(*) FROM a LEFT JOIN b ON b.x = a.y LEFT JOIN c ON c.x = a.x GROUP BY 1');
SELECT folded('SELECT a.y, count(DISTINCT d.id) FROM a JOIN b ON b.x = a.x JOIN c ON c.x = b.y JOIN d ON d.x = c.y GROUP BY 1');
SELECT folded('SELECT a.x, count(*), count(c.id) FROM a LEFT JOIN b ON b.x = a.y LEFT JOIN c ON c.x = b.y AND c.id > 5 GROUP BY 1');
SELECT folded('SELECT a.x, count(*) FROM a LEFT JOIN b ON b.x = a.y AND b.y = a.x LEFT JOIN d ON d.x = a.y WHERE coalesce(d.id, 1) < 7 GROUP BY 1');
SELECT folded('SELECT a.y, count(*) FROM a JOIN b USING (x) WHERE EXISTS (SELECT FROM c WHERE c.x = b.y AND c.id > b.id)
               AND NOT EXISTS (SELECT FROM d WHERE d.id = b.id) GROUP BY 1');
SELECT folded('SELECT a.y, count(*), sum(b.id) FROM a, b, d GROUP BY 1');

-- A condition between two inputs keeps them together.
SELECT folded('SELECT a.id, b.id, count(*) FROM a JOIN b ON b.x = a.x JOIN c ON c.x = b.y AND c.id <> a.id GROUP BY 1, 2');

-- Four inputs of 5,000 rows, with 625 million million results.
CREATE TABLE big AS SELECT i AS id, i % 2 AS x, i / 2 % 2 AS y FROM generate_series(1, 5000) i;
ANALYZE big;
\set chain 'SELECT count(*), sum(s.id), count(DISTINCT r.id) FROM big p, big q, big r, big s WHERE q.x = p.y AND r.x = q.y AND s.x = r.y'
:chain;
SET adaptive_join.seed = 1;
SELECT (eddy_of(:'chain') ->> 'Intermediate Tuples')::numeric < 10 * 5000;
RESET adaptive_join.seed;

-- Groups, distinct values and partial results that do not fit in memory.
CREATE TABLE many AS SELECT i AS id, i % 1500 AS x, nullif(i % 2000, 7) || ' is a long word' AS word, i * 1e40 AS amount
FROM generate_series(1, 4000) i;
CREATE TABLE few AS SELECT i AS id, i % 3 AS x FROM generate_series(1, 6) i;
ALTER TABLE many ADD PRIMARY KEY (id);
ANALYZE many, few;
SET work_mem = '64kB';
SELECT same_as_stock(query), (node ->> 'Group Spills')::int > 0, (node ->> 'Disk Usage')::int > 0,
       (node ->> 'Peak Memory Usage')::int < 700
FROM unnest(ARRAY[
    'SELECT word, count(*), sum(amount), min(word), avg(few.id) FROM many JOIN few ON few.x = many.id % 3 GROUP BY 1',
    'SELECT count(DISTINCT word), count(DISTINCT many.id) FROM many JOIN few ON few.x = many.id % 3',
    'SELECT many.x, count(DISTINCT word), count(DISTINCT few.id) FROM many JOIN few ON few.x = many.id % 3 GROUP BY 1',
    'SELECT many.id, word, count(DISTINCT few.id) FROM many JOIN few ON few.x = many.id % 3 GROUP BY 1'
]) query, eddy_of(query) node;
SELECT same_as_stock('SELECT few.id, count(DISTINCT p.word), count(*) FROM few JOIN many p ON p.id % 3 = few.x JOIN many q ON q.x = p.x GROUP BY 1');
SELECT same_as_stock('SELECT count(*), sum(r.id) FROM many p JOIN many q ON q.x = p.x LEFT JOIN many r ON r.word = q.word');

-- Groups that differ only in where their nulls are go to different partitions.
SELECT (eddy_of(format('SELECT count(*) FROM many JOIN few ON few.id = many.id %% 6 + 1 GROUP BY %s',
                       string_agg(format('nullif(many.id >> %s & 1, 0)', bit), ', '))) ->> 'Group Spills')::int < 150
FROM generate_series(0, 11) bit;
SELECT count(*) FROM pg_ls_tmpdir();

SET client_min_messages = warning;
DROP SCHEMA folding CASCADE;
