LOAD 'adaptive_join';
-- Cursors: the eddy pauses and resumes at any row.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA cursors;
SET search_path = cursors, public;

CREATE TABLE a AS SELECT i AS id, i % 50 AS x, repeat('a', i % 200) AS word FROM generate_series(1, 600) i;
CREATE TABLE b AS SELECT i AS id, i % 70 AS x, md5(i::text) AS word FROM generate_series(1, 100) i;
CREATE INDEX ON a (x);
CREATE INDEX ON b (x);
ANALYZE a, b;
\set query 'SELECT * FROM a JOIN b USING (x)'
SELECT stock_rows(:'query') AS expected \gset
SELECT cardinality(:'expected'::text[]);
SET adaptive_join.enabled = force;
SELECT eddies_run(format('DECLARE c %s FOR %s', kind, :'query'))
FROM unnest('{NO SCROLL CURSOR,SCROLL CURSOR,CURSOR WITH HOLD}'::text[]) kind;

-- Under every trial: two cursors fetched in turn, in growing steps, each step of
-- one in a subtransaction that rolls back.
CREATE FUNCTION interleave(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    expected text[] := stock_rows(query);
    plain text[];
    aborted text[];
    trial trials;
BEGIN
    FOR trial IN TABLE trials LOOP
        PERFORM begin_trial(trial);
        EXECUTE 'DECLARE plain NO SCROLL CURSOR FOR ' || query;
        EXECUTE 'DECLARE aborted NO SCROLL CURSOR FOR ' || query;
        plain := '{}';
        aborted := '{}';
        FOR step IN 0..11 LOOP
            plain := plain || rows_of(format('FETCH %s plain', 1 << step));
            BEGIN
                aborted := aborted || rows_of(format('FETCH %s aborted', 1 << step));
                RAISE division_by_zero;
            EXCEPTION WHEN division_by_zero THEN
            END;
        END LOOP;
        PERFORM assert_same_rows(plain, expected), assert_same_rows(aborted, expected);
        EXECUTE 'CLOSE plain; CLOSE aborted';
    END LOOP;
    RETURN cardinality(plain);
END $$;
SELECT interleave(:'query');

SET adaptive_join.routing = random;
SET adaptive_join.seed = 1;
SET adaptive_join.batch_size = 16;

-- Savepoints, later writes and changed settings do not reach an open cursor.
BEGIN;
DECLARE c NO SCROLL CURSOR FOR :query;
SAVEPOINT before_first_fetch;
SELECT rows_of('FETCH 5 c') AS first \gset
ROLLBACK TO before_first_fetch;
UPDATE a SET word = 'changed';
DELETE FROM b WHERE id % 2 = 0;
INSERT INTO b VALUES (101, 1, 'new');
SET LOCAL adaptive_join.batch_size = 4096;
SET LOCAL adaptive_join.routing = lottery;
SELECT sorted(:'first' || rows_of('FETCH ALL c')) = :'expected';
SELECT rows_of('FETCH 1 c');
ROLLBACK;

-- SCROLL returns the same rows in reverse, and again from the start.
BEGIN;
DECLARE c SCROLL CURSOR FOR :query;
SELECT rows_of('FETCH ALL c') AS forward \gset
SELECT sorted(:'forward') = :'expected';
SELECT rows_of('FETCH BACKWARD ALL c') =
       ARRAY(SELECT r FROM unnest(:'forward'::text[]) WITH ORDINALITY u (r, n) ORDER BY n DESC);
SELECT rows_of('FETCH ABSOLUTE 77 c') = (:'forward'::text[])[77:77];
MOVE ABSOLUTE 0 c;
SELECT rows_of('FETCH ALL c') = :'forward';
COMMIT;

-- WITH HOLD neither repeats nor skips a row across the commit, even though
-- another run of the join may give another order.
BEGIN;
DECLARE held CURSOR WITH HOLD FOR :query;
DECLARE held_scroll SCROLL CURSOR WITH HOLD FOR :query;
SELECT rows_of('FETCH 100 held') AS first, rows_of('FETCH 100 held_scroll') AS first_scroll \gset
COMMIT;
SELECT sorted(:'first' || rows_of('FETCH ALL held')) = :'expected';
SELECT sorted(:'first_scroll' || rows_of('FETCH ALL held_scroll')) = :'expected';
CLOSE ALL;

-- A join has no current row. Closing it early leaks no pin, which would warn.
BEGIN;
DECLARE c NO SCROLL CURSOR FOR :query;
MOVE 3 c;
SELECT left(error_of('DELETE FROM a WHERE CURRENT OF c RETURNING id'), 5);
CLOSE c;
COMMIT;

SET client_min_messages = warning;
DROP SCHEMA cursors CASCADE;
