\echo Use "ALTER EXTENSION adaptive_join UPDATE" to load this file. \quit

-- Through a library of their own, these do not turn eddies on in the connection that calls them.
CREATE OR REPLACE FUNCTION pg_stat_adaptive_join(
    OUT userid oid,
    OUT dbid oid,
    OUT queryid bigint,
    OUT executions bigint,
    OUT total_time double precision,
    OUT route_changes bigint,
    OUT driver_changes bigint,
    OUT access_method_changes bigint,
    OUT migrations bigint,
    OUT bytes_spilled bigint,
    OUT worst_row_ratio double precision,
    OUT stats_since timestamp with time zone,
    OUT last_executed timestamp with time zone)
RETURNS SETOF record
AS '$libdir/adaptive_join_stats', 'aj_forward_stat_rows'
LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE OR REPLACE FUNCTION pg_stat_adaptive_join_reset(
    userid oid DEFAULT 0, dbid oid DEFAULT 0, queryid bigint DEFAULT 0)
RETURNS void
AS '$libdir/adaptive_join_stats', 'aj_forward_stat_reset'
LANGUAGE C STRICT VOLATILE PARALLEL SAFE;

-- pg_stat_adaptive_join() could gain columns only by being dropped, with whatever depends on it.
-- So it stays, and the view moves to this function.
CREATE FUNCTION adaptive_join_statistics(
    OUT userid oid,
    OUT dbid oid,
    OUT queryid bigint,
    OUT executions bigint,
    OUT total_time double precision,
    OUT route_changes bigint,
    OUT driver_changes bigint,
    OUT access_method_changes bigint,
    OUT migrations bigint,
    OUT bytes_spilled bigint,
    OUT worst_row_ratio double precision,
    OUT stats_since timestamp with time zone,
    OUT last_executed timestamp with time zone,
    OUT max_time double precision,
    OUT cancelled bigint)
RETURNS SETOF record
AS '$libdir/adaptive_join_stats', 'aj_forward_stat_rows'
LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE OR REPLACE VIEW pg_stat_adaptive_join AS SELECT * FROM adaptive_join_statistics();

CREATE FUNCTION adaptive_join_progress(
    OUT pid integer,
    OUT datid oid,
    OUT leader_pid integer,
    OUT queryid bigint,
    OUT driver text,
    OUT fraction_done double precision,
    OUT rows_out bigint,
    OUT memory_bytes bigint,
    OUT disk_bytes bigint)
RETURNS SETOF record
AS '$libdir/adaptive_join_stats', 'aj_forward_progress'
LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE VIEW pg_stat_progress_adaptive_join AS SELECT * FROM adaptive_join_progress();
COMMENT ON VIEW pg_stat_progress_adaptive_join IS 'how far each running eddy has come';
GRANT SELECT ON pg_stat_progress_adaptive_join TO PUBLIC;

-- The planner finds this table by its name, and reads its first column.
CREATE TABLE adaptive_join_exclusion_list (
    queryid bigint PRIMARY KEY CHECK (queryid <> 0),
    excluded_at timestamp with time zone NOT NULL DEFAULT pg_catalog.now());
COMMENT ON TABLE adaptive_join_exclusion_list IS 'holds the rows of adaptive_join_exclusions';
SELECT pg_catalog.pg_extension_config_dump('adaptive_join_exclusion_list', '');

CREATE FUNCTION adaptive_join_announce_exclusions() RETURNS trigger
AS '$libdir/adaptive_join_stats', 'aj_announce_exclusions' LANGUAGE C;
REVOKE ALL ON FUNCTION adaptive_join_announce_exclusions FROM PUBLIC;
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE ON adaptive_join_exclusion_list
FOR EACH ROW EXECUTE FUNCTION adaptive_join_announce_exclusions();
ALTER TABLE adaptive_join_exclusion_list ENABLE ALWAYS TRIGGER announce;

CREATE VIEW adaptive_join_exclusions AS
SELECT queryid, excluded_at FROM adaptive_join_exclusion_list;
COMMENT ON VIEW adaptive_join_exclusions IS 'the statements of this database that get no eddy';

-- pg_dump would fail for any user who could not read the table.
GRANT SELECT ON adaptive_join_exclusion_list, adaptive_join_exclusions TO PUBLIC;

-- These run as their owner, so that the right to execute them is all that a role needs.
CREATE FUNCTION adaptive_join_exclude(queryid bigint) RETURNS boolean
AS '$libdir/adaptive_join_stats', 'aj_exclude'
LANGUAGE C VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION adaptive_join_exclude IS
    'leaves the joins of a statement to PostgreSQL; false if it was excluded already';

CREATE FUNCTION adaptive_join_include(queryid bigint) RETURNS boolean
AS '$libdir/adaptive_join_stats', 'aj_include'
LANGUAGE C VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION adaptive_join_include IS
    'lets a statement have eddies again; false if it was not excluded';
REVOKE ALL ON FUNCTION adaptive_join_exclude, adaptive_join_include FROM PUBLIC;

