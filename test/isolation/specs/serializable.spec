# SERIALIZABLE conflicts through left, semi and anti joins, and through each kind of
# lookup. Each case runs with stock and then with the eddy, and the two outputs must
# be the same.

setup
{
    CREATE TABLE wishes AS SELECT i AS who, i * 4000 + 1 AS seat FROM generate_series(1, 2) i;
    CREATE TABLE seats (id int PRIMARY KEY, hashed int, span int4range, price int) WITH (autovacuum_enabled = off);
    INSERT INTO seats SELECT i, i, int4range(i, i + 1), 0 FROM generate_series(2, 12000, 2) i;
    CREATE INDEX ON seats USING hash (hashed);
    CREATE INDEX ON seats USING gist (span);
    ANALYZE wishes, seats;

    -- Counts the rows of one person's join, provided that it has an eddy exactly
    -- when one is forced.
    CREATE FUNCTION read(who int, clauses text) RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
        query text := format('SELECT count(w) FROM wishes w %s AND who = %s', clauses, who);
        plan text;
        result bigint;
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
        IF (plan LIKE '%"Eddy"%') <> (current_setting('adaptive_join.enabled') = 'force') THEN
            RAISE 'wrong plan: %', plan;
        END IF;
        EXECUTE query INTO result;
        RETURN result;
    END $$;
}

teardown { DROP TABLE wishes, seats; DROP FUNCTION read; }

session s1
setup
{
    BEGIN ISOLATION LEVEL SERIALIZABLE;
    LOAD 'adaptive_join';
    SET adaptive_join.seed = 1;
    SET random_page_cost = 1.1;
}
step stock1 { SET adaptive_join.enabled = off; }
step eddy1 { SET adaptive_join.enabled = force; }
step anti1 { SELECT read(1, 'WHERE NOT EXISTS (SELECT FROM seats s WHERE s.id = w.seat)'); }
step left1 { SELECT read(1, 'LEFT JOIN seats s ON s.id = w.seat WHERE s.price IS NULL'); }
step hash1 { SELECT read(1, 'WHERE EXISTS (SELECT FROM seats s WHERE s.hashed = w.seat)'); }
step gist1 { SELECT read(1, 'JOIN seats s ON s.span @> w.seat WHERE true'); }
step inner1 { SELECT read(1, 'JOIN seats s ON s.id = w.seat + 1 WHERE s.price = 0'); }
step take_other1 { INSERT INTO seats VALUES (8001, 8001, '[8001,8001]', 1); }
step take_own1 { INSERT INTO seats VALUES (4001, 4001, '[4001,4001]', 1); }
step update_own1 { UPDATE seats SET price = 1 WHERE id = 4002; }
step commit1 { COMMIT; }

session s2
setup
{
    BEGIN ISOLATION LEVEL SERIALIZABLE;
    LOAD 'adaptive_join';
    SET adaptive_join.seed = 1;
    SET random_page_cost = 1.1;
}
step stock2 { SET adaptive_join.enabled = off; }
step eddy2 { SET adaptive_join.enabled = force; }
step anti2 { SELECT read(2, 'WHERE NOT EXISTS (SELECT FROM seats s WHERE s.id = w.seat)'); }
step left2 { SELECT read(2, 'LEFT JOIN seats s ON s.id = w.seat WHERE s.price IS NULL'); }
step hash2 { SELECT read(2, 'WHERE EXISTS (SELECT FROM seats s WHERE s.hashed = w.seat)'); }
step gist2 { SELECT read(2, 'JOIN seats s ON s.span @> w.seat WHERE true'); }
step inner2 { SELECT read(2, 'JOIN seats s ON s.id = w.seat + 1 WHERE s.price = 0'); }
step take_other2 { INSERT INTO seats VALUES (4001, 4001, '[4001,4001]', 1); }
step take_own2 { INSERT INTO seats VALUES (8001, 8001, '[8001,8001]', 1); }
step update_own2 { UPDATE seats SET price = 1 WHERE id = 8002; }
step commit2 { COMMIT; }

# Each inserts the row that the other found missing.
permutation stock1 stock2 anti1 anti2 take_other1 take_other2 commit1 commit2
permutation eddy1 eddy2 anti1 anti2 take_other1 take_other2 commit1 commit2
permutation stock1 stock2 left1 left2 take_other1 take_other2 commit1 commit2
permutation eddy1 eddy2 left1 left2 take_other1 take_other2 commit1 commit2
permutation stock1 stock2 hash1 hash2 take_other1 take_other2 commit1 commit2
permutation eddy1 eddy2 hash1 hash2 take_other1 take_other2 commit1 commit2
permutation stock1 stock2 gist1 gist2 take_other1 take_other2 commit1 commit2
permutation eddy1 eddy2 gist1 gist2 take_other1 take_other2 commit1 commit2

# Short joins that probe an index for disjoint rows do not conflict.
permutation stock1 stock2 inner1 inner2 update_own1 update_own2 commit1 commit2
permutation eddy1 eddy2 inner1 inner2 update_own1 update_own2 commit1 commit2
permutation stock1 stock2 anti1 anti2 take_own1 take_own2 commit1 commit2
permutation eddy1 eddy2 anti1 anti2 take_own1 take_own2 commit1 commit2
permutation stock1 stock2 left1 left2 take_own1 take_own2 commit1 commit2
permutation eddy1 eddy2 left1 left2 take_own1 take_own2 commit1 commit2
permutation stock1 stock2 hash1 hash2 take_own1 take_own2 commit1 commit2
permutation eddy1 eddy2 hash1 hash2 take_own1 take_own2 commit1 commit2
