LOAD 'adaptive_join';
-- Correlated subqueries, lateral ones and NOT IN hash their rows or find an index.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE SCHEMA subqueries;
SET search_path = subqueries, public;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE o AS
SELECT i AS id, nullif(i * 7 % 130, 5) AS k, nullif(i % 9, 4)::int8 AS j, round(i % 6, i % 3) AS n, 'w' || i % 40 AS word
FROM generate_series(1, 150) i;
CREATE TABLE t AS
SELECT i AS id, nullif(i * 11 % 120, 3) AS k, nullif(i % 7, 2)::int2 AS j, round(i % 5, i % 2) AS n,
       ('w' || i % 31)::varchar AS word, nullif(i * 13 % 500, 1) AS at
FROM generate_series(1, 6000) i;
CREATE TABLE nothing (LIKE t);
ANALYZE o, t, nothing;

-- Returns the ways in which keyed nodes answer a query's calls on default settings.  Its rows must
-- be stock's, in stock's order, also when the nodes leave stock's scans at once or part of the way.
CREATE FUNCTION ways(query text) RETURNS text LANGUAGE plpgsql
SET adaptive_join.enabled = off SET adaptive_join.stock_budget = -1 AS $$
DECLARE
    expected text[] := rows_of(query);
    budget int;
    plan jsonb;
BEGIN
    SET LOCAL adaptive_join.enabled = force;
    FOREACH budget IN ARRAY '{0, 50, 9000, -1}'::int[] LOOP
        PERFORM set_config('adaptive_join.stock_budget', budget::text, true),
                set_config('adaptive_join.enabled', CASE budget WHEN -1 THEN 'on' ELSE 'force' END, true);
        IF rows_of(query) <> expected THEN
            RAISE 'rows differ from stock''s with a budget of %', budget USING DETAIL = query;
        END IF;
    END LOOP;
    EXECUTE 'EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) ' || query INTO plan;
    RETURN cardinality(expected) || ' rows: ' || concat_ws(', ',
        CASE WHEN plan @? '$.**."Calls by Scan" ? (@ > 0)' THEN 'scan' END,
        CASE WHEN plan @? '$.**."Calls by Index" ? (@ > 0)' THEN 'index' END,
        CASE WHEN plan @? '$.**."Calls by Hash" ? (@ > 0)' THEN 'hash' END,
        CASE WHEN plan @? '$.**."Hash Disk" ? (@ > 0)' THEN 'disk' END,
        CASE WHEN plan @? '$.**."Cache Hits" ? (@ > 0)' THEN 'cache' END);
END $$;

-- Aggregates over no rows, null and composite keys, other types, and the scan's own order.
SELECT ways('SELECT id, ' || subquery || ' FROM o') FROM unnest(ARRAY[
    '(SELECT count(*) FROM t WHERE t.k = o.k)',
    '(SELECT array_agg(t.id) FROM t WHERE t.j = o.j AND o.k = t.k AND t.at > 100)',
    '(SELECT t.word FROM t WHERE t.id = o.k * 50)',
    '(SELECT t.id FROM t WHERE t.word = o.word AND t.at < o.id ORDER BY t.at DESC, t.id LIMIT 1)',
    '(SELECT t::text FROM t WHERE t.k = o.k LIMIT 1)',
    '(SELECT min(t.id) || o.n::text FROM t WHERE t.n = o.n)',
    '(SELECT count(*) FROM t WHERE t.k = o.k AND t.j = 1 OR t.k = o.k AND t.at < 9)',
    'ARRAY(SELECT t.ctid FROM t WHERE t.k = o.id AND t.j IS NULL)',
    'CASE WHEN id > 9 THEN EXISTS (SELECT FROM t WHERE t.k = o.k AND t.at > o.id + 340) END',
    'o.j IN (SELECT t.j FROM t WHERE t.k = o.k AND t.at < 30)',
    '(SELECT sum((SELECT count(*) FROM t WHERE t.k = p.k AND t.j = o.j)) FROM o p WHERE p.id = o.k)'
]) subquery;

-- Other sources than tables, and lateral subqueries.
SELECT ways(query) FROM unnest(ARRAY[
    'WITH c AS MATERIALIZED (TABLE t) SELECT id FROM o WHERE id > (SELECT avg(at) / 3 FROM c WHERE c.k = o.k)',
    'SELECT id, (SELECT max(r) FROM (SELECT k, rank() OVER (ORDER BY id) r FROM t) s WHERE s.k = o.k) FROM o',
    'SELECT id, (SELECT count(*) FROM generate_series(1, 900) g WHERE g % 100 = o.k) FROM o',
    'SELECT o.id, s.* FROM o LEFT JOIN LATERAL (SELECT id FROM t WHERE t.k = o.k ORDER BY at, id LIMIT 2) s ON true',
    'SELECT o.id, s.* FROM o, LATERAL (SELECT count(*), sum(p.id) FROM t JOIN o p ON p.id = t.at WHERE t.k = o.k) s'
]) query;

