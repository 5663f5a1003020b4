LOAD 'adaptive_join';
-- Joins by inequalities and by ORs, which search a SteM instead of reading it through.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA searches;
SET search_path = searches, public;

CREATE TABLE p AS
SELECT i AS id, nullif(i % 3, 2) AS k, nullif(i * 7 % 90, 14) AS t, (i * 7 % 90)::int8 AS wide,
       CASE i % 20 WHEN 0 THEN 'NaN' WHEN 1 THEN '-0' ELSE i / 4.0 END::float8 AS f,
       round(i / 3.0, i % 3) AS n, 'word number ' || i % 40 AS word, date '2020-01-01' + i AS day
FROM generate_series(1, 100) i;
CREATE TABLE s AS
SELECT i AS id, i % 2 AS k, nullif(i * 5 % 100, 10)::int2 AS lo, nullif(i * 5 % 100 + CASE i WHEN 20 THEN 70 ELSE i % 7 - 1 END, 17) AS hi,
       CASE i % 25 WHEN 0 THEN 'NaN' ELSE i / 5.0 - 1 END::float4 AS f, round(i / 4.0, 1) AS n,
       nullif('word number ' || i % 50, 'word number 3')::varchar AS word, timestamp '2020-01-01' + i * interval '20 hours' AS at
FROM generate_series(1, 120) i;
ANALYZE p, s;

-- The rows of an inner, left, semi and anti join, and whether the first was searched.
CREATE FUNCTION searched(condition text, key text) RETURNS text LANGUAGE sql
RETURN concat_ws(' ',
    same_as_stock('SELECT p.id, s.id FROM p JOIN s ON ' || condition),
    same_as_stock('SELECT p.id, s.id FROM p LEFT JOIN s ON ' || condition),
    same_as_stock('SELECT p.id FROM p WHERE EXISTS (SELECT FROM s WHERE ' || condition || ')'),
    same_as_stock('SELECT p.id FROM p WHERE NOT EXISTS (SELECT FROM s WHERE ' || condition || ')'),
    total_of('SELECT p.id, s.id FROM p JOIN s ON ' || condition, key) > 0);

SELECT condition, searched(condition, 'Range Searches') FROM unnest(ARRAY[
    'p.t < s.lo - 80', 'p.wide >= s.lo + 80', 's.lo BETWEEN p.t - 1 AND p.t + 1', 'p.t BETWEEN s.lo AND s.hi',
    'p.t > s.lo AND p.t < s.hi AND p.k = s.k', 'p.t <= s.hi AND p.t + 2 >= s.lo AND p.id <> s.id',
    'p.t > s.lo + 60 AND p.id > s.id', 's.f >= p.f AND s.f <= p.f + 0.5', 's.n > p.n AND s.n <= p.n + 0.3',
    'p.word > s.word AND p.word < s.word || ''5''', 's.at >= p.day AND s.at < p.day + 1'
]) condition;

SELECT condition, searched(condition, 'OR Searches') FROM unnest(ARRAY[
    'p.t = s.lo OR p.t = s.hi', 'p.wide IN (s.lo, s.hi, s.id)', 'p.word = s.word OR s.n = p.n OR p.f = s.f',
    '(p.t = s.lo AND p.id < 50) OR (s.k = 1 AND upper(p.word) = upper(s.word))',
    'p.k = s.k AND (p.id = s.id OR p.t = s.hi + 1)'
]) condition;

-- Not searched: an arm without an equality, a side over both, and a user's function that may be guarded.
CREATE FUNCTION root(int) RETURNS float8 IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN sqrt($1); END';
SELECT condition, searched(condition, 'OR Searches'), total_of('SELECT FROM p JOIN s ON ' || condition, 'Range Searches')
FROM unnest(ARRAY[
    'p.t = s.lo OR p.id > s.id + 95', 'p.t + s.lo < 5', 'p.id <> s.id AND p.t > root(s.id) * 8'
]) condition;

-- A run of rows is counted without being read, also where there is a third input.
\set less 'SELECT count(*) FROM p, s WHERE p.t < s.lo'
SELECT same_as_stock(:'less'), total_of(:'less', 'Lists Counted') > 0,
       same_as_stock('SELECT p.k, count(*), sum(p.t), max(q.id) FROM p, s, p q WHERE s.lo BETWEEN p.t AND p.t + 9 AND q.k = p.k GROUP BY 1');

-- A side may fail for rows that other tests keep from it.
SELECT same_as_stock('SELECT p.id, s.id FROM p LEFT JOIN s ON ' || condition) FROM unnest(ARRAY[
    'p.id = s.id OR (s.f > 0 AND p.f = ln(s.f))', 'p.id > 50 AND sqrt(p.id - 50) > s.lo',
    'p.id = s.id / 2 AND s.id < 100 + p.k AND p.t < s.id + 2147483540', 'p.id % 2 = s.k AND p.id > s.id AND p.t < 99 / (p.id - 1)'
]) condition;
SELECT fails_like_stock('SELECT count(*) FROM p JOIN s ON p.t < s.id + 2147483540');

-- Local times are not in the order of the instants that they stand for.
SET timezone = 'America/New_York';
CREATE TABLE instants AS SELECT timestamptz '2024-03-10 01:00' + i * interval '1 min' AS t FROM generate_series(1, 150) i;
CREATE TABLE clocks AS SELECT timestamp '2024-03-10 01:00' + i * interval '2 min' AS t FROM generate_series(1, 100) i;
SELECT same_as_stock('SELECT count(*) FROM instants LEFT JOIN clocks ON clocks.t < instants.t');
RESET timezone;

-- Computed values that do not fit in memory are not kept.
CREATE TABLE long AS SELECT i AS id, repeat('x', 20000) || i AS body FROM generate_series(1, 1000) i;
SELECT (eddy_of('SELECT count(*) FROM p LEFT JOIN long ON p.id = long.id OR p.word = body || ''.'' WHERE p.id < 9')
        ->> 'Peak Memory Usage')::int < 12000;

-- A parameter may change between rescans on either side.
SELECT same_as_stock('SELECT d, (SELECT sum(p.id * s.id) FROM p, s WHERE s.lo + d < p.t - 70 AND s.hi > p.id - d) FROM generate_series(0, 6) d');

-- One long interval does not make the others slow to find.
CREATE TABLE spans AS SELECT i AS id, i * 10 AS lo, CASE i WHEN 1 THEN 1000000 ELSE i * 10 + 5 END AS hi FROM generate_series(1, 5000) i;
CREATE TABLE ticks AS SELECT i * 13 AS t FROM generate_series(1, 3000) i;
ANALYZE spans, ticks;
\set stab 'SELECT t, id FROM ticks LEFT JOIN spans ON t BETWEEN lo AND hi'
SELECT cardinality(rows_of(:'stab')), total_of(:'stab', 'Rows Removed by Match Filter') < 200000;

-- The same rows when the searched input is on disk.
SET work_mem = '64kB';
SET adaptive_join.seed = 1;
SELECT cardinality(rows_of(:'stab')), total_of(:'stab', 'Range Searches') > 0, total_of(:'stab', 'Tuples Deferred') > 0;
RESET work_mem;

-- A B-tree serves a few tuples, so that the table is not read.
CREATE INDEX ON spans (lo);
\set few 'SELECT p.id, spans.id FROM p JOIN spans ON spans.lo BETWEEN p.t AND p.t + 20 WHERE p.id < 4'
SELECT same_as_stock(:'few'), rows_read(input_of(:'few', 'spans')) < 100;

SET client_min_messages = warning;
DROP SCHEMA searches CASCADE;
