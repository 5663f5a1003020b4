LOAD 'adaptive_join';
-- With a seed other than 0 the eddy never reads a clock, so what it decides can
-- be tested.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA adaptation;
SET search_path = adaptation, public;
SET adaptive_join.seed = 1;
SET max_parallel_workers_per_gather = 0;
SET random_page_cost = 1.1;
SET work_mem = '64MB';

-- The routes or filter orders that took at least this share of the rows.
CREATE FUNCTION main_routes(routes jsonb, percent int) RETURNS text[] LANGUAGE sql
RETURN sorted(ARRAY(SELECT parts[1]
    FROM jsonb_array_elements_text(routes) route,
         regexp_match(route, '^(.*) \(([0-9.]+)% of rows\)$') parts
    WHERE parts[2]::float8 >= percent));

CREATE FUNCTION switches(query text) RETURNS SETOF text LANGUAGE sql
RETURN (SELECT string_agg(regexp_replace(switch, ' after .*', ''), E'\n')
        FROM jsonb_array_elements_text(eddy_of(query) -> 'Switches') switch);

-- In the first half x drops nine rows in ten, and in the second half y does.
CREATE TABLE drifting WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 10 AS kind,
       CASE WHEN i <= 100000 THEN i % 10 ELSE (i % 10 = 0)::int END AS x,
       CASE WHEN i <= 100000 THEN (i % 10 = 1)::int ELSE i / 10 % 10 END AS y
FROM generate_series(1, 200000) i;
CREATE TABLE kinds AS SELECT i AS kind FROM generate_series(0, 9) i;
ANALYZE drifting, kinds;
\set query 'SELECT count(*) FROM drifting d JOIN kinds k USING (kind) WHERE d.x = 0 AND d.y = 0'

-- The order of the filters flips, unless routing is static.
SELECT same_as_stock(:'query');
SELECT routing, main_routes(input_of(:'query', 'd') -> 'Filter Orders', 30)
FROM unnest('{cost,lottery,static}'::text[]) routing,
     set_config('adaptive_join.routing', routing, true);

-- A filter that drops a fifth of the rows stays ahead of those that drop none.
SELECT main_routes(input_of(
    'SELECT count(*) FROM drifting d JOIN kinds k USING (kind) WHERE d.x >= 0 AND d.y >= 0 AND d.kind < 8',
    'd') -> 'Filter Orders', 10);

-- A slow first call does not keep the better filter last.  This needs the real clock.
CREATE FUNCTION is_rare(n int) RETURNS boolean LANGUAGE plpgsql STABLE LEAKPROOF AS $$
BEGIN
    IF n = 1 THEN
        PERFORM pg_sleep(0.1);
    END IF;
    RETURN n % 100 = 0;
END $$;
CREATE FUNCTION is_common(n int) RETURNS boolean LANGUAGE plpgsql STABLE LEAKPROOF
AS 'BEGIN RETURN n % 100 <> 7; END';
SET adaptive_join.seed = 0;
SELECT main_routes(input_of(
    'SELECT count(*) FROM drifting d JOIN kinds k USING (kind) WHERE is_rare(d.id) AND is_common(d.id)',
    'd') -> 'Filter Orders', 50);
SET adaptive_join.seed = 1;

-- The order of two joins flips as well.  Their keys are composite, so that no key
-- filter does their work.
CREATE TABLE zeros WITH (autovacuum_enabled = off) AS
SELECT (i % 10 <> k)::int * i % 10 AS value, k AS kind, i AS id
FROM generate_series(0, 0) i, generate_series(0, 9) k
UNION ALL SELECT v, 100 + v, v FROM generate_series(1, 9) v;
CREATE TABLE long_drift WITH (autovacuum_enabled = off) AS
SELECT id, kind, x, y FROM drifting, generate_series(1, 3) ORDER BY id;
ANALYZE zeros, long_drift;
\set query 'SELECT count(*) FROM long_drift d, zeros zx, zeros zy WHERE (zx.value, zx.kind / 1) = (d.x, d.kind / 1) AND (zy.value, zy.kind % 1000) = (d.y, d.kind % 1000)'
SELECT routing, cardinality(main_routes(eddy_of(:'query') -> 'Routes', 20))
FROM unnest('{cost,static}'::text[]) routing,
     set_config('adaptive_join.routing', routing, true);

-- The planner expects one new order, and there are 30,000.
CREATE TABLE customers WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 1000 AS town, repeat('x', 40) AS name FROM generate_series(1, 40000) i;
CREATE TABLE orders WITH (autovacuum_enabled = off) AS
SELECT i AS id, i AS customer, 'old' AS status FROM generate_series(1, 20000) i;
ALTER TABLE customers ADD PRIMARY KEY (id);
VACUUM ANALYZE customers, orders;
INSERT INTO orders SELECT i, i * 7 % 40000 + 1, 'new' FROM generate_series(1, 30000) i;
INSERT INTO orders SELECT i, i, 'rare' FROM generate_series(1, 5) i;
\set join 'SELECT count(*), max(c.name) FROM orders o JOIN customers c ON c.id = o.customer'

-- Lookups become a hash table when there are many, and only then.
SET adaptive_join.routing = static;
SELECT switches(:'join' || $$ WHERE o.status = 'new'$$);
SELECT input -> 'Index Lookups', input -> 'Rows Scanned'
FROM input_of(:'join' || $$ WHERE o.status = 'rare'$$, 'c') input;

