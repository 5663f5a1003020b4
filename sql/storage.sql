LOAD 'adaptive_join';
-- Reading heap pages: tuple layouts and visibility.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA storage;
SET search_path = storage, public;

SET temp_buffers = 100;

CREATE TABLE ids AS SELECT i AS id FROM generate_series(1, 400, 3) i;

-- Every alignment, after nulls and after short and long varlena headers
CREATE TABLE layout AS
SELECT nullif(i % 3, 0) = 1 AS flag, nullif(i % 5, 0)::int8 AS big,
       CASE WHEN i % 7 > 0 THEN repeat('x', i % 140) END AS word,
       nullif(i % 4, 0)::int2 AS small, repeat('y', i % 4) AS tail, i / 4::float8 AS real,
       CASE WHEN i % 2 = 0 THEN md5(i::text)::uuid END AS uid, 'c'::"char" AS letter,
       make_interval(days => i) AS span, ('n' || i)::name AS label, ARRAY[i::int8] AS list,
       '00:00:00:00:00:01'::macaddr AS mac, i AS id
FROM generate_series(1, 400) i;
SELECT same_as_stock('SELECT * FROM layout JOIN ids USING (id)');
SELECT same_as_stock('SELECT span, small FROM layout JOIN ids USING (id) WHERE real > 20 AND flag');
SELECT same_as_stock('SELECT a.id, b.id FROM layout a JOIN layout b USING (word, small)');

-- Plain storage keeps four-byte headers and their padding.
CREATE TABLE unpacked (flag bool, word text, id int);
ALTER TABLE unpacked ALTER word SET STORAGE PLAIN;
INSERT INTO unpacked SELECT true, repeat('y', i % 9), i FROM generate_series(1, 30) i;
SELECT same_as_stock('SELECT u.*, l.id FROM unpacked u, layout l WHERE u.word = l.tail AND l.id < 9');

