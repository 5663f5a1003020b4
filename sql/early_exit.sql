LOAD 'adaptive_join';
-- A plain LIMIT or EXISTS stops the eddy long before its inputs end.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA early_exit;
SET search_path = early_exit, public;
SET adaptive_join.seed = 1;
SET max_parallel_workers_per_gather = 0;
SET random_page_cost = 1.1;
SET work_mem = '16MB';

CREATE TABLE customers WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 100 AS town, 'c' || i AS name FROM generate_series(1, 2000) i;
CREATE TABLE orders WITH (autovacuum_enabled = off) AS
SELECT i AS id, (i - 1) / 10 + 1 AS customer, nullif(i * 7 % 500, 0) AS day, 'o' || i AS label
FROM generate_series(1, 20000) i;
ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id);
CREATE INDEX ON orders (customer);
CREATE TABLE crowd AS SELECT i AS id, i % 2 + 1 AS k, i % 2 + 1 AS unindexed FROM generate_series(1, 30000) i;
CREATE INDEX ON crowd (k);
CREATE TABLE pair AS SELECT i AS k FROM generate_series(1, 2) i;
VACUUM ANALYZE customers, orders, crowd, pair;

-- Any of the join's rows will do, so the queries return columns that are the
-- same in all of them.
CREATE TABLE queries (label, query) AS VALUES
    ('inner', 'SELECT o.customer = c.id FROM orders o JOIN customers c ON c.id = o.customer LIMIT 5'),
    ('offset', 'SELECT o.customer = c.id FROM orders o JOIN customers c ON c.id = o.customer LIMIT 5 OFFSET 20'),
    ('left', 'SELECT o.customer = c.id FROM customers c LEFT JOIN orders o ON c.id = o.customer LIMIT 5'),
    ('semi', 'SELECT 1 FROM orders o WHERE EXISTS (SELECT FROM customers c WHERE c.id = o.customer) LIMIT 5'),
    ('anti', 'SELECT 1 FROM orders o WHERE NOT EXISTS (SELECT FROM customers c WHERE c.id = o.day * 99) LIMIT 5'),
    ('exists', 'SELECT EXISTS (SELECT FROM orders o JOIN customers c ON c.id = o.customer)'),
    ('within one key', 'SELECT c.id > 0 FROM pair p JOIN crowd c USING (k) LIMIT 5'),
    ('within one key, left', 'SELECT c.id > 0 FROM pair p LEFT JOIN crowd c USING (k) LIMIT 5'),
    ('first match by a condition', 'SELECT * FROM pair p WHERE EXISTS
        (SELECT FROM crowd c WHERE c.k = p.k AND c.id > p.k + 10)'),
    ('a subquery that starts fast', 'SELECT s.days, c.name FROM (SELECT customer, sum(day) AS days FROM orders
        GROUP BY 1) s LEFT JOIN customers c ON c.id = s.days LIMIT 5'),
    ('a bound that is not known', 'SELECT c.name FROM orders o JOIN customers c ON c.id = o.customer
        WHERE o.id > (SELECT 19990)'),
    ('first match of a key', 'SELECT * FROM pair p WHERE EXISTS (SELECT FROM crowd c WHERE c.k = p.k)'),
    ('first match of a key, anti', 'SELECT * FROM pair p WHERE NOT EXISTS (SELECT FROM crowd c WHERE c.k = p.k)'),
    ('first match in a scan', 'SELECT * FROM pair p WHERE EXISTS (SELECT FROM crowd c WHERE c.unindexed = p.k)'),
    ('first match in a scan, anti', 'SELECT * FROM pair p WHERE NOT EXISTS
        (SELECT FROM crowd c WHERE c.unindexed = p.k)');
SELECT label, same_as_stock(query) FROM queries;
SELECT label, (SELECT sum(rows_read(input)) < 2500 FROM jsonb_array_elements(eddy_of(query) -> 'Inputs') input)
FROM queries;

-- Such a subquery cannot be looked up, so a merge with its first rows is left to stock.
SET adaptive_join.enabled = on;
SELECT rows_of('EXPLAIN SELECT * FROM customers c LEFT JOIN (SELECT customer, sum(day) FROM orders
    GROUP BY 1) s ON s.customer = c.id LIMIT 5')::text ~ 'Eddy';

-- What was put off is still found when the parent asks for it.
SELECT same_as_stock('SELECT count(*), sum(id) FROM
    (SELECT c.id FROM pair p JOIN crowd c USING (k) LIMIT (SELECT 60000)) s');
SELECT same_as_stock('SELECT * FROM pair p WHERE EXISTS
    (SELECT FROM crowd c WHERE c.k = p.k AND c.id + p.k > 30000)');
SELECT same_as_stock('SELECT * FROM pair p WHERE EXISTS (SELECT FROM crowd c WHERE c.unindexed = p.k + 1)');

-- A rescan abandons a key that was read in part.
SELECT same_as_stock($$SELECT n, (SELECT ROW(count(*), min(k), max(k)) FROM
    (SELECT c.k FROM pair p JOIN crowd c USING (k) WHERE p.k + 0 = n AND c.id > 0 LIMIT 70) s)
    FROM unnest('{1,2,3,2,1}'::int[]) n$$);

SET client_min_messages = warning;
DROP SCHEMA early_exit CASCADE;
