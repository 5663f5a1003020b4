LOAD 'adaptive_join';
-- Defaults, who may change them, and invalid values.
\pset format unaligned
\pset tuples_only on
SELECT name, boot_val, context FROM pg_settings
WHERE name IN ('adaptive_join.enabled', 'adaptive_join.routing', 'adaptive_join.batch_size',
               'adaptive_join.seed')
ORDER BY name;

SELECT set_config('adaptive_join.enabled', value, true) FROM unnest('{on,off,FORCE}'::text[]) value;
SELECT set_config('adaptive_join.routing', value, true)
FROM unnest('{cost,lottery,static,random}'::text[]) value;
SELECT set_config('adaptive_join.batch_size', '1', true), set_config('adaptive_join.seed', '42', true);

\set VERBOSITY terse
SET adaptive_join.enabled = sometimes;
SET adaptive_join.routing = fastest;
SET adaptive_join.batch_size = many;
SET adaptive_join.seed = lucky;
SELECT error_of($$SELECT set_config('adaptive_join.batch_size', '0', true)$$)
       LIKE '22023 0 is outside the valid range for parameter "adaptive_join.batch_size" (1 .. %)';

-- A misspelt name is not taken for a new setting.
SET adaptive_join.enable = force;

-- A seed repeats a run exactly, down to the order of its rows.
CREATE TEMP TABLE t AS SELECT i AS id, i * 7 % 500 AS x FROM generate_series(1, 1000) i;
CREATE INDEX ON t (id);
\set query 'SELECT a.id, c.id FROM t a, t b, t c WHERE a.x = b.id AND b.x = c.x'
SELECT same_as_stock(:'query');
CREATE FUNCTION pg_temp.repeats(trial trials, query text) RETURNS boolean LANGUAGE sql AS $$
    SELECT begin_trial(trial);
    SELECT rows_of(query) = rows_of(query);
$$;
SELECT routing, bool_and(pg_temp.repeats(trials, :'query')) FROM trials WHERE seed <> 0
GROUP BY 1 ORDER BY 1;
