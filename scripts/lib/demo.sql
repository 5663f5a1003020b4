-- A shop with 100 days of history, analyzed last night.  Autovacuum is off to
-- hold the moment before it notices today's rows.
CREATE TABLE orders (id int PRIMARY KEY, region text NOT NULL)
    WITH (autovacuum_enabled = off);
CREATE TABLE payments (order_id int NOT NULL, day date NOT NULL, cents int NOT NULL)
    WITH (autovacuum_enabled = off);
CREATE TABLE shipments (order_id int NOT NULL, day date NOT NULL, carrier text NOT NULL)
    WITH (autovacuum_enabled = off);
CREATE INDEX ON payments (day);
CREATE INDEX ON shipments (day);

CREATE PROCEDURE trade(first_id int, last_id int, first_day date, days int)
LANGUAGE sql AS $$
    INSERT INTO orders
    SELECT id, (ARRAY['north', 'south', 'east'])[1 + id % 3]
    FROM generate_series(first_id, last_id) id;

    INSERT INTO payments
    SELECT id, first_day + id % days, 500 + id * 37 % 9500
    FROM generate_series(first_id, last_id) id;

    INSERT INTO shipments
    SELECT id, first_day + id % days, (ARRAY['air', 'road'])[1 + id % 2]
    FROM generate_series(first_id, last_id) id;
$$;

CALL trade(1, 30000, date '2025-06-01' - 100, 100);
VACUUM ANALYZE orders, payments, shipments;

-- The statistics list every earlier day, so the planner expects one row of this.
CALL trade(30001, 35000, date '2025-06-01', 1);
