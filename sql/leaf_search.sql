LOAD 'adaptive_join';
-- Searching a B-tree's leaves for many keys at once.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA leaf_search;
SET search_path = leaf_search, public;

-- Stock is to plan nested loops, so that the eddy starts with lookups.
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_material = off;
SET random_page_cost = 0.1;

-- The pages of the index "tried" that are pinned for each key that is looked up in it.
CREATE FUNCTION pages_per_key(query text) RETURNS numeric LANGUAGE plpgsql
SET adaptive_join.enabled = force SET adaptive_join.routing = static SET adaptive_join.seed = 1 AS $$
DECLARE
    pages bigint := pg_stat_get_xact_blocks_fetched('tried'::regclass);
    keys bigint := pg_stat_get_xact_numscans('tried'::regclass);
BEGIN
    PERFORM rows_of(query);
    RETURN (pg_stat_get_xact_blocks_fetched('tried'::regclass) - pages)::numeric
         / (pg_stat_get_xact_numscans('tried'::regclass) - keys);
END $$;

-- The server's scan pins at least the root and a leaf for each key, so fewer pages prove
-- that keys were searched for together.
CREATE FUNCTION searched(query text) RETURNS text LANGUAGE sql
RETURN same_as_stock(query) || CASE WHEN pages_per_key(query) < 2 THEN ' together' ELSE ' one by one' END;

CREATE FUNCTION noise(seed int, blocks int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg(md5(seed || '.' || i), '') FROM generate_series(1, blocks) i);

-- Keys in no order, some before the first entry and some after the last
CREATE TABLE probe AS SELECT i AS id, i * 37 % 301 * 11 - 1650 AS k FROM generate_series(1, 300) i;
CREATE TABLE target (id int, small int2, k int, big int8, part int, word text) WITH (autovacuum_enabled = off);
INSERT INTO target
SELECT i, k, k, k + (i % 3 / 2) * 4294967296, nullif(i % 4, 3), 'w' || k
FROM generate_series(0, 11999) i, nullif(i / 4 - 1500, 22) k;
VACUUM ANALYZE probe, target;

-- Integers of each width, on thinly filled pages, against keys of other widths
CREATE INDEX tried ON target (k) WITH (fillfactor = 10, deduplicate_items = off);
\set by_k 'SELECT p.id, t.id FROM probe p JOIN target t USING (k)'
SELECT searched(:'by_k');
SELECT searched('SELECT p.id, t.id FROM probe p JOIN target t ON t.k = p.k::int2');
SELECT searched('SELECT p.id, t.id FROM probe p JOIN target t ON t.k = p.k + p.id % 2 * 4294967296');

-- SERIALIZABLE needs the predicate locks that only the server's scan takes.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT searched(:'by_k');
COMMIT;
DROP INDEX tried;
CREATE INDEX tried ON target (small NULLS FIRST);
SELECT searched('SELECT p.id, t.id FROM probe p JOIN target t ON t.small = p.k');
DROP INDEX tried;
CREATE INDEX tried ON target (big);
SELECT searched('SELECT p.id, t.id FROM probe p JOIN target t ON t.big = p.k');
DROP INDEX tried;

-- Descending and further columns: whole, by prefix, and with a fixed value
CREATE INDEX tried ON target (k DESC, part NULLS FIRST) INCLUDE (id);
SELECT searched(:'by_k');
SELECT searched('SELECT p.id, t.id FROM probe p JOIN target t ON t.k = p.k AND t.part = p.id % 4');
DROP INDEX tried;
CREATE INDEX tried ON target (part, k DESC NULLS LAST);
SELECT searched(:'by_k' || ' WHERE t.part = 1');
SELECT same_as_stock(:'by_k' || ' WHERE t.part = (SELECT NULL::int)');
DROP INDEX tried;
CREATE INDEX tried ON target (word);
SELECT searched($$SELECT p.id, t.word FROM probe p JOIN target t ON t.word = 'w' || p.k$$);
DROP INDEX tried;

-- Posting lists, and a key that fills several leaves, from the heap and from the index alone
INSERT INTO target (id, k) SELECT i, 11 FROM generate_series(12000, 16500) i;
CREATE INDEX tried ON target (k) WITH (fillfactor = 20);
VACUUM target;
\set keys_only 'SELECT p.id, count(t.k) FROM probe p JOIN target t USING (k) GROUP BY 1'
SELECT searched('SELECT p.id, sum(t.id) FROM probe p JOIN target t USING (k) GROUP BY 1'), searched(:'keys_only');
SELECT searched('SELECT id FROM probe p WHERE NOT EXISTS (SELECT FROM target t WHERE t.k = p.k AND t.id % 4000 < 3000)');

