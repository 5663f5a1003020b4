LOAD 'adaptive_join';
-- What an eddy does with finished tuples: any aggregate, DISTINCT, grouping sets and top-Ns.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE SCHEMA sinks;
SET search_path = sinks, public;

CREATE TABLE f (id int PRIMARY KEY, k int, g int, v int, n numeric, word text);
INSERT INTO f SELECT i, i % 12, nullif(i % 4, 3), nullif(i * 37 % 101, 13), nullif(round(i % 17 / 2.0, 1 + i % 3), 4),
                     nullif('word ' || i % 7, 'word 2')
FROM generate_series(1, 200) i;
CREATE TABLE d (k int PRIMARY KEY, code int UNIQUE, label text);
INSERT INTO d SELECT i, CASE WHEN i > 3 THEN i END, 'label ' || i % 3 FROM generate_series(0, 9) i;
CREATE TABLE copies AS SELECT i % 5 AS k FROM generate_series(1, 12) i;
CREATE TABLE many AS SELECT i AS id, i * 7 % 3001 AS k, md5(i::text) AS word FROM generate_series(1, 6000) i;
ANALYZE f, d, copies, many;

-- The number of rows, provided that they are stock's and that an eddy shows the key.
CREATE FUNCTION same_with(key text, query text) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM plan_nodes(query, true) node WHERE is_eddy(node) AND node -> key <> '[]') THEN
        RAISE 'no eddy shows %', key USING DETAIL = query;
    END IF;
    RETURN same_as_stock(query);
END $$;

CREATE FUNCTION add_or_count(int8, int) RETURNS int8 IMMUTABLE PARALLEL SAFE LANGUAGE sql
RETURN coalesce($1, 0) + coalesce($2, 1000);
CREATE FUNCTION larger(anyelement, anyelement) RETURNS anyelement IMMUTABLE STRICT PARALLEL SAFE
LANGUAGE plpgsql AS 'BEGIN RETURN greatest($1, $2); END';
CREATE FUNCTION unless_seven(int, int) RETURNS int IMMUTABLE STRICT LANGUAGE sql
RETURN CASE WHEN $2 <> 7 THEN $1 + 1 END;
CREATE FUNCTION described(anyarray, anyelement) RETURNS text IMMUTABLE LANGUAGE sql
AS 'SELECT pg_typeof($2)::text || cardinality($1)';
CREATE AGGREGATE lax(int) (SFUNC = add_or_count, STYPE = int8);
CREATE AGGREGATE lax_parts(int) (SFUNC = add_or_count, STYPE = int8, COMBINEFUNC = int8pl, PARALLEL = SAFE);
CREATE AGGREGATE from_100(numeric) (SFUNC = numeric_add, STYPE = numeric, INITCOND = 100);
CREATE AGGREGATE from_10(int) (SFUNC = int4pl, STYPE = int, INITCOND = 10, COMBINEFUNC = int4pl, PARALLEL = SAFE);
CREATE AGGREGATE largest(anyelement) (SFUNC = larger, STYPE = anyelement, COMBINEFUNC = larger, PARALLEL = SAFE);
CREATE AGGREGATE poisoned(int) (SFUNC = unless_seven, STYPE = int, INITCOND = 0);
CREATE FUNCTION appended(anyarray, anyelement) RETURNS anyarray IMMUTABLE
LANGUAGE plpgsql AS 'BEGIN $1 := $1 || $2; RETURN $1; END';
CREATE AGGREGATE describe(anyelement) (SFUNC = appended, STYPE = anyarray, INITCOND = '{}',
                                       FINALFUNC = described, FINALFUNC_EXTRA);

-- Each aggregate over no rows, a table, its groups, and a join that repeats its rows.
SELECT calls, same_with('Aggregates', format('SELECT %s FROM f WHERE v < 0', calls)),
       same_with('Aggregates', format('SELECT %s FROM f', calls)),
       same_with('Aggregates', format('SELECT g, %s FROM f GROUP BY g', calls)),
       same_with('Aggregates', format('SELECT g, %s FROM f JOIN copies USING (k) GROUP BY g', calls))
