-- The shop that bench/ordinary queries.  shop.py describes these tables to the generator.
\ir workloads/prelude.sql
SET synchronous_commit = off;
CREATE EXTENSION pg_trgm;

CREATE FUNCTION word(i bigint, stream int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN pick(i, stream, '{al,ber,cor,dan,el,fin,gar,hol,is,jun}')
    || pick(i, stream + 1, '{ba,de,ki,lo,mu,na,pe,ri,so,tu}')
    || pick(i, stream + 2, '{ck,ld,mp,nd,ns,rg,rt,sh,th,x}');
CREATE FUNCTION place(i bigint, stream int) RETURNS point LANGUAGE sql IMMUTABLE
RETURN point(draw(i, stream, 10000) / 10.0, draw(i, stream + 1, 10000) / 10.0);

-- This says which of n rows in order of time falls on which day of two years.
CREATE FUNCTION day_of(i int, n int) RETURNS date LANGUAGE sql IMMUTABLE
RETURN date '2024-01-01' + (i - 1) * 730 / n;

-- Both of these are costly, but only the first tells the planner so.
CREATE FUNCTION risk(seed int) RETURNS int
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 2000 AS $$
BEGIN
    FOR turn IN 1..40 LOOP
        seed := hashint4(seed);
    END LOOP;
    RETURN seed & 127;
END $$;
CREATE FUNCTION score(body text) RETURNS int LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN hashtext(md5(regexp_replace(body, '[aeiou]+', '-', 'g'))) & 127;
END $$;

CREATE TABLE regions AS SELECT i AS id, word(i, 10) AS name FROM generate_series(1, 8) i;
CREATE TABLE countries AS
SELECT i AS id, 1 + i % 8 AS region_id, word(i, 20) AS name FROM generate_series(1, 60) i;
CREATE TABLE cities AS
SELECT i AS id, 1 + draw_skewed(i, 30, 60) AS country_id, word(i, 31) AS name,
       1000 + draw_skewed(i, 34, 2000000) AS population
FROM generate_series(1, 2000) i;
CREATE TABLE carriers AS
SELECT i AS id, word(i, 40) AS name, i % 3 = 0 AS express FROM generate_series(1, 12) i;
CREATE TABLE suppliers AS
SELECT i AS id, 1 + draw(i, 50, 2000) AS city_id, word(i, 51) AS name, 1 + draw(i, 54, 5) AS grade
FROM generate_series(1, 500) i;
CREATE TABLE brands AS
SELECT i AS id, 1 + draw_skewed(i, 60, 60) AS country_id, word(i, 61) AS name
FROM generate_series(1, 300) i;
CREATE TABLE categories AS
SELECT i AS id, nullif(i / 10, 0) AS parent_id, word(i, 70) AS name FROM generate_series(1, 200) i;
CREATE TABLE stores AS
SELECT i AS id, 1 + draw(i, 80, 2000) AS city_id, word(i, 81) AS name,
       pick(i, 84, '{mall,street,street,outlet}') AS kind, circle(place(i, 85), 55) AS area
FROM generate_series(1, 100) i;
CREATE TABLE employees AS
SELECT i AS id, 1 + draw(i, 90, 100) AS store_id, nullif(i / 8, 0) AS manager_id,
       word(i, 91) AS name, pick(i, 94, '{sales,sales,support,packing}') AS role
FROM generate_series(1, 1000) i;
CREATE TABLE customers AS
SELECT i AS id, 1 + draw_skewed(i, 100, 2000) AS city_id,
       word(i, 101) || ' ' || word(i, 104) AS name, 'User' || i || '@example.com' AS email,
       (ARRAY['retail', 'trade', 'public', 'staff'])[1 + draw_skewed(i, 107, 4)] AS segment,
       ARRAY['tag' || draw_skewed(i, 108, 100), 'tag' || draw(i, 109, 100)] AS tags,
       day_of(i, 20000) AS joined
FROM generate_series(1, 20000) i;
CREATE TABLE addresses AS
SELECT i AS id, 1 + (i - 1) % 20000 AS customer_id, 1 + draw_skewed(i, 110, 2000) AS city_id,
       word(i, 111) || ' Street' AS street, place(i, 114) AS location
FROM generate_series(1, 25000) i;
CREATE TABLE products AS
SELECT i AS id, 1 + draw_skewed(i, 120, 200) AS category_id,
       1 + draw_skewed(i, 121, 300) AS brand_id, 1 + draw(i, 122, 500) AS supplier_id,
       word(i, 123) || ' ' || word(i, 126) AS name, 100 + draw_skewed(i, 129, 50000) AS cents,
       draw(i, 130, 10) > 0 AS active,
       jsonb_build_object('colour', pick(i, 131, '{red,green,blue,black,white}'),
                          'size', draw(i, 132, 20)) AS attributes,
       to_tsvector('simple', concat_ws(' ', word(i, 123), word(i, 126), word(i, 133))) AS words
FROM generate_series(1, 10000) i;
CREATE TABLE stock AS
SELECT i AS id, 1 + i % 10000 AS product_id, 1 + draw(i, 140, 100) AS store_id,
       draw_skewed(i, 141, 200) AS quantity
FROM generate_series(1, 30000) i;
CREATE TABLE promotions AS
SELECT i AS id, 1 + draw(i, 150, 10000) AS product_id, 5 * (1 + draw(i, 151, 8)) AS percent,
       daterange(day_of(i, 500), day_of(i, 500) + 1 + draw(i, 152, 7)) AS during
FROM generate_series(1, 500) i;

-- An order's status goes with its age, and its address with its customer.
CREATE TABLE orders AS
SELECT i AS id, 1 + draw_skewed(i, 160, 20000) AS customer_id,
       1 + draw_skewed(i, 160, 20000) AS address_id, 1 + draw_skewed(i, 161, 100) AS store_id,
       CASE WHEN draw(i, 162, 4) > 0 THEN 1 + draw(i, 163, 1000) END AS employee_id,
       day_of(i, 60000) AS placed, 500 + draw_skewed(i, 164, 100000) AS cents,
       CASE WHEN i > 59400 THEN 'open' WHEN draw(i, 165, 30) = 0 THEN 'cancelled'
            ELSE 'delivered' END AS status
FROM generate_series(1, 60000) i;
CREATE TABLE archived_orders AS
SELECT -id AS id, customer_id, store_id, placed - 730 AS placed, cents FROM orders WHERE id % 3 = 0;
CREATE TABLE order_lines AS
SELECT i AS id, 1 + (i - 1) / 3 AS order_id, 1 + draw_skewed(i, 170, 10000) AS product_id,
       1 + draw_skewed(i, 171, 10) AS quantity, 100 + draw_skewed(i, 172, 50000) AS cents
FROM generate_series(1, 180000) i;
CREATE TABLE shipments AS
SELECT id, id AS order_id, 1 + draw_skewed(id, 180, 12) AS carrier_id,
       placed + draw_skewed(id, 181, 10) AS shipped, 50 + draw_skewed(id, 182, 20000) AS grams
FROM orders WHERE status = 'delivered';
CREATE TABLE reviews AS
SELECT i AS id, 1 + draw_skewed(i, 190, 10000) AS product_id,
       1 + draw(i, 191, 20000) AS customer_id, 5 - draw_skewed(i, 192, 5) AS stars,
       day_of(i, 20000) AS written, word(i, 193) || ' ' || word(i, 196) AS body
FROM generate_series(1, 20000) i;
CREATE TABLE tickets AS
SELECT i AS id, 1 + draw(i, 200, 60000) AS order_id, 1 + draw_skewed(i, 201, 1000) AS employee_id,
       day_of(i, 5000) AS opened, 1 + draw_skewed(i, 202, 4) AS priority,
       draw(i, 203, 20) > 0 AS closed
FROM generate_series(1, 5000) i;

CREATE TABLE payments (id int, order_id int, method text, paid date, cents int)
PARTITION BY HASH (order_id);
SELECT format('CREATE TABLE payments_%s PARTITION OF payments
               FOR VALUES WITH (MODULUS 8, REMAINDER %1$s)', i)
FROM generate_series(0, 7) i \gexec
INSERT INTO payments
SELECT id, id, pick(id, 210, '{card,card,card,transfer,voucher}'), placed + draw(id, 211, 3), cents
FROM orders WHERE draw(id, 212, 20) > 0;

CREATE TABLE events (id int, customer_id int, product_id int, day date, kind text, seconds int)
PARTITION BY RANGE (day);
SELECT format('CREATE TABLE events_%s PARTITION OF events FOR VALUES FROM (%L) TO (%L)',
              to_char(month, 'YYYY_MM'), month::date, (month + '1 month')::date)
FROM generate_series(timestamp '2024-01-01', '2025-12-01', '1 month') month \gexec
INSERT INTO events
SELECT i, 1 + draw_skewed(i, 220, 20000), 1 + draw_skewed(i, 221, 10000), day_of(i, 100000),
       (ARRAY['view', 'search', 'basket', 'share'])[1 + draw_skewed(i, 222, 4)], draw(i, 223, 300)
FROM generate_series(1, 100000) i;

CREATE VIEW all_orders AS
SELECT id, customer_id, store_id, placed, cents, 'live' AS source FROM orders
UNION ALL SELECT id, customer_id, store_id, placed, cents, 'archive' FROM archived_orders;
CREATE VIEW activity AS
SELECT id, customer_id, product_id, day, kind FROM events
UNION ALL SELECT -id, customer_id, product_id, written, 'review' FROM reviews;
CREATE VIEW customer_totals AS
SELECT customer_id AS id, count(*) AS orders, sum(cents) AS cents FROM orders GROUP BY 1;
CREATE VIEW product_ratings AS
SELECT product_id AS id, count(*) AS reviews, round(avg(stars), 1) AS stars FROM reviews GROUP BY 1;
CREATE VIEW catalogue AS
SELECT p.id, p.name, p.cents, b.name AS brand, c.name AS category
FROM products p JOIN brands b ON b.id = p.brand_id LEFT JOIN categories c ON c.id = p.category_id;

-- Every plain table has a primary key.  References are indexed, but for three that were forgotten.
SELECT format('ALTER TABLE %I ADD PRIMARY KEY (id)', relname) FROM pg_class
WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND NOT relispartition \gexec
ALTER TABLE payments ADD PRIMARY KEY (id, order_id);
ALTER TABLE events ADD PRIMARY KEY (id, day);
SELECT format('CREATE INDEX ON %I (%I)', relname, attname)
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
  AND (attname LIKE '%\_id' OR atttypid = 'date'::regtype)
  AND (relname, attname) NOT IN (('shipments', 'carrier_id'), ('tickets', 'employee_id'),
                                 ('archived_orders', 'store_id'))
ORDER BY relname, attnum \gexec
CREATE UNIQUE INDEX ON customers (lower(email));
CREATE INDEX ON orders (customer_id, placed);
CREATE INDEX ON orders (placed) WHERE status = 'open';
CREATE INDEX ON products (cents);
CREATE INDEX ON customers USING gin (name gin_trgm_ops);
CREATE INDEX ON customers USING gin (tags);
CREATE INDEX ON products USING gin (attributes);
CREATE INDEX ON products USING gin (words);
CREATE INDEX ON addresses USING gist (location);
CREATE INDEX ON stores USING gist (area);
CREATE INDEX ON promotions USING gist (during);

ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers,
                   ADD FOREIGN KEY (store_id) REFERENCES stores;
ALTER TABLE order_lines ADD FOREIGN KEY (order_id) REFERENCES orders,
                        ADD FOREIGN KEY (product_id) REFERENCES products;

-- Pages can be marked all-visible only once the commits above are on disk.
CHECKPOINT;
VACUUM (FREEZE, ANALYZE);
