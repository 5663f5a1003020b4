LOAD 'adaptive_join';
-- A generic plan is made without its parameters, so each execution decides anew.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA generic_plans;
SET search_path = generic_plans, public;
SET adaptive_join.seed = 1;
SET max_parallel_workers_per_gather = 0;
SET random_page_cost = 1.1;
SET work_mem = '16MB';
SET plan_cache_mode = force_generic_plan;

CREATE TABLE customers WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 100 AS town, 'c' || i AS name FROM generate_series(1, 2000) i;
CREATE TABLE orders WITH (autovacuum_enabled = off) AS
SELECT i AS id, (i - 1) / 10 + 1 AS customer, nullif(i * 7 % 500, 0) AS day, 'o' || i AS label
FROM generate_series(1, 20000) i;
ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id);
CREATE INDEX ON orders (customer);
VACUUM ANALYZE customers, orders;

\set template 'SELECT count(*), max(c.name), max(o.label) FROM orders o %s customers c ON c.id = o.customer WHERE o.id BETWEEN 1 AND %s AND %s'
SELECT format(:'template', 'JOIN', '$1', 'c.id BETWEEN 1 AND $2') AS statement \gset
PREPARE inner_join (int, int) AS :statement;
SELECT format(:'template', 'LEFT JOIN', '$1', 'true') AS statement \gset
PREPARE left_join (int) AS :statement;

SELECT same_as_stock(format('EXECUTE inner_join (%s, %s)', orders, customers),
                     format(:'template', 'JOIN', orders, 'c.id BETWEEN 1 AND ' || customers))
FROM (VALUES (5, 2000), (20000, 2), (5000, 2000), (0, 0)) v (orders, customers);
SELECT same_as_stock(format('EXECUTE left_join (%s)', orders), format(:'template', 'LEFT JOIN', orders, 'true'))
FROM unnest('{5,5000}'::int[]) orders;

-- Whichever side is selective spares the eddy most of the other, in any sequence.
SELECT orders, customers, rows_read(input_of(query, 'o')) < 5000, rows_read(input_of(query, 'c')) < 1000
FROM (VALUES (5, 2000), (20000, 2), (20000, 2000), (5, 2000)) v (orders, customers),
     format('EXECUTE inner_join (%s, %s)', orders, customers) query;

-- Few rows look their partners up, and many hash them.
SELECT orders, (input ->> 'Index Lookups')::int BETWEEN 1 AND 5, (input ->> 'Rows Scanned')::int = 2000
FROM unnest('{5,20000,5}'::int[]) orders, input_of(format('EXECUTE left_join (%s)', orders), 'c') input;

SELECT name, generic_plans > 0, custom_plans FROM pg_prepared_statements ORDER BY name;

SET client_min_messages = warning;
DROP SCHEMA generic_plans CASCADE;
