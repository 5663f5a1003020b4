\echo Use "ALTER EXTENSION adaptive_join UPDATE" to load this file. \quit

CREATE FUNCTION pg_stat_adaptive_join(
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
AS 'MODULE_PATHNAME', 'aj_stat_rows' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE VIEW pg_stat_adaptive_join AS SELECT * FROM pg_stat_adaptive_join();
COMMENT ON VIEW pg_stat_adaptive_join IS 'what the eddies of each statement have done';
GRANT SELECT ON pg_stat_adaptive_join TO PUBLIC;

CREATE FUNCTION pg_stat_adaptive_join_reset(
    userid oid DEFAULT 0, dbid oid DEFAULT 0, queryid bigint DEFAULT 0)
RETURNS void
AS 'MODULE_PATHNAME', 'aj_stat_reset' LANGUAGE C STRICT VOLATILE PARALLEL SAFE;
COMMENT ON FUNCTION pg_stat_adaptive_join_reset IS
    'removes rows from pg_stat_adaptive_join; 0 matches anything';
REVOKE ALL ON FUNCTION pg_stat_adaptive_join_reset FROM PUBLIC;

CREATE FUNCTION adaptive_join_diagram(query text, format text DEFAULT 'mermaid')
RETURNS text
AS 'MODULE_PATHNAME', 'aj_diagram' LANGUAGE C STRICT VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION adaptive_join_diagram IS
    'runs a read-only query and draws what its eddies did, as mermaid or dot';
