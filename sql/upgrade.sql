-- Updating from 1.0 keeps the extension's schema, and gives what a new installation has.
\pset format unaligned
\pset tuples_only on
SET session_preload_libraries = adaptive_join;
CREATE TEMP VIEW members AS
SELECT pg_describe_object(classid, objid, 0) AS object,
       coalesce((SELECT proacl FROM pg_proc WHERE oid = objid AND tableoid = classid),
                (SELECT relacl FROM pg_class WHERE oid = objid AND tableoid = classid)) AS rights
FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'adaptive_join');
CREATE TEMP TABLE installed AS TABLE members;

BEGIN;
DROP EXTENSION adaptive_join;
CREATE SCHEMA "Other Place";
CREATE EXTENSION adaptive_join VERSION '1.0' SCHEMA "Other Place";
SELECT count(*) FROM members;
SELECT same_as_stock('SELECT * FROM generate_series(1, 9) a JOIN generate_series(5, 20) b ON a = b');

ALTER EXTENSION adaptive_join UPDATE;
SELECT extversion, extnamespace::regnamespace FROM pg_extension WHERE extname = 'adaptive_join';
SELECT object FROM members WHERE object !~ '^type' ORDER BY object COLLATE "C";
SELECT "Other Place".adaptive_join_diagram(
    'SELECT FROM generate_series(1, 900) a JOIN generate_series(5, 2000) b ON a = b') ~ '^flowchart';
ALTER EXTENSION adaptive_join SET SCHEMA public;
(TABLE members EXCEPT TABLE installed) UNION ALL (TABLE installed EXCEPT TABLE members);
ROLLBACK;

-- This server has not preloaded the library.
TABLE pg_stat_adaptive_join;
\echo :LAST_ERROR_SQLSTATE
SELECT pg_stat_adaptive_join_reset();