-- Entries of deleted rows: still visible to others, marked dead, and gone with their pages
BEGIN;
DELETE FROM target WHERE k BETWEEN -700 AND 500 AND id <> 14000;
SELECT searched(:'by_k'), searched(:'keys_only');
COMMIT;
SELECT same_as_stock(:'by_k'), same_as_stock(:'keys_only');
VACUUM target;
SELECT searched(:'by_k'), searched(:'keys_only');
DELETE FROM target;
VACUUM (TRUNCATE off) target;
SELECT same_as_stock(:'by_k');
DROP INDEX tried;

-- Long keys make a deep tree.  Some are compressed in the index.
CREATE TABLE long_keys (id int, word text);
ALTER TABLE long_keys ALTER word SET STORAGE MAIN;
INSERT INTO long_keys
SELECT i, noise(0, 12) || to_char(i / 2, '0000') || repeat('z', i / 2 % 2 * 1200) FROM generate_series(0, 1999) i;
CREATE TABLE long_probe AS SELECT * FROM long_keys WHERE id % 14 = 0;
CREATE INDEX tried ON long_keys (word);
VACUUM ANALYZE long_keys, long_probe;
\set by_word 'SELECT p.id, md5(t.word) FROM long_probe p JOIN long_keys t USING (word)'
SELECT searched(:'by_word');

-- A toasted key is left to the server's scan.
INSERT INTO long_probe SELECT 0, repeat('long', 5000);
SELECT same_as_stock(:'by_word');
DROP INDEX tried;

-- One key's index tuples are too large to be copied at once.
CREATE TABLE wide (k int, word text);
INSERT INTO wide SELECT CASE WHEN i <= 2000 THEN 11 ELSE i - 2000 END, i || noise(0, 55) FROM generate_series(1, 2100) i;
CREATE INDEX tried ON wide (k) INCLUDE (word);
VACUUM ANALYZE wide;
\set covered 'SELECT p.id, sum(hashtext(t.word)) FROM probe p JOIN wide t USING (k) WHERE p.k IN (11, 22) AND t.word LIKE ''10%'' GROUP BY 1'
SELECT same_as_stock(:'covered');
BEGIN;
SET LOCAL adaptive_join.routing = static;
SET LOCAL adaptive_join.seed = 1;
SELECT total_of(:'covered', 'Index Lookups') > 0, (eddy_of(:'covered') ->> 'Peak Memory Usage')::int < 4000;
COMMIT;
DROP INDEX tried;

-- An extension may add unsigned types to the family of the integers.
BEGIN;
CREATE OPERATOR CLASS unsigned_ops FOR TYPE oid USING btree FAMILY integer_ops AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 btoidcmp(oid, oid);
CREATE TABLE unsigned AS SELECT i AS id, (i * 400000::int8)::oid AS k FROM generate_series(1, 10000) i;
CREATE INDEX tried ON unsigned (k unsigned_ops);
ANALYZE unsigned;
SELECT searched('SELECT p.id, t.id FROM probe p JOIN unsigned t ON t.k = (p.id * 12000000::int8)::oid');
ROLLBACK;

-- Entries of rows that are dead to all are marked, so that later statements pass them over.
CREATE TEMP TABLE queue AS SELECT i AS k, i AS payload FROM generate_series(1, 9000) i;
CREATE INDEX queue_k ON queue (k) WITH (deduplicate_items = off);
ANALYZE queue;
INSERT INTO queue SELECT 7, 0 FROM generate_series(1, 500);
DELETE FROM queue WHERE payload = 0;
CREATE FUNCTION entries_read(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint := pg_stat_get_xact_tuples_returned('queue_k'::regclass);
BEGIN
    IF input_of(query, 'q') ->> 'Index Lookups' <> '1' THEN
        RAISE 'there was no lookup';
    END IF;
    RETURN pg_stat_get_xact_tuples_returned('queue_k'::regclass) - before;
END $$;
SELECT entries_read(query) > 500, entries_read(query)
FROM text('SELECT q.payload FROM generate_series(7, 7) g JOIN queue q ON q.k = g') query;

SET client_min_messages = warning;
DROP SCHEMA leaf_search CASCADE;