-- The same values compressed, out of line, and both
CREATE TABLE toasted (id int, inline text, external text, extended text);
ALTER TABLE toasted ALTER inline SET STORAGE MAIN, ALTER external SET STORAGE EXTERNAL;
INSERT INTO toasted SELECT i, v, v, v
FROM generate_series(1, 8) i, repeat(md5((i % 4)::text), CASE WHEN i % 4 = 0 THEN 1 ELSE 200 END) v;
INSERT INTO toasted SELECT 10, NULL, v, v FROM repeat('z', 300000) v;
SELECT same_as_stock('SELECT a.id, b.id, md5(b.inline) FROM toasted a, toasted b
    WHERE a.inline = b.external');
SELECT same_as_stock('SELECT a.id, b.id FROM toasted a, toasted b WHERE a.extended = b.external');
SELECT same_as_stock('SELECT a.id, b.id FROM toasted a, toasted b WHERE a.inline < b.external');
SELECT same_as_stock($$SELECT id, md5(external) FROM toasted JOIN ids USING (id)
    WHERE inline = repeat(md5('1'), 200) AND external >= 'a'$$);

-- Rows from before and after columns were added and dropped
CREATE TABLE altered AS SELECT 'gone'::text AS first, i AS id, i::int8 AS second, i % 5 AS kept
FROM generate_series(1, 50) i;
ALTER TABLE altered DROP first, ADD number int DEFAULT 7, ADD absent int;
INSERT INTO altered SELECT i, i, i % 5, nullif(i % 9, 0), i FROM generate_series(51, 100) i;
ALTER TABLE altered DROP second, ADD word text DEFAULT 'a default of some length';
ALTER TABLE altered ALTER number SET DEFAULT 8;
INSERT INTO altered (id, word) VALUES (103, NULL), (106, 'own');
SELECT same_as_stock('SELECT * FROM altered JOIN ids USING (id)');
SELECT same_as_stock('SELECT * FROM altered a JOIN ids ON a.number = ids.id');
SELECT same_as_stock($$SELECT id FROM altered JOIN ids USING (id)
    WHERE word > 'a' AND number = 7 AND absent IS NULL$$);
SELECT same_as_stock('SELECT a.id, b.id FROM altered a JOIN altered b USING (word, kept) WHERE a.id < 4');
ALTER TABLE altered ADD required int NOT NULL DEFAULT 4;
SELECT same_as_stock('SELECT a.id FROM altered a JOIN ids ON a.required = ids.id');

-- More columns than bits in a word, and none at all
SELECT format('CREATE TABLE wide AS SELECT %s, i AS id FROM generate_series(1, 60) i',
    string_agg(format('nullif((i + %s) %% 11, 0)::%s AS c%1$s', n,
                      ('{int4,text,int8,int2}'::text[])[n % 4 + 1]), ', ' ORDER BY n)) AS statement
FROM generate_series(1, 150) n \gset
:statement;
CREATE TABLE no_columns AS SELECT FROM generate_series(1, 3);
SELECT same_as_stock('SELECT * FROM wide JOIN ids USING (id)');
SELECT same_as_stock('SELECT a.c1, a.c65, b.c149 FROM wide a, wide b WHERE a.c64 = b.c130 AND b.c128 > 5');
SELECT same_as_stock('SELECT * FROM no_columns, ids');

CREATE TABLE derived (id int, twice int GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO derived SELECT generate_series(1, 30);
SELECT same_as_stock('SELECT * FROM derived d JOIN ids ON d.twice = ids.id');

-- HOT chains: an index names a chain's root, and a scan its visible version.
CREATE TABLE hot (id int PRIMARY KEY, other int, version int) WITH (fillfactor = 30);
CREATE INDEX ON hot (other);
INSERT INTO hot SELECT i, i * 7 % 300, 0 FROM generate_series(1, 300) i;
UPDATE hot SET version = 1 WHERE id % 2 = 0;
UPDATE hot SET version = 2 WHERE id % 3 = 0;
DELETE FROM hot WHERE id % 11 = 0 OR id BETWEEN 100 AND 200;
\set versions 'SELECT * FROM hot a, hot b, hot c WHERE a.other = b.id AND b.other = c.id'
\set keys_only 'SELECT a.other, b.id FROM hot a, hot b WHERE a.other = b.id'
SELECT same_as_stock(:'versions'), same_as_stock(:'keys_only');
VACUUM hot;
SELECT same_as_stock(:'versions'), same_as_stock(:'keys_only');

-- The transaction's own changes, with some rolled back
BEGIN;
UPDATE hot SET version = 3 WHERE id < 50;
INSERT INTO hot SELECT i, i, 4 FROM generate_series(100, 150) i;
SAVEPOINT undone;
DELETE FROM hot WHERE id % 2 = 1;
SELECT same_as_stock(:'versions'), same_as_stock(:'keys_only');
ROLLBACK TO undone;
SELECT same_as_stock(:'versions'), same_as_stock(:'keys_only');
ROLLBACK;
SELECT same_as_stock(:'versions'), same_as_stock(:'keys_only');

-- INSERT ... SELECT does not read the rows that it writes.
BEGIN;
SET LOCAL adaptive_join.enabled = force;
SET LOCAL adaptive_join.batch_size = 1;
CREATE TABLE growing AS SELECT id, 0 AS generation FROM ids;
CREATE INDEX ON growing (id);
SELECT eddies_run('INSERT INTO growing SELECT a.id, 1 FROM growing a JOIN growing b USING (id)');
SELECT generation, count(*) FROM growing GROUP BY 1 ORDER BY 1;
ROLLBACK;

-- Other kinds of heap
CREATE TEMP TABLE scratch AS SELECT * FROM hot;
CREATE INDEX ON scratch (id);
CREATE UNLOGGED TABLE unlogged AS SELECT * FROM hot;
CREATE MATERIALIZED VIEW snapshot AS SELECT * FROM hot;
\set heaps 'SELECT * FROM scratch s, unlogged u, snapshot m WHERE s.id = u.other AND u.id = m.id'
SELECT same_as_stock(:'heaps');
REFRESH MATERIALIZED VIEW snapshot WITH NO DATA;
SELECT fails_like_stock(:'heaps');
SELECT same_as_stock($$SELECT attname FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.oid = 'hot'::regclass$$);

-- Open cursors leave enough of the few buffers for temporary tables unpinned.
CREATE TEMP TABLE padded AS SELECT i AS id, repeat('x', 1900) AS pad FROM generate_series(1, 1100) i;
BEGIN;
SET LOCAL adaptive_join.enabled = force;
SET LOCAL adaptive_join.seed = 1;
SELECT eddies_run('SELECT id FROM padded LEFT JOIN ids USING (id)');
DO $$
DECLARE
    c refcursor;
BEGIN
    FOR n IN 1..10 LOOP
        c := NULL;
        OPEN c NO SCROLL FOR SELECT id FROM padded LEFT JOIN ids USING (id);
        MOVE 100 * n IN c;
    END LOOP;
END $$;
COMMIT;

-- A session remembers which buffers had a table's pages, while those are cut off, made
-- again, rewritten and put back.
CREATE TABLE moving (id int PRIMARY KEY, version int) WITH (fillfactor = 10);
INSERT INTO moving SELECT i, 0 FROM generate_series(1, 400) i;
\set moved 'SELECT * FROM moving JOIN ids USING (id)'
SELECT same_as_stock(:'moved');
DELETE FROM moving WHERE id > 30;
VACUUM moving;
INSERT INTO moving SELECT i, 1 FROM generate_series(400, 40, -1) i;
SELECT same_as_stock(:'moved');
CLUSTER moving USING moving_pkey;
SELECT same_as_stock(:'moved');
BEGIN;
TRUNCATE moving;
INSERT INTO moving SELECT i, 2 FROM generate_series(100, 500) i;
SELECT same_as_stock(:'moved');
TRUNCATE moving;
INSERT INTO moving SELECT i, 3 FROM generate_series(500, 200, -1) i;
SELECT same_as_stock(:'moved');
ROLLBACK;
SELECT same_as_stock(:'moved');

-- System columns and whole rows
SELECT same_as_stock('SELECT h.ctid, h.xmin, h.tableoid, ids.ctid FROM hot h JOIN ids USING (id)');
SELECT same_as_stock('SELECT h.id, ids.id FROM hot h JOIN ids ON h.ctid = ids.ctid');
SELECT same_as_stock($$SELECT id FROM hot h JOIN ids USING (id) WHERE h.ctid < '(2,1)'$$);
SELECT same_as_stock('SELECT a, ids FROM altered a JOIN ids USING (id)');
SELECT same_as_stock('SELECT a.id FROM hot a JOIN hot b ON a = b');

-- A large table's scan joins one that is under way, and wraps around. Its retired rows are
-- then not those with the lowest TIDs. With a larger cache than the default, none of this happens.
CREATE TABLE large (id int, k int, pad char(900)) WITH (fillfactor = 10, autovacuum_enabled = off);
INSERT INTO large SELECT i, i % 300, '' FROM generate_series(1, 4500) i;
CREATE INDEX ON large (k);
ANALYZE large;
SET max_parallel_workers_per_gather = 0;
BEGIN;
DECLARE ahead NO SCROLL CURSOR FOR SELECT id FROM large;
MOVE 1000 IN ahead;
\set rotated 'SELECT l.id FROM large l LEFT JOIN ids ON ids.id = l.k'
SET LOCAL adaptive_join.enabled = force;
SET LOCAL adaptive_join.routing = static;
SELECT (rows_of(:'rotated'))[1] AS first \gset
SELECT (rows_of(:'rotated' || ' LIMIT 500'))[1] = :'first', (rows_of('SELECT id FROM large'))[1] = :'first';
-- A scan that stock's plan has to give up leaves the position where it was.
SET LOCAL adaptive_join.stock_budget = 200;
SELECT (rows_of(:'rotated' || ' WHERE l.id + 0 > 0'))[1] = :'first', (rows_of('SELECT id FROM large'))[1] = :'first';
SET LOCAL adaptive_join.stock_budget = -1;
SELECT same_as_stock('SELECT l.id FROM large l JOIN ids ON ids.id = l.k');
ROLLBACK;

-- Compiled expressions assume a slot's type and layout.
SET jit = on;
SET jit_above_cost = 0;
SELECT same_as_stock('SELECT a.id + 1 FROM altered a, ids WHERE a.id = ids.id + 1 AND length(word) > 3');

SET client_min_messages = warning;
DROP SCHEMA storage CASCADE;
