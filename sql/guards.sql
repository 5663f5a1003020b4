LOAD 'adaptive_join';
-- Expressions that fail for rows which stock's plan drops first.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA guards;
SET search_path = guards, public;
SET max_parallel_workers_per_gather = 0;

-- Only every fifth item is good, and "tags" says which. The planner expects few to be.
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 9 + 1 AS v,
       CASE WHEN good THEN i % 9 + 1 ELSE -1 END AS n, good::int AS one,
       CASE WHEN good THEN (i % 9 + 1)::text ELSE 'red' END AS digits,
       CASE WHEN good THEN jsonb_build_array(1, i) ELSE to_jsonb(i) END AS doc,
       CASE WHEN good THEN 'UTC' ELSE 'Nowhere' END AS zone,
       CASE WHEN good THEN 'pg_class' ELSE 'missing' END AS relation
FROM generate_series(1, 1500) i, LATERAL (SELECT i % 5 = 0 AS good) g;
CREATE TABLE tags WITH (autovacuum_enabled = off) AS
SELECT id AS item, one AS a, one AS b, one AS c FROM items;
CREATE TABLE sizes AS SELECT i AS id FROM generate_series(1, 3000) i;
CREATE TABLE grades AS SELECT i AS id FROM generate_series(1, 9) i;
CREATE TABLE twins AS SELECT * FROM (VALUES (-1), (-1), (1), (2), (3), (4)) t (n);
CREATE UNIQUE INDEX ON items (id);
CREATE UNIQUE INDEX ON sizes (id);
ANALYZE items, tags, sizes, grades, twins;
CREATE FUNCTION checked(n int) RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
    IF n < 0 THEN RAISE 'negative'; END IF;
    RETURN n;
END $$;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);

CREATE TABLE traps (expr) AS VALUES
    ('jsonb_array_length(i.doc)'), ('sqrt(i.n)::int'), ('ln(i.n)::int + 1'), ('i.v / i.one'),
    ('i.v + (1 - i.one) * 2147483647'), ($$make_date(2024, 1, i.one) - date '2023-12-30'$$),
    ($$extract(day FROM timestamptz '2024-01-05 12:00Z' AT TIME ZONE i.zone)::int$$),
    ('i.digits::int'), ($$CASE WHEN i.digits <> '' THEN i.digits::int END$$), ('i.n::positive::int'),
    ('checked(i.n)'), ('(SELECT n FROM twins WHERE twins.n = i.n)'),
    ($$has_table_privilege(i.relation, 'SELECT')::int + 1$$);
\set good 'FROM tags t JOIN items i ON i.id = t.item AND t.a = 1 AND t.b = 1 AND t.c = 1'
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_memoize = off;

