# Each transaction reads through a join what the other then writes. SERIALIZABLE
# must refuse that however the eddy reached the rows, and REPEATABLE READ must not.

setup
{
    CREATE TABLE teams AS SELECT i AS id, i * 2000 AS doctor FROM generate_series(1, 2) i;
    CREATE TABLE doctors (id int PRIMARY KEY, unindexed int, on_call bool)
        WITH (autovacuum_enabled = off);
    INSERT INTO doctors SELECT i, i, true FROM generate_series(1, 5000) i WHERE i % 1000 <> 1;

    -- Counts a team's doctors in an eddy. The table's statistics tell how they
    -- were reached, since each way takes its predicate locks in another place.
    CREATE FUNCTION read(team int, condition text, OUT members bigint, OUT access text)
    LANGUAGE plpgsql AS $$
    DECLARE
        query text := format('SELECT count(*) FROM teams t JOIN doctors d ON %s WHERE t.id = %s',
                             condition, team);
        plan jsonb;
        scans bigint;
        fetches bigint;
    BEGIN
        EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
        IF NOT plan @? '$.** ? (@."Custom Plan Provider" == "Eddy" && @."Actual Loops" > 0)' THEN
            RAISE 'no eddy ran';
        END IF;
        scans := pg_stat_get_xact_numscans('doctors'::regclass);
        fetches := pg_stat_get_xact_tuples_fetched('doctors_pkey'::regclass);
        EXECUTE query INTO members;
        access := CASE
            WHEN pg_stat_get_xact_numscans('doctors'::regclass) > scans THEN 'page scan'
            WHEN pg_stat_get_xact_tuples_fetched('doctors_pkey'::regclass) > fetches THEN 'heap fetch'
            ELSE 'index alone' END;
    END $$;
}
setup { VACUUM (FREEZE, ANALYZE) teams, doctors; }

teardown { DROP TABLE teams, doctors; DROP FUNCTION read; }

session s1
setup
{
    LOAD 'adaptive_join';
    SET adaptive_join.enabled = force;
    SET adaptive_join.routing = static;
    SET enable_mergejoin = off;
}
step serializable1 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step repeatable1   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step scan1         { SELECT * FROM read(1, 'd.unindexed = t.doctor'); }
step lookup1       { SELECT * FROM read(1, 'd.id = t.doctor AND d.on_call'); }
step index_only1   { SELECT * FROM read(1, 'd.id = t.doctor'); }
step absent1       { SELECT * FROM read(1, 'd.id = t.doctor + 1'); }
step delete1       { DELETE FROM doctors WHERE id = 4000; }
step insert1       { INSERT INTO doctors VALUES (4001, 0, true); }
step commit1       { COMMIT; }

session s2
setup
{
    LOAD 'adaptive_join';
    SET adaptive_join.enabled = force;
    SET adaptive_join.routing = static;
    SET enable_mergejoin = off;
}
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step repeatable2   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step scan2         { SELECT * FROM read(2, 'd.unindexed = t.doctor'); }
step lookup2       { SELECT * FROM read(2, 'd.id = t.doctor AND d.on_call'); }
step index_only2   { SELECT * FROM read(2, 'd.id = t.doctor'); }
step absent2       { SELECT * FROM read(2, 'd.id = t.doctor + 1'); }
step delete2       { DELETE FROM doctors WHERE id = 2000; }
step insert2       { INSERT INTO doctors VALUES (2001, 0, true); }
step commit2       { COMMIT; }

# Reads first: the writes must find the readers' predicate locks.
permutation serializable1 serializable2 scan1 scan2 delete1 delete2 commit1 commit2
permutation serializable1 serializable2 lookup1 lookup2 delete1 delete2 commit1 commit2
permutation serializable1 serializable2 index_only1 index_only2 delete1 delete2 commit1 commit2

# A lookup that finds nothing locks the gap.
permutation serializable1 serializable2 absent1 absent2 insert1 insert2 commit1 commit2

# Writes first: the reads must notice the versions that they cannot see.
permutation serializable1 serializable2 delete1 delete2 scan1 scan2 commit1 commit2
permutation serializable1 serializable2 delete1 delete2 lookup1 lookup2 commit1 commit2
permutation serializable1 serializable2 delete1 delete2 index_only1 index_only2 commit1 commit2

# No cycle, no failure
permutation serializable1 serializable2 lookup1 lookup2 delete1 commit1 commit2
permutation repeatable1 repeatable2 lookup1 lookup2 delete1 delete2 commit1 commit2
