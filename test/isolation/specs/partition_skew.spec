# Each transaction checks through a join that no booking is a VIP's, and then adds one
# to a partition without pages. SERIALIZABLE must refuse that, also if the partition gets
# its first page between an eddy's measuring it and coming to it.

setup
{
    CREATE TABLE rooms AS SELECT i AS id FROM generate_series(1, 200) i;
    CREATE TABLE bookings (room int, year int, guest text) PARTITION BY LIST (year);
    CREATE TABLE bookings_old PARTITION OF bookings FOR VALUES IN (1);
    CREATE TABLE bookings_new PARTITION OF bookings FOR VALUES IN (2);
    INSERT INTO bookings SELECT i % 200 + 1, 1, 'plain' FROM generate_series(1, 5000) i;
    ANALYZE rooms, bookings;
    CREATE VIEW guests AS SELECT b.guest FROM bookings b LEFT JOIN rooms r ON r.id = b.room;
    CREATE FUNCTION has_eddy() RETURNS boolean LANGUAGE plpgsql AS $$
    DECLARE
        plan jsonb;
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT JSON) TABLE guests' INTO plan;
        RETURN plan @? '$.**.Inputs[*] ? (@.Name == "b" && @."Access Methods"[0] == "table scan")';
    END $$;
}

teardown { DROP VIEW guests; DROP TABLE rooms, bookings; DROP FUNCTION has_eddy; }

session s1
setup        { BEGIN ISOLATION LEVEL SERIALIZABLE; LOAD 'adaptive_join'; SELECT has_eddy(); }
step check1  { SELECT count(*) FROM guests WHERE guest = 'vip'; }
step begin1  { DECLARE c NO SCROLL CURSOR FOR TABLE guests; FETCH c; }
step finish1 { MOVE ALL c; }
step insert1 { INSERT INTO bookings VALUES (1, 2, 'vip'); }
step commit1 { COMMIT; }

session s2
setup        { BEGIN ISOLATION LEVEL SERIALIZABLE; LOAD 'adaptive_join'; }
step check2  { SELECT count(*) FROM guests WHERE guest = 'vip'; }
step insert2 { INSERT INTO bookings VALUES (2, 2, 'vip'); }
step commit2 { COMMIT; }

permutation check1 check2 insert2 commit2 insert1 commit1
permutation begin1 check2 insert2 commit2 finish1 insert1 commit1
