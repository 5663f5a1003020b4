LOAD 'adaptive_join';
-- What EXPLAIN shows of an eddy, and which joins get one by default.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA explain;
SET search_path = explain, public;
SET adaptive_join.seed = 1;
SET work_mem = '4MB';
SET random_page_cost = 4;

CREATE TABLE towns (id int PRIMARY KEY, name text);
CREATE TABLE "odd ""name""" (id int PRIMARY KEY, town int, age int);
INSERT INTO towns SELECT i, 't' || i FROM generate_series(1, 20) i;
INSERT INTO "odd ""name""" SELECT i, i % 25, i % 90 FROM generate_series(1, 2000) i;
CREATE INDEX people_town ON "odd ""name""" (town, age);
CREATE VIEW people AS TABLE "odd ""name""";
VACUUM ANALYZE towns, "odd ""name""";

-- Leaves out what differs between versions and machines.
CREATE FUNCTION plan_of(options text, query text) RETURNS SETOF text LANGUAGE plpgsql
SET adaptive_join.enabled = force SET adaptive_join.routing = static AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (COSTS OFF, BUFFERS OFF, %s) %s', options, query) LOOP
        line := regexp_replace(line, '(rows=\d+)\.00', '\1');
        RETURN NEXT regexp_replace(line, '(Peak Memory Usage: )\d+', '\1N');
    END LOOP;
END $$;

\set query 'SELECT t.name, g FROM "odd ""name""" JOIN towns t ON t.id = town JOIN generate_series(1, 3) g ON g < t.id WHERE age > 10 AND age <> 50'
SELECT plan_of('VERBOSE OFF', :'query');
SELECT plan_of('ANALYZE, TIMING OFF, SUMMARY OFF', :'query');

-- Other formats have the same keys whatever happened, each of them once.
CREATE FUNCTION json_eddy(query text) RETURNS json LANGUAGE sql
RETURN (SELECT plan::json -> 0 -> 'Plan' FROM plan_of('ANALYZE, FORMAT JSON', query) plan);
SELECT key, json_typeof(value) FROM json_each(json_eddy(:'query'))
WHERE key !~ '^(Actual|Parallel|Async|Disabled)';
SELECT key, json_typeof(value) FROM json_each(json_eddy(:'query') -> 'Inputs' -> 0);
SELECT plan ~ '<Routes>\s*<Item>[^<]* -&gt; ' FROM plan_of('ANALYZE, FORMAT XML', :'query') plan;
SELECT plan ~ 'Routes: \n *- "' FROM plan_of('ANALYZE, FORMAT YAML', :'query') plan;

-- By default a join gets an eddy, unless that cannot help or could do harm.
CREATE FUNCTION default_plan_has_eddy(query text) RETURNS boolean LANGUAGE plpgsql
SET adaptive_join.stock_budget = 0 AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN is_eddy(plan::jsonb -> 0 -> 'Plan') OR is_eddy(plan::jsonb -> 0 -> 'Plan' -> 'Plans' -> 0)
        AND plan::jsonb -> 0 -> 'Plan' ->> 'Node Type' = 'Limit';
END $$;
CREATE TABLE spans AS SELECT int4range(i, i + 2) AS span FROM generate_series(1, 20000) i;
CREATE INDEX ON spans USING gist (span);
ANALYZE spans;
CREATE TABLE settings AS
SELECT i % 20 + 1 AS town, CASE i % 20 WHEN 0 THEN i::text ELSE 'text' END AS value
FROM generate_series(1, 2000) i;
CREATE TABLE prices AS SELECT i::money AS price FROM generate_series(1, 100) i;
ANALYZE settings, prices;
SET work_mem = '64kB';
SELECT label, default_plan_has_eddy(query), eddies_planned(query) FROM (VALUES
    ('ordinary', 'SELECT * FROM people p JOIN towns t ON t.id = p.town'),
    ('proven tiny', 'SELECT * FROM people p JOIN people q ON q.id = p.id + 1 WHERE p.id = 7'),
    ('ordered early exit', 'SELECT * FROM people p JOIN towns t ON t.id = p.town ORDER BY p.id LIMIT 1'),
    ('probes a GiST index', 'SELECT * FROM towns t JOIN spans s ON s.span @> t.id'),
    ('merges by a type without a hash', 'SELECT * FROM prices a JOIN prices b USING (price)'),
    ('casts every row', 'SELECT * FROM towns a JOIN towns b ON b.id = substr(a.name, 2)::int'),
    ('casts only joined rows', $$SELECT * FROM settings s JOIN towns t ON t.id = s.town
        JOIN people p ON p.id = s.value::int WHERE t.name = 't1'$$),
    ('over the budget', 'SELECT * FROM spans a JOIN spans b ON lower(a.span) = upper(b.span)')
) v (label, query);

-- A flat plan has no parentheses in its nodes' names, and says whose each key is.
RESET work_mem;
SET adaptive_join.flat_explain = on;
SELECT plan_of('VERBOSE', $$SELECT t.id, 'Custom Scan (Eddy)' FROM towns t
    WHERE t.name > 't' AND EXISTS (SELECT FROM spans s WHERE s.span @> t.id)$$);
SELECT plan_of('ANALYZE, TIMING OFF, SUMMARY OFF',
    'SELECT * FROM settings s LEFT JOIN towns t ON t.id = s.town AND t.name > ''t2''');
SELECT input_of('SELECT * FROM settings s JOIN towns t ON t.id = s.town', 's') ? 'Access Methods';

SET client_min_messages = warning;
DROP SCHEMA explain CASCADE;
