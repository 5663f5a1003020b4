LOAD 'adaptive_join';
-- adaptive_join_diagram(): what it draws, whose rights it has, and what it refuses.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA diagram;
SET search_path = diagram, public;
SET max_parallel_workers_per_gather = 0;
SET adaptive_join.enabled = force;
SET adaptive_join.seed = 1;

CREATE TABLE towns AS SELECT i AS id FROM generate_series(1, 10) i;
CREATE TABLE people AS SELECT i AS id, i % 20 AS town FROM generate_series(1, 2000) i;
CREATE TABLE pets AS SELECT i % 500 * 4 AS owner FROM generate_series(1, 1000) i;
ANALYZE towns, people, pets;

CREATE FUNCTION lines_of(query text, pattern text, format text DEFAULT 'dot') RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT line FROM string_to_table(adaptive_join_diagram(query, format), E'\n') line
    WHERE line ~ pattern
$$;

-- The arrows into the result add up to stock's rows.
\set query 'SELECT * FROM people p JOIN towns t ON t.id = p.town LEFT JOIN pets ON owner = p.id'
SELECT same_as_stock(:'query');
SELECT adaptive_join_diagram(:'query');
SELECT adaptive_join_diagram(:'query' || ';', 'DOT');

-- They do so however the tuples are routed, and in parallel.
CREATE FUNCTION tuples_into_result(query text) RETURNS bigint LANGUAGE sql AS $$
    SELECT sum(arrow[1]::int) - coalesce(min(substring(picture, '(\d+) more in abandoned'))::int, 0)
    FROM adaptive_join_diagram(query, 'dot') picture,
         substring(picture, '(e1_\d+) \[label="result') box,
         regexp_matches(picture, '-> ' || box || ' \[label="(\d+) tuple', 'g') arrow
$$;
BEGIN;
SELECT DISTINCT tuples_into_result(:'query') FROM trials, begin_trial(trials) WHERE stock_budget < 0;
ROLLBACK;
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL parallel_leader_participation = off;
SELECT eddy_of(:'query') -> 'Parallel Aware';
SELECT tuples_into_result(:'query');

-- Serial eddies are drawn in full, also where workers would have run them.
SET LOCAL min_parallel_table_scan_size = '1GB';
\set both :query ' UNION ALL ' :query
SELECT node ->> 'Node Type', node -> 'Parallel Aware' FROM plan_nodes(:'both', false) node;
SELECT lines_of(:'both', '"Eddy|"result');
ROLLBACK;

-- Operators are named by their kind, and changes of mind are dated.
SET adaptive_join.state = shj;
SELECT count(*) > 0 FROM lines_of(:'query', 'symmetric hash join of');
RESET adaptive_join.state;
CREATE TABLE places AS SELECT i AS id FROM generate_series(1, 3000) i;
CREATE UNIQUE INDEX ON places (id);
ANALYZE places;
SET random_page_cost = 1;
SELECT lines_of('SELECT * FROM people p JOIN places q USING (id) WHERE p.id + 0 = p.id', 'note');
RESET random_page_cost;

-- Each eddy has a panel, also one that is rescanned or never runs.
SELECT lines_of('SELECT (SELECT count(*) FROM people JOIN towns t ON t.id = town AND t.id < n),
    CASE WHEN n < 0 THEN (SELECT count(*) FROM people JOIN pets ON owner = id) END
    FROM generate_series(1, 3) n', '"Eddy');

-- Names and constants stay text.
CREATE TABLE "a""] --> <b>`x`</b> \n" AS SELECT id AS "$$&amp;#1;|" FROM towns;
ANALYZE "a""] --> <b>`x`</b> \n";
\set query 'SELECT FROM people, "a""] --> <b>`x`</b> \\n" WHERE "$$&amp;#1;|" = town AND "$$&amp;#1;|"::text <> E''é\\nend %%{init}'''
SELECT lines_of(:'query', 'x', 'mermaid') EXCEPT SELECT lines_of(:'query', 'px', 'mermaid') ORDER BY 1;
SELECT lines_of(:'query', '`x');

-- Refusals.
CREATE FUNCTION refusal(query text, format text DEFAULT 'dot') RETURNS text LANGUAGE sql
RETURN error_of(format('SELECT adaptive_join_diagram(%L, %L)', query, format));
\set query 'FROM people p JOIN towns t ON t.id = p.town'
SELECT refusal('SELECT ' || :'query', 'png');
SELECT refusal(text) FROM unnest(ARRAY[
    '', 'SELECT ' || :'query' || '; DROP TABLE pets', 'SELECT * FROM people', 'SELEC',
    'DELETE FROM people USING towns t WHERE t.id = town', 'COMMIT', 'EXPLAIN SELECT ' || :'query',
    'SELECT p.id INTO copy ' || :'query', 'WITH d AS (DELETE FROM pets) SELECT ' || :'query',
    'SELECT ' || :'query' || ' FOR UPDATE', 'SELECT $1 ' || :'query',
    'SELECT 1 / (p.id - 5) ' || :'query']) text;
SELECT adaptive_join_diagram('SELECT nothing ' || :'query');
SELECT adaptive_join_diagram(NULL) IS NULL;

-- Nothing lasts of what the query's functions do, and the caller can still write.
CREATE TEMP TABLE notes (id int);
CREATE FUNCTION write(name regclass) RETURNS int LANGUAGE plpgsql AS
    'BEGIN EXECUTE format(''INSERT INTO %s VALUES (0)'', name); RETURN 1; END';
BEGIN;
SELECT refusal($$SELECT write('pets'), count(*) $$ || :'query');
SELECT refusal($$SELECT write('notes'), set_config('work_mem', '77kB', false), count(*) $$ || :'query');
SELECT count(*), current_setting('work_mem') = '77kB' FROM notes;
INSERT INTO towns VALUES (11);
SELECT tuples_into_result('SELECT ' || :'query');
ROLLBACK;

-- It has the caller's rights, and sees the caller's rows.
CREATE ROLE regress_drawer;
GRANT USAGE ON SCHEMA diagram TO regress_drawer;
GRANT SELECT ON people, towns TO regress_drawer;
ALTER TABLE people ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON people USING (id <= 40);
SET ROLE regress_drawer;
SELECT refusal('SELECT FROM people JOIN pets ON owner = id');
SELECT tuples_into_result('SELECT ' || :'query'), same_as_stock('SELECT ' || :'query');
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA diagram CASCADE;
DROP ROLE regress_drawer;