FROM unnest(ARRAY[
    'stddev(v), var_pop(n), bit_xor(v), sum(v * interval ''1 s''), round(corr(v, id)::numeric, 6)',
    'sorted(array_agg(word)), length(string_agg(word, '', '')), json_array_length(json_agg(n))',
    'string_agg(word, '','' ORDER BY id DESC), array_agg(n ORDER BY g NULLS FIRST, id) FILTER (WHERE v > 50)',
    'sum(DISTINCT v), array_agg(DISTINCT word), jsonb_agg(DISTINCT g)',
    'percentile_cont(0.5) WITHIN GROUP (ORDER BY v), mode() WITHIN GROUP (ORDER BY word), rank(9) WITHIN GROUP (ORDER BY v)',
    'lax(v), lax_parts(v), from_100(n), poisoned(v)',
    'largest(word), largest(v), describe(n)'
]) calls;

-- Rescans, in which the parameter is in the filter, in an argument or only in HAVING.
SELECT same_with('Aggregates', format('SELECT p, s.* FROM unnest(''{1,60,1}''::int[]) p, LATERAL (SELECT g, %s OFFSET 0) s', rest))
FROM unnest(ARRAY[
    'stddev(v), array_agg(v ORDER BY id) FROM f WHERE v > p GROUP BY g',
    'stddev(v + p), sum(DISTINCT v + p) FROM f GROUP BY g',
    'stddev(v), mode() WITHIN GROUP (ORDER BY v) FROM f GROUP BY g HAVING count(*) > p']) rest;

-- Many groups, or one large group, go to disk.
SET work_mem = '64kB';
SET adaptive_join.enabled = force;
SELECT assert_same_rows(rows_of(query), stock_rows(query)), (eddy_of(query) ->> 'Disk Usage')::int > 0
FROM unnest(ARRAY[
    'SELECT k, stddev(id), lax_parts(id) FROM many GROUP BY k',
    'SELECT k, from_10(id) FROM many GROUP BY k',
    'SELECT k, string_agg(word, '''' ORDER BY id), lax(id), largest(word) FROM many GROUP BY k',
    'SELECT id % 2, md5(string_agg(word, '''' ORDER BY word)) FROM many GROUP BY 1',
    'SELECT DISTINCT ON (k) k, word FROM many ORDER BY k, word DESC',
    'SELECT k, id % 3, count(*), max(word) FROM many GROUP BY CUBE (1, 2)']) query;
RESET work_mem;

-- Workers combine states.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT same_as_stock(query), eddy_of(query) -> 'Parallel Aware'
FROM unnest(ARRAY['SELECT k % 3, stddev(id), var_pop(id * 0.5), lax_parts(id) > 0, bit_xor(id) FROM many GROUP BY 1']) query;
RESET ALL;
SET search_path = sinks, public;

-- DISTINCT and DISTINCT ON
SELECT same_with('Group Key', 'SELECT DISTINCT g, word FROM f'),
       same_with('Group Key', 'SELECT DISTINCT label, g FROM f LEFT JOIN d USING (k)'),
       same_with('First Row By', 'SELECT DISTINCT ON (g) g, id, word FROM f ORDER BY g, v DESC, id'),
       same_with('First Row By', 'SELECT DISTINCT ON (n) id FROM f ORDER BY n, word NULLS FIRST, v DESC NULLS LAST, id'),
       same_with('First Row By', 'SELECT DISTINCT ON (label) id, n * 2 FROM f JOIN d USING (k) ORDER BY label, n, id');

-- Grouping sets. A null key must not be taken for one that the set lacks.
SELECT rest, same_with('Key Sets', 'SELECT g, word, GROUPING(word, g), count(*), sum(n), stddev(v), count(DISTINCT v) FROM ' || rest)
FROM unnest(ARRAY[
    'f GROUP BY ROLLUP (g, word)',
    'f JOIN copies USING (k) GROUP BY CUBE (g, word)',
    'f GROUP BY GROUPING SETS (g, word, g, (), ())',
    'f WHERE v < 0 GROUP BY GROUPING SETS ((g, word), (), ())',
    'f GROUP BY CUBE (g, word) HAVING g IS NULL',
    'f GROUP BY CUBE (g, word) HAVING GROUPING(g) = 1 OR sum(v) > 400']) rest;
