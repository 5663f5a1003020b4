-- Customers and their orders, divided between two shards by customer. The variables
-- coordinator, shard1 and shard2 name the servers' socket folders.

\connect postgres - :"shard1"
\set first 0
\ir shard.sql

\connect postgres - :"shard2"
\set first 5000
\ir shard.sql

\connect postgres - :"coordinator"
CREATE DATABASE coordinator;
ALTER DATABASE coordinator SET session_preload_libraries = adaptive_join;
ALTER DATABASE coordinator SET enable_partitionwise_join = on;
ALTER DATABASE coordinator SET enable_partitionwise_aggregate = on;

\connect coordinator
CREATE EXTENSION postgres_fdw;
CREATE SERVER shard1 FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host :'shard1', dbname 'postgres',
             use_remote_estimate 'true', async_capable 'true', fetch_size '1000');
CREATE SERVER shard2 FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host :'shard2', dbname 'postgres',
             use_remote_estimate 'true', async_capable 'true', fetch_size '1000');
CREATE USER MAPPING FOR CURRENT_USER SERVER shard1;
CREATE USER MAPPING FOR CURRENT_USER SERVER shard2;

CREATE TABLE customers (id int, name text, town int) PARTITION BY RANGE (id);
CREATE FOREIGN TABLE customers1 PARTITION OF customers FOR VALUES FROM (0) TO (5000)
    SERVER shard1 OPTIONS (table_name 'customers');
CREATE FOREIGN TABLE customers2 PARTITION OF customers FOR VALUES FROM (5000) TO (10000)
    SERVER shard2 OPTIONS (table_name 'customers');

CREATE TABLE orders (id int, customer int, product int, amount int) PARTITION BY RANGE (customer);
CREATE FOREIGN TABLE orders1 PARTITION OF orders FOR VALUES FROM (0) TO (5000)
    SERVER shard1 OPTIONS (table_name 'orders');
CREATE FOREIGN TABLE orders2 PARTITION OF orders FOR VALUES FROM (5000) TO (10000)
    SERVER shard2 OPTIONS (table_name 'orders');

-- This one stays on the coordinator.
CREATE TABLE products AS SELECT id, id % 7 AS kind FROM generate_series(0, 999) id;

ANALYZE customers, orders, products;
