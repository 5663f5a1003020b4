LOAD 'adaptive_join';
-- Keys go into subqueries, ORs are split, and extremes come from the ends of an index.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE SCHEMA twins;
SET search_path = twins, public;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE accounts WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 400 AS parent, 'a' || i AS name, nullif(i * 7 % 2000, 14) AS buddy FROM generate_series(1, 2000) i;
CREATE TABLE charges WITH (autovacuum_enabled = off) AS
SELECT i AS id, nullif(i % 600, 7) AS account, i % 3 AS kind, CASE WHEN i % 600 <> 402 THEN nullif(i * 37 % 101, 50) END AS amount
FROM generate_series(1, 24000) i;
ALTER TABLE accounts ADD PRIMARY KEY (id);
ALTER TABLE charges ADD PRIMARY KEY (id);
CREATE INDEX ON accounts (parent);
CREATE INDEX ON accounts (name);
CREATE INDEX ON accounts (buddy);
CREATE INDEX charges_by_account ON charges (account, amount);
-- These only make the joins long enough to be worth a second plan.
INSERT INTO charges SELECT -i, 3000 + i / 40, 0, 0 FROM generate_series(1, 20000) i;
VACUUM ANALYZE accounts, charges;

-- Returns the number of rows, and whether the plan that runs by default has a node like the pattern.
-- Stock's plan for a small join has this budget. All trials must give stock's rows.
CREATE FUNCTION runs(pattern text, query text, budget int DEFAULT 0) RETURNS text LANGUAGE plpgsql
SET adaptive_join.enabled = on SET adaptive_join.routing = cost
SET adaptive_join.state = auto SET adaptive_join.read_in_turn = auto SET adaptive_join.migration = cost
SET adaptive_join.seed = 0 SET adaptive_join.batch_size = 1024 SET adaptive_join.stock_budget = -1 AS $$
DECLARE
    expected text[] := stock_rows(query);
    has_run bool;
    trial trials;
BEGIN
    PERFORM assert_same_rows(rows_of(query), expected);
    PERFORM set_config('adaptive_join.stock_budget', budget::text, true);
    has_run := EXISTS (SELECT FROM unnest(rows_of('EXPLAIN (ANALYZE, VERBOSE) ' || query)) line
                       WHERE line ~ pattern AND line !~ 'never executed');
    FOR trial IN SELECT * FROM trials WHERE seed % 3 = 2 OR seed = 0 LOOP
        PERFORM begin_trial(trial);
        PERFORM assert_same_rows(rows_of(query), expected);
    END LOOP;
    RETURN cardinality(expected) || ' ' || has_run;
END $$;

-- Each kind of subquery that takes keys.
SELECT runs('v by key', 'SELECT a.id, v.* FROM accounts a JOIN (' || subquery || ') v (k, x) ON v.k = a.id WHERE a.parent = 2')
FROM unnest(ARRAY[
    'SELECT account, sum(amount) / count(*) FROM charges GROUP BY account, kind HAVING count(*) > 1',
    'SELECT DISTINCT account, amount FROM charges',
    'SELECT DISTINCT ON (account) account, id FROM charges ORDER BY account, amount DESC, id',
    'SELECT account, rank() OVER (PARTITION BY account ORDER BY amount) FROM charges',
    'SELECT account, amount FROM charges UNION SELECT id, buddy FROM accounts',
    'SELECT account, sum(amount) FROM charges GROUP BY 1 UNION ALL SELECT id, buddy FROM accounts',
    'SELECT account, amount FROM charges ORDER BY kind, amount',
    'SELECT c.account, count(b.name) FROM charges c LEFT JOIN accounts b ON b.id = c.amount GROUP BY 1'
]) subquery;

