LOAD 'adaptive_join';
-- Eddies over one table, subquery, CTE or UNION ALL, and the batches that they pass on.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE SCHEMA single_table;
SET search_path = single_table, public;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE large (id int PRIMARY KEY, run int, k int, amount numeric, single real, word text)
WITH (autovacuum_enabled = off);
INSERT INTO large
SELECT i, i / 4, nullif(i * 7 % 100, 3), round(i % 977 / 7.0, i % 3), i % 1013 / 7.0, 'word ' || i % 13
FROM generate_series(1, 12000) i;
CREATE INDEX ON large (run);
CREATE TABLE small AS SELECT * FROM large WHERE id <= 500;
CREATE TABLE parts (LIKE large) PARTITION BY RANGE (id);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (1) TO (5000);
CREATE TABLE parts_2 (word text, single real, amount numeric, k int, run int, id int NOT NULL);
ALTER TABLE parts ATTACH PARTITION parts_2 DEFAULT;
INSERT INTO parts TABLE large;
CREATE TABLE wanted AS SELECT i * 20 AS k FROM generate_series(0, 4) i;
ANALYZE large, small, parts, wanted;

-- The eddies that run under the present settings.
CREATE FUNCTION eddies(query text) RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN QUERY SELECT jsonb_path_query(plan,
        'strict $.** ? (@."Custom Plan Provider" == "Eddy" && @."Actual Loops" > 0)');
END $$;

