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
