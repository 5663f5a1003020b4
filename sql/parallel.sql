-- Eddies under Gather.
LOAD 'adaptive_join';
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE SCHEMA parallel;
SET search_path = parallel, public;

CREATE TABLE sales WITH (parallel_workers = 4, autovacuum_enabled = off) AS
SELECT i AS id, i % 50 AS shop, CASE WHEN i % 3 = 0 THEN 7 ELSE i % 1500 END AS item,
       (i % 17)::numeric / 4 AS price, md5(i::text) AS note
FROM generate_series(1, 6000) i;
CREATE TABLE items WITH (parallel_workers = 4, autovacuum_enabled = off) AS
SELECT i AS id, i % 11 AS kind, repeat(md5(i::text), 3) AS name FROM generate_series(0, 1400) i;
CREATE TABLE shops WITH (autovacuum_enabled = off) AS
SELECT i AS id, 'town ' || i % 6 AS town FROM generate_series(0, 44) i;
CREATE INDEX ON sales (item);
ANALYZE sales, items, shops;

SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET max_parallel_workers_per_gather = 2;

-- A loop over a query's rows would keep the workers from being launched.
CREATE FUNCTION gathered_rows(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    result text[];
BEGIN
    EXECUTE format('WITH t AS MATERIALIZED (%s) SELECT ARRAY(SELECT t::text FROM t)', query) INTO result;
    RETURN result;
END $$;

-- Returns the number of rows, provided that a parallel eddy runs and gives stock's rows.
CREATE FUNCTION same_in_parallel(query text) RETURNS int LANGUAGE plpgsql
SET adaptive_join.enabled = force SET adaptive_join.routing = cost
SET adaptive_join.state = auto SET adaptive_join.read_in_turn = auto SET adaptive_join.migration = cost
SET adaptive_join.seed = 1 SET adaptive_join.batch_size = 1024
SET adaptive_join.stock_budget = -1 AS $$
DECLARE
    expected text[] := stock_rows(query);
    trial trials;
BEGIN
    IF NOT EXISTS (SELECT FROM plan_nodes(query, true) node WHERE is_eddy(node) AND node @> '{"Parallel Aware": true}')
       OR eddies_run(query) = 0 THEN
        RAISE 'no parallel eddy ran' USING DETAIL = query;
    END IF;
    FOR trial IN SELECT * FROM trials WHERE batch_size IN (16, 65, 1024) LOOP
        PERFORM begin_trial(trial);
        PERFORM assert_same_rows(gathered_rows(query), expected);
    END LOOP;
    RETURN cardinality(expected);
END $$;

CREATE FUNCTION shape_of(query text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(coalesce(node ->> 'Custom Plan Provider', node ->> 'Node Type'), ' > ')
        FROM plan_nodes(query, false) node);

-- This gives the workers time to start before a small join is over.
CREATE FUNCTION dawdle(id int) RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1 AS $$
BEGIN
    PERFORM pg_sleep(0.01) WHERE id % 100 = 99;
    RETURN true;
END $$;

-- Who gets which work depends on timing, so some runs may share none.
CREATE FUNCTION shared_run(query text) RETURNS jsonb LANGUAGE plpgsql
SET adaptive_join.routing = random SET adaptive_join.seed = 1 SET adaptive_join.batch_size = 64 AS $$
DECLARE
    eddy jsonb;
BEGIN
    FOR seed IN 1 .. 100 LOOP
        PERFORM set_config('adaptive_join.seed', seed::text, true);
        eddy := eddy_of(query);
        IF (eddy ->> 'Tasks Taken')::int > 2 AND jsonb_path_exists(eddy, '$.Inputs[*] ? (@."Shared Memory" > 0)') THEN
            RETURN eddy;
        END IF;
    END LOOP;
    RAISE 'no run shared its work';
END $$;

\set joined 'FROM sales s JOIN items i ON i.id = s.item JOIN shops h ON h.id = s.shop'
\set listing 'SELECT s.id, s.note, i.name, h.town ' :joined ' WHERE i.kind = 7'
\set report 'SELECT h.town, upper(h.town), count(*), count(DISTINCT i.kind), sum(s.price), avg(s.id), min(s.note) ' :joined ' GROUP BY 1 HAVING count(*) > 700'

-- The usual settings govern the plan.
SELECT shape_of(:'listing');
SELECT shape_of(:'report');
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 0;
SELECT shape_of(:'report');
ROLLBACK;
BEGIN;
SET LOCAL parallel_setup_cost = 1e6;
SELECT shape_of(:'report');
ROLLBACK;

-- Rows, groups, and every role
SELECT same_in_parallel(:'listing');
SELECT same_in_parallel(:'report');
SELECT same_in_parallel('SELECT s.id, count(*), max(i.name) ' || :'joined' || ' GROUP BY 1');
SELECT same_in_parallel('SELECT count(*), sum(s.price) ' || :'joined' || ' WHERE i.kind + s.shop < 0');
SELECT same_in_parallel('SELECT stddev(s.price) ' || :'joined');
SELECT same_in_parallel('SELECT s.id, i.kind FROM sales s LEFT JOIN items i ON i.id = s.item AND i.kind < 5
    WHERE s.id % 5 = 0 AND NOT EXISTS (SELECT FROM shops h WHERE h.id = s.shop + 10)');
SELECT same_in_parallel('SELECT i.id FROM items i WHERE i.id IN (SELECT item FROM sales WHERE shop < 9)');
SELECT same_in_parallel('SELECT count(*) ' || :'joined' || ' WHERE s.id > (SELECT max(id) FROM shops)');

-- A scan passes over empty pages in one go, perhaps beyond those that it has reserved.
CREATE TABLE holes WITH (parallel_workers = 4, autovacuum_enabled = off, fillfactor = 10) AS
SELECT id, shop FROM sales;
DELETE FROM holes WHERE id BETWEEN 1500 AND 5900;
VACUUM (ANALYZE, TRUNCATE off) holes;
SELECT same_in_parallel('SELECT count(*), sum(o.id) FROM holes o JOIN shops h ON h.id = o.shop');

-- The workers' counts are added up.
SELECT input ->> 'Rows Scanned', input ->> 'Rows Removed by Filter', eddy ->> 'Rows Removed by Join Filter'
FROM shared_run('SELECT count(*) FROM sales s LEFT JOIN shops h ON h.id = s.shop
                 WHERE s.id % 4 <> 0 AND dawdle(s.id) AND coalesce(h.id, 0) < s.id % 2 * 100') eddy,
     jsonb_array_elements(eddy -> 'Inputs') input
WHERE input ->> 'Name' = 's';

-- SteMs and groups that spill
BEGIN;
SET LOCAL work_mem = '64kB';
SET LOCAL hash_mem_multiplier = 1;
\set spilling 'SELECT a.note, count(*), count(DISTINCT b.shop) FROM sales a JOIN sales b USING (note) GROUP BY 1'
SELECT same_in_parallel(:'spilling');
SELECT (eddy ->> 'Disk Usage')::int > 0, (eddy ->> 'Group Spills')::int > 0 FROM eddy_of(:'spilling') eddy;
ROLLBACK;

-- No workers, no leader, and no shared memory
BEGIN;
SET LOCAL max_parallel_workers = 0;
SELECT same_in_parallel(:'listing'), same_in_parallel(:'report');
SET LOCAL parallel_leader_participation = off;
SELECT same_in_parallel(:'listing'), same_in_parallel(:'report');
SET LOCAL max_parallel_workers = 8;
SELECT same_in_parallel(:'listing'), same_in_parallel(:'report');
ROLLBACK;
DO $$
DECLARE
    total bigint;
BEGIN
    SET LOCAL adaptive_join.enabled = force;
    SELECT count(*) INTO total FROM sales s JOIN items i ON i.id = s.item;
    RAISE NOTICE '%', total;
END $$;

-- A head start that finishes the join launches no worker; a shorter one ends in the middle.
BEGIN;
SET LOCAL cpu_tuple_cost = 1e6;
SET LOCAL parallel_setup_cost = 1e7;
SELECT same_in_parallel(:'report');
SELECT node ->> 'Actual Loops' FROM plan_nodes(:'report', true) node WHERE node ->> 'Node Type' = 'Gather';
SET LOCAL parallel_setup_cost = 0.001;
SELECT same_in_parallel(:'report');
SELECT node ->> 'Actual Loops' FROM plan_nodes(:'report', true) node WHERE node ->> 'Node Type' = 'Gather';
ROLLBACK;

-- A process in the middle of a slow child plan offers no work that would repeat it.
CREATE FUNCTION slow_items(OUT id int, OUT began timestamptz, OUT ready timestamptz)
RETURNS SETOF record LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 20 AS $$
BEGIN
    began := clock_timestamp();
    PERFORM pg_sleep(0.2);
    RETURN QUERY SELECT i, began, clock_timestamp() FROM generate_series(0, 1499) i;
END $$;
SELECT 'SELECT count(*), max(l.began) < min(l.ready) ' || :'joined' || '
    JOIN sales t ON t.id = s.id JOIN items j ON j.id = t.item JOIN shops g ON g.id = t.shop
    LEFT JOIN slow_items() l ON l.id = s.id % 1500 AND dawdle(l.id)' AS slow \gset
BEGIN;
SET LOCAL cpu_tuple_cost = 1e6;
SET LOCAL parallel_setup_cost = 1000;
SET LOCAL adaptive_join.enabled = force;
:slow;
SELECT eddy_of(:'slow') -> 'Parallel Aware';
SELECT stock_rows(:'slow');
ROLLBACK;

-- Rescans, some of them before the end
BEGIN;
SET LOCAL enable_material = off;
\set rescanned 'SELECT n, r.* FROM generate_series(1, 3) n LEFT JOIN (' :report ') r ON random() >= 0'
SELECT same_in_parallel(:'rescanned');
SELECT node ->> 'Actual Loops' FROM plan_nodes(:'rescanned', true) node WHERE node ->> 'Node Type' = 'Gather';
SET LOCAL parallel_setup_cost = 0.001;
SELECT same_in_parallel(:'rescanned');
SET LOCAL parallel_setup_cost = 0;
SELECT same_in_parallel('SELECT n FROM generate_series(1, 2) n LEFT JOIN (SELECT ' || :'joined' || ' LIMIT 3000) r ON random() >= 0');
ROLLBACK;

-- Workers send only their top rows, so the cost of sending is no reason to do without them.
BEGIN;
SET LOCAL parallel_tuple_cost = 10;
SET LOCAL parallel_setup_cost = 10;
SET LOCAL adaptive_join.stock_budget = 0;
DO $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) SELECT s.id FROM sales s JOIN items i ON i.id = s.item ORDER BY s.id # i.kind LIMIT 1' INTO plan;
    ASSERT plan @? '$.** ? (@."Custom Plan Provider" == "Eddy" && @."Parallel Aware" == true)', plan::text;
END $$;
ROLLBACK;

-- LIMIT
SELECT same_in_parallel('SELECT count(*) FROM (SELECT s.note ' || :'joined' || ' LIMIT 3000) r');
SELECT same_in_parallel(:'listing' || ' ORDER BY s.note || i.name LIMIT 5');

-- A worker that fails, or is terminated, fails the query and leaves nobody waiting.
SELECT set_config('test.leader', pg_backend_pid()::text, false) IS NOT NULL;
CREATE FUNCTION in_worker(id int, fate text) RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF id < 5000 OR current_setting('test.leader')::int = pg_backend_pid() THEN
        RETURN true;
    END IF;
    IF fate = 'terminated' THEN
        PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60);
    END IF;
    RAISE 'a worker failed';
END $$;
BEGIN;
SET LOCAL adaptive_join.enabled = force;
SET LOCAL parallel_leader_participation = off;
SAVEPOINT attempt;
SELECT shape_of('SELECT count(*) ' || :'joined' || ' WHERE in_worker(s.id, ''failed'')');
SELECT count(*) :joined WHERE in_worker(s.id, 'failed');
ROLLBACK TO attempt;
SELECT count(*) :joined WHERE in_worker(s.id, 'terminated');
ROLLBACK TO attempt;
SELECT same_in_parallel(:'report');
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA parallel CASCADE;
