LOAD 'adaptive_join';
-- B-tree lookups.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA index_lookups;
SET search_path = index_lookups, public;

-- As same_as_stock, but the eddy must also search the index in some trial.
CREATE FUNCTION looks_up(index regclass, query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    searches bigint := 0;
    mark bigint;
    planning bigint;
    trial trials;
BEGIN
    FOR trial IN TABLE trials LOOP
        PERFORM begin_trial(trial);
        -- The planner itself searches indexes, for their extreme values.
        mark := pg_stat_get_xact_numscans(index);
        PERFORM eddies_planned(query);
        planning := pg_stat_get_xact_numscans(index) - mark;
        PERFORM rows_of(query);
        searches := pg_stat_get_xact_numscans(index) - mark - 2 * planning;
        IF searches > 0 THEN
            RETURN same_as_stock(query);
        END IF;
    END LOOP;
    RAISE 'no trial searched %', index;
END $$;

CREATE TABLE probe AS
SELECT i AS id, nullif(i * 37 % 23, 5) AS k, (i % 4)::int2 AS small, 'w' || i % 9 AS word
FROM generate_series(1, 30) i;
INSERT INTO probe VALUES (31, -1, -1, ''), (32, 2147483647, NULL, NULL);
CREATE TABLE target (id int, k int, part int, big int8, word text, label name, amount numeric, pad text);
INSERT INTO target
SELECT i, nullif(i % 500, 7), nullif(i % 7, 6), i % 700 + (i % 2)::int8 * 4294967296, 'W' || i % 400,
       'w' || i % 600, round(i % 450, i % 3), repeat('-', 100)
FROM generate_series(1, 3000) i;
VACUUM ANALYZE probe, target;

-- Unique keys, duplicates, and filters that the index cannot check
CREATE UNIQUE INDEX tried ON target (id);
SELECT looks_up('tried', 'SELECT p.id, t.word FROM probe p JOIN target t ON t.id = p.k');
SELECT looks_up('tried', 'SELECT p.id, t.word FROM probe p JOIN target t ON t.id = p.k * 2::int8 + 1
    WHERE t.part < 3 AND t.k > p.id');
DROP INDEX tried;
CREATE INDEX tried ON target (k);
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t USING (k)');
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t ON t.k = p.k AND t.part = p.small');
SELECT looks_up('tried', 'SELECT p.id, t.id, u.id FROM probe p, target t, target u
    WHERE t.k = p.k AND u.k = t.id');

-- Cross-type keys, including those too wide for the indexed column
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t ON t.k = p.small');
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t ON t.k = p.k + p.small * 4294967296');
DROP INDEX tried;
CREATE INDEX tried ON target (big);
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t ON t.big = p.k');
DROP INDEX tried;

-- Composite indexes: whole, by prefix, and with constants and ranges
CREATE INDEX tried ON target (k, part, id);
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t ON t.part = p.small AND t.k = p.k');
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t USING (k)');
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t USING (k) WHERE t.part = 2');
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t USING (k)
    WHERE t.part > 1 AND 4 >= t.part AND t.id < 2000');
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t USING (k) WHERE t.part IN (1, 3)');
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t USING (k) WHERE t.part IS NULL');
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t ON t.k = p.k AND t.id = p.k');
SELECT looks_up('tried', 'SELECT p.id, q.id, t.id FROM probe p, probe q, target t
    WHERE q.id = p.id + 1 AND t.k = p.k AND t.part = q.small');
DROP INDEX tried;
CREATE INDEX tried ON target (part, k);
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t USING (k) WHERE t.part = 2');
SELECT same_as_stock('SELECT p.id, t.id FROM probe p JOIN target t USING (k) WHERE t.part > 3');
SELECT same_as_stock('SELECT p.id, t.id FROM probe p JOIN target t USING (k)');
DROP INDEX tried;

-- Descending columns
CREATE INDEX tried ON target (k DESC, part DESC NULLS LAST);
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t USING (k)');
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t USING (k) WHERE t.part < 3');
DROP INDEX tried;

-- Expressions, and keys passed by reference
CREATE INDEX tried ON target (lower(word));
SELECT looks_up('tried', 'SELECT p.id, t.word FROM probe p JOIN target t ON lower(t.word) = p.word');
SELECT same_as_stock('SELECT p.id, t.id FROM probe p JOIN target t ON t.word = upper(p.word)');
DROP INDEX tried;
CREATE INDEX tried ON target (word text_pattern_ops);
SELECT looks_up('tried', 'SELECT p.id, t.id FROM probe p JOIN target t ON t.word = upper(p.word)');
DROP INDEX tried;

-- A partial index serves only queries that imply its predicate.
CREATE INDEX tried ON target (k) WHERE part < 3;
SELECT looks_up('tried', 'SELECT p.id, t.k FROM probe p JOIN target t USING (k) WHERE t.part < 3');
SELECT looks_up('tried', 'SELECT p.id, t.k FROM probe p JOIN target t USING (k) WHERE t.part = 1');
SELECT same_as_stock('SELECT p.id, t.k FROM probe p JOIN target t USING (k) WHERE t.part < 4');
DROP INDEX tried;

-- A partial unique index says nothing about the other rows.
CREATE UNIQUE INDEX tried ON target (k) WHERE id <= 500;
SELECT same_as_stock('SELECT p.id, t.id FROM probe p JOIN target t USING (k)');
DROP INDEX tried;

-- Other access methods
CREATE INDEX tried ON target USING hash (k);
CREATE INDEX ranges ON target USING brin (id);
SELECT same_as_stock('SELECT p.id, t.id FROM probe p JOIN target t USING (k) WHERE t.id < 900');
DROP INDEX tried, ranges;

-- Index-only: a name is stored as a C string, and a numeric keeps its own scale.
CREATE INDEX tried ON target (label);
SELECT looks_up('tried', 'SELECT p.id, t.label FROM probe p JOIN target t ON t.label = p.word::name');
DROP INDEX tried;
CREATE INDEX tried ON target (amount);
SELECT looks_up('tried', 'SELECT p.id, t.amount FROM probe p JOIN target t ON t.amount = p.k * 1.0');
DROP INDEX tried;

-- Index-only over pages that are all visible, then over pages that are not
CREATE INDEX tried ON target (k) INCLUDE (word, part);
\set covered 'SELECT p.id, t.word, t.part FROM probe p JOIN target t USING (k)'
SELECT looks_up('tried', :'covered');
DELETE FROM target WHERE id BETWEEN 500 AND 510;
UPDATE target SET word = 'changed' WHERE id BETWEEN 1000 AND 1010;
SELECT looks_up('tried', :'covered');

-- One key with more matches than a batch or an index page holds
UPDATE target SET k = 3 WHERE id > 1800;
SELECT looks_up('tried', 'SELECT t.id FROM probe p JOIN target t USING (k) WHERE p.id = 15');

-- A deferred constraint lets a unique index hold duplicates.
ALTER TABLE target ADD CONSTRAINT deferred UNIQUE (id) DEFERRABLE INITIALLY DEFERRED;
BEGIN;
INSERT INTO target (id, word) VALUES (1, 'again'), (1, 'and again');
SELECT looks_up('deferred', 'SELECT p.id, t.word FROM probe p JOIN target t USING (id)');
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA index_lookups CASCADE;
