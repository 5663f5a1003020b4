LOAD 'adaptive_join';
-- What core does when the executor starts is not put off until a cursor's first FETCH.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE SCHEMA executor_start;
SET search_path = executor_start, public;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE rooms AS SELECT i AS id, i % 10 AS floor FROM generate_series(1, 2000) i;
CREATE TABLE stays AS SELECT i % 2000 + 1 AS room, i AS nights FROM generate_series(1, 8000) i;
CREATE TABLE bookings (room int, year int) PARTITION BY LIST (year);
CREATE TABLE bookings_1 PARTITION OF bookings FOR VALUES IN (1);
CREATE TABLE bookings_2 PARTITION OF bookings FOR VALUES IN (2);
INSERT INTO bookings SELECT i % 2000 + 1, 1 + i % 2 FROM generate_series(1, 5000) i;
CREATE INDEX stays_room ON stays (room);
CREATE INDEX stays_range ON stays USING gist (int4range(room, room + 1));
ANALYZE rooms, stays, bookings;
CREATE FUNCTION three() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 3; END';
REVOKE EXECUTE ON FUNCTION three, abs(int) FROM PUBLIC;
CREATE ROLE regress_guest;
GRANT USAGE ON SCHEMA executor_start TO regress_guest;
GRANT SELECT ON ALL TABLES IN SCHEMA executor_start TO regress_guest;

-- Opens a cursor as one role, runs a command, and fetches as another. Returns how far it got.
CREATE FUNCTION under_cursor(query text, opener text, command text, fetcher text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    c refcursor;
    r record;
    stage text := 'open';
    fetched text[] := '{}';
BEGIN
    PERFORM set_config('role', opener, true);
    OPEN c FOR EXECUTE query;
    stage := 'command';
    EXECUTE command;
    stage := 'fetch';
    PERFORM set_config('role', fetcher, true);
    LOOP
        FETCH c INTO r;
        EXIT WHEN NOT FOUND;
        fetched := fetched || r::text;
    END LOOP;
    stage := sorted(fetched)::text;
    RAISE USING ERRCODE = 'U0001';
EXCEPTION WHEN OTHERS THEN
    RETURN stage || CASE SQLSTATE WHEN 'U0001' THEN '' ELSE ' ' || SQLSTATE END;
END $$;

-- The outcomes under off, on and force.
CREATE FUNCTION outcomes(query text, opener text, command text, fetcher text) RETURNS text[]
LANGUAGE plpgsql SET adaptive_join.enabled = on AS $$
BEGIN
    IF eddies_run(query) = 0 THEN
        RAISE 'no eddy ran' USING DETAIL = query;
    END IF;
    RETURN ARRAY(SELECT under_cursor(query, opener, command, fetcher)
                 FROM unnest('{off,on,force}'::text[]) enabled,
                      set_config('adaptive_join.enabled', enabled, true));
END $$;

-- EXECUTE is checked for the role that opens the cursor, wherever the eddy uses the function.
CREATE TABLE queries (query) AS VALUES
    ('SELECT count(*) FROM rooms r JOIN stays s ON s.room = r.id WHERE r.floor = three()'),
    ('SELECT count(*) FROM rooms r JOIN stays s ON s.room = r.id WHERE r.floor IN (three(), 5)'),
    ('SELECT count(*) FROM rooms r JOIN stays s ON s.room = r.id WHERE r.floor = 1 OR abs(r.id) < 9'),
    ('SELECT sum(s.nights * three()) FROM rooms r JOIN stays s ON s.room = r.id'),
    ('SELECT count(*) FROM rooms r JOIN rooms q ON q.floor > abs(r.id)'),
    ('SELECT count(*) FROM rooms r JOIN stays s ON int4range(s.room, s.room + 1) @> r.id
      WHERE r.id < 4 AND abs(s.nights) > 0');
SELECT outcomes(query, 'none', 'SELECT', 'regress_guest'), outcomes(query, 'regress_guest', 'SELECT', 'none')
FROM queries;

-- Partitions and indexes are in use from the start, and a partitioned table itself is not.
\set bookings 'SELECT count(*) FROM rooms r JOIN bookings b ON b.room = r.id'
SELECT outcomes(:'bookings', 'none', 'TRUNCATE bookings_1', 'none');
SELECT outcomes(:'bookings', 'none', 'ALTER TABLE bookings DETACH PARTITION bookings_1', 'none');
SELECT outcomes('SELECT count(*) FROM rooms r JOIN stays s ON s.room = r.id WHERE r.id < 4',
                'none', 'DROP INDEX stays_room', 'none');
SELECT outcomes('SELECT count(*) FROM rooms r JOIN stays s ON int4range(s.room, s.room + 1) @> r.id WHERE r.id < 4',
                'none', 'DROP INDEX stays_range', 'none');

-- Bounds that have gone under the cursor prune nothing.
SELECT outcomes('SELECT count(*) FROM rooms r JOIN bookings b ON b.year = r.id WHERE r.id + 0 = 1', 'none',
                'ALTER TABLE bookings DETACH PARTITION bookings_1; DELETE FROM bookings_1;
                 ALTER TABLE bookings RENAME TO renamed; CREATE TABLE bookings (LIKE renamed);
                 ALTER TABLE renamed DETACH PARTITION bookings_2; DROP TABLE renamed', 'none');

GRANT EXECUTE ON FUNCTION abs(int) TO PUBLIC;
SET client_min_messages = warning;
DROP SCHEMA executor_start CASCADE;
DROP ROLE regress_guest;
