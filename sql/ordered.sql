LOAD 'adaptive_join';
-- ORDER BY with LIMIT: the eddy keeps an index's order, and stops early.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA ordered;
SET search_path = ordered, public;
SET adaptive_join.seed = 1;
SET max_parallel_workers_per_gather = 0;
SET random_page_cost = 1.1;
SET work_mem = '16MB';

CREATE TABLE customers WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 100 AS town, 'c' || i AS name FROM generate_series(1, 2000) i;
CREATE TABLE orders WITH (autovacuum_enabled = off) AS
SELECT i AS id, (i - 1) / 5 + 1 AS customer, nullif(i * 7 % 500, 0) AS day, 'o' || i AS label
FROM generate_series(1, 10000) i;
ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id);
CREATE INDEX ON orders (customer);
CREATE INDEX ON orders (day);
CREATE INDEX ON orders (label);
VACUUM ANALYZE customers, orders;

-- Returns the number of rows, provided that an eddy keeps an order and every
-- trial gives stock's rows in stock's sequence.
CREATE FUNCTION same_order(query text, reference text DEFAULT NULL) RETURNS int LANGUAGE plpgsql
SET adaptive_join.enabled = off SET adaptive_join.routing = cost
SET adaptive_join.seed = 1 SET adaptive_join.batch_size = 1024
SET adaptive_join.stock_budget = -1 AS $$
DECLARE
    expected text[] := rows_of(coalesce(reference, query));
    actual text[];
    trial trials;
BEGIN
    IF eddy_of(query) -> 'Keeps Order Of' IS NULL THEN
        RAISE 'no eddy kept an order' USING DETAIL = query;
    END IF;
    FOR trial IN TABLE trials LOOP
        PERFORM begin_trial(trial);
        actual := rows_of(query);
        IF actual <> expected THEN
            RAISE 'rows differ from stock''s under %', trial
            USING DETAIL = format('%s for %s', actual, expected);
        END IF;
    END LOOP;
    RETURN cardinality(expected);
END $$;
\set join 'FROM orders o JOIN customers c ON c.id = o.customer'

-- Directions, nulls and types. Where keys tie, only the keys are compared.
SELECT same_order(format('SELECT %s %s WHERE c.town <> 3 ORDER BY %s LIMIT 25', list, :'join', keys))
FROM (VALUES ('*', 'o.id'), ('*', 'o.id DESC'), ('c.name', 'o.label'), ('o.day', 'o.day'),
             ('o.day', 'o.day DESC'), ('c.name', 'c.id DESC'),
             ('*', 'o.day, c.name, o.id')) v (list, keys);

-- Other kinds of join
SELECT same_order('SELECT * FROM orders o LEFT JOIN customers c ON c.id = o.day AND c.town < 50
    ORDER BY o.id LIMIT 25');
SELECT same_order('SELECT * FROM orders o WHERE EXISTS
    (SELECT FROM customers c WHERE c.id = o.day AND c.town < 50) ORDER BY o.id LIMIT 25');
SELECT same_order('SELECT * FROM orders o WHERE NOT EXISTS
    (SELECT FROM customers c WHERE c.id = o.day AND c.town < 50) ORDER BY o.id LIMIT 25');

-- Few rows are read, and none is sorted.
\set query 'SELECT * ' :join ' ORDER BY o.id LIMIT 10'
SELECT eddy_of(:'query') -> 'Keeps Order Of', eddy_of(:'query') -> 'Rows Sorted',
       rows_read(input_of(:'query', 'o')) < 200, rows_read(input_of(:'query', 'c')) < 200;

-- The matches lie at the far end of the walk, or nowhere. The eddy escapes to
-- the other input, and sorts what that finds.
\set far 'SELECT * ' :join ' WHERE c.id + 0 > 1990 ORDER BY o.id'
\set query :far ' LIMIT 10'
SELECT same_order(:'query');
SELECT (eddy_of(:'query') ->> 'Rows Sorted')::int > 0, rows_read(input_of(:'query', 'o')) < 5000;
\set query 'SELECT * ' :join ' WHERE c.id + 0 > 2000 ORDER BY o.id LIMIT 10'
SELECT same_order(:'query');
SELECT rows_read(input_of(:'query', 'o')) < 5000;

-- The sort must keep the rows that an offset skips, and those that tie.
SELECT same_order(:'far' || ' LIMIT 10 OFFSET 35');
SELECT same_order(:'far' || ' LIMIT 10 OFFSET 45');
SELECT same_order('SELECT o.customer ' || :'join' || ' WHERE c.id + 0 > 1990
    ORDER BY o.customer FETCH FIRST 12 ROWS WITH TIES');
SELECT same_order('SELECT o.day ' || :'join' || ' ORDER BY o.day FETCH FIRST 3 ROWS WITH TIES');

-- And those that a node between the eddy and the limit uses up
SELECT same_order('SELECT o.id, generate_series(1, o.id % 2) ' || :'join' ||
    ' WHERE c.id + 0 > 1990 ORDER BY 1 LIMIT 10');

-- Random routing leaves the walk and returns to it, so both streams are merged.
\set query 'SELECT * ' :join ' WHERE c.town <> 3 ORDER BY o.id LIMIT 300'
SELECT same_order(:'query');
SET adaptive_join.routing = random;
SET adaptive_join.batch_size = 4;
SELECT bool_or((eddy ->> 'Rows Sorted')::int > 0 AND jsonb_array_length(eddy -> 'Switches') > 1)
FROM generate_series(1, 10) seed,
     eddy_of(:'query' || left(set_config('adaptive_join.seed', seed::text, true), 0)) eddy;
RESET adaptive_join.routing;
RESET adaptive_join.batch_size;

-- A rescan discards the sorted rows that were not fetched.
SELECT same_order(format($$SELECT ARRAY(SELECT o.id %s WHERE c.id + 0 > p ORDER BY o.id LIMIT 3)
    FROM unnest('{1995,0,NULL,1990,5}'::int[]) p$$, :'join'));

-- A generic plan does not know its limit.
SET plan_cache_mode = force_generic_plan;
PREPARE page (int, int) AS :far LIMIT $1 OFFSET $2;
SELECT same_order(format('EXECUTE page (%s, %s)', n, skip), format('%s LIMIT %s OFFSET %s', :'far', n, skip))
FROM (VALUES ('1', 0), ('5', 40), ('NULL', 2)) v (n, skip);

-- An order that leaves one large tie to sort is of no use, so its index is not read.
CREATE TABLE makers AS SELECT i AS id, i * 7 % 10000 AS rank FROM generate_series(1, 10000) i;
CREATE TABLE goods AS SELECT i AS id, i % 10 AS maker FROM generate_series(1, 20000) i;
ALTER TABLE makers ADD PRIMARY KEY (id);
CREATE INDEX ON makers (rank);
CREATE INDEX ON goods (maker);
ANALYZE makers, goods;
SELECT eddy_of('SELECT g.id FROM makers m JOIN goods g ON g.maker = m.id WHERE m.id = 4
                ORDER BY m.rank DESC, g.id LIMIT 1') ? 'Keeps Order Of';

SET client_min_messages = warning;
DROP SCHEMA ordered CASCADE;