-- Continuous queries.  Those functions that run in other people's statements have a library of their own.
CREATE FUNCTION adaptive_join_create_continuous(name text, query text, refresh_every interval DEFAULT NULL)
RETURNS bigint
AS 'MODULE_PATHNAME', 'aj_create_continuous' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION adaptive_join_create_continuous IS
    'makes a table that keeps a query''s result, and returns its number of rows';

CREATE FUNCTION adaptive_join_refresh(name regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'aj_refresh_continuous' LANGUAGE C STRICT VOLATILE;
COMMENT ON FUNCTION adaptive_join_refresh IS
    'brings a continuous query up to date, and returns the number of its rows that changed';

CREATE FUNCTION adaptive_join_continuous_queries(
    OUT name regclass,
    OUT definition text,
    OUT refresh_every interval,
    OUT pending_changes bigint,
    OUT last_refresh timestamp with time zone,
    OUT last_duration interval,
    OUT last_recomputed boolean,
    OUT last_error text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'aj_continuous_queries'
LANGUAGE C VOLATILE SET search_path = pg_catalog, pg_temp;

CREATE VIEW adaptive_join_continuous_queries AS SELECT * FROM adaptive_join_continuous_queries();
COMMENT ON VIEW adaptive_join_continuous_queries IS 'the continuous queries of this database';
GRANT SELECT ON adaptive_join_continuous_queries TO PUBLIC;

CREATE FUNCTION adaptive_join_capture() RETURNS trigger
AS '$libdir/adaptive_join_capture', 'aj_capture' LANGUAGE C;

CREATE FUNCTION adaptive_join_guard() RETURNS trigger
AS '$libdir/adaptive_join_capture', 'aj_guard' LANGUAGE C;

CREATE FUNCTION adaptive_join_hash(VARIADIC "any") RETURNS bigint
AS '$libdir/adaptive_join_capture', 'aj_hash_row' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION adaptive_join_after_drop() RETURNS event_trigger
AS '$libdir/adaptive_join_capture', 'aj_after_drop' LANGUAGE C SET search_path = pg_catalog, pg_temp;

-- It is unlogged as the logs are, so that a crash or a restore forgets them all together.
CREATE UNLOGGED TABLE adaptive_join_refreshes (
    name oid PRIMARY KEY,
    -- The logs may lack the changes of transactions that were prepared before this.
    since timestamp with time zone NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    sources oid[] NOT NULL DEFAULT '{}',
    fingerprints bigint[] NOT NULL DEFAULT '{}',
    -- So many of the next refreshes must recompute, which last took so many nanoseconds.
    owed integer NOT NULL DEFAULT 0,
    recomputing double precision NOT NULL DEFAULT 0,
    -- The position in the logs, and the value of now().
    horizon xid8 NOT NULL DEFAULT '0',
    open xid8[] NOT NULL DEFAULT '{}',
    own xid8 NOT NULL DEFAULT '0',
    command bigint NOT NULL DEFAULT 0,
    clock timestamp with time zone NOT NULL DEFAULT '-infinity',
    attempted timestamp with time zone,
    refreshed timestamp with time zone,
    duration interval,
    recomputed boolean,
    error text);
COMMENT ON TABLE adaptive_join_refreshes IS 'how far each continuous query has been refreshed';
ALTER TABLE adaptive_join_refreshes ENABLE ROW LEVEL SECURITY;

-- Default privileges would let roles empty it, or give it triggers.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_catalog.pg_class c, pg_catalog.aclexplode(c.relacl) a
        WHERE c.oid = 'adaptive_join_refreshes'::regclass AND a.grantee <> c.relowner
    LOOP
        EXECUTE 'REVOKE ALL ON adaptive_join_refreshes FROM ' || grantee;
    END LOOP;
END $$;

-- Estimates.  The first two functions are parts of the statements that they run.
CREATE FUNCTION adaptive_join_sample(internal) RETURNS tsm_handler
AS 'MODULE_PATHNAME', 'aj_sample_handler' LANGUAGE C STRICT;

CREATE FUNCTION adaptive_join_page(oid, tid) RETURNS bigint
AS 'MODULE_PATHNAME', 'aj_page_of' LANGUAGE C IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;

CREATE FUNCTION adaptive_join_estimate_rows(text, float8, float8, interval, boolean)
RETURNS TABLE (round int, group_key jsonb, column_name text, estimate numeric, low numeric, high numeric, fraction_read float8)
AS 'MODULE_PATHNAME', 'aj_estimate_rows' LANGUAGE C VOLATILE;

-- A function in FROM runs to its end before its first row is seen.  This one is STABLE so that the
-- planner puts its body in its place, where rows come from a select list, one at a time.
CREATE FUNCTION adaptive_join_estimate(query text, max_error float8 DEFAULT 0.01, confidence float8 DEFAULT 0.95,
                                       time_limit interval DEFAULT NULL, progressive boolean DEFAULT false)
RETURNS TABLE (round int, group_key jsonb, column_name text, estimate numeric, low numeric, high numeric, fraction_read float8)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT (r).* FROM (SELECT adaptive_join_estimate_rows(query, max_error, confidence, time_limit, progressive) AS r) rounds;
END;
COMMENT ON FUNCTION adaptive_join_estimate IS
    'estimates a query''s counts, sums and averages from a sample, with bounds';
