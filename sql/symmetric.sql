LOAD 'adaptive_join';
-- Symmetric SteMs, symmetric hash joins, STAIRs and migration.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA turns;
SET search_path = turns, public;
SET adaptive_join.seed = 1;
SET max_parallel_workers_per_gather = 0;
SET work_mem = '64MB';
SET enable_nestloop = off;

-- The eddy's plan node under the given settings, provided that its rows are stock's.
CREATE FUNCTION eddy_with(query text, state text, migration text DEFAULT 'cost') RETURNS jsonb
LANGUAGE plpgsql SET adaptive_join.enabled = force
SET adaptive_join.state = auto SET adaptive_join.migration = cost AS $$
BEGIN
    PERFORM set_config('adaptive_join.state', state, true),
            set_config('adaptive_join.migration', migration, true);
    PERFORM assert_same_rows(rows_of(query), stock_rows(query));
    RETURN (SELECT node FROM plan_nodes(query, true) node WHERE is_eddy(node));
END $$;

CREATE FUNCTION count_of(eddy jsonb, key text) RETURNS numeric LANGUAGE sql
RETURN (eddy ->> key)::numeric;

-- First rows come out before any input has ended.  By default that takes several
-- computed inputs and a parent that may stop early.
CREATE VIEW numbers AS SELECT generate_series(1, 50000) AS n;
\set join 'SELECT 1 FROM numbers a JOIN numbers b USING (n) JOIN numbers c USING (n)'
SELECT state, eddy -> 'Inputs Read in Turn' <> '[]',
       (SELECT max(count_of(input, 'Rows Scanned')) < 1000 FROM jsonb_array_elements(eddy -> 'Inputs') input)
FROM unnest('{auto,stem,shj,stair}'::text[]) state, eddy_with(:'join' || ' LIMIT 10', state) eddy;
SELECT eddy_with(:'join', 'auto') -> 'Inputs Read in Turn';
SET adaptive_join.read_in_turn = off;
SELECT eddy_with(:'join' || ' LIMIT 10', 'auto') -> 'Inputs Read in Turn';
RESET adaptive_join.read_in_turn;

-- A table beside such inputs is looked up rather than read in turn.
CREATE TABLE squares WITH (autovacuum_enabled = off) AS
SELECT i AS n, i::int8 * i AS square FROM generate_series(1, 50000) i;
ALTER TABLE squares ADD PRIMARY KEY (n);
ANALYZE squares;
SELECT jsonb_array_length(eddy -> 'Inputs Read in Turn'), count_of(input, 'Rows Scanned')
FROM eddy_with('SELECT s.square > 0 FROM numbers a JOIN numbers b USING (n) JOIN squares s USING (n) LIMIT 10', 'auto') eddy,
     jsonb_array_elements(eddy -> 'Inputs') input
WHERE input ->> 'Name' = 's';

-- The input that ends last is no longer stored.
CREATE TABLE digits AS SELECT i AS n FROM generate_series(0, 9) i;
SELECT count_of(input, 'Rows Hashed') < 1000
FROM eddy_with('SELECT count(*) FROM squares s JOIN digits d ON d.n = s.n % 10', 'shj') eddy,
     jsonb_array_elements(eddy -> 'Inputs') input
WHERE input ->> 'Name' = 's';

-- No early sale passes its filter, so items are routed to sales first, although
-- nearly all of them would have been dropped by their category.
CREATE TABLE categories WITH (autovacuum_enabled = off) AS SELECT i AS id FROM generate_series(1, 5) i;
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 100 AS category FROM generate_series(1, 4000) i;
CREATE TABLE sales WITH (autovacuum_enabled = off) AS
SELECT 1 + i % 4000 AS item, 0 AS day FROM generate_series(1, 100000) i;
ANALYZE categories, items, sales;
INSERT INTO sales SELECT 1 + i % 4000, i FROM generate_series(1, 200000) i;
\set join 'SELECT count(*) FROM sales s JOIN items i ON i.id = s.item JOIN categories c ON c.id = i.category'
SELECT state, migration, count_of(eddy, 'Intermediate Tuples') < 40000,
       count_of(eddy, 'Promotions') > 0, count_of(eddy, 'Demotions')
