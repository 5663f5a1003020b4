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