-- Each role, and the filters that core has pushed into the subquery or derived for it.
CREATE VIEW totals AS SELECT account, kind, sum(amount) AS total FROM charges GROUP BY 1, 2;
SELECT runs('v by key', 'SELECT a.id ' || rest) FROM unnest(ARRAY[
    ', v.* FROM accounts a LEFT JOIN totals v ON v.account = a.id AND v.kind = 2 WHERE a.parent = 2',
    ', v.* FROM accounts a LEFT JOIN totals v ON v.account = a.id WHERE a.parent = 2 AND v.total IS NULL',
    ', v.* FROM accounts a JOIN totals v ON v.account = a.id WHERE a.parent = 2 AND v.total > 100 AND v.kind < 1',
    ', v.* FROM accounts a JOIN totals v ON v.account = a.id AND v.kind = a.parent WHERE a.parent = 2',
    ', v.* FROM accounts a LEFT JOIN totals v ON v.account = a.id AND v.kind = a.parent WHERE a.parent = 1',
    'FROM accounts a WHERE a.parent = 2 AND EXISTS (SELECT FROM totals v WHERE v.account = a.id AND v.total > a.id)',
    'FROM accounts a WHERE a.parent = 2 AND NOT EXISTS (SELECT FROM totals v WHERE v.account = a.id AND v.kind = 2)'
]) rest;

-- A page follows its table's index, and looks up only its own keys.
SET enable_mergejoin = off;
SELECT runs('Keeps Order', 'SELECT a.name, v.x FROM accounts a ' || kind || ' JOIN (SELECT account, round(avg(amount), 1) x
    FROM charges GROUP BY 1) v ON v.account = a.id ORDER BY a.name DESC LIMIT 5') FROM unnest('{LEFT,INNER}'::text[]) kind;
RESET enable_mergejoin;

-- Many keys compute the subquery once.  Keys do not pass a LIMIT, a window over other rows, or a guard.
SELECT runs('v by key', 'SELECT count(*), sum(v.x) FROM accounts a JOIN (' || subquery || ') v (k, x) ON v.k = a.id WHERE a.parent < 300')
FROM unnest(ARRAY[
    'SELECT account, amount FROM charges ORDER BY id LIMIT 20000',
    'SELECT account, rank() OVER (ORDER BY amount) FROM charges',
    'SELECT c.account, count(*) FROM charges c JOIN accounts b ON b.id = c.amount AND c.id / (b.id + 1) > 0 GROUP BY 1'
]) subquery;

