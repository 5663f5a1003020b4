LOAD 'adaptive_join';
-- Joins that do not fit in memory.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA spilling;
SET search_path = spilling, public;

CREATE TABLE a AS SELECT i AS id, nullif(i * 7 % 3500, 14) AS x, i % 1500 AS y
FROM generate_series(1, 3000) i;
CREATE TABLE b AS SELECT i AS id, nullif(i * 3 % 2500, 9) AS x, i * 11 % 3100 AS y
FROM generate_series(1, 3000) i;
CREATE TABLE c AS SELECT i AS id, i % 2000 AS x, nullif(i * 13 % 2900, 26) AS y
FROM generate_series(1, 3000) i;
CREATE TABLE many AS SELECT i AS id, nullif(i * 7 % 4000, 21) AS x FROM generate_series(1, 6000) i;
CREATE TABLE skewed AS SELECT i AS id, CASE WHEN i % 6 = 0 THEN i ELSE 7 END AS x
FROM generate_series(1, 3600) i;
CREATE TABLE wide AS SELECT i AS id, i % 150 AS x, repeat(md5(i::text), 40) AS body
FROM generate_series(1, 200) i;
CREATE TABLE typed AS
SELECT i AS id, nullif(i % 900, 5) || ' some text' AS word, round(nullif(i % 1100, 6), i % 3) AS amount
FROM generate_series(1, 1500) i;

-- Each value of "body" is short, compressed in its row, or stored outside it.
CREATE TABLE toasted AS SELECT i AS id, i % 120 || repeat('x', CASE i % 3 WHEN 0 THEN 1900 ELSE 5000 END) AS body
FROM generate_series(1, 200) i;
ALTER TABLE toasted ALTER body SET STORAGE EXTERNAL;
INSERT INTO toasted SELECT id + 200, body || '' FROM toasted WHERE id % 4 = 0;
ANALYZE a, b, c, many, skewed, wide, typed, toasted;

SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
SET adaptive_join.enabled = force;
SET adaptive_join.seed = 1;

CREATE FUNCTION eddies(query text) RETURNS SETOF jsonb LANGUAGE sql
AS $$ SELECT node FROM plan_nodes(query, true) node WHERE is_eddy(node) $$;

CREATE FUNCTION uses_disk(query text) RETURNS boolean LANGUAGE sql
RETURN EXISTS (SELECT FROM eddies(query) node WHERE (node ->> 'Disk Usage')::int > 0);

CREATE FUNCTION switched(query text, words text) RETURNS boolean LANGUAGE sql
RETURN EXISTS (SELECT FROM eddies(query) node WHERE strpos(node ->> 'Switches', words) > 0);

-- Returns the number of rows, provided that the query spills and gives stock's
-- rows.  Inputs this large leave time for only a checksum, and for one trial of
-- each state.
CREATE FUNCTION spills(query text) RETURNS int LANGUAGE plpgsql
SET adaptive_join.enabled = force AS $$
DECLARE
    checksum text := format('SELECT count(*), sum(hashtext(q::text)) FROM (%s) q', query);
    expected text[] := stock_rows(checksum);
    trial trials;
BEGIN
    IF NOT uses_disk(checksum) THEN
        RAISE 'nothing was spilled' USING DETAIL = query;
    END IF;
    FOR trial IN SELECT * FROM trials WHERE (routing, state, batch_size) IN (
        ('cost', 'auto', 7), ('random', 'auto', 65), ('cost', 'stem', 1024),
        ('lottery', 'shj', 1024), ('cost', 'stair', 16))
    LOOP
        PERFORM begin_trial(trial);
        PERFORM assert_same_rows(rows_of(checksum), expected);
    END LOOP;
    RETURN substring(expected[1] FROM '\d+');
END $$;

CREATE FUNCTION inputs(query text) RETURNS SETOF jsonb LANGUAGE sql
AS $$ SELECT jsonb_array_elements(node -> 'Inputs') FROM eddies(query) node $$;

-- Each kind of join.
\set inner 'SELECT a.id, b.id FROM a JOIN b USING (x)'
SELECT spills(:'inner'), switched(:'inner', 'moved to disk');
SELECT spills('SELECT a.id, b.id FROM a LEFT JOIN b ON a.x = b.x AND a.y < b.y');
SELECT spills('SELECT id FROM a WHERE EXISTS (SELECT FROM b WHERE a.x = b.x)');
SELECT spills('SELECT id FROM a WHERE EXISTS (SELECT FROM b WHERE a.x = b.x AND a.y < b.y)');
SELECT spills('SELECT id FROM a WHERE NOT EXISTS (SELECT FROM b WHERE a.x = b.x)');
SELECT spills('SELECT id FROM a WHERE NOT EXISTS (SELECT FROM b WHERE a.x = b.x AND a.y < b.y)');

