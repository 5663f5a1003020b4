-- Sales for bench/continuous.  At scale 1 they have six million lines.
\ir workloads/prelude.sql
SELECT (1500000 * :scale)::int AS orders, (150000 * :scale)::int AS customers,
       (200000 * :scale)::int AS products \gset

CREATE TABLE countries AS SELECT i AS id, 'country ' || i AS name FROM generate_series(0, 24) i;
CREATE TABLE customers AS
SELECT i AS id, draw(i, 1, 25) AS country FROM generate_series(0, :customers - 1) i;
CREATE TABLE products AS
SELECT i AS id, 'brand ' || draw(i, 2, 40) AS brand FROM generate_series(0, :products - 1) i;
CREATE TABLE orders AS
SELECT i AS id, draw(i, 3, :customers) AS customer FROM generate_series(0, :orders - 1) i;
CREATE TABLE lines AS
SELECT i AS id, i / 4 AS "order", draw(i, 4, :products) AS product, 1 + draw(i, 5, 50) AS quantity,
       (draw(i, 6, 100000) / 100.0)::numeric(12, 2) AS price
FROM generate_series(0, 4 * :orders - 1) i;

ALTER TABLE countries ADD PRIMARY KEY (id);
ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE products ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id);
ALTER TABLE lines ADD PRIMARY KEY (id);
CREATE INDEX ON customers (country);
CREATE INDEX ON orders (customer);
CREATE INDEX ON lines ("order");
CREATE INDEX ON lines (product);
VACUUM ANALYZE;