-- A table is hashed afresh when its rows depend on a query further out.
SELECT ways('SELECT (SELECT sum((SELECT count(*) FROM (SELECT k FROM t WHERE at > q.id LIMIT 900) s WHERE s.k = o.k))
                     FROM o) FROM o q WHERE id < 4');

-- A few calls are not worth hashing, and neither is the far end of a table that one call reads.
SELECT ways('SELECT (SELECT count(*) FROM t WHERE t.k = o.k) FROM o WHERE id < 4');
SELECT ways('SELECT (SELECT t.id FROM t WHERE t.j = CASE o.id WHEN 149 THEN 9 ELSE 6 END AND t.id > -o.id LIMIT 1) FROM o');

-- NOT IN and its relatives, with nulls on either side, where the subquery is too large to hash.
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
SELECT ways('SELECT id, ' || test || ' FROM o') FROM unnest(ARRAY[
    'k * 50 NOT IN (SELECT id FROM t)',
    'id * 4 NOT IN (SELECT at FROM t)',
    'k * 60 <> ALL (SELECT id::int8 FROM t)',
    '(k, j) NOT IN (SELECT k, j FROM t WHERE k IS NOT NULL OR j IS NOT NULL)',
    '(k, j, word) IN (SELECT k, j, word FROM t)',
    '(id, 6001) IN (SELECT id, at FROM t)',
    'k NOT IN (SELECT id FROM t WHERE id % 1 <> 0 OR id::text = '''' OR at + 0 > 600)'
]) test;

-- Each of these calls reads a little further, so runs on disk are searched while they grow.
SELECT ways('SELECT count(*) FROM t a WHERE id % 9 = 0 AND id NOT IN (SELECT id FROM t WHERE id <> 5400)');
SELECT ways('SELECT id, (SELECT array_agg(t.id || repeat(t.word, 9)) FROM t WHERE t.k = o.k) FROM o');

-- With a limit on temporary files, a table that does not fit is given up.
SET temp_file_limit = '64kB';
SELECT ways('SELECT (SELECT max(t::text) FROM t WHERE t.k = o.k) FROM o WHERE id < 40');
RESET temp_file_limit;
RESET work_mem;
RESET hash_mem_multiplier;

-- Core can hash this one, but would search its table for each row that has a null.
CREATE TABLE gaps AS SELECT id, CASE WHEN id % 2 = 0 THEN j END AS j FROM t;
ANALYZE gaps;
SELECT ways('SELECT count(*) FROM t a WHERE (at + 500, j) NOT IN (TABLE gaps)');

-- Each partition has a copy of the comparison.
CREATE TABLE parts (LIKE t) PARTITION BY HASH (id);
CREATE TABLE even PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE odd PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts TABLE t;
ANALYZE parts;
SELECT ways('SELECT count(*) FROM parts WHERE (id + 900, j) NOT IN (TABLE gaps)');

-- An index that stock's plan passes over: whole, with a further column, and beside an ordered scan.
CREATE TABLE u AS SELECT id, id % 4 AS k, id % 5 AS j, nullif(id / 3, 9) AS at FROM t;
INSERT INTO u SELECT 6000 + i, 4 + i % 20, 4 + i % 20, i % 3 FROM generate_series(1, 60) i;
CREATE INDEX ON u (k);
CREATE INDEX ON u (j, id DESC);
CREATE INDEX ON u (at DESC NULLS LAST) WHERE id <> 6003;
ANALYZE u;
UPDATE pg_statistic SET stadistinct = 4 WHERE starelid = 'u'::regclass AND staattnum IN (2, 3);
SELECT ways('SELECT id, ' || subquery || ' FROM o WHERE id < 30') FROM unnest(ARRAY[
    '(SELECT u.id FROM u WHERE u.k = o.id AND u.at >= 0 LIMIT 1)',
    '(SELECT u.id FROM u WHERE u.j = o.id AND u.at >= 0 LIMIT 1)',
    'ARRAY(SELECT u.id FROM u WHERE u.k = o.id AND u.id <> 6003 ORDER BY u.at DESC NULLS LAST LIMIT 2)',
    'ARRAY(SELECT u.id FROM u WHERE u.k = o.id AND u.id <> 6003 AND u.at > o.j ORDER BY u.at NULLS FIRST LIMIT 2)'
]) subquery;

-- An OR with a subquery is searched arm by arm, unless an arm is wide or has no index.
CREATE INDEX ON u (id);
SELECT ways('SELECT id FROM u WHERE ' || rest) FROM unnest(ARRAY[
    'k = 9 OR id IN (SELECT k FROM o WHERE id < 9 OR k IS NULL)',
    'id < 3 OR 5 = j AND at > 0 OR EXISTS (SELECT FROM o WHERE o.id = u.id AND o.j = 1 AND o.id > 99)',
    'id <> 6003 AND (k IN (9, 10) OR id IN (SELECT id FROM o WHERE id < 4)) ORDER BY at DESC NULLS LAST LIMIT 5',
    'k = 1 OR id IN (SELECT k FROM o WHERE id < 9)',
    'at = 7 OR id IN (SELECT k FROM o WHERE id < 9)'
]) rest;
BEGIN;
DELETE FROM u WHERE k = 9 OR id IN (SELECT k FROM o WHERE id < 3) RETURNING id;
DECLARE back CURSOR FOR SELECT id FROM u WHERE k = 10 OR id IN (SELECT k FROM o WHERE id < 4);
FETCH LAST FROM back;
FETCH FIRST FROM back;
ROLLBACK;

-- A few calls of NOT IN search an index, also where core would hash.  Many go on to hash.
CREATE INDEX ON u (at);
SELECT ways('SELECT id, ' || test || ' FROM o WHERE id < 6') FROM unnest(ARRAY[
    'nullif(id, 2) NOT IN (SELECT id FROM u WHERE j <> 3)',
    'k NOT IN (SELECT at FROM u WHERE at <> 7 OR id = 27)',
    'k NOT IN (SELECT at FROM u WHERE id > 99)'
]) test;
SET work_mem = '64kB';
SELECT ways('SELECT count(*) FROM t WHERE at NOT IN (SELECT id FROM u WHERE j <> 3)');
RESET work_mem;
DROP INDEX u_id_idx, u_at_idx1;

-- Errors are stock's: only for a row that asks, and only as far as stock's scan reads.
CREATE FUNCTION errors(query text) RETURNS text[] LANGUAGE sql SET adaptive_join.enabled = off
RETURN ARRAY(SELECT DISTINCT error_of(query) FROM unnest('{off,on,force}'::text[]) mode
             WHERE set_config('adaptive_join.enabled', mode, true) IS NOT NULL);
SELECT errors('SELECT (SELECT id FROM t WHERE t.id % 5990 = 150 - o.id + 9) FROM o');
SELECT errors('SELECT (SELECT count(*) FROM t WHERE t.k = o.k AND t.j = 1 / (o.id - 140)) FROM o');
SELECT ways('SELECT id, ' || subquery || ' FROM o') FROM unnest(ARRAY[
    'CASE WHEN id < 140 THEN (SELECT id FROM t WHERE t.id % 5990 = 150 - o.id + 9) END',
    '(SELECT id FROM t WHERE t.id / (t.id - 5000) = -o.id / 100  LIMIT 1)',
    '(SELECT count(*) FROM t WHERE t.k = o.id AND t.j = 1 / (o.id - 140))',
    '(SELECT count(*) FROM nothing WHERE k = 1 / (o.id - 140))',
    '1 / (id - 140) IN (SELECT k FROM nothing)'
]) subquery;

-- A volatile function is called as often as in stock.
CREATE SEQUENCE calls;
CREATE FUNCTION calls_in(query text) RETURNS bigint[] LANGUAGE sql SET adaptive_join.enabled = off
RETURN ARRAY(SELECT DISTINCT setval('calls', 1) * 0 + cardinality(rows_of(query)) * 0 + currval('calls') - 1
             FROM unnest('{off,on,force}'::text[]) mode WHERE set_config('adaptive_join.enabled', mode, true) IS NOT NULL);
SELECT calls_in('SELECT ' || subquery || ' FROM o WHERE id < 20') FROM unnest(ARRAY[
    $$(SELECT count(*) FROM t WHERE nextval('calls') > 0 AND t.j + 0 = o.j + 0)$$,
    $$(SELECT max(nextval('calls')) FROM t WHERE t.j = o.j)$$,
    $$(SELECT count(*) FROM (SELECT k, nextval('calls') FROM t OFFSET 0) s WHERE s.k = o.j)$$
]) subquery;

CREATE FUNCTION next_call(state bigint, value int) RETURNS bigint LANGUAGE sql AS $$ SELECT nextval('calls') $$;
CREATE AGGREGATE last_call(int) (SFUNC = next_call, STYPE = bigint);
SELECT calls_in('SELECT (SELECT last_call(id) FROM t WHERE t.j = o.j) FROM o WHERE id < 20');

-- A stable function may return something else for each call, if the statement changes a setting.
SET subqueries.j = 0;
SELECT ways($$SELECT set_config('subqueries.j', (id % 7)::text, false),
    (SELECT count(*) FROM t WHERE t.j::text = current_setting('subqueries.j') AND t.k + 0 + 0 + 0 + 0 = o.j) FROM o$$);

CREATE TABLE seen (j text);
CREATE FUNCTION count_up() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN PERFORM set_config('subqueries.j', NEW.j || '+', false); RETURN NEW; END $$;
CREATE TRIGGER count_up BEFORE INSERT ON seen FOR EACH ROW EXECUTE FUNCTION count_up();
INSERT INTO seen SELECT (SELECT max(current_setting('subqueries.j')) FROM t WHERE t.j = o.j) FROM o WHERE j = 1;
SELECT count(*), count(DISTINCT j) FROM seen;

-- Neither the hash table nor the index shows a function the rows that a policy hides.
CREATE ROLE regress_subquery_reader;
GRANT USAGE ON SCHEMA subqueries TO regress_subquery_reader;
GRANT SELECT ON o, t, u TO regress_subquery_reader;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
ALTER TABLE u ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON t USING (id % 2 = 1);
CREATE POLICY odd ON u USING (id % 2 = 1);
CREATE FUNCTION peek(id int) RETURNS int LANGUAGE plpgsql STABLE COST 0.01 AS
$$ BEGIN ASSERT id % 2 = 1, 'a hidden row'; RETURN id; END $$;
SET ROLE regress_subquery_reader;
SET random_page_cost = 100;
SELECT ways('SELECT (SELECT count(*) FROM t WHERE peek(t.id) = o.id) FROM o WHERE id < 20');
SELECT ways('SELECT (SELECT id FROM u WHERE u.k = o.id AND peek(u.id) > 0 LIMIT 1) FROM o WHERE id < 30');
RESET random_page_cost;
RESET ROLE;

-- Writes, a cursor that goes back, and a cached plan that follows the setting.
UPDATE o SET j = (SELECT count(*) FROM t WHERE t.k = o.k), (word, n) = (SELECT max(word), sum(n) FROM t WHERE t.at = o.id);
SELECT stock_rows('SELECT j, word, n FROM o') = stock_rows('SELECT (SELECT count(*) FROM t WHERE t.k = o.k), s.*
    FROM o, LATERAL (SELECT max(word), sum(n) FROM t WHERE t.at = o.id) s');
BEGIN;
DECLARE back SCROLL CURSOR FOR SELECT id, (SELECT sum(id) FROM t WHERE t.k = o.k) FROM o;
FETCH ABSOLUTE 2 FROM back;
MOVE 100 FROM back;
FETCH ABSOLUTE 2 FROM back;
COMMIT;
PREPARE counts AS SELECT (SELECT count(*) FROM t WHERE t.k = o.k) FROM o;

SELECT count(*) FROM unnest(rows_of('EXPLAIN EXECUTE counts')) line WHERE line ~ 'Keyed Scan';
SET adaptive_join.enabled = off;
SELECT count(*) FROM unnest(rows_of('EXPLAIN EXECUTE counts')) line WHERE line ~ 'Keyed Scan';
RESET adaptive_join.enabled;

-- Each reason to leave a subquery alone.
SET client_min_messages = debug1;
SET work_mem = '64kB';
EXPLAIN SELECT (SELECT count(*) FROM t WHERE t.k < o.k), (SELECT count(*) FROM o p WHERE p.k = o.k AND o.id = 1),
    (SELECT count(*) FROM t r WHERE r.k = o.k AND random() < 2),
    (SELECT count(*) FROM t h WHERE h.k = o.k AND h.id NOT IN (SELECT id FROM nothing WHERE k > o.k)),
    k < ALL (SELECT id FROM t), (SELECT o.k) IN (SELECT id FROM t), k + random() IN (SELECT id FROM t)
FROM o WHERE id = 1 \g /dev/null
RESET client_min_messages;

SET client_min_messages = warning;
DROP SCHEMA subqueries CASCADE;
DROP ROLE regress_subquery_reader;
