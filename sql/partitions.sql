-- Partitioned tables: reading their pages, pruning by keys, and partitionwise joins.
LOAD 'adaptive_join';
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA partitions;
SET search_path = partitions, public;

CREATE TABLE orders (id int, day int, note text) PARTITION BY RANGE (id);
CREATE TABLE orders_0 PARTITION OF orders FOR VALUES FROM (0) TO (100);
CREATE TABLE orders_1 PARTITION OF orders FOR VALUES FROM (100) TO (200) PARTITION BY HASH (id);
CREATE TABLE orders_1_0 PARTITION OF orders_1 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE orders_1_1 PARTITION OF orders_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE orders_2 (note text, gone int, day int, id int);
ALTER TABLE orders_2 DROP gone;
ALTER TABLE orders ATTACH PARTITION orders_2 FOR VALUES FROM (200) TO (300);
CREATE TABLE lines (id int, price int, span int4range) PARTITION BY RANGE (id);
CREATE TABLE lines_0 PARTITION OF lines FOR VALUES FROM (0) TO (100);
CREATE TABLE lines_1 PARTITION OF lines FOR VALUES FROM (100) TO (200) PARTITION BY HASH (id);
CREATE TABLE lines_1_0 PARTITION OF lines_1 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE lines_1_1 PARTITION OF lines_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE lines_2 PARTITION OF lines FOR VALUES FROM (200) TO (300);
CREATE TABLE wanted (id int, tag text);
INSERT INTO orders SELECT i, i % 7, 'order ' || i FROM generate_series(0, 299) i;
INSERT INTO lines SELECT i * 11 % 280, i % 13, int4range(i % 9, i % 9 + 2) FROM generate_series(1, 900) i;
INSERT INTO wanted VALUES (210, 'a'), (217, 'a'), (7, 'b'), (NULL, 'a');
ANALYZE orders, lines, wanted;

-- The page reader takes partitions of any layout, and keys prune them.
\set pruning 'SELECT o.* FROM wanted w JOIN orders o USING (id) WHERE tag = ''a'''
SELECT same_as_stock(:'pruning');
SET adaptive_join.seed = 1;
SELECT input -> 'Access Methods', input ->> 'Partitions', input ->> 'Partitions Pruned', input ->> 'Rows Scanned'
FROM input_of(:'pruning', 'o') input;
SELECT same_as_stock('SELECT o.id, tag FROM orders o LEFT JOIN wanted w USING (id)');
SELECT same_as_stock('SELECT t, (SELECT count(*) FROM wanted w JOIN orders o USING (id) WHERE tag = t)
                      FROM unnest(ARRAY[''a'', ''b'', ''c'', ''a'']) t');

-- One eddy for each group of partitions
SET enable_partitionwise_join = on;
CREATE FUNCTION partitionwise(query text) RETURNS text LANGUAGE sql
RETURN format('%s rows, %s eddies, %s combined', same_as_stock(query), eddies_run(query),
    (SELECT count(*) FROM plan_nodes(query, false) node WHERE node ->> 'Custom Plan Provider' = 'Combine Groups'));

SELECT partitionwise('SELECT * FROM orders JOIN lines USING (id) WHERE price > day');
SELECT partitionwise('SELECT o.id, l.price FROM orders o LEFT JOIN lines l ON l.id = o.id AND price > day
                      WHERE NOT EXISTS (SELECT FROM lines m WHERE m.id = o.id AND m.price = 3)');
SELECT partitionwise('SELECT note FROM orders WHERE id IN (SELECT id FROM lines WHERE price < 2)');
SELECT partitionwise('SELECT * FROM orders JOIN lines USING (id) WHERE id >= 200');
SELECT partitionwise('SELECT * FROM (orders JOIN lines USING (id)) FULL JOIN wanted w ON w.id = price');

-- Their groups are combined, unless each partition can finish its own.
\set grouped 'SELECT day, day + 1, count(DISTINCT price), avg(price), max(note) FROM orders JOIN lines USING (id) GROUP BY day HAVING count(*) > 1'
SELECT partitionwise(:'grouped');
SELECT partitionwise('SELECT count(*), sum(price) FROM orders JOIN lines USING (id) WHERE price + day < 0');
SELECT partitionwise('SELECT n, (SELECT sum(price) FROM orders JOIN lines USING (id) WHERE day = n)
                      FROM generate_series(0, 2) n');
SET enable_partitionwise_aggregate = on;
SELECT same_as_stock('SELECT id, sum(price) FROM orders JOIN lines USING (id) GROUP BY id');
RESET enable_partitionwise_aggregate;

-- Lookups in a partition, by an index that needs a child plan
CREATE INDEX ON lines USING gist (span);
CREATE INDEX ON lines USING hash (id);
SET enable_seqscan = off;
\set probing 'SELECT * FROM orders o JOIN lines l ON l.id = o.id AND span @> day'
SELECT partitionwise(:'probing');
SELECT count(*) > 0 FROM plan_nodes(:'probing', false) node WHERE node ->> 'Custom Plan Provider' = 'Lookup Keys';

-- Such a lookup can take a column that a partition computes for an outer join.
-- Some versions of PostgreSQL fail to plan this themselves.
\set computed 'SELECT l.price, o.known FROM lines l LEFT JOIN (SELECT id, coalesce(day, 3) AS known FROM orders) o ON o.id = l.id WHERE l.span @> o.known'
SELECT CASE WHEN error_of(format('SELECT stock_rows(%L)', :'computed')) = 'no error'
            THEN partitionwise(:'computed') = '185 rows, 4 eddies, 0 combined'
            ELSE current_setting('server_version_num')::int >= 160000 END;

-- Planning a partitionwise join changes its paths, so it cannot be both scanned and looked up.
SET enable_hashjoin = off;
SET enable_mergejoin = off;
\set nested 'SELECT * FROM wanted w WHERE EXISTS (SELECT FROM lines l LEFT JOIN lines m ON m.id = l.id AND m.price > l.price WHERE l.id = w.id AND coalesce(m.price, 0) < w.id)'
SELECT same_as_stock(:'nested');
SELECT input_of(:'nested', '(l, m)') -> 'Access Methods';

SET client_min_messages = warning;
DROP SCHEMA partitions CASCADE;
