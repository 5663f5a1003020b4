# The eddy sees the rows that its snapshot allows, through scans and lookups.

setup
{
    CREATE TABLE wanted AS SELECT i AS id FROM generate_series(1, 5) i;
    CREATE TABLE items (id int PRIMARY KEY, unindexed int, version int) WITH (fillfactor = 50);
    INSERT INTO items SELECT i, i, 0 FROM generate_series(1, 5000) i WHERE i <> 5;
    CREATE VIEW by_scan AS
        SELECT i.id || ':' || version AS item FROM wanted w JOIN items i ON i.unindexed = w.id;
    CREATE VIEW by_lookup AS
        SELECT i.id || ':' || version AS item FROM wanted w JOIN items i ON i.id = w.id;
    CREATE VIEW by_index_only AS
        SELECT i.id::text AS item FROM wanted w JOIN items i ON i.id = w.id;

    CREATE FUNCTION read(view text, enabled text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        query text := format('SELECT string_agg(item, '' '' ORDER BY item) FROM %I', view);
        plan jsonb;
        result text;
    BEGIN
        PERFORM set_config('adaptive_join.enabled', enabled, true);
        EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
        IF enabled = 'force' AND NOT plan @?
            '$.** ? (@."Custom Plan Provider" == "Eddy" && @."Actual Loops" > 0)'
        THEN
            RAISE 'no eddy ran';
        END IF;
        EXECUTE query INTO result;
        RETURN result;
    END $$;
    CREATE VIEW answers AS
        SELECT view, read(view, 'off') AS stock, read(view, 'force') AS eddy
        FROM unnest(ARRAY['by_scan', 'by_lookup', 'by_index_only']) view;
}
setup { VACUUM ANALYZE wanted, items; }

teardown
{
    SET client_min_messages = warning;
    DROP TABLE wanted, items CASCADE;
    DROP FUNCTION read CASCADE;
}

session reader
setup { LOAD 'adaptive_join'; SET adaptive_join.seed = 1; SET adaptive_join.batch_size = 1; }
step read_committed  { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable    { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step read            { TABLE answers; }
step declare
{
    SET LOCAL adaptive_join.enabled = force;
    DECLARE c NO SCROLL CURSOR FOR TABLE by_lookup;
    MOVE 1 c;
}
step count_rest
{
    DO $$
    DECLARE
        c refcursor := 'c';
        item text;
        unchanged int := 0;
        others int := 0;
    BEGIN
        LOOP
            FETCH c INTO item;
            EXIT WHEN NOT FOUND;
            IF item ~ '^[1-4]:0$' THEN unchanged := unchanged + 1; ELSE others := others + 1; END IF;
        END LOOP;
        RAISE NOTICE '% unchanged rows, % others', unchanged, others;
    END $$;
}
step finish          { COMMIT; }

session writer
step write
{
    BEGIN;
    UPDATE items SET version = 1 WHERE id = 1;
    UPDATE items SET id = 6000, unindexed = 6000 WHERE id = 2;
    DELETE FROM items WHERE id = 3;
    INSERT INTO items VALUES (5, 5, 1);
}
step commit   { COMMIT; }
step rollback { ROLLBACK; }
step vacuum   { VACUUM items; }

permutation read_committed write read commit read finish
permutation read_committed write rollback read finish
permutation repeatable_read read write commit vacuum read finish read
permutation serializable read write commit vacuum read finish read

# A cursor keeps its snapshot even under READ COMMITTED.
permutation read_committed declare write commit count_rest read finish