-- Says how many rows there are and how many eddies ran, provided that the rows are stock's.
CREATE FUNCTION compared(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text[] := rows_of(query);
BEGIN
    PERFORM assert_same_rows(result, stock_rows(query));
    RETURN format('%s rows, %s eddies', cardinality(result), (SELECT count(*) FROM eddies(query)));
END $$;

-- By default only a large table gets an eddy. "force" adds those that are aggregated or ranked,
-- and with a budget of 0 all others.
CREATE VIEW shapes (shape) AS VALUES
    ('SELECT count(*), sum(amount) FROM %s'),
    ('SELECT word, avg(amount) FROM %s WHERE k > 10 GROUP BY word'),
    ('SELECT DISTINCT k FROM %s'),
    ('SELECT id FROM %s ORDER BY amount DESC, id LIMIT 5'),
    ('SELECT id, word FROM %s WHERE k = 7'),
    ('SELECT id FROM %s WHERE k < 3 ORDER BY word, id');
SELECT shape, compared(format(shape, 'large')), compared(format(shape, 'parts')), compared(format(shape, 'small'))
FROM shapes;
SET adaptive_join.enabled = force;
SELECT shape, compared(format(shape, 'small')) FROM shapes;
SET adaptive_join.stock_budget = 0;
SELECT shape, compared(format(shape, 'small')) FROM shapes;
RESET adaptive_join.stock_budget;
RESET adaptive_join.enabled;
SELECT same_as_stock(format(shape, 'small')) FROM shapes LIMIT 4;

-- These stay stock's, however large the table is.
SELECT query, compared(query) FROM unnest(ARRAY[
    'SELECT id FROM large WHERE k > 5',
    'SELECT id FROM large WHERE k = 7 LIMIT 3',
    'SELECT id FROM large WHERE k = 7 FOR SHARE',
    'SELECT min(id), max(id) FROM large',
    'SELECT count(*) FROM large WHERE id < 20',
    'SELECT count(*) FROM large WHERE random() < 2']) query;

-- Reals are added as stock adds them, and a list keeps the table's order.
SELECT compared('SELECT sum(single), avg(single), sum(single::float8 / 3) FROM large'),
       compared('SELECT word, sum(single) FROM large WHERE k > 1 GROUP BY word'),
       compared('SELECT sum(single), md5(string_agg(word, '''')) FROM parts');

-- A cursor's row can be changed, though the same query has an eddy elsewhere.
SELECT compared('SELECT id FROM large WHERE k = 7');
BEGIN;
DECLARE sevens CURSOR FOR SELECT id FROM large WHERE k = 7;
FETCH 2 FROM sevens;
UPDATE large SET word = 'current' WHERE CURRENT OF sevens RETURNING id;
SET LOCAL cursor_tuple_fraction = 1;
DECLARE all_sevens CURSOR FOR SELECT id FROM large WHERE k = 7;
FETCH 3 FROM all_sevens;
DELETE FROM large WHERE CURRENT OF all_sevens RETURNING id;
DO $$
DECLARE
    bound CURSOR FOR SELECT id FROM large WHERE k = 14;
    unbound refcursor;
BEGIN
    FOR r IN bound LOOP
        UPDATE large SET word = 'bound' WHERE CURRENT OF bound;
    END LOOP;
    OPEN unbound FOR EXECUTE 'SELECT id FROM large WHERE k = 21';
    MOVE 2 FROM unbound;
    UPDATE large SET word = 'unbound' WHERE CURRENT OF unbound;
END $$;
SELECT word, count(*), min(id) FROM large WHERE word LIKE '%bound' GROUP BY word ORDER BY word;
ROLLBACK;

-- Groups stream from an index, which the eddy reads itself.
SET work_mem = '64kB';
SET enable_hashagg = off;
SET enable_sort = off;
SELECT compared(query), eddy -> 'Presorted', eddy #> '{Inputs,0,Access Methods}'
FROM unnest(ARRAY[
    'SELECT run, count(*), sum(amount), array_agg(id ORDER BY id), count(DISTINCT word) FROM large GROUP BY run ORDER BY run',
    'SELECT run, stddev(k) FROM large WHERE k > 50 GROUP BY run ORDER BY run DESC']) query, eddies(query) eddy;

-- Stock stops before the row or the group that would fail, and so must whatever runs here.
SET adaptive_join.enabled = force;
SELECT query, compared(query) FROM unnest(ARRAY[
    'SELECT run, sum(k) FROM large GROUP BY run ORDER BY run LIMIT 3',
    'SELECT run, sum(100 / (id - 30)) FROM large GROUP BY run ORDER BY run LIMIT 3',
    'SELECT run, sum(k) FROM large WHERE 100 / (id - 30) < 0 GROUP BY run ORDER BY run LIMIT 3',
    'SELECT run, 100 / (min(id) - 28) FROM large GROUP BY run ORDER BY run LIMIT 3',
    'SELECT run FROM large GROUP BY run HAVING 100 / (min(id) - 28) < 0 ORDER BY run LIMIT 3',
    'SELECT run, jsonb_object_agg(nullif(id, 9), 1) FROM large GROUP BY run ORDER BY run LIMIT 2',
    'SELECT * FROM (SELECT run, sum(100 / (id - 30)) FROM large GROUP BY run OFFSET 0) s LIMIT 3']) query;
RESET adaptive_join.enabled;
RESET work_mem;
RESET enable_hashagg;
RESET enable_sort;

-- It also stops early if it has sorted all rows for its groups.
SELECT compared('SELECT id / 4, 100 / (min(id) - 28), count(DISTINCT k) FROM large GROUP BY 1 ORDER BY 1 LIMIT 3');

-- An eddy takes the rows of a CTE, of a subquery and of each branch of a UNION ALL.
SELECT compared('WITH c AS MATERIALIZED (SELECT k, amount FROM large) SELECT k, sum(amount) FROM c GROUP BY k'),
       compared('SELECT n, count(*) FROM (SELECT id + 0, count(*) n FROM large GROUP BY 1) s GROUP BY n'),
       compared($$SELECT origin, word, count(*), sum(amount) FROM (
           SELECT -1::int2 AS origin, word, amount FROM large UNION ALL
           SELECT 2::int2, 'constant', NULL FROM large UNION ALL
           SELECT NULL, word, 1.50 FROM small) s GROUP BY 1, 2$$);

-- Key filters go down into a child eddy, and do not outlast a rescan.
SET adaptive_join.enabled = force;
SET adaptive_join.stock_budget = 0;
SELECT compared(query), (SELECT bool_or((eddy #>> '{Inputs,0,Rows Removed by Key Filter}')::numeric > 0)
                         FROM eddies(query) eddy WHERE jsonb_array_length(eddy -> 'Inputs') = 1)
FROM (VALUES ('(SELECT k, amount FROM large WHERE k < 90 UNION ALL SELECT k, 1 FROM large WHERE k > 9 OFFSET 0)'),
             ('(SELECT k, amount FROM large WHERE k < 90 OFFSET 0)')) v (source),
     unnest(ARRAY[
    'SELECT k, sum(amount) FROM %s s JOIN wanted USING (k) GROUP BY k',
    'SELECT p, (SELECT sum(amount) FROM %s s JOIN wanted w USING (k) WHERE w.k + 0 <> p) FROM unnest(''{0,20,40}''::int[]) p'
]) shape, format(shape, source) query;
RESET adaptive_join.stock_budget;
RESET adaptive_join.enabled;

-- Workers divide the table.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT shape, compared(format(shape, 'large')),
       (SELECT bool_and(eddy -> 'Parallel Aware' = 'true') FROM eddies(format(shape, 'large')) eddy),
       compared(format(shape, 'parts'))
FROM shapes;
SET max_parallel_workers_per_gather = 0;

-- A function that is not leakproof sees no row that a policy hides.
CREATE ROLE regress_single_reader;
GRANT USAGE ON SCHEMA single_table TO regress_single_reader;
GRANT SELECT ON large TO regress_single_reader;
GRANT SELECT (k) ON parts TO regress_single_reader;
CREATE FUNCTION peek(id int) RETURNS int STABLE STRICT COST 0.0001 LANGUAGE plpgsql
AS 'BEGIN IF id % 5 = 3 THEN RAISE ''saw row %'', id; END IF; RETURN id; END';
ALTER TABLE large ENABLE ROW LEVEL SECURITY;
CREATE POLICY hiding ON large USING (id % 5 <> 3);
SET ROLE regress_single_reader;
SET adaptive_join.enabled = force;
SELECT count(*) FROM large;
SELECT query, compared(query) FROM unnest(ARRAY[
    'SELECT count(*) FROM large WHERE peek(id) > 10',
    'SELECT peek(id) % 3, sum(peek(id)) FROM large GROUP BY 1',
    'SELECT DISTINCT ON (word) id FROM large ORDER BY word, peek(id)',
    'SELECT id FROM large ORDER BY peek(id) DESC LIMIT 4',
    'SELECT id FROM large WHERE k = 7',
    'SELECT k, count(*) FROM parts GROUP BY k']) query;
SELECT error_of('SELECT sum(amount) FROM parts'), error_of('SELECT count(*) FROM small');
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA single_table CASCADE;
DROP ROLE regress_single_reader;
