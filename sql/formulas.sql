LOAD 'adaptive_join';
-- Casts, choices, floats and times that the eddy computes a batch at a time.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE SCHEMA formulas;
SET search_path = formulas, public;

-- One extreme value makes a kernel give its batch up, so only the last rows have any.
CREATE TABLE v (id serial, s int2, i int4, b int8, n numeric, p numeric(10, 2), r float4, f float8, t text, d date,
                ts timestamp);
INSERT INTO v (s, i, b, n, p, r, f, t, d, ts)
SELECT nullif(k % 41 - 20, 7), nullif(k * 37 % 1001 - 500, 11), (k * 7919 % 20001 - 10000)::int8 * 1000,
       nullif(round((k * 131 % 201 - 100) / 8.0, k % 5), 1), (k * 31 % 400 - 200) / 40.0, k % 9 / 3.0,
       nullif(k % 13 - 6, 2) / 7.0, nullif(repeat('ab', k % 7), 'abab'), nullif(date '1999-12-25' + k % 14, '2000-01-03'),
       timestamp '1999-12-30' + k * interval '97 min'
FROM generate_series(0, 99) k;
INSERT INTO v (s, i, b, n, p, r, f, t, d, ts) VALUES
    (32767, 2147483647, 9223372036854775807, 'NaN', 'NaN', 'NaN', 1e308, '', 'infinity', 'infinity'),
    (-32768, -2147483648, -9223372036854775808, 1e30, 99999999.99, '-Infinity', '-0', repeat('ab', 9000), '-infinity',
     '-infinity'),
    (-1, -1, -1, 0.000000000000000005, -0.01, 0, 1e-320, NULL, '0001-01-01 BC', '294276-12-31');
ANALYZE v;

