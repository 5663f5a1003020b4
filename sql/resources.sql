LOAD 'adaptive_join';
-- An eddy holds no more memory or buffers than it must.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA resources;
SET search_path = resources, public;
SET temp_buffers = 100;

-- Toasted keys stay toasted, in memory and in the result.
CREATE TABLE long_keys AS SELECT i AS id, repeat('x', 100000) || i AS key FROM generate_series(1, 60) i;
ANALYZE long_keys;
\set query 'SELECT a.id, b.id, pg_column_size(a.key), pg_column_compression(b.key) FROM long_keys a JOIN long_keys b USING (key)'
SELECT same_as_stock(:'query');
SELECT (node ->> 'Peak Memory Usage')::int < 1024 FROM plan_nodes(:'query', true) node WHERE is_eddy(node);

-- Eddies that have finished pin no pages: together these would pin all 100.
CREATE TABLE one AS SELECT 1 AS id;
ANALYZE one;
DO $$ BEGIN
    FOR i IN 1..40 LOOP
        EXECUTE format('CREATE TEMP TABLE part%s AS SELECT i AS id, repeat(''x'', 200) AS padding
                        FROM generate_series(1, 480) i', i);
    END LOOP;
END $$;
SELECT same_as_stock(string_agg(
    format('SELECT count(*) FROM part%s p JOIN one ON one.id = p.id %% 2', i), ' UNION ALL '))
FROM generate_series(1, 40) i;

SET client_min_messages = warning;
DROP SCHEMA resources CASCADE;