-- Where the table would exceed the budget, it goes to disk if the lookups are many.
SET work_mem = '128kB';
SELECT input -> 'Rows Hashed', (input ->> 'Tuples Deferred')::int > 0
FROM input_of(:'join' || $$ WHERE o.status = 'new'$$, 'c') input;
SELECT (eddy ->> 'Peak Memory Usage')::int < 1024, eddy -> 'Memory Budget'
FROM eddy_of(:'join' || $$ WHERE o.status = 'new'$$) eddy;

-- Fewer stay, and their cache is dropped.
SELECT input -> 'Rows Hashed', (input ->> 'Lookup Cache Drops')::int > 0
FROM input_of(:'join' || $$ WHERE o.status = 'new' AND o.id % 12 = 0$$, 'c') input;
SET work_mem = '64MB';
RESET adaptive_join.routing;

-- The driver changes to an input that turns out smaller, and finished work is kept.
CREATE INDEX ON orders (customer);
CREATE INDEX ON orders (status);
CREATE INDEX ON customers (town);
\set query :join ' WHERE o.status = ''new'' AND c.town = 8'
SELECT same_as_stock(:'query');
SELECT switches(:'query');
SELECT (input ->> 'Rows Driven')::int > 0, (input ->> 'Rows Scanned')::int < 10000
FROM input_of(:'query', 'o') input;

-- A hash table's keys filter the scan of the other input, unless they drop nothing.
SET adaptive_join.routing = static;
SELECT (input ->> 'Rows Removed by Key Filter')::int > 170000
FROM input_of('SELECT count(*) FROM drifting d JOIN kinds k USING (kind) WHERE k.kind + 0 = 3', 'd') input;
SELECT input -> 'Rows Removed by Key Filter'
FROM input_of('SELECT count(*) FROM drifting d JOIN kinds k USING (kind)', 'd') input;

-- A dead end is followed once; in this order the join would otherwise form 10^10
-- tuples.  No key filter helps, since each part of the key has a partner.
CREATE TABLE fans AS SELECT 1 AS a, i % 2 AS b, i % 2 AS c FROM generate_series(1, 100000) i;
CREATE TABLE ends AS SELECT i % 2 AS b, 1 - i % 2 AS c FROM generate_series(1, 2) i;
ANALYZE fans, ends;
SET join_collapse_limit = 1;
\set query 'SELECT count(*) FROM fans f JOIN fans g ON g.a = f.a JOIN ends e ON (e.b, e.c) = (g.b, g.c)'
SET adaptive_join.enabled = force;
:query;
SELECT eddy_of(:'query') -> 'Routes', input_of(:'query', 'g') -> 'Dead Ends';
RESET join_collapse_limit;
RESET adaptive_join.routing;

-- A hash table outlasts the rescans that do not change it.
SELECT round((input ->> 'Rows Scanned')::numeric * 200) < 3 * 200000
FROM input_of($$SELECT sum((SELECT count(*) FROM customers c JOIN drifting d ON d.id = c.id
    WHERE c.town = t)) FROM generate_series(1, 200) t$$, 'd') input;

-- The first device has many signals and the others none, which condemns a good driver.
-- It gets another turn once the new driver has overrun its forecast.
CREATE TABLE signals WITH (autovacuum_enabled = off) AS
SELECT i AS device, i AS batch FROM generate_series(1000, 21000) i;
CREATE TABLE devices AS SELECT i AS id FROM generate_series(1, 500) i;
CREATE INDEX ON signals (batch);
CREATE INDEX ON signals (device);
ALTER TABLE devices ADD PRIMARY KEY (id);
ANALYZE signals, devices;
INSERT INTO signals SELECT 100000 + i, 7 FROM generate_series(1, 100000) i;
INSERT INTO signals SELECT 1, 7 FROM generate_series(1, 3000);
\set query 'SELECT count(s.batch + d.id) FROM signals s JOIN devices d ON d.id = s.device WHERE s.batch = 7'
SELECT switches(:'query') ~ 'from d to s.*from s to d', rows_of(:'query') = stock_rows(:'query');

-- A slow subquery is not started before a cheap input, which may be empty.
SET join_collapse_limit = 1;
\set query 'SELECT * FROM (SELECT device + 0 AS device, count(*) FROM signals GROUP BY 1) t JOIN devices d ON d.id = t.device WHERE d.id > 1000'
SELECT same_as_stock(:'query'), input_of(:'query', 't') -> 'Rows Scanned';
RESET join_collapse_limit;

-- A search that may stall is not begun for one tuple, if the filters leave few rows.
CREATE TABLE zones AS SELECT i AS id, polygon(8, circle(point(50, 50), 45 + i)) AS shape FROM generate_series(1, 20) i;
CREATE TABLE spots AS SELECT point(i % 100, i % 97) AS at, i * 7 % 300 AS tag FROM generate_series(1, 30000) i;
CREATE INDEX ON spots USING gist (at);
CREATE INDEX ON spots (tag);
ANALYZE zones, spots;
\set query 'SELECT count(*) FROM zones z JOIN spots s ON s.at <@ z.shape WHERE z.id = 1 AND s.tag = 8'
SELECT same_by_default(:'query'), input_of(:'query', 's') -> 'Index Lookups',
       EXISTS (SELECT FROM plan_nodes(:'query', false) node WHERE node ->> 'Node Type' = 'BitmapAnd');

SET client_min_messages = warning;
DROP SCHEMA adaptation CASCADE;
