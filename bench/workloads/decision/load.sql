-- A wholesaler's orders.  At scale 1 they have six million lines.
\ir ../prelude.sql
SELECT greatest(10000 * :scale, 8)::int AS suppliers, greatest(150000 * :scale, 9)::int AS customers,
       greatest(200000 * :scale, 8)::int AS products, greatest(1500000 * :scale, 8)::int AS orders \gset
\set words '''{ask,again,after,broken,boxes,call,crates,damaged,dock,early,fragile,gate,heavy,invoice,late,loose,night,pallets,refund,repack,sealed,stack,urgent,wet}'''
\set colours '''{amber,black,blue,brown,coral,cream,gold,green,grey,indigo,jade,lilac,mint,navy,ochre,olive,pink,plum,red,rust,sand,silver,teal,white}'''

CREATE FUNCTION phrase(row_number bigint, stream int, words text[]) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN pick(row_number, stream, words) || ' ' || pick(row_number, stream + 1, words) || ' '
    || pick(row_number, stream + 2, words) || ' ' || pick(row_number, stream + 3, words);

-- Each product has four suppliers.
CREATE FUNCTION supplier_of(product int, choice int, suppliers int) RETURNS int
LANGUAGE sql IMMUTABLE
RETURN 1 + (draw(product, 1, suppliers) + choice * (suppliers / 4)) % suppliers;

CREATE TABLE regions (id int NOT NULL, name char(25) NOT NULL);
CREATE TABLE countries (id int NOT NULL, name char(25) NOT NULL, region int NOT NULL);
CREATE TABLE suppliers (id int NOT NULL, name char(25) NOT NULL, address varchar(40) NOT NULL,
    country int NOT NULL, phone char(15) NOT NULL, balance numeric(15, 2) NOT NULL, remark varchar(101));
CREATE TABLE customers (id int NOT NULL, name varchar(25) NOT NULL, address varchar(40) NOT NULL,
    country int NOT NULL, phone char(15) NOT NULL, balance numeric(15, 2) NOT NULL,
    trade char(10) NOT NULL, remark varchar(117));
CREATE TABLE products (id int NOT NULL, name varchar(55) NOT NULL, maker char(25) NOT NULL,
    brand char(10) NOT NULL, kind varchar(25) NOT NULL, size int NOT NULL, packing char(10) NOT NULL,
    price numeric(15, 2) NOT NULL, remark varchar(23));
CREATE TABLE offers (product int NOT NULL, supplier int NOT NULL, available int NOT NULL,
    cost numeric(15, 2) NOT NULL, remark varchar(199));
CREATE TABLE orders (id int NOT NULL, customer int NOT NULL, status char(1) NOT NULL,
    total numeric(15, 2) NOT NULL, placed date NOT NULL, urgency char(15) NOT NULL,
    clerk char(15) NOT NULL, queue int NOT NULL, remark varchar(79));
CREATE TABLE lines (order_id int NOT NULL, product int NOT NULL, supplier int NOT NULL, number int NOT NULL,
    quantity numeric(15, 2) NOT NULL, price numeric(15, 2) NOT NULL, discount numeric(15, 2) NOT NULL,
    tax numeric(15, 2) NOT NULL, outcome char(1) NOT NULL, status char(1) NOT NULL,
    shipped date NOT NULL, promised date NOT NULL, received date NOT NULL,
    handling char(25) NOT NULL, carrier char(10) NOT NULL, remark varchar(44));

INSERT INTO regions SELECT i - 1, name FROM unnest('{NORTH,SOUTH,EAST,WEST,ISLANDS}'::text[]) WITH ORDINALITY r (name, i);
INSERT INTO countries SELECT i, 'COUNTRY ' || chr(65 + i), i % 5 FROM generate_series(0, 24) i;
INSERT INTO suppliers
SELECT i, 'Supplier ' || lpad(i::text, 9, '0'), left(md5(i::text), 10 + i % 22), draw(i, 2, 25),
       10 + draw(i, 2, 25) || '-' || 100000000 + draw(i, 3, 899999999), (draw(i, 4, 1100000) - 100000) / 100.0,
       phrase(i, 5, :words) || ' ' || phrase(i, 9, :words)
FROM generate_series(1, :suppliers) i;
INSERT INTO customers
SELECT i, 'Customer ' || lpad(i::text, 9, '0'), left(md5(i::text), 10 + i % 22), draw(i, 13, 25),
       10 + draw(i, 13, 25) || '-' || 100000000 + draw(i, 14, 899999999), (draw(i, 15, 1100000) - 100000) / 100.0,
       pick(i, 16, '{CATERING,FARMING,PLUMBING,PRINTING,RETAIL}'),
       phrase(i, 17, :words) || ' ' || phrase(i, 21, :words) || ' ' || phrase(i, 25, :words)
