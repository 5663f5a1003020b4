LOAD 'adaptive_join';
-- A small join runs as stock's own nodes, and an eddy takes over only past a budget.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE SCHEMA stock_first;
SET search_path = stock_first, public;
SET max_parallel_workers_per_gather = 0;

-- Batch 7 came after the statistics, which therefore expect one row of it.
CREATE TABLE parcels WITH (autovacuum_enabled = off) AS
SELECT i AS id, i AS batch, i % 50 AS depot, 0.1::float8 * i AS weight, 'p' AS note
FROM generate_series(100, 5099) i;
CREATE TABLE scans WITH (autovacuum_enabled = off) AS
SELECT i AS parcel, i AS batch FROM generate_series(100, 5099) i;
CREATE INDEX ON parcels (batch);
CREATE INDEX ON scans (batch);
ANALYZE parcels, scans;
INSERT INTO parcels SELECT i, 7, i % 5, 0.1::float8 * i,
    CASE WHEN i % 3 > 0 THEN repeat(md5((i % 2)::text), 200) END FROM generate_series(6001, 6600) i;
INSERT INTO scans SELECT 6001 + i % 500, 7 FROM generate_series(1, 700) i;
\set batch 'FROM parcels p LEFT JOIN scans s ON s.parcel + 0 = p.id + 0 AND s.batch = %1$s WHERE p.batch = %1$s'

