LOAD 'adaptive_join';
-- A statement does the same in every run, as stock's plan does.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA repeatable;
SET search_path = repeatable, public;

SET adaptive_join.stock_budget = 0;

CREATE TABLE shops WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 20 AS region FROM generate_series(1, 1000) i;
CREATE TABLE sales WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 1000 + 1 AS shop, i / 5000 AS day, abs(hashint4(i)) / 1000.0::float8 AS amount
FROM generate_series(1, 30000) i;
ALTER TABLE shops ADD PRIMARY KEY (id);
CREATE INDEX ON sales (shop);
CREATE INDEX ON sales (day);
ANALYZE shops, sales;
\set joined 'FROM sales s JOIN shops h ON h.id = s.shop WHERE h.region + 0 = 3'

CREATE FUNCTION plan_of(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    IF NOT plan @? '$.** ? (@."Custom Plan Provider" == "Eddy" && @."Actual Loops" > 0)' THEN
        RAISE 'no eddy ran' USING DETAIL = query;
    END IF;
    RETURN plan;
END $$;

-- The order of rows and of locks, and sums of floats, have one outcome.
SELECT plan_of(query) IS NOT NULL, (SELECT count(DISTINCT rows_of(query || repeat(' ', run)))
                                    FROM generate_series(1, 12) run)
FROM (VALUES
    ('SELECT s.id ' || :'joined' || ' FOR UPDATE OF s'),
    ('SELECT sum(s.amount) ' || :'joined'),
    ('SELECT array_agg(s.id) ' || :'joined')) v (query);

-- Pages of a result have each of its rows once, also where the order has ties.
SET enable_sort = off;
SELECT plan_of(query || ' LIMIT 100 OFFSET 1400') IS NOT NULL,
       assert_same_rows(ARRAY(SELECT unnest(rows_of(format('%s LIMIT 100 OFFSET %s', query, skip)))
                              FROM generate_series(0, 1500, 100) skip), stock_rows(query))
FROM (VALUES
    ('SELECT s.id FROM sales s JOIN shops h ON h.id = s.shop WHERE h.region = 3'),
    ('SELECT s.id FROM sales s JOIN shops h ON h.id = s.shop WHERE h.region = 3 ORDER BY s.day')) v (query);

RESET enable_sort;

-- Stock's plan hands over at the same row, whichever page is wanted.
SET adaptive_join.stock_budget = 1300;
SELECT plan_of(query || ' LIMIT 100 OFFSET 1400') @? '$.**."Stock Plan"',
       assert_same_rows(ARRAY(SELECT unnest(rows_of(format('%s LIMIT 100 OFFSET %s', query, skip)))
                              FROM generate_series(0, 1500, 100) skip), stock_rows(query))
FROM format('SELECT s.id FROM sales s JOIN shops h ON h.id = s.shop WHERE h.region = 3') query;
SET adaptive_join.stock_budget = 0;

-- Time that a function takes does not change the decisions where the order can be observed.
CREATE FUNCTION dawdles(n int) RETURNS boolean STABLE LEAKPROOF COST 1 LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_sleep(current_setting('repeatable.pause')::float8) WHERE n % 50 = 0;
    RETURN n % 2 = 1;
END $$;
CREATE FUNCTION with_pause(pause text, query text) RETURNS text[] LANGUAGE sql
BEGIN ATOMIC
    SELECT set_config('repeatable.pause', pause, true);
    SELECT rows_of(query);
END;
SELECT with_pause('0', query) = with_pause('0.005', query), plan_of(query) IS NOT NULL
FROM format('SELECT s.id FROM sales s JOIN shops h ON h.id = s.shop WHERE dawdles(h.id) LIMIT 9000') query;

-- An estimate of far more rows than the inputs have does not turn JIT on.
SET jit = on;
CREATE FUNCTION compiles(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    IF (plan #>> '{0,Plan,Total Cost}')::float8 <= current_setting('jit_above_cost')::float8 THEN
        RAISE 'the plan is too cheap';
    END IF;
    RETURN plan -> 0 ? 'JIT';
END $$;
SELECT compiles('SELECT a.id + b.id FROM sales a JOIN sales b USING (day) ORDER BY 1');
SET adaptive_join.enabled = off;
SELECT compiles('SELECT a.id + b.id FROM sales a JOIN sales b USING (day) ORDER BY 1') = pg_jit_available();

SET client_min_messages = warning;
DROP SCHEMA repeatable CASCADE;
