LOAD 'adaptive_join';
-- Aggregates that an eddy computes: their values, errors and permissions.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE SCHEMA aggregates;
SET search_path = aggregates, public;

CREATE TABLE a (id int PRIMARY KEY, k int, g int, name text);
INSERT INTO a SELECT i, nullif(i % 12, 5), nullif(i % 4, 3), nullif('name number ' || i % 5, 'name number 2')
FROM generate_series(1, 60) i;
CREATE TABLE b AS
SELECT i AS id, i % 10 AS k, nullif(i % 7, 0)::int2 AS small, i * 1000003 AS medium,
       9223372036854775807 - i AS large, round(i / 7.0 - 4, i % 4) AS amount,
       nullif(i % 9, 0) * 0.25::float4 AS single, i * -0.5::float8 AS double,
       nullif(i % 5, 0) > 1 AS flag, md5((i % 11)::text) AS word, date '2020-01-01' + i AS day
FROM generate_series(1, 80) i;
CREATE TABLE c AS SELECT i AS id, i % 8 AS k, nullif(i % 6, 0) AS v FROM generate_series(1, 40) i;
CREATE TABLE nothing (k int, v numeric);
ANALYZE a, b, c, nothing;

-- The number of groups, provided that the eddy computes them and that they are stock's.
CREATE FUNCTION aggregated(query text) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM plan_nodes(query, false) node WHERE node ? 'Aggregates') THEN
        RAISE 'no eddy aggregates' USING DETAIL = query;
    END IF;
    RETURN same_as_stock(query);
END $$;

-- Each function, with and without groups, in a branch and beside one.
SELECT functions, aggregated(format('SELECT %s FROM a JOIN b USING (k) JOIN c USING (k)', functions)),
       aggregated(format('SELECT a.g, %s FROM a LEFT JOIN b USING (k) JOIN c USING (k) GROUP BY 1', functions)),
       aggregated(format('SELECT b.id, %s FROM a JOIN b USING (k) JOIN c USING (k) GROUP BY 1', functions))
FROM unnest(ARRAY[
    'count(*), count(small), count(word), count(1), count(NULL)',
    'sum(small), sum(medium), sum(large), sum(2)',
    'avg(small), avg(medium), avg(large)',
    'sum(amount), avg(amount), sum(amount / 3), sum(amount * 1e70), avg(amount * 1e-70)',
    'sum(single), sum(double), avg(single), avg(double)',
    'min(small), max(large), min(word), max(day), max(double), min(ARRAY[small])',
    'bool_and(flag), bool_or(flag), every(small > 0)',
    'count(DISTINCT small), count(DISTINCT word), count(DISTINCT amount), count(DISTINCT c.v)',
    'count(*) FILTER (WHERE flag), sum(c.v) FILTER (WHERE c.id > 9), max(word) FILTER (WHERE a.g = 1)',
    'count(DISTINCT word) FILTER (WHERE flag), sum(small * c.v), sum(a.id + c.v)'
]) functions;

-- Groups.
SELECT clause, aggregated('SELECT ' || replace(clause, 'FROM', 'FROM a JOIN b USING (k) LEFT JOIN c ON c.k = b.small'))
FROM unnest(ARRAY[
    'a.name, count(*) FROM GROUP BY 1',
    'a.name, a.g, b.flag, c.v, sum(amount) FROM GROUP BY 1, 2, 3, 4',
    'a.g + c.v, upper(word), count(DISTINCT b.id) FROM GROUP BY 1, 2',
    'a.id, a.name, max(c.v) FROM GROUP BY a.id',
    'a.g, b.single FROM GROUP BY 1, 2',
    'a.k, b.k, count(*) FROM GROUP BY 1, 2',
    'a.g FROM GROUP BY 1 HAVING sum(c.v) > (SELECT 200 * a.g) AND min(word) < ''z''',
    'count(*) FROM HAVING count(*) < 0',
    'b.k FROM GROUP BY 1 HAVING sum(medium) / sum(b.k) > 1 AND sum(b.k) <> 0',
    'a.g, rank() OVER (ORDER BY count(*), a.g), generate_series(1, 2) FROM GROUP BY 1',
    'a.g, count(*) FROM WHERE a.g = 1 GROUP BY 1',
    'a.g, count(*) FROM WHERE a.g = 9 GROUP BY 1'
]) clause;

-- No tuples make one group only without GROUP BY.
SELECT aggregated('SELECT count(*), sum(v), avg(v), min(v), count(DISTINCT v) FROM a JOIN nothing USING (k)'),
       aggregated('SELECT g, count(*) FROM a JOIN nothing USING (k) GROUP BY g'),
       aggregated('SELECT g, count(*), count(v), sum(v) FROM a LEFT JOIN nothing USING (k) GROUP BY g');

-- Rescans.
SELECT aggregated($$SELECT n, (SELECT (count(*), sum(c.v + n), count(DISTINCT word)) FROM a JOIN b USING (k) JOIN c USING (k)
                               WHERE b.id > 10 * n) FROM generate_series(0, 9) n$$);

-- Groups are kept if only HAVING has a parameter.
\set having 'SELECT n, ARRAY(SELECT g FROM a JOIN b USING (k) GROUP BY g HAVING count(*) > 20 * n ORDER BY g) FROM generate_series(1, 8) n'
SELECT aggregated(:'having'), total_of(:'having', 'Rows Scanned') < 60;

-- Long computed values are not kept for a whole batch.
CREATE TABLE long AS SELECT i AS k, repeat('x', 100000) AS body FROM generate_series(0, 11) i;
SELECT (eddy_of('SELECT length(max(body || a.id || c.id)) FROM long JOIN a USING (k) JOIN c USING (k)')
        ->> 'Peak Memory Usage')::int < 2000;