-- Compares each row's value, first without the extremes. With them it returns stock's error.
CREATE FUNCTION computed(value text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT id, max(%s) FROM v WHERE id <= %s GROUP BY id + 0, id';
    whole text := format(query, value, 999);
BEGIN
    IF NOT eddy_of(format(query, value, 100)) ? 'Aggregates' THEN
        RAISE 'no eddy aggregates' USING DETAIL = value;
    END IF;
    PERFORM same_as_stock(format(query, value, 100));
    RETURN CASE fails_like_stock(whole) WHEN 'no error' THEN same_as_stock(whole)::text ELSE error_of(whole) END;
END $$;

-- Casts, rounding and signs
SELECT value, computed(value) FROM unnest(ARRAY[
    'i::int2', 'b::int4', 's::int8 * i', 'b::numeric', 'n::int4', 'p::int8', 'b::float8', 'n::float8', 'r::float8',
    'n::numeric(6, 1)', 'p::numeric(18, 6)', 'i::numeric(5, -1)', 'round(n, 2)', 'round(p, 1)', 'round(p, 5)',
    'round(n, -1)', 'abs(s)', 'abs(b)', 'abs(n)', '-i', '-n', '-f']) value;

-- Choices keep the scale of the branch taken, and raise no error for another.
SELECT value, computed(value) FROM unnest(ARRAY[
    'coalesce(s, i, 0)', 'coalesce(n, p) * 2', 'coalesce(t, ''none'')', 'coalesce(id, 1 / (id - id))',
    'CASE WHEN s > 0 THEN n WHEN i > 0 THEN 1.500 END', 'CASE s WHEN 1 THEN p WHEN NULL THEN 0 ELSE -p END',
    'CASE t WHEN ''ab'' THEN ''one'' WHEN '''' THEN NULL ELSE t END', 'CASE WHEN s <> 0 THEN i::int8 / s END',
    'CASE WHEN s = 0 THEN 0 WHEN 100 / s > 9 THEN 1 END', 'CASE WHEN abs(p) < 1 THEN p::numeric(2, 2) END',
    'CASE WHEN abs(f) > 0.1 THEN 1 / f END']) value;

-- Floats, dates and timestamps
SELECT value, computed(value) FROM unnest(ARRAY[
    'f + r', 'f - i', 'r * r', '(f + 1) * 10', 'f / 1e10', 'i / (f + 9)', 'd + id', 'd - 7', 'd - date ''2000-01-01''',
    'd::timestamp', 'd + interval ''36 hours''', 'ts + interval ''1 day''', 'ts - interval ''1 month''']) value;

-- A part that two aggregates share fails only for rows that reach it.
SELECT same_as_stock('SELECT sum(1000 / s) FILTER (WHERE s <> 0), sum(CASE WHEN s > 0 THEN 1000 / s END) FROM v'),
       fails_like_stock('SELECT sum(CASE WHEN s > 0 THEN 1000 / s END), sum(1000 / s) FROM v');

-- Equal numerics of different scales are one key, and a sum has the largest scale of its group.
CREATE TABLE amounts AS
SELECT k % 3 AS g, round(k % 5 / 2.0, 1 + k % 4) AS key, 999999999999999999 - k AS large,
       round(99999999999999.9 * (1 - k % 7), k % 5) AS mixed
FROM generate_series(1, 120) k;
ANALYZE amounts;
SELECT same_as_stock('SELECT trim_scale(key), count(*) FROM amounts GROUP BY key'),
       same_as_stock('SELECT key, n FROM amounts JOIN v ON n = key'),
       same_as_stock('SELECT g, count(DISTINCT key), sum(key), sum(large::numeric), sum(mixed), avg(mixed), '
                     'sum(large * key), sum(mixed * mixed) FROM amounts GROUP BY g'),
       same_as_stock('SELECT s, sum(n), sum(n * p), avg(p) FROM v GROUP BY s');

-- The value for a day or an hour is remembered after 256 tuples. Around these days some zone
-- changes its offset: by an hour, at midnight, by half an hour, by a day, or by odd seconds.
CREATE TABLE times AS
SELECT row_number() OVER () AS id, moment AS ts, moment AT TIME ZONE 'UTC' AS tz, moment::date AS d
FROM (SELECT day + step * interval '47 min'
      FROM unnest('{2021-03-14, 2021-11-07, 2018-02-18, 2021-04-03, 2011-12-30, 1883-11-18, 0001-01-01, 2000-01-01}'::timestamp[]) day,
           generate_series(-40, 60) step
      UNION ALL SELECT unnest('{infinity, -infinity, NULL, 4713-01-02 BC, 200000-01-01}'::timestamp[])) s (moment);
ANALYZE times;

CREATE FUNCTION same_in_zone(zone text, value text) RETURNS bool LANGUAGE plpgsql
SET timezone = 'UTC' SET adaptive_join.enabled = force SET adaptive_join.batch_size = 100 AS $$
DECLARE
    query text := format('SELECT %s, count(*), sum(id) FROM times GROUP BY 1', value);
BEGIN
    PERFORM set_config('timezone', zone, true);
    PERFORM assert_same_rows(rows_of(query), stock_rows(query));
    RETURN eddy_of(query) ? 'Aggregates';
END $$;
SELECT value, bool_and(same_in_zone(zone, value))
FROM unnest(ARRAY['UTC', 'America/New_York', 'America/Sao_Paulo', 'America/Havana', 'Australia/Lord_Howe',
                  'Pacific/Apia', 'Asia/Kathmandu']) zone,
     unnest(ARRAY[
    'date_trunc(''hour'', tz)', 'date_trunc(''day'', tz)', 'date_trunc(''week'', ts)', 'date_trunc(''month'', d)',
    'date_trunc(''minute'', tz)', 'extract(hour FROM tz)', 'extract(dow FROM tz)', 'extract(year FROM ts)',
    'date_part(''doy'', d)', 'extract(day FROM tz) * 100 + extract(hour FROM tz)', 'tz::date', 'ts::date',
    'to_char(d, ''YYYY-MM BC'')', 'to_char(date_trunc(''hour'', tz), ''HH24 OF'')', 'to_char(tz, ''HH24:MI'')'
]) WITH ORDINALITY v (value, place)
GROUP BY place, value ORDER BY place;

-- What is remembered does not outlast a parameter's value.
SELECT same_as_stock('SELECT p, (SELECT max(extract(doy FROM d + p)) + sum(extract(day FROM d + p)) FROM times WHERE isfinite(d)) '
                     'FROM generate_series(1, 3) p');

SET client_min_messages = warning;
DROP SCHEMA formulas CASCADE;
