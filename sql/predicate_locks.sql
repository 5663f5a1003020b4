LOAD 'adaptive_join';
-- Under SERIALIZABLE an eddy locks the tables that stock's plan locks whole, and no others.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA predicate_locks;
SET search_path = predicate_locks, public;
SET max_parallel_workers_per_gather = 0;

-- The planner expects one request, and there are 200,000 for the same few rows.
CREATE TABLE requests (room int, state text) WITH (autovacuum_enabled = off);
INSERT INTO requests SELECT i, 'done' FROM generate_series(1, 1000) i;
CREATE TABLE rooms AS SELECT i AS id, i / 100 AS floor FROM generate_series(1, 3000) i;
CREATE INDEX ON rooms (id);
CREATE INDEX ON rooms (floor);
CREATE TABLE bookings (room int, year int) PARTITION BY LIST (year);
CREATE TABLE bookings_full PARTITION OF bookings FOR VALUES IN (1);
CREATE TABLE bookings_empty PARTITION OF bookings FOR VALUES IN (2);
INSERT INTO bookings SELECT i, 1 FROM generate_series(1, 3000) i;
ANALYZE requests, rooms, bookings;
INSERT INTO requests SELECT i % 400 + 1, 'new' FROM generate_series(1, 200000) i;

CREATE VIEW locked AS
SELECT string_agg(relation::regclass::text, ' ' ORDER BY relation::regclass::text) FROM pg_locks
WHERE mode = 'SIReadLock' AND locktype = 'relation' AND pid = pg_backend_pid()
  AND relation::regclass::text ~ '^(requests|rooms|bookings)';

-- The plans are made at another level, at which the eddy scans "rooms".
PREPARE probed AS SELECT count(floor) FROM requests q JOIN rooms r ON r.id = q.room WHERE q.state = 'new';
PREPARE ranged AS SELECT count(*) FROM requests q JOIN rooms r ON r.id = q.room WHERE r.floor < 9;
PREPARE parted AS SELECT count(*) FROM requests q JOIN bookings b ON b.room = q.room;
SET adaptive_join.seed = 1;
SET enable_memoize = off;
CREATE FUNCTION scans_of(statement text, input text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || statement INTO plan;
    RETURN (SELECT concat_ws(' ', i #>> '{Access Methods,0}' = 'table scan', (i ->> 'Rows Scanned')::int > 0)
            FROM jsonb_path_query(plan, 'strict $.**.Inputs[*]') i WHERE i ->> 'Name' = input);
END $$;
SELECT scans_of('EXECUTE probed', 'r'), scans_of('EXECUTE ranged', 'r');

BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT scans_of('EXECUTE probed', 'r'), scans_of('EXECUTE ranged', 'r');
EXECUTE probed;
EXECUTE ranged;
TABLE locked;
SELECT scans_of('EXECUTE parted', 'b');
TABLE locked;
ROLLBACK;

SET adaptive_join.enabled = off;
BEGIN ISOLATION LEVEL SERIALIZABLE;
EXECUTE probed;
EXECUTE ranged;
TABLE locked;
EXECUTE parted;
TABLE locked;
ROLLBACK;

DEALLOCATE ALL;
SET client_min_messages = warning;
DROP SCHEMA predicate_locks CASCADE;