SELECT same_with('Key Sets', 'SELECT coalesce(g, -1), coalesce(g, -1) + 1, sum(coalesce(g, -1)) FROM f GROUP BY ROLLUP (1)');

-- A unique key determines others, unless it can be null in several rows.
SELECT keys, same_as_stock(query), eddy_of(query) -> 'Group Key'
FROM (VALUES ('d.k, label', 'JOIN'), ('f.k, label', 'JOIN'), ('f.id, label', 'JOIN'), ('code, label', 'JOIN'),
             ('d.k, word', 'JOIN'), ('d.k, label', 'LEFT JOIN'), ('d.k, f.k', 'LEFT JOIN')) v (keys, kind),
     format('SELECT %1$s, count(*) FROM f %2$s d ON d.k = f.k GROUP BY %1$s', keys, kind) query;

-- Top-N. Where rows tie, only their keys are returned.
SELECT query, same_with('Top-N Key', query) FROM unnest(ARRAY[
    'SELECT id FROM f ORDER BY v, id LIMIT 5',
    'SELECT id FROM f ORDER BY v DESC, id LIMIT 5 OFFSET 3',
    'SELECT id FROM f ORDER BY n NULLS FIRST, id DESC LIMIT 20',
    'SELECT id FROM f ORDER BY n * -2 DESC NULLS LAST, word, id LIMIT 7',
    'SELECT g FROM f ORDER BY g LIMIT 60',
    'SELECT id FROM f ORDER BY id + 0 DESC LIMIT 3',
    'SELECT id FROM f ORDER BY v, id LIMIT 500',
    'SELECT id, label FROM f JOIN d USING (k) ORDER BY v DESC, id LIMIT 4',
    'SELECT id, label FROM f LEFT JOIN d USING (k) ORDER BY label DESC, id LIMIT 4',
    'SELECT id FROM f JOIN copies USING (k) ORDER BY v, id LIMIT 9']) query;
SELECT total_of('SELECT id FROM many ORDER BY word LIMIT 5', 'Rows Removed by Top-N') > 3000,
       total_of('SELECT id FROM many JOIN d ON d.k = id % 10 ORDER BY word LIMIT 5', 'Rows Removed by Top-N') > 1000;

-- Each execution and each rescan has its own threshold.
SET plan_cache_mode = force_generic_plan;
SET adaptive_join.enabled = force;
PREPARE page (int, int) AS SELECT id FROM many ORDER BY word LIMIT $1 OFFSET $2;
SELECT eddy_of('EXECUTE page (3, 0)') -> 'Top-N Key';
SELECT bounds, assert_same_rows(rows_of('EXECUTE page ' || bounds), stock_rows(format(
    'SELECT id FROM many ORDER BY word LIMIT %s OFFSET %s', VARIADIC string_to_array(trim(bounds, '()'), ','))))
FROM unnest(ARRAY['(3, 0)', '(30, NULL)', '(2, 100)', '(0, 5)', '(NULL, 5990)']) bounds;
EXECUTE page (-1, 5);
RESET plan_cache_mode;
SELECT same_with('Top-N Key', 'SELECT p, ARRAY(SELECT id FROM f WHERE v > p ORDER BY v, id LIMIT 3) FROM unnest(''{0,90,40}''::int[]) p');