-- As a filter, in a join condition, as a key, and in left and anti joins
SELECT expr,
       same_by_default(format('SELECT i.id %s WHERE %s > 1', :'good', expr)),
       same_by_default(format('SELECT i.id %s WHERE %s > t.a', :'good', expr)),
       same_as_stock(format('SELECT i.id, s.id %s JOIN grades s ON s.id = %s', :'good', expr)),
       same_by_default(format('SELECT t.item, i.id FROM tags t LEFT JOIN items i ON i.id = t.item AND %s > 1
                               WHERE t.a = 1 AND t.b = 1 AND t.c = 1', expr)),
       same_by_default(format('SELECT count(*) FROM tags t WHERE t.a = 1 AND t.b = 1 AND t.c = 1
                               AND NOT EXISTS (SELECT FROM items i WHERE i.id = t.item AND %s > 1)', expr))
FROM traps;

-- Some operators of indexes can fail, and a value can be nested too deeply.
SELECT same_by_default(format('SELECT i.id %s WHERE (%s) IS NOT NULL', :'good', expr))
FROM (VALUES
    ($$CASE i.one WHEN 0 THEN point '(1e308, 0)' ELSE '(-1e308, 0)' END <@ circle '<(-1e308, 0), 1>'$$),
    ($$(repeat('[', CASE i.id WHEN 1001 THEN 100000 ELSE 0 END) || '1')::jsonb$$)) v (expr);

-- A key with a subquery, that stock finds in an index, is not tested for each pair.
SET adaptive_join.enabled = on;
SET client_min_messages = debug1;
SELECT count(*) :good JOIN sizes s ON s.id = (SELECT checked(i.n));
RESET client_min_messages;

-- One bad row that passes the guard raises stock's error.
BEGIN;
UPDATE tags SET a = 1, b = 1, c = 1 WHERE item = 1401;
SELECT fails_like_stock(format('SELECT i.id %s WHERE %s > 1', :'good', expr)),
       fails_like_stock(format('SELECT i.id %s JOIN grades s ON s.id = %s', :'good', expr)) <> 'no error'
FROM traps;
ROLLBACK;

-- The join is still rescued. The planner expects a few lookups, but the guarded table is
-- scanned, and a built-in filter is tried on all of its rows.
CREATE TABLE queue AS SELECT i AS id, CASE i WHEN 12 THEN 'red' ELSE i::text END AS digits,
                             CASE i WHEN 12 THEN -1 ELSE i END AS n
FROM generate_series(1, 3000) i;
CREATE UNIQUE INDEX ON queue (id);
ANALYZE queue;
SET adaptive_join.seed = 1;
SELECT same_by_default(query), input ->> 'Rows Scanned', (input ->> 'Rows Removed by Filter')::int > 0
FROM unnest('{q.digits::int,checked(q.n)}'::text[]) expr,
     format('SELECT q.id FROM sizes s JOIN queue q ON q.id = s.id * 7 %% 3001
             WHERE s.id / 1 = s.id AND s.id <> 2574 AND %s > 2900', expr) query,
     input_of(query, 'q') input;

-- A user's function meets each row once, however many tuples have that row.
CREATE TABLE visits WITH (autovacuum_enabled = off) AS
SELECT 5 * (i % 10 + 1) AS item, 1 AS a FROM generate_series(1, 3000) i;
SET track_functions = pl;
BEGIN;
SELECT same_as_stock('SELECT FROM visits t JOIN items i ON i.id = t.item WHERE t.a + 0 = 1 AND checked(i.n) > 4');
SELECT pg_stat_get_xact_function_calls('checked'::regproc) AS before \gset
SET LOCAL adaptive_join.enabled = force;
SET LOCAL adaptive_join.routing = static;
SELECT count(*) FROM visits t JOIN items i ON i.id = t.item WHERE t.a + 0 = 1 AND checked(i.n) > 4;
SELECT pg_stat_get_xact_function_calls('checked'::regproc) - :before <= 20;
ROLLBACK;
RESET track_functions;

-- A fixed value that fails is not computed unless some tuple comes to its table.
\set fixed 'SELECT i.id FROM tags t JOIN items i ON i.id = t.item WHERE i.v > (SELECT n FROM twins WHERE n = %s) AND t.a = %s AND t.b = 1 AND t.c = 1'
SELECT same_by_default(format(:'fixed', -1, 'abs(t.a + 1)'));
SELECT fails_like_stock(format(:'fixed', -1, 1));
SELECT same_by_default(format(:'fixed', 4, 1));

-- Rows that only a child plan can give are looked up as in stock's plan.
SELECT same_by_default('SELECT i, i.xmin IS NULL ' || :'good' || ' WHERE i.digits::int > 1');

-- Partitions
CREATE TABLE parted (LIKE items INCLUDING INDEXES) PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted TABLE items;
ANALYZE parted;
SELECT same_by_default(format('SELECT i.id %s WHERE %s > 1', replace(:'good', 'items', 'parted'), expr))
FROM unnest('{i.digits::int,checked(i.n)}'::text[]) expr;

-- An index keeps rows from a cheaper filter.
CREATE INDEX ON items (lower(upper(lower(zone))));
ANALYZE items;
SET enable_seqscan = off;
SELECT same_as_stock($$SELECT i.id FROM items i JOIN sizes s ON s.id = i.id
    WHERE 100 / i.one > 1 AND lower(upper(lower(i.zone))) = 'utc'$$);
RESET enable_seqscan;

-- A hash join drops a row with a null key before it computes the next key.
RESET enable_hashjoin;
CREATE TABLE refs AS SELECT nullif(one, 0) * id AS item, digits FROM items;
ANALYZE refs;
SELECT same_by_default('SELECT i.id FROM refs r JOIN items i ON i.id = r.item AND i.v = r.digits::int');

-- An equal key in another join does not share that guard.
SELECT same_by_default('SELECT r.digits FROM refs r JOIN sizes s ON s.id = length(r.digits) + 1
    WHERE NOT EXISTS (SELECT FROM items i WHERE i.id = r.item AND i.v = length(r.digits) + 1)');

-- A partial index has not seen the rows that only a join's clause excludes.
BEGIN;
CREATE INDEX ON refs ((digits::int)) WHERE item IS NOT NULL;
SELECT same_as_stock('SELECT g.id FROM refs r JOIN items i ON i.id = r.item AND i.id < 50
    JOIN grades g ON g.id = r.digits::int');
ROLLBACK;

-- An input that is a join keeps its own guards, and is not read beyond a tuple's first match.
CREATE TABLE kinds AS SELECT id, 'kind ' || id AS name FROM generate_series(1, 60) id;
CREATE TABLE facts AS
SELECT s.id AS item, kind, CASE kind WHEN 6 THEN s.id::text ELSE 'red' END AS value
FROM sizes s, generate_series(1, 4) k, LATERAL (SELECT 1 + (s.id + k * 13) % 60 AS kind) x;
CREATE TABLE links AS
SELECT id AS item, k, CASE k WHEN 1 THEN id::text ELSE 'red' END AS target
FROM sizes, generate_series(1, 5) k ORDER BY 1, 2;
ALTER TABLE kinds ADD PRIMARY KEY (id);
ALTER TABLE facts ADD PRIMARY KEY (item, kind);
CREATE INDEX ON facts (kind);
ALTER TABLE links ADD PRIMARY KEY (item, k);
VACUUM ANALYZE kinds, facts, links;
SELECT same_as_stock($$SELECT id FROM sizes s WHERE id < 300 AND EXISTS (SELECT FROM facts f
    JOIN kinds k ON k.id = f.kind WHERE k.name = 'kind 6' AND f.item = s.id AND f.value::int > 2)$$);
SELECT same_as_stock('SELECT id FROM grades g WHERE NOT EXISTS (SELECT FROM links l
    JOIN sizes s ON s.id = l.target::int WHERE l.item = g.id + 2995)');

-- A guarded key is computed for each tuple, and not again for each match.
BEGIN;
SET LOCAL track_functions = pl;
SET LOCAL adaptive_join.seed = 1;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL join_collapse_limit = 1;
CREATE FUNCTION counted(n int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';
SELECT eddies_run('SELECT o.id ' || :'good' || ' JOIN items o ON o.v = counted(i.n)');
SELECT pg_stat_get_xact_function_calls('counted'::regproc) BETWEEN 300 AND 1000;
ROLLBACK;

-- It is tested if its input was joined before the key was known, however late the guard is passed.
SET join_collapse_limit = 1;
SET enable_nestloop = off;
SELECT same_as_stock('SELECT a.id, c.id FROM (items a JOIN grades b ON b.id = a.v AND a.id < 30)
    JOIN (items c JOIN sizes d ON d.id = c.v AND c.id < 40) ON c.one = a.one AND c.id = checked(a.id)');
RESET join_collapse_limit;
RESET enable_nestloop;

-- An index has not seen an outer join's row of nulls.
CREATE TABLE shares AS SELECT id, v FROM items WHERE one = 1;
CREATE INDEX ON shares ((9 / coalesce(v, 0)));
ANALYZE shares;
SET join_collapse_limit = 1;
SELECT same_as_stock('SELECT i.id FROM items i LEFT JOIN shares s USING (id)
    JOIN tags t ON t.item = i.id AND t.a = 1 JOIN grades g ON g.id = 9 / coalesce(s.v, 0)');
RESET join_collapse_limit;

-- The end of a merge is a guard under SERIALIZABLE too, where the table is read by its index.
CREATE TABLE lows AS SELECT id FROM sizes WHERE id <= 1000;
CREATE TABLE spoilt AS SELECT id, (id <= 2000)::int AS one FROM sizes;
CREATE INDEX ON lows (id);
CREATE INDEX ON spoilt (id);
VACUUM ANALYZE lows, spoilt;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_nestloop = off;
SET LOCAL enable_mergejoin = on;
SET LOCAL enable_sort = off;
SELECT same_as_stock('SELECT id FROM spoilt JOIN lows USING (id) WHERE 1 / one > 0');
COMMIT;

-- A LIMIT guards the rows beyond it, and not those before.
\set page 'SELECT q.id FROM queue q JOIN sizes s ON s.id = %s WHERE %s > 0 ORDER BY q.id LIMIT %s'
SELECT same_as_stock(format(:'page', key, filter, 11)), fails_like_stock(format(:'page', key, filter, 12))
FROM (VALUES ('q.id', 'q.digits::int'), ('q.id', 'checked(q.n)'), ('q.digits::int', 'q.id')) v (key, filter);

-- A trial does not swallow a cancel.
SET enable_hashjoin = off;
SET adaptive_join.enabled = force;
SET statement_timeout = '200ms';
\set slow 'SELECT count(*) ' :good ' WHERE length(repeat(i.digits, 50000000)) > i.id'
SELECT eddies_planned(:'slow');
:slow;
RESET statement_timeout;

SET client_min_messages = warning;
DROP SCHEMA guards CASCADE;
