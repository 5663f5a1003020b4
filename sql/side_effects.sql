LOAD 'adaptive_join';
-- An input that locks, writes or is volatile is read exactly as far as stock reads it.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA side_effects;
SET search_path = side_effects, public;

-- The planner expects one job to be ready.
CREATE TABLE tenants AS SELECT i AS id, i % 7 <> 0 AS active FROM generate_series(1, 200) i;
CREATE TABLE jobs (id int PRIMARY KEY, tenant int, state text) WITH (autovacuum_enabled = off);
INSERT INTO jobs SELECT i, i * 31 % 200 + 1, 'done' FROM generate_series(1, 2000) i;
CREATE INDEX ON jobs (id) WHERE state = 'ready';
ANALYZE jobs, tenants;
INSERT INTO jobs SELECT i, i * 31 % 200 + 1, 'ready' FROM generate_series(2001, 4000) i;
CREATE SEQUENCE tickets;

-- Runs a query, and undoes it. Returns the numbers of rows, locked rows, tickets and advisory locks.
CREATE FUNCTION effects_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    effects text;
    own text;
BEGIN
    PERFORM setval('tickets', 1);
    UPDATE tenants SET active = active WHERE id = 200 RETURNING xmin INTO own;
    effects := cardinality(rows_of(query));
    RAISE USING ERRCODE = 'U0001', MESSAGE = concat_ws(' ', effects,
        (SELECT count(*) FROM jobs WHERE xmax::text = own), currval('tickets') - 1,
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()));
EXCEPTION WHEN SQLSTATE 'U0001' THEN
    RETURN SQLERRM;
END $$;

-- Returns stock's effects and the number of eddies, provided that "on" and every trial have the same.
CREATE FUNCTION same_effects(query text) RETURNS text LANGUAGE plpgsql
SET adaptive_join.enabled = off SET adaptive_join.routing = cost
SET adaptive_join.state = auto SET adaptive_join.read_in_turn = auto SET adaptive_join.migration = cost
SET adaptive_join.seed = 0 SET adaptive_join.batch_size = 1024
SET adaptive_join.stock_budget = -1 AS $$
DECLARE
    expected text := effects_of(query);
    trial trials;
BEGIN
    SET LOCAL adaptive_join.enabled = on;
    PERFORM assert_same_rows(ARRAY[effects_of(query)], ARRAY[expected]);
    FOR trial IN TABLE trials LOOP
        PERFORM begin_trial(trial);
        PERFORM assert_same_rows(ARRAY[effects_of(query)], ARRAY[expected]);
    END LOOP;
    RETURN expected || ', eddies: ' || eddies_planned(query);
END $$;

CREATE TABLE inputs (input) AS VALUES
    ($$SELECT id, tenant FROM jobs WHERE state = 'ready' ORDER BY id FOR UPDATE SKIP LOCKED$$),
    ($$SELECT nextval('tickets') AS id, tenant FROM jobs WHERE state = 'ready'$$),
    ($$SELECT id, tenant FROM jobs WHERE state = 'ready' AND pg_try_advisory_xact_lock(id)$$),
    ($$SELECT (SELECT nextval('tickets') + j.id) AS id, tenant FROM jobs j WHERE state = 'ready'$$);
\set join 'WITH c AS MATERIALIZED (%s) SELECT c.id FROM c JOIN tenants t ON t.id = c.tenant WHERE %s LIMIT 100'

-- As the outermost input of nested loops it drives an eddy row by row, even if nothing can match.
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_material = off;
SELECT same_effects(format(:'join', input, 't.active')) FROM inputs;
SELECT same_effects(format(:'join', input, 'length(t.active::text) <> t.id - t.id + length(t.active::text)'))
FROM inputs LIMIT 1;
SELECT input_of(format(:'join', input, 't.active'), 't') ->> 'Rows Hashed' FROM inputs LIMIT 1;

-- Under any other method, the join is stock's.
RESET enable_hashjoin;
SET enable_nestloop = off;
SELECT same_effects(format(:'join', input, 't.active')) FROM inputs;
RESET enable_nestloop;

-- So it is if a filter or condition has a subquery with side effects.
SELECT same_effects($$SELECT FROM jobs j JOIN tenants t ON t.id = j.tenant
    WHERE (SELECT nextval('tickets') + j.id) > 0 LIMIT 100$$);
SELECT same_effects($$SELECT FROM jobs j JOIN tenants t ON t.id = j.tenant
    WHERE (SELECT k.id FROM jobs k WHERE k.id = j.id + t.id FOR UPDATE) > 0 LIMIT 100$$);

SET client_min_messages = warning;
DROP SCHEMA side_effects CASCADE;