-- A filter from the eddy above must not leave part of a group to an expression that fails for it.
CREATE TABLE phases AS
SELECT 100 + i % 50 AS g, 1 AS y FROM generate_series(1, 50) i UNION ALL
SELECT 1 + i % 5, 1 FROM generate_series(1, 2048) i UNION ALL
SELECT 100 + i % 50, 0 FROM generate_series(1, 3000) i UNION ALL
SELECT 1 + i % 5, 1 FROM generate_series(1, 30000) i;
CREATE TABLE five AS SELECT i AS g FROM generate_series(1, 5) i;
ANALYZE phases, five;
SELECT same_by_default('SELECT * FROM (SELECT g, count(*) / sum(y) FROM phases GROUP BY g) s JOIN five USING (g)');

-- HAVING calls a volatile function for each group, and a computed key is not computed again.
CREATE SEQUENCE calls;
CREATE FUNCTION next_call() RETURNS int8 VOLATILE LEAKPROOF LANGUAGE plpgsql
AS $$BEGIN RETURN nextval('calls'); END$$;
CREATE FUNCTION noted(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS $$BEGIN RETURN $1 + 0 * next_call(); END$$;
SET adaptive_join.enabled = force;
SELECT count(*) FROM (SELECT FROM many GROUP BY id % 100 HAVING count(*) > next_call()) s;
SELECT currval('calls'), eddies_run('SELECT FROM many GROUP BY id % 100 HAVING count(*) > next_call()');
ALTER SEQUENCE calls RESTART;
SELECT max(key), max(n) FROM (SELECT noted(id) AS key, count(*) AS n FROM many GROUP BY 1) s;
SELECT currval('calls'), eddies_run('SELECT noted(id), count(*) FROM many GROUP BY 1');

-- Long sort keys, and rows that keep replacing one another, stay near the budget.
CREATE TABLE logs AS SELECT i / 3000 AS k, i AS id, repeat('x', 1000) || i AS body FROM generate_series(0, 5999) i;
CREATE INDEX ON logs (k);
ANALYZE logs;
BEGIN;
SET LOCAL work_mem = '1MB';
SET LOCAL enable_seqscan = off;
SELECT same_as_stock(query), eddy_of(query) -> 'Presorted', (eddy_of(query) ->> 'Peak Memory Usage')::int < 2048
FROM format('SELECT count(body) FROM (SELECT DISTINCT ON (k) k, body FROM logs ORDER BY k, id DESC) s') query;
RESET enable_seqscan;
SELECT (eddy_of('SELECT id FROM many ORDER BY repeat(word, 100) LIMIT 2000') ->> 'Peak Memory Usage')::int < 4096;
ROLLBACK;

-- The caller needs the right to an aggregate, and its owner the right to its functions.
CREATE ROLE regress_sinks_caller;
CREATE ROLE regress_sinks_owner;
GRANT USAGE ON SCHEMA sinks TO PUBLIC;
GRANT SELECT ON f TO PUBLIC;
REVOKE EXECUTE ON FUNCTION from_100, add_or_count, described, unless_seven FROM PUBLIC;
ALTER AGGREGATE lax(int) OWNER TO regress_sinks_owner;
ALTER AGGREGATE lax_parts(int) OWNER TO regress_sinks_owner;
ALTER AGGREGATE describe(anyelement) OWNER TO regress_sinks_owner;
SET ROLE regress_sinks_caller;
SELECT call, fails_like_stock(format('SELECT %s FROM f', call)),
       fails_like_stock(format('SELECT %s FROM f WHERE v < 0 GROUP BY g', call))
FROM unnest(ARRAY['from_100(n)', 'from_100(n ORDER BY id)', 'poisoned(v)']) call;
RESET ROLE;
SET adaptive_join.enabled = off;
SELECT error_of('SELECT lax(v) FROM f'), error_of('SELECT lax_parts(v) FROM f GROUP BY g'),
       error_of('SELECT describe(v) FROM f GROUP BY g');
SET adaptive_join.enabled = force;
SELECT error_of('SELECT lax(v) FROM f'), error_of('SELECT lax_parts(v) FROM f GROUP BY g'),
       error_of('SELECT describe(v) FROM f GROUP BY g');

SET client_min_messages = warning;
DROP SCHEMA sinks CASCADE;
DROP ROLE regress_sinks_caller, regress_sinks_owner;
