# Creating a continuous query waits for writers.  A refresh and a writer never wait for each other.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS adaptive_join;
    CREATE TABLE items (id int PRIMARY KEY, kind int);
    INSERT INTO items SELECT i, i % 2 FROM generate_series(1, 4) i;
    CREATE TABLE kinds AS SELECT i AS kind FROM generate_series(0, 1) i;
    CREATE TABLE others (id int);
}
setup
{
    SELECT adaptive_join_create_continuous(name, 'SELECT kind, count(*) FROM items JOIN kinds USING (kind) GROUP BY 1')
    FROM unnest(ARRAY['counts', 'twin']) name;
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE items, kinds, others CASCADE;
    DROP EXTENSION adaptive_join;
}

session writer
step w_begin { BEGIN; }
step w_insert { INSERT INTO items VALUES (5, 1); }
step w_other { INSERT INTO others VALUES (1); }
step w_truncate { TRUNCATE items; }
step w_commit { COMMIT; }

session second
step s_insert { INSERT INTO items VALUES (6, 1); }
step s_bulk { INSERT INTO items SELECT i, 0 FROM generate_series(10, 40009) i; }
step s_refresh { SELECT adaptive_join_refresh('counts'); }
step s_twin { SELECT adaptive_join_refresh('twin'); }
step s_read { TABLE counts ORDER BY 1; }

session refresher
setup { SET client_min_messages = warning; }
step r_begin { BEGIN; }
step r_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM kinds; }
step r_create { SELECT adaptive_join_create_continuous('fresh', 'TABLE others'); }
step r_fresh { SELECT adaptive_join_refresh('fresh'); TABLE fresh; }
step r_refresh { SELECT adaptive_join_refresh('counts'); }
step r_commit { COMMIT; }

# A commit that comes after a later transaction's has been applied.
permutation w_begin w_insert s_insert r_refresh s_read w_commit r_refresh s_read

# Writers, readers and the other query go on during a refresh.  Another refresh waits.
permutation w_insert r_begin r_refresh s_insert s_read s_twin s_refresh r_commit s_read

# The refresh truncates the log, and the writer turns to its other segment.
permutation s_bulk s_twin r_begin r_refresh w_insert r_commit s_refresh s_read

permutation w_begin w_other r_create w_commit r_fresh
permutation r_begin r_create w_other r_commit r_fresh

# The snapshot is older than a change that was never logged.
permutation r_snapshot w_other r_create r_fresh r_commit r_fresh
permutation r_snapshot w_insert w_truncate r_refresh r_commit s_insert r_refresh s_read

permutation r_snapshot w_insert r_refresh r_commit r_refresh s_read
permutation r_snapshot w_insert s_refresh r_refresh r_commit s_read
permutation w_begin w_truncate w_insert r_refresh w_commit s_read