-- Without a key.
\set near 'v.id BETWEEN w.x + 60 AND w.x + 61 AND v.body > w.body'
SELECT spills('SELECT w.id, v.id FROM wide w JOIN wide v ON ' || :'near');
SELECT spills('SELECT w.id, v.id FROM wide w LEFT JOIN wide v ON ' || :'near');
SELECT spills('SELECT id FROM wide w WHERE EXISTS (SELECT FROM wide v WHERE ' || :'near' || ')');
SELECT spills('SELECT id FROM wide w WHERE NOT EXISTS (SELECT FROM wide v WHERE ' || :'near' || ')');

-- Several large inputs on different keys: a chain, a star of mixed kinds, and a cycle.
\set chain 'SELECT a.id, b.id, c.id FROM a JOIN b ON a.x = b.x JOIN c ON b.y = c.y'
SELECT spills(:'chain');
SELECT same_as_stock(format('SELECT sum(hashtext(q::text)) FROM (%s) q', :'chain'));
SELECT count(*) FROM inputs(:'chain') input WHERE (input ->> 'Tuples Deferred')::int > 0;
SELECT spills('SELECT a.id, b.id FROM a LEFT JOIN b ON a.x = b.x
               WHERE NOT EXISTS (SELECT FROM c WHERE c.y = a.id AND c.x > a.y)');
SELECT spills('SELECT a.id, d.id FROM a, b, b d WHERE a.id = b.id AND b.x = d.x AND d.id % 1500 = a.y');

-- One key that alone exceeds the budget is loaded in chunks.  The two rows of c
-- with that key find matches only in the last chunk, in several, or in none.
SELECT spills('SELECT m.id, s.id FROM many m JOIN skewed s USING (x)');
\set late 's.x = c.x AND s.id > c.id + 3500'
\set often 's.x = c.x AND s.id % 1000 = c.id'
SELECT spills(format(query, condition))
FROM unnest(ARRAY['SELECT c.id, s.id FROM c LEFT JOIN skewed s ON %s',
                  'SELECT id FROM c WHERE EXISTS (SELECT FROM skewed s WHERE %s)',
                  'SELECT id FROM c WHERE NOT EXISTS (SELECT FROM skewed s WHERE %s)']) query,
     unnest(ARRAY[:'late', :'often']) condition
ORDER BY query, condition;

-- A semi join's input has more distinct keys than can be remembered, when it is
-- hashed and when it drives.
SELECT spills('SELECT id FROM many m WHERE m.id IN (SELECT x FROM many)');
CREATE TABLE indexed AS SELECT i AS id, i % 7 AS x FROM generate_series(1, 5000) i;
CREATE INDEX ON indexed (id);
ANALYZE indexed;
\set distinct_drives 'SELECT * FROM indexed WHERE id IN (SELECT x FROM many)'
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL random_page_cost = 0;
SET LOCAL adaptive_join.routing = static;
SELECT input ->> 'Name' FROM inputs(:'distinct_drives') input WHERE (input ->> 'Rows Driven')::int > 0;
SELECT spills(:'distinct_drives');
COMMIT;

-- Wide and toasted values, as keys and beside them.
SELECT spills('SELECT w.body, v.body FROM wide w JOIN wide v USING (x)');
SELECT spills('SELECT t.id, u.id, pg_column_size(t.body), pg_column_size(u.body)
               FROM toasted t JOIN toasted u USING (body)');

-- Keys of other types, with nulls, and equal numbers that are stored differently.
SELECT spills('SELECT t.id, u.id FROM typed t LEFT JOIN typed u USING (word)');
SELECT spills('SELECT t.amount, u.amount FROM typed t JOIN typed u USING (amount)');
SELECT spills('SELECT t.id, u.id FROM typed t JOIN typed u USING (word, amount)');

-- Reading in turn gives way to a driver, under every state.
SET adaptive_join.read_in_turn = on;
SELECT state, switched(:'chain', 'reading in turn ran out of memory'), uses_disk(:'chain')
FROM unnest('{auto,stem,shj,stair}'::text[]) state, set_config('adaptive_join.state', state, true);
RESET adaptive_join.read_in_turn;

-- An index's order survives, and a limit may stop the join in mid-spill.
\set ordered 'SELECT i.id, b.x FROM indexed i JOIN b ON b.y = i.id ORDER BY i.id LIMIT 2000'
SELECT node ->> 'Keeps Order Of' FROM eddies(:'ordered') node;
SELECT spills(format('SELECT string_agg(q::text, '','') FROM (%s) q', :'ordered'));
SELECT spills(:'inner' || ' ORDER BY 1, 2 LIMIT 10');
SELECT spills('SELECT FROM a JOIN b USING (x) LIMIT 2000');

-- Rescans, with a parameter on either side, and abandoned in mid-spill.
SELECT spills('SELECT (SELECT sum(a.id + b.id) FROM a JOIN b USING (x) WHERE a.id > n)
               FROM generate_series(1, 2) n');
SELECT spills('SELECT (SELECT sum(a.id + b.id) FROM a LEFT JOIN b ON a.x = b.x AND b.id > n)
               FROM unnest(''{0,2990,5}''::int[]) n');
SELECT spills('SELECT EXISTS (SELECT FROM a JOIN b USING (x) WHERE a.id + b.id > n)
               FROM unnest(''{5000,9000,5500}''::int[]) n');

-- What this backend's eddies have not given back.
CREATE VIEW files AS SELECT name FROM pg_ls_tmpdir() WHERE name LIKE 'pgsql_tmp' || pg_backend_pid() || '.%';
CREATE VIEW held AS SELECT
    EXISTS (TABLE files) AS files,
    EXISTS (SELECT FROM pg_backend_memory_contexts WHERE name LIKE 'eddy%') AS memory;

-- A cursor's files outlive the subtransaction in which they were opened.
BEGIN;
DECLARE spilled NO SCROLL CURSOR FOR :chain;
SAVEPOINT first_rows;
SELECT rows_of('FETCH 1500 spilled') AS first_rows \gset
ROLLBACK TO first_rows;
TABLE held;
SELECT assert_same_rows(:'first_rows' || rows_of('FETCH ALL spilled'), stock_rows(:'chain'));
DECLARE abandoned NO SCROLL CURSOR FOR :chain;
MOVE 1500 abandoned;
CLOSE ALL;
TABLE held;
DECLARE kept CURSOR WITH HOLD FOR :chain;
SELECT rows_of('FETCH 1500 kept') AS first_rows \gset
COMMIT;
SELECT cardinality(rows_of('FETCH ALL kept')) + 1500;
CLOSE kept;
TABLE held;

-- Failures in mid-spill leave nothing behind.
\set VERBOSITY terse
SET temp_file_limit = '16kB';
SELECT error_of(:'chain') LIKE '53400 temporary file size exceeds %temp_file_limit%';
TABLE held;
RESET temp_file_limit;

CREATE FUNCTION fails_on_disk(n int) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF n % 100 = 0 AND (SELECT files FROM held) THEN
        RAISE 'failed in mid-spill';
    END IF;
    RETURN true;
END $$;
:chain WHERE fails_on_disk(a.id + c.id);
TABLE held;
BEGIN;
SELECT error_of(:'chain' || ' WHERE fails_on_disk(a.id) AND fails_on_disk(b.id)');
TABLE held;
COMMIT;

CREATE FUNCTION sleeps_on_disk(n int) RETURNS boolean LANGUAGE sql STABLE
AS $$ SELECT n % 100 > 0 OR NOT (SELECT files FROM held) OR pg_sleep(3600) IS NULL $$;
SET statement_timeout = '200ms';
:chain WHERE sleeps_on_disk(a.id + c.id);
SELECT FROM skewed s JOIN skewed t USING (x) JOIN skewed u USING (x) WHERE s.id + t.id + u.id < 0;
RESET statement_timeout;
TABLE held;

-- Rescans that spill take no more memory or files at the end than early on.
CREATE FUNCTION footprint(n int) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY[(SELECT sum(total_bytes) FROM pg_backend_memory_contexts
                  WHERE name LIKE 'eddy%' OR name = 'ExecutorState'),
                 (SELECT count(*) FROM files)];
END $$;
\set rescans 'SELECT n, footprint((SELECT count(*)::int FROM a JOIN b USING (x) WHERE a.id + n > 0 AND b.id + n > 0)) FROM generate_series(1, 80) n'
SELECT uses_disk(replace(:'rescans', '80', '1'));
SELECT max(footprint[1]) FILTER (WHERE n > 60) <= max(footprint[1]) FILTER (WHERE n <= 20) + 8192,
       max(footprint[2]) FILTER (WHERE n > 60) <= max(footprint[2]) FILTER (WHERE n <= 20)
FROM (:rescans) q;

SET client_min_messages = warning;
DROP SCHEMA spilling CASCADE;