FROM generate_series(1, :customers) i;
INSERT INTO products
SELECT i, phrase(i, 29, :colours), 'Maker ' || draw(i, 33, 5), 'Brand ' || draw(i, 33, 5) || draw(i, 34, 5),
       pick(i, 35, '{BASIC,DELUXE,HEAVY,LIGHT,SALE,TRADE}') || ' ' || pick(i, 36, '{CAST,FORGED,MILLED,PRESSED,WELDED}')
           || ' ' || pick(i, 37, '{ALLOY,BRONZE,IRON,LEAD,ZINC}'),
       1 + draw(i, 38, 50), pick(i, 39, '{XS,S,M,L,XL}') || ' ' || pick(i, 40, '{BAG,BALE,BIN,CRATE,KEG,ROLL,SACK,TUB}'),
       (90000 + draw(i, 41, 110000)) / 100.0, pick(i, 42, :words) || ' ' || pick(i, 43, :words)
FROM generate_series(1, :products) i;
INSERT INTO offers
SELECT i, supplier_of(i, choice, :suppliers), 1 + draw(4 * i + choice, 44, 9999),
       (100 + draw(4 * i + choice, 45, 99900)) / 100.0, repeat(phrase(4 * i + choice, 46, :words) || ' ', 3 + choice)
FROM generate_series(1, :products) i, generate_series(0, 3) choice
ORDER BY i, choice;

-- Order numbers have gaps, and a third of the customers have never ordered.
INSERT INTO orders
SELECT i / 8 * 32 + i % 8, 1 + draw(i, 50, :customers / 3) * 3 + draw(i, 51, 2),
       CASE WHEN day < 1170 THEN 'C' WHEN day < 1260 THEN 'P' ELSE 'N' END,
       (100000 + draw(i, 53, 45000000)) / 100.0, date '2012-01-01' + day,
       pick(i, 54, '{1 AT ONCE,2 SOON,3 NORMAL,4 UNSTATED,5 WHENEVER}'), 'Clerk ' || lpad(draw(i, 55, 1000)::text, 9, '0'),
       0, phrase(i, 56, :words) || ' ' || phrase(i, 60, :words)
FROM generate_series(1, :orders) i, draw(i, 52, 2400) day;
INSERT INTO lines
SELECT order_id, product, supplier_of(product, draw(k, 66, 4), :suppliers), number, quantity,
       quantity * (90000 + draw(product, 41, 110000)) / 100.0, draw(k, 68, 11) / 100.0, draw(k, 69, 9) / 100.0,
       CASE WHEN shipped > '2015-06-01' THEN 'O' WHEN draw(k, 70, 2) = 0 THEN 'R' ELSE 'K' END,
       CASE WHEN shipped > '2015-06-15' THEN 'N' ELSE 'C' END,
       shipped, placed + 30 + draw(k, 72, 61), shipped + 1 + draw(k, 73, 30),
       pick(k, 74, '{HAND TO THE BUYER,LEAVE AT THE DOCK,PAY ON ARRIVAL,USUAL}'),
       pick(k, 75, '{BARGE,COURIER,LORRY,PLANE,POST,TRAIN,VAN}'), phrase(k, 76, :words)
FROM (SELECT order_id, placed, number, k, 1 + draw(k, 65, :products) AS product,
             1 + draw(k, 67, 50) AS quantity, placed + 1 + draw(k, 71, 121) AS shipped
      FROM (SELECT *, order_id * 8::bigint + number AS k
            FROM (SELECT id AS order_id, placed, generate_series(1, 1 + draw(id, 64, 7)) AS number FROM orders) o) n
      OFFSET 0) l;

ALTER TABLE regions ADD PRIMARY KEY (id);
ALTER TABLE countries ADD PRIMARY KEY (id);
ALTER TABLE suppliers ADD PRIMARY KEY (id);
ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE products ADD PRIMARY KEY (id);
ALTER TABLE offers ADD PRIMARY KEY (product, supplier);
ALTER TABLE orders ADD PRIMARY KEY (id);
ALTER TABLE lines ADD PRIMARY KEY (order_id, number);
CREATE INDEX ON countries (region);
CREATE INDEX ON suppliers (country);
CREATE INDEX ON customers (country);
CREATE INDEX ON offers (supplier);
CREATE INDEX ON orders (customer);
CREATE INDEX ON lines (product, supplier);
CREATE INDEX ON lines (supplier);
VACUUM (FREEZE, ANALYZE);