-- Returns what became of stock's plan on default settings, and how many rows there are.
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    PERFORM assert_same_rows(rows_of(query), stock_rows(query));
    RETURN format('%s; eddy ran: %s; %s rows',
        coalesce(jsonb_path_query_first(plan, '$.**."Stock Plan"') #>> '{}', 'no turn'),
        plan @? '$.** ? (@."Custom Plan Provider" == "Eddy" && @."Actual Loops" > 0)',
        cardinality(rows_of(query)));
END $$;

-- Rows may be equal, null or toasted; unmatched ones must not appear early.
SELECT outcome(format(shape, batch))
FROM (VALUES
    ('SELECT p.id, s.parcel ' || :'batch'),
    ('SELECT p.depot, p.note ' || :'batch'),
    ('SELECT p.note ' || :'batch'),
    ('SELECT ' || :'batch'),
    ('SELECT p, s ' || :'batch'),
    ('SELECT count(*), count(s.parcel) ' || :'batch'),
    ('SELECT p.depot, count(*) ' || :'batch' || ' GROUP BY 1 HAVING count(*) > 0'),
    ('SELECT p.id FROM parcels p WHERE batch = %1$s AND
      NOT EXISTS (SELECT FROM scans s WHERE s.parcel + 0 = p.id + 0 AND s.batch = %1$s)')
) v (shape), unnest('{200,7}'::int[]) batch;

-- A join that is expected to be long starts its eddy at once, and so does one with effects.
SELECT outcome('SELECT p.id FROM parcels p JOIN scans s ON s.parcel = p.id');
SELECT outcome($$SELECT p.id FROM (SELECT * FROM parcels WHERE batch = 7 FOR UPDATE) p
    JOIN scans s ON s.parcel + 0 = p.id + 0 AND s.batch = 7$$);

-- So does one whose plans would share a subquery's state, or might not read the same rows.
SELECT outcome($$SELECT p.id FROM parcels p JOIN scans s ON s.batch = 203 AND p.batch = 203 AND p.depot =
    (SELECT count(*) FROM (SELECT id FROM parcels ORDER BY weight LIMIT 3) l WHERE l.id < s.parcel)$$);
SELECT outcome($$SELECT g.setting FROM pg_show_all_settings() g JOIN parcels p
    ON p.batch = 200 AND length(g.name) > p.depot AND g.name = 'work_mem'$$);

-- Each plan may find another match in a semi join, and that is still the same row.
BEGIN;
SET LOCAL adaptive_join.stock_budget = 600;
SELECT outcome('SELECT p.id FROM parcels p WHERE p.batch = 7 AND
    EXISTS (SELECT FROM scans s WHERE s.batch = 7 AND s.parcel % 5 = p.depot) FOR UPDATE');
ROLLBACK;

-- A flat plan names the node without parentheses.
SET adaptive_join.flat_explain = on;
SELECT (rows_of(format('EXPLAIN (COSTS OFF) SELECT ' || :'batch', 7)))[1];
RESET adaptive_join.flat_explain;

-- Rescans share one budget.
SELECT outcome(format($$SELECT (SELECT count(*) FROM parcels p JOIN scans s ON s.parcel + 0 = p.id + 0
    WHERE p.batch = i AND s.batch = i) FROM generate_series(100, %s) i$$, last))
FROM unnest('{110,2000}'::int[]) last;

-- What is computed from a row is computed once, and a row is changed once.
CREATE SEQUENCE calls;
SELECT count(*), max(n) FROM (SELECT nextval('calls') n FROM parcels p
    JOIN scans s ON s.parcel + 0 = p.id + 0 AND s.batch = 7 WHERE p.batch = 7) s;
BEGIN;
UPDATE parcels p SET depot = depot + 100 FROM scans s
WHERE s.parcel + 0 = p.id + 0 AND s.batch = 7 AND p.batch = 7;
SELECT count(*), max(depot) FROM parcels WHERE depot >= 100;
ROLLBACK;

-- An endless input is read no further than in stock's plan.
BEGIN;
SET LOCAL statement_timeout = '10s';
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SELECT outcome(format($$WITH RECURSIVE r (i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM r)
    SELECT i FROM r JOIN parcels p ON p.batch = r.i LIMIT %s$$, wanted))
FROM unnest('{10,4000}'::int[]) wanted;
ROLLBACK;

-- Opens a cursor, runs a command, and checks the rows. Returns whether the eddy has taken
-- over, which shows in how often the inner table is read.
CREATE FUNCTION takes_over_after(command text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT p.id, s.batch FROM parcels p JOIN scans s ON s.parcel = p.id
                   WHERE p.batch = 7 AND s.batch = 7 AND abs(p.id) > 0';
    expected text[] := stock_rows(query);
    fetched text[];
    c refcursor;
    r record;
    before bigint;
BEGIN
    OPEN c FOR EXECUTE query;
    EXECUTE command;
    before := pg_stat_get_xact_numscans('scans_batch_idx'::regclass);
    LOOP
        FETCH c INTO r;
        EXIT WHEN NOT FOUND;
        fetched := fetched || r::text;
    END LOOP;
    CLOSE c;
    PERFORM assert_same_rows(fetched, expected);
    RETURN pg_stat_get_xact_numscans('scans_batch_idx'::regclass) - before < 300;
END $$;

-- An eddy that starts late has the rights of who opened the cursor, and needs its indexes.
CREATE ROLE regress_clerk;
GRANT USAGE ON SCHEMA stock_first TO regress_clerk;
BEGIN;
SET LOCAL enable_material = off;
SET LOCAL random_page_cost = 1;
CREATE INDEX spare ON parcels (id) WITH (fillfactor = 10);
REVOKE EXECUTE ON FUNCTION abs(int) FROM PUBLIC;
SELECT takes_over_after('UPDATE parcels SET depot = 0 WHERE id = 100');
SELECT takes_over_after('SET LOCAL ROLE regress_clerk');
RESET ROLE;
SELECT takes_over_after('DROP INDEX spare');
ROLLBACK;
DROP OWNED BY regress_clerk;
DROP ROLE regress_clerk;

-- Nor may it prune a partition that has been detached since then.
CREATE TABLE depots (id int, town int) PARTITION BY RANGE (id);
CREATE TABLE near PARTITION OF depots FOR VALUES FROM (0) TO (25);
CREATE TABLE far PARTITION OF depots FOR VALUES FROM (25) TO (50);
INSERT INTO depots SELECT i % 50, i FROM generate_series(1, 20000) i;
CREATE INDEX ON depots (id);
ANALYZE depots;
CREATE FUNCTION matches_after(command text) RETURNS int LANGUAGE plpgsql
SET adaptive_join.stock_budget = 10 SET enable_nestloop = off AS $$
DECLARE
    c CURSOR FOR SELECT d.town FROM parcels p LEFT JOIN depots d ON d.id = p.depot WHERE p.batch BETWEEN 124 AND 125;
    town int;
    matches int := 0;
BEGIN
    OPEN c;
    EXECUTE command;
    LOOP
        FETCH c INTO town;
        EXIT WHEN NOT FOUND;
        matches := matches + (town IS NOT NULL)::int;
    END LOOP;
    CLOSE c;
    RETURN matches;
END $$;
-- From 18 on, the executor keeps open a table whose lookups could prune it, so it cannot be detached from.
SELECT matches_after('SELECT'), matches_after(CASE WHEN current_setting('server_version_num')::int < 180000
                                              THEN 'ALTER TABLE depots DETACH PARTITION far' ELSE 'SELECT' END);

SET client_min_messages = warning;
DROP SCHEMA stock_first CASCADE;