FROM (VALUES ('shj', 'cost'), ('stair', 'off'), ('stair', 'cost'), ('stair', 'follow')) v (state, migration),
     eddy_with(:'join' || ' WHERE s.day > 0', state, migration) eddy;

-- Where the evidence changes too late to repay a move, only "follow" makes one.
SELECT migration, count_of(eddy_with(:'join' || ' WHERE s.day > 196000', 'stair', migration), 'Promotions') > 0
FROM unnest('{cost,follow}'::text[]) migration;

-- Random migration demotes too, and in a cycle it changes which edge is a filter.
CREATE TABLE edges AS SELECT i % 53 AS src, i * i % 47 AS dst FROM generate_series(1, 600) i;
ANALYZE edges;
\set triangles 'SELECT a.src, b.src, c.src FROM edges a, edges b, edges c WHERE a.dst = b.src AND b.dst = c.src AND c.dst = a.src'
SET adaptive_join.batch_size = 8;
SELECT count_of(eddy, 'Promotions') > 0, count_of(eddy, 'Demotions') > 0,
       count_of(eddy, 'Intermediate Tuples Stored') > 0, eddy ->> 'Switches' ~ 'from a filter to a hash join'
FROM eddy_with(:'triangles', 'stair', 'random') eddy;
RESET adaptive_join.batch_size;

-- Nothing migrates while an input's turn is spread over several batches.
CREATE TABLE alike AS SELECT i AS id, 1 AS a, 1 AS b FROM generate_series(1, 130) i;
ANALYZE alike;
SET adaptive_join.batch_size = 16;
SELECT count(eddy_with('SELECT count(*) FROM alike x, alike y, alike z
    WHERE x.a = y.a AND y.b = z.b AND x.id + y.id + z.id > ' || 0 * seed::int, 'stair', 'random'))
FROM unnest('{7,12}'::text[]) wanted, set_config('adaptive_join.seed', wanted, true) seed;
RESET adaptive_join.batch_size;

-- "cost" changes the tree when the edges that looked selective are not.
CREATE TABLE ring WITH (autovacuum_enabled = off) AS
SELECT i / 2 AS id, i AS x, i AS y FROM generate_series(1, 10000) i;
ANALYZE ring;
TRUNCATE ring;
INSERT INTO ring SELECT i, i % 101, i % 103 FROM generate_series(1, 10000) i;
\set cycle 'SELECT count(*) FROM ring a, ring b, ring c WHERE a.x = b.x AND b.y = c.y AND c.id = a.id'
SELECT fixed -> 'Switches', moved ->> 'Switches' ~ 'from a filter to a hash join',
       2 * count_of(moved, 'Intermediate Tuples') < count_of(fixed, 'Intermediate Tuples')
FROM eddy_with(:'cycle', 'stair', 'off') fixed, eddy_with(:'cycle', 'stair', 'cost') moved;

-- The driven way joins a chain of small inputs in advance if the driver is long.
CREATE TABLE groups AS SELECT i AS id, 1 + i % 5 AS category FROM generate_series(0, 99) i;
ANALYZE groups, sales;
\set chain 'SELECT count(*), sum(c.id) FROM sales s JOIN items i ON i.id = s.item JOIN groups g ON g.id = i.category JOIN categories c ON c.id = g.category'
SELECT state, migration, count_of(eddy, 'Promotions') > 0, count_of(eddy, 'Intermediate Tuples') < 100000
FROM (VALUES ('auto', 'cost'), ('auto', 'off'), ('stem', 'cost')) v (state, migration),
     eddy_with(:'chain', state, migration) eddy;
SELECT count_of(eddy_with(:'chain' || ' WHERE s.day > 197000', 'auto'), 'Promotions');

SET client_min_messages = warning;
DROP SCHEMA turns CASCADE;