-- A view's two plans may spell a value differently, so it is not looked up once it has driven.
CREATE TABLE spelt AS SELECT i AS id, round(i % 50, abs(hashint4(i)) % 3) AS c, i % 7 AS k FROM generate_series(1, 4000) i;
CREATE INDEX ON spelt USING hash (c);
ANALYZE spelt;
SET enable_hashagg = off;
SELECT same_as_stock('SELECT a.id, v.n FROM accounts a JOIN (SELECT c, k, sum(id) AS n FROM spelt GROUP BY c, k) v
    ON v.c = (a.parent % 8)::numeric WHERE a.id < 25');

-- A merge that ends early guards the rest of a view.
SET enable_hashjoin = off;
SET enable_nestloop = off;
SET adaptive_join.aggregate_pushdown = off;
SELECT left_to_stock('SELECT a.id, v.x FROM accounts a JOIN (SELECT account, 9 / (account - 500 + 0 * sum(amount)) x
    FROM charges GROUP BY 1) v ON v.account = a.id WHERE a.id < 9');
RESET adaptive_join.aggregate_pushdown;
RESET enable_hashagg;
RESET enable_hashjoin;
RESET enable_nestloop;

-- So does a filter that core derives from an OR, and a work table is read only once.
SELECT runs('v by key', 'SELECT a.id, v.x FROM accounts a JOIN (SELECT account, 9 / (account - 402 + 0 * count(*)) x
    FROM charges GROUP BY 1) v ON v.account = a.id WHERE a.parent = 2 AND (v.account < 9 AND a.id > 1 OR v.account > 500 AND a.id > 2)');
SELECT runs('v by key', 'WITH RECURSIVE r (n, depth) AS (SELECT generate_series(1, 30), 0 UNION ALL SELECT v.n, v.depth + 1
    FROM accounts a JOIN (SELECT DISTINCT n, depth FROM r JOIN charges ON account = n) v ON v.n = a.id AND v.depth < 2) TABLE r');

-- Keys enter a security barrier, and a function of the outer query does not.
CREATE VIEW visible WITH (security_barrier) AS SELECT * FROM charges WHERE kind = 2;
CREATE FUNCTION peek(kind int) RETURNS bool LANGUAGE plpgsql STABLE COST 0.01 AS
$$ BEGIN ASSERT kind = 2, 'a hidden row'; RETURN true; END $$;
SELECT runs('v by key', 'SELECT v.id FROM accounts a JOIN visible v ON v.account = a.id WHERE a.parent = 2'),
       runs('v by key', 'SELECT v.id FROM accounts a JOIN visible v ON v.account = a.id WHERE a.parent = 2 AND peek(v.kind)');

-- Extremes, also of keys with some nulls, with only nulls and with no rows.
\set ends 'Scan Backward using charges_by_account'
\set joined 'FROM accounts a LEFT JOIN charges c ON c.account = a.id WHERE a.parent = 2'
SELECT runs(:'ends', query) FROM unnest(ARRAY[
    'SELECT a.id, min(c.amount), max(c.amount) ' || :'joined' || ' GROUP BY 1',
    'SELECT c.account, max(c.amount), count(DISTINCT a.name) ' || :'joined' || ' AND c.kind = 0 GROUP BY 1',
    'SELECT a.id, v.m FROM accounts a JOIN (SELECT account, max(amount) m FROM charges GROUP BY 1) v ON v.account = a.id WHERE a.parent = 2',
    'SELECT account, min(amount) FROM charges WHERE account = 402 GROUP BY 1'
]) query;

-- These need all of a key's rows.
SELECT runs(:'ends', 'SELECT a.id, max(c.amount), ' || other || ' ' || :'joined' || ' GROUP BY 1') FROM unnest(ARRAY[
    'count(*)', 'count(DISTINCT c.amount)', 'min(c.id)', 'max(c.amount) FILTER (WHERE c.amount < 70)', 'max(c.amount % 10)'
]) other;
SELECT runs(:'ends', 'SELECT max(c.amount) FROM accounts a JOIN charges c ON c.account = a.id AND c.amount < a.id WHERE a.parent = 2');

-- An OR across tables gives each row once, also if it passes several arms or an arm is null.
\set either 'FROM charges c LEFT JOIN accounts a ON a.id = c.account LEFT JOIN accounts b ON b.buddy = c.account '
SELECT runs('arm 2', query) FROM unnest(ARRAY[
    'SELECT c.id, a.id, b.id ' || :'either' || $$WHERE a.name = 'a21' OR b.name = 'a3' OR c.id IN (7, 21) OR a.name = 'a5'$$,
    'SELECT DISTINCT c.kind ' || :'either' || $$WHERE a.name = 'a21' OR b.name = 'a4'$$,
    'SELECT count(*) ' || :'either' || $$WHERE (a.name = 'a21' AND c.kind = 0 OR c.id = 8) AND c.amount > 9$$,
    'SELECT (SELECT count(*) ' || :'either' || 'WHERE a.name = p.name OR c.id = p.id) FROM accounts p WHERE id < 4'
]) query;

-- No arm is made of a conjunct that can fail for a parameter, or reads a CTE.
SET plan_cache_mode = force_generic_plan;
PREPARE guarded (text) AS SELECT count(*) :either WHERE a.name = $1 OR (c.kind = 7 AND c.id = $1::int);
EXECUTE guarded ('a21');
RESET plan_cache_mode;
SELECT runs('arm 2', 'WITH w AS MATERIALIZED (SELECT id, 1 / id FROM accounts)
    SELECT w.id FROM w JOIN charges c ON c.id = w.id WHERE w.id = 7 OR c.account = 5 LIMIT 1');

-- Nor of a statement that changes partitions, whose row identity is no column of any table.
CREATE TABLE ledger (id int, account int) PARTITION BY RANGE (id);
CREATE TABLE ledger_1 PARTITION OF ledger DEFAULT;
INSERT INTO ledger SELECT id, account FROM charges;
ANALYZE ledger;
WITH changed AS (UPDATE ledger l SET id = -l.id FROM accounts a WHERE a.id = l.account AND (a.name = 'a21' OR l.id = 8) RETURNING 1)
SELECT count(*) FROM changed;

-- Under a LIMIT the arms race stock's plan.  They win after it has returned some rows, or not at all.
\set page 'FROM charges c JOIN accounts a ON a.id = c.account WHERE '
SET enable_sort = off;
\set rare 'SELECT c.id ' :page ' a.name = ''a599'' OR c.id = 23998 ORDER BY c.id DESC LIMIT 30'
SELECT runs('overran', :'rare', -1), (rows_of(:'rare'))[:4];
SELECT runs('overran', format('SELECT p.id, s.* FROM accounts p, LATERAL (SELECT c.id %s a.name = p.name OR c.id = p.id
    ORDER BY c.id DESC LIMIT 2) s WHERE p.id < 9', :'page'), -1);
UPDATE accounts SET name = 'common' WHERE id % 2 = 0;
SELECT runs('finished first', 'SELECT c.id ' || :'page' || $$a.name = 'common' OR c.id = 9 ORDER BY c.id DESC LIMIT 100$$, -1);
RESET enable_sort;

-- A LIMIT that a unique index makes needless is no fence, but any other is.
SELECT runs('Limit', 'SELECT c.id, a.id FROM charges c, LATERAL (SELECT id FROM accounts WHERE ' || rest || ') a WHERE c.id < 3000')
FROM unnest(ARRAY[
    'id = c.account AND parent = 3 LIMIT 1 OFFSET 0',
    'id = c.account AND parent = 3 ORDER BY name LIMIT 9',
    'id = c.account AND parent = 3 LIMIT 0',
    'id = c.account AND parent = 3 LIMIT 1 OFFSET 1',
    'parent = c.account AND id > 1500 ORDER BY id LIMIT 1',
    'id = c.account AND 1 / (id - 1000) = 0 AND parent = 3 LIMIT 1'
]) rest;

-- The right side of an outer join receives keys if it is a join itself.
SELECT runs('Lookup Keys', 'SELECT a.id, b.id FROM accounts a LEFT JOIN (charges c JOIN accounts b ON b.id = c.amount)
    ON c.account = a.id WHERE a.id - 0 < 3');

-- Each reason not to plan a twin.
SET client_min_messages = debug1;
EXPLAIN SELECT FROM accounts a JOIN totals v ON v.account = a.id AND v.kind = a.id \g /dev/null
EXPLAIN SELECT v FROM accounts a JOIN totals v ON v.account = a.id \g /dev/null
EXPLAIN SELECT FROM accounts a JOIN totals v ON v.total = a.id \g /dev/null
EXPLAIN SELECT FROM accounts a JOIN totals v ON v.account = a.id AND 9 / (v.kind + 1) > 1 \g /dev/null
EXPLAIN UPDATE accounts a SET parent = 0 FROM totals v WHERE v.account = a.id \g /dev/null
EXPLAIN SELECT :page a.name = 'a1' OR c.id = 1 FOR UPDATE \g /dev/null
EXPLAIN SELECT :page a.name = 'a1' OR 9 / c.id = 1 \g /dev/null
EXPLAIN SELECT :page a.name = 'a1' OR c.amount = 1 \g /dev/null
EXPLAIN SELECT FROM charges c JOIN (TABLE accounts OFFSET 0) a ON a.id = c.account WHERE a.name = 'a1' OR c.id = 1 \g /dev/null
RESET client_min_messages;

SET client_min_messages = warning;
DROP SCHEMA twins CASCADE;