-- Special values.
CREATE TABLE special (k int, n numeric, f float8);
INSERT INTO special VALUES (1, 'NaN', 'NaN'), (1, 1, 1), (2, 'Infinity', 'Infinity'), (2, 1.50, 2),
    (3, 'Infinity', 'Infinity'), (3, '-Infinity', '-Infinity'), (4, 0.000, '-0'), (4, 0, '-0'),
    (6, 99999999999999999999999999999999.9999, 1), (6, 99999999999999999999999999999999.9999, 1),
    (6, 1e-30, 1), (7, -1e20, 1), (7, 1e20, 1);
SELECT aggregated('SELECT a.k, sum(n), avg(n), sum(f), avg(f) FROM a JOIN special USING (k) JOIN c USING (k) GROUP BY 1');

-- Overflow is an error only in a result.
CREATE TABLE huge (k int, f float8, r float4);
INSERT INTO huge VALUES (1, 1e308, 3e38), (9, 1e308, 3e38), (9, 1e308, 3e38), (2, 1e200, 0), (2, -1e200, 0);
SELECT fails_like_stock('SELECT sum(f) FROM a JOIN huge USING (k)'),
       fails_like_stock('SELECT sum(r) FROM a JOIN huge USING (k)'),
       fails_like_stock('SELECT avg(f) FROM a JOIN huge USING (k) WHERE k = 2'),
       aggregated('SELECT sum(f) FROM a JOIN huge USING (k) JOIN c USING (k) WHERE a.k > 2');

-- Counts beyond bigint, which stock would never reach.
CREATE TABLE ones AS SELECT 1 AS k, i FROM generate_series(1, 10000) i;
SET adaptive_join.enabled = force;
SELECT count(*), sum(p.i::int8) FROM ones p JOIN ones q USING (k) JOIN ones r USING (k) JOIN ones s USING (k);
SELECT min(p.i), max(t.i) FROM ones p JOIN ones q USING (k) JOIN ones r USING (k) JOIN ones s USING (k) JOIN ones t USING (k);
SELECT count(*) FROM ones p JOIN ones q USING (k) JOIN ones r USING (k) JOIN ones s USING (k) JOIN ones t USING (k);
SELECT sum(p.i) FROM ones p JOIN ones q USING (k) JOIN ones r USING (k) JOIN ones s USING (k);
RESET adaptive_join.enabled;

-- An argument never meets a row that is in no result: c has no k above 7.
SELECT aggregated('SELECT sum(100 / (b.k - 9)), sum(100 / (c.id + 1)) FROM a JOIN b USING (k) JOIN c USING (k)'),
       aggregated('SELECT sum(100 / (b.k - 9)) FROM a JOIN b USING (k) WHERE EXISTS (SELECT FROM c WHERE c.k = a.k AND c.id <> a.id)'),
       aggregated('SELECT sum(100 / (b.k - 9)) FILTER (WHERE b.k <> 9) FROM a JOIN b USING (k)');

-- Aggregates without a kernel, and those that run above the eddy.
SELECT clause, same_as_stock(query), eddy_of(query) ? 'Aggregates'
FROM unnest(ARRAY[
    'count(*), stddev(small) FROM', 'sum(DISTINCT small) FROM', 'sum(small ORDER BY word) FROM',
    'sum(small * interval ''1 day'') FROM', 'count(random()) FROM', 'sum((SELECT small)) FROM',
    'g, count(*) FROM GROUP BY ROLLUP (g)', 'grouping(g) FROM GROUP BY g', 'count(*) FROM GROUP BY small::int::money'
]) clause, LATERAL (SELECT 'SELECT ' || replace(clause, 'FROM', 'FROM a JOIN b USING (k)')) q (query);
SET adaptive_join.aggregate_pushdown = off;
SELECT eddy_of('SELECT count(*) FROM a JOIN b USING (k)') ? 'Aggregates';
RESET adaptive_join.aggregate_pushdown;

-- Without "force" too, even where one row is expected and so a sort looks free.
CREATE FUNCTION aggregates_by_default(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan @? '$.**.Aggregates';
END $$;
SELECT aggregated(query), aggregates_by_default(query)
FROM unnest(ARRAY['', 'ORDER BY g', 'ORDER BY g LIMIT 5']) ending,
     format('SELECT g, count(*) FROM a JOIN b USING (k) WHERE a.id + 0 = a.id AND b.id + 0 = b.id GROUP BY g %s', ending) query;

-- The user must be allowed to call the aggregate.
BEGIN;
CREATE ROLE regress_aggregator;
GRANT USAGE ON SCHEMA aggregates TO regress_aggregator;
GRANT SELECT ON a, b TO regress_aggregator;
REVOKE EXECUTE ON FUNCTION sum(int2) FROM PUBLIC;
SET LOCAL ROLE regress_aggregator;
SELECT fails_like_stock('SELECT sum(small) FROM a JOIN b USING (k)');
ROLLBACK;

SET adaptive_join.enabled = force;
SET adaptive_join.routing = static;
SELECT node -> 'Group Key', node -> 'Aggregates', node -> 'Filter', node -> 'Groups'
FROM eddy_of('SELECT g, count(*) FROM a JOIN b USING (k) GROUP BY g HAVING max(small) > 1') node;
SELECT eddy_of('SELECT max(c.id) FROM a JOIN c USING (k) UNION ALL SELECT id FROM b') -> 'Aggregates';

SET client_min_messages = warning;
DROP SCHEMA aggregates CASCADE;
