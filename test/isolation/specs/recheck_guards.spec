# A row's new version no longer joins, and would make a filter fail. Stock's plan joins
# first, so it skips the row. Each case runs with stock and then with the eddy.

setup
{
    CREATE TABLE kinds AS SELECT i AS id, 'kind ' || i AS name FROM generate_series(1, 200) i;
    CREATE TABLE facts AS
    SELECT i AS id, i % 200 + 1 AS kind, CASE WHEN i % 200 = 0 THEN i::text ELSE 'red' END AS value
    FROM generate_series(1, 2000) i;
    CREATE INDEX ON facts (kind);
    ANALYZE kinds, facts;

    -- A statement's number of rows, provided that it has an eddy exactly when one is enabled.
    CREATE FUNCTION run(statement text) RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
        plan text;
        n bigint;
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || statement INTO plan;
        IF (plan LIKE '%"Eddy"%') <> (current_setting('adaptive_join.enabled') = 'on') THEN
            RAISE 'wrong plan: %', plan;
        END IF;
        EXECUTE statement;
        GET DIAGNOSTICS n = ROW_COUNT;
        RETURN n;
    END $$;
}

teardown { DROP TABLE kinds, facts; DROP FUNCTION run; }

session writer
setup { BEGIN; }
step change
{
    UPDATE facts SET kind = 2, value = 'red' WHERE id = 200;
    UPDATE facts SET value = '7' WHERE id = 400;
    UPDATE facts SET value = '3' WHERE id = 600;
}
step commit { COMMIT; }

session waiter
setup { LOAD 'adaptive_join'; SET enable_hashjoin = off; SET enable_mergejoin = off; }
step stock { SET adaptive_join.enabled = off; }
step eddy  { SET adaptive_join.enabled = on; }
step by_pages
{
    SELECT run('UPDATE facts f SET id = -f.id FROM kinds k
        WHERE k.name = ''kind 1'' AND f.kind = k.id AND f.value::int > 5');
}

# A system column can only be had through a child plan, so the table is held.
step held
{
    SELECT run('SELECT f.xmin FROM facts f, kinds k
        WHERE k.name = ''kind 1'' AND f.kind = k.id AND f.value::int > 5 FOR UPDATE OF f');
}

permutation stock change by_pages commit
permutation eddy change by_pages commit

permutation stock change held commit
permutation eddy change held commit
