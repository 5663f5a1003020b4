\echo Use "CREATE EXTENSION adaptive_join" to load this file. \quit

LOAD 'MODULE_PATHNAME';

-- An extension script hides anything milder than a warning unless told not to.
SET LOCAL client_min_messages = notice;

DO $$
BEGIN
    IF pg_catalog.concat_ws(',',
            pg_catalog.current_setting('shared_preload_libraries'),
            pg_catalog.current_setting('session_preload_libraries'))
       OPERATOR(pg_catalog.!~) '\madaptive_join\M'
    THEN
        RAISE NOTICE 'adaptive_join is active in this connection only'
        USING HINT = 'To use it in every connection, add adaptive_join to '
            '"shared_preload_libraries" and restart the server, or to '
            '"session_preload_libraries" with ALTER DATABASE or ALTER ROLE.';
    END IF;
END
$$;
