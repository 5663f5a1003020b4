-- One shard's tables. Its customers' ids run from :first to :first + 4999.

CREATE TABLE customers AS
SELECT id, 'customer ' || id AS name, nullif(id % 50, 0) AS town
FROM generate_series(:first, :first + 4999) id;

CREATE TABLE orders AS
SELECT :first * 10 + i AS id, :first + i % 4900 AS customer, i % 997 AS product, i % 13 AS amount
FROM generate_series(1, 50000) i;

ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id);
CREATE INDEX ON orders (customer);
VACUUM ANALYZE customers, orders;
