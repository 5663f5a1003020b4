LOAD 'adaptive_join';
-- Clauses and arithmetic that the eddy evaluates by itself, on awkward values.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA kernels;
SET search_path = kernels, public;

-- One extreme value makes a kernel give its batch up, so each test also runs without those.
CREATE TABLE v (id serial, kind int, s int2, i int4, b int8, n numeric, m numeric, t text, c char(12), d date);
INSERT INTO v (kind, s, i, b, n, m, t, c, d)
SELECT 0, nullif(k % 41 - 20, 7), nullif(k * 37 % 1001 - 500, 11), (k * 7919 % 20001 - 10000)::int8 * 1000,
       round((k * 131 % 2001 - 1000) / 7.0, k % 7), nullif(round(k % 23 * 1000 / 3.0, k % 3), 0),
       nullif(translate((k * k)::text, '0123456789', 'aäbab_%€ c'), 'ä'), translate((k * k * k % 70000)::text, '0123', 'ab a'),
       nullif(date '1999-12-25' + k % 14, '2000-01-03')
FROM generate_series(0, 299) k;
INSERT INTO v (kind, s, i, b, n, m, t, c, d) VALUES
    (1, 32767, 2147483647, 9223372036854775807, 'NaN', 'Infinity', '', '', 'infinity'),
    (1, -32768, -2147483648, -9223372036854775808, 1e30, 1e-30, repeat('ab', 9000), 'abababababab', '-infinity'),
    (1, -1, -1, -1, 9999999999999999, 0.000000000000000001, 'abab', 'a', '0001-01-01 BC'),
    (1, 0, 0, 0, -0.00, 10000.0000, NULL, NULL, '5000000-01-01');
CREATE TABLE kinds AS SELECT generate_series(0, 1) AS kind;
ANALYZE v, kinds;

CREATE FUNCTION passing(clause text) RETURNS text LANGUAGE sql
RETURN same_as_stock(format('SELECT id FROM v JOIN kinds USING (kind) WHERE id <= 300 AND (%s)', clause)) || ' '
    || same_as_stock(format('SELECT id FROM v JOIN kinds USING (kind) WHERE %s', clause));
CREATE FUNCTION computed(value text) RETURNS int LANGUAGE sql
RETURN same_as_stock(format('SELECT id, max(%s) FROM v JOIN kinds USING (kind) WHERE id <= 300 GROUP BY id', value));

-- LIKE
SELECT pattern, passing(format('t LIKE %L', pattern)), passing(format('c NOT LIKE %L', pattern))
FROM unnest(ARRAY['', '%', '%%', 'abab', 'ab%', '%ab', 'ab%ab', '%ä%', '%b%%a%€%', '%a %', '% ', 'a_%', '%\%%']) pattern;

-- IN and NOT IN
SELECT clause, passing(clause) FROM unnest(ARRAY[
    'i IN (-1, -463, 18, 2147483647)', 's IN (-1, 3, 100000)', 'b NOT IN (0, -1, -2081000)', 'i NOT IN (18, NULL)',
    'i = ANY (''{}'')', 'i <> ALL (''{}'')', 'i <> ANY (''{18, 55}'')', 'i = ANY (NULL::int[])',
    't IN (''a'', ''b'', '''', repeat(''ab'', 9000))', 'c IN (''a  '', ''b'', ''abababababab'')', 'c NOT IN (''a'', ''8'')',
    'd IN (''2000-01-01'', ''infinity'')']) clause;
SELECT same_as_stock('SELECT k, (SELECT count(*) FROM v JOIN kinds USING (kind) WHERE s IN (k, k + 1, 19))
                      FROM generate_series(5, 8) k');

-- Dates against timestamps
SELECT op, passing(format('d %s timestamp ''1999-12-31''', op)), passing(format('d %s timestamp ''1999-12-31 12:00''', op)),
       passing(format('timestamp ''2000-01-02 00:00:01'' %s d', op)), passing(format('d %s timestamp ''infinity''', op))
FROM unnest(ARRAY['<', '<=', '=', '<>', '>=', '>']) op;

-- AND and OR keep their order, and null is not true.
SELECT clause, passing(clause) FROM unnest(ARRAY[
    's < 0 AND t LIKE ''a%'' OR i > 400 OR m IS NULL AND (s = 3 OR d > ''2000-01-05'')',
    's = 0 OR 100 / s > 10', 'NOT (s > 0 OR i > 0)']) clause;

-- Arithmetic gives the same digits.
SELECT clause, passing(clause) FROM unnest(ARRAY[
    'n > 17.5', 'n = 0', 'n * 1000 <= m', 'm <> 1000.000000', 'n < 1e-20', 'i % 7 = s % 3', 'b / 3000 > i']) clause;
SELECT value, computed(value) FROM unnest(ARRAY[
    'n + m', 'n - m', 'n * m', 'n * (1 - m) * (1 + n)', 'n * 0', 'n - n', 'i * n', 'b::numeric', 'n * 0.0001', 'm * 100000000',
    'b * b * n', 'n * n * n * n', 's * s', 'i / 7', 'i % -7', 'b - i + s', 'extract(year FROM d)',
    'CASE WHEN s > 0 THEN n WHEN i > 0 THEN 1.50 END', 'CASE WHEN s <> 0 THEN i / s ELSE -1 END',
    'CASE WHEN s = 0 THEN 0 WHEN i / s > 1 THEN m ELSE 2 END']) value;
SELECT same_as_stock('SELECT extract(year FROM d), max(n + m), min(n * 2) FROM v JOIN kinds USING (kind) GROUP BY 1');

-- What has no columns is computed once, unless it is volatile or no row reaches it.
SELECT computed('CASE WHEN id < 0 THEN i + 1 / (SELECT 0) ELSE i END'), passing('id > 0 OR i > 1 / (SELECT 0)');
CREATE SEQUENCE counter;
SELECT same_as_stock('SELECT count(DISTINCT id * 0 + nextval(''counter'')) FROM v JOIN kinds USING (kind)');

-- Floats, and padded strings
CREATE TABLE f AS
SELECT row_number() OVER () AS id, 0 AS kind, x::float4 AS single, y::float8 AS double
FROM unnest('{NaN,-Infinity,-0,0,0.1,Infinity,NULL}'::text[]) x, unnest('{NaN,-Infinity,-0,0.1,Infinity,NULL}'::text[]) y;
SELECT op, same_as_stock(format('SELECT id FROM f JOIN kinds USING (kind) WHERE single %s double', op)),
       same_as_stock(format('SELECT id FROM f JOIN kinds USING (kind) WHERE ''NaN'' %s single', op)),
       passing(format('c %s ''a  ''', op))
FROM unnest(ARRAY['<', '=', '<>', '>=']) op;

-- An empty vector has a dimension, unlike an empty array. "<> ALL" of it is true even for a null.
SELECT same_as_stock(format('SELECT id FROM v JOIN kinds USING (kind) WHERE s <> ALL (%s)', list))
FROM unnest(ARRAY[$$''::int2vector$$, $$'{}'::int2[]$$, $$'1 2'::int2vector$$]) list;

-- And the same errors.
SELECT value, fails_like_stock(format('SELECT max(%s) FROM v JOIN kinds USING (kind)', value))
FROM unnest(ARRAY['s * s', 'i + 1', 'b - 1', 'b / -1', 'i % s']) value;

SET client_min_messages = warning;
DROP SCHEMA kernels CASCADE;
