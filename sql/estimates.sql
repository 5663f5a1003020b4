-- Estimates from samples.
LOAD 'adaptive_join';
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA estimates;
SET search_path = estimates, public;
SET adaptive_join.seed = 1;

-- About 2,700 pages each.
CREATE TABLE sales WITH (fillfactor = 10, autovacuum_enabled = off) AS
SELECT i AS id, i % 50 AS shop, abs(hashint4(i)) % 1000 AS amount FROM generate_series(1, 60000) i;
CREATE TABLE shops AS SELECT i AS id, 'kind ' || i % 2 AS kind, i AS weight FROM generate_series(0, 39) i;
CREATE TABLE parted (amount int, id int) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF parted FOR VALUES FROM (0) TO (20000) WITH (fillfactor = 10);
CREATE TABLE late (id int, amount int) WITH (fillfactor = 10);
ALTER TABLE parted ATTACH PARTITION late DEFAULT;
INSERT INTO parted SELECT amount, id FROM sales;
CREATE VIEW large AS SELECT amount * 2 AS doubled, shop FROM sales WHERE amount > 100 ORDER BY id;
ANALYZE sales, shops, parted;

-- Of the runs that have stopped early, the share whose bounds hold stock's answer.
CREATE FUNCTION coverage(query text, max_error float8, seeds int) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    truth numeric := trim(BOTH '()' FROM (stock_rows(query))[1]);
    hits boolean[];
BEGIN
    FOR seed IN 1..seeds LOOP
        PERFORM set_config('adaptive_join.seed', seed::text, true);
        hits := hits || (SELECT truth BETWEEN low AND high AND high - estimate <= max_error * estimate
                         FROM adaptive_join_estimate(query, max_error) WHERE fraction_read < 1);
    END LOOP;
    ASSERT (SELECT count(hit) FROM unnest(hits) hit) > 0.9 * seeds, 'few runs have stopped early: ' || query;
    RETURN (SELECT avg(hit::int) FROM unnest(hits) hit);
END $$;

SELECT coverage(query, 0.2, 60) >= 0.935 FROM unnest(ARRAY[
    'SELECT count(*) FROM sales', 'SELECT avg(amount) FROM sales', 'SELECT sum(id) FROM sales',
    'SELECT sum(1000 / (10 + amount)) FROM sales', 'SELECT count(*) FILTER (WHERE id < 30000) FROM sales',
    'SELECT sum(amount * weight) FROM shops s JOIN sales ON shop = s.id',
    'SELECT count(s.id) FROM sales LEFT JOIN shops s ON shop = s.id',
    'SELECT count(*) FROM sales JOIN shops s ON shop % 5 = s.id % 7',
    'SELECT count(*) FROM sales WHERE NOT EXISTS (SELECT FROM shops WHERE shops.id = shop)',
    'SELECT sum(id) FROM parted', 'SELECT sum(amount) FROM parted WHERE id < 20000',
    'SELECT avg(CASE WHEN id > 58800 THEN 500 ELSE 100 END) FROM sales',
    'WITH s AS (TABLE sales) SELECT round(100 * coalesce(sum(amount), 0) / 7.0) FROM s',
    'SELECT round(avg(doubled), 1) FROM large']) query;
SELECT coverage('SELECT sum(b.amount) FROM sales a JOIN sales b ON b.id = a.id + 1', 0.2, 3) = 1;

-- An eddy's sample is the one that stock's scan reads.
\set grouped '''SELECT kind, count(*) AS n, Sum(amount), avg(weight) FROM sales JOIN shops s ON s.id = shop GROUP BY kind ORDER BY 2; -- end'''
CREATE TABLE by_eddy AS SELECT * FROM adaptive_join_estimate(:grouped, 0.1);
SET adaptive_join.enabled = off;
SELECT count(*) FROM (TABLE by_eddy EXCEPT SELECT * FROM adaptive_join_estimate(:grouped, 0.1)) differences;
RESET adaptive_join.enabled;
CREATE FUNCTION in_an_eddy(int) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN RETURN EXISTS (SELECT FROM pg_backend_memory_contexts WHERE name = 'eddy'); END $$;
SELECT estimate > 0, fraction_read < 1 FROM unnest(ARRAY['sales', 'parted']) name,
     adaptive_join_estimate('SELECT count(*) FROM ' || name || ' JOIN shops ON amount % 40 = weight WHERE in_an_eddy(weight)', 0.3);
SELECT group_key, column_name, fraction_read < 1, low < estimate AND estimate < high FROM by_eddy;
SET adaptive_join.seed = 2;
SELECT count(*) FROM (TABLE by_eddy INTERSECT SELECT * FROM adaptive_join_estimate(:grouped, 0.1)) same;

-- All is read.
SELECT * FROM adaptive_join_estimate(:grouped, 0);
SELECT stock_rows(:grouped);
SELECT * FROM adaptive_join_estimate('SELECT count(*), sum(amount) FROM sales WHERE amount < 0');
SELECT * FROM adaptive_join_estimate('SELECT sum(weight::money), avg(weight)::numeric(4, 1) FROM shops GROUP BY kind, nullif(1, 1)');
SELECT * FROM adaptive_join_estimate('SELECT to_json(kind), sum(weight * 123456::real) FROM shops GROUP BY kind');
SELECT count(*) FROM adaptive_join_estimate('SELECT shop, count(*) FROM sales WHERE false GROUP BY 1');
SELECT estimate > 1e200, fraction_read FROM adaptive_join_estimate('SELECT sum(amount * 1e200::float8) FROM sales', 0.5);

-- Rounds come as they are reached, under one snapshot.  Too few pages give no bounds.
BEGIN;
DECLARE rounds CURSOR FOR
SELECT round, column_name, low IS NULL, CASE fraction_read WHEN 1 THEN estimate END
FROM adaptive_join_estimate('SELECT count(*), count(*) FILTER (WHERE id < 100) AS rare FROM sales', 0, progressive => true);
FETCH 2 FROM rounds;
SELECT pg_stat_get_xact_tuples_returned('sales'::regclass) AS before \gset
FETCH 2 FROM rounds;
SELECT pg_stat_get_xact_tuples_returned('sales'::regclass) - :before BETWEEN 1000 AND 2000;
SAVEPOINT s;
TRUNCATE sales;
ROLLBACK TO s;
DELETE FROM sales WHERE id < 10;
FETCH ALL FROM rounds;
ROLLBACK;
SELECT round FROM adaptive_join_estimate('SELECT count(*) FROM sales', 0, progressive => true) LIMIT 1;

-- The whole would take ten minutes.
CREATE FUNCTION slowly(int) RETURNS int LANGUAGE sql AS 'SELECT $1 FROM pg_sleep(0.01)';
SELECT estimate > 0, low IS NULL, fraction_read < 0.1
FROM adaptive_join_estimate('SELECT sum(slowly(amount)) FROM sales', 0, time_limit => '2 s');
SELECT low = high FROM adaptive_join_estimate('SELECT sum(amount) FROM sales', 0, time_limit => '1 hour');

-- An index finds these rows long before a sample would.
CREATE INDEX ON sales (amount);
SELECT round, low = high FROM adaptive_join_estimate('SELECT sum(id) FROM sales WHERE amount = 7', time_limit => '1 hour');
DROP INDEX sales_amount_idx;

CREATE FUNCTION outcome(arguments text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT count(*) FROM adaptive_join_estimate(' || arguments || ')';
    RETURN 'done';
EXCEPTION WHEN OTHERS OR query_canceled THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE FUNCTION writes(int) RETURNS int LANGUAGE sql AS 'DELETE FROM estimates.shops; SELECT 1';
SELECT outcome(quote_nullable(query)) FROM unnest(ARRAY[
    'SELECT min(id) FROM sales', 'SELECT count(DISTINCT id) FROM sales', 'SELECT DISTINCT count(*) FROM sales',
    'SELECT count(*) FROM sales HAVING count(*) > 1', 'SELECT sum(id) / count(*) AS mean FROM sales', 'SELECT id FROM sales',
    'SELECT count(*) FROM sales LIMIT 1', 'SELECT count(*) FROM sales GROUP BY ROLLUP (shop)',
    'SELECT sum(id * interval ''1 s'') FROM sales', 'SELECT count(*) FROM generate_series(1, 9)',
    'SELECT count(*) FROM generate_series(1, 9) i LEFT JOIN sales ON id = i', 'SELECT count(*) FROM sales FULL JOIN shops USING (id)',
    'SELECT count(*) FROM (SELECT DISTINCT shop FROM sales) s', 'DELETE FROM sales', 'SELECT 1; SELECT 2',
    'SELECT random(), count(*) FROM sales', 'SELECT count(*) FROM sales, adaptive_join_estimate(''SELECT count(*) FROM shops'')',
    'SELECT sum(writes(id)) FROM sales', 'SELECT sum(1 / (id - id)) FROM sales', NULL]) query;
SELECT outcome('''SELECT count(*) FROM sales'', ' || arguments) FROM unnest(ARRAY[
    '-0.1', '''NaN''', 'NULL', '0.1, 1', '0.1, 0', 'time_limit => ''0''', 'progressive => NULL']) arguments;
SELECT outcome($$'SELECT count(*) FROM sales WHERE pg_sleep(60 + id) IS NULL', time_limit => '1 ms'$$);

-- The caller's rights hold, and the sample needs no more of them.
CREATE ROLE regress_analyst;
GRANT USAGE ON SCHEMA estimates TO regress_analyst;
GRANT SELECT (amount) ON sales TO regress_analyst;
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY small ON sales USING (amount < 500);
SET ROLE regress_analyst;
SELECT fraction_read < 1, 249.5 BETWEEN low AND high FROM adaptive_join_estimate('SELECT avg(amount) FROM sales', 0.2);
SELECT outcome($$'SELECT sum(id) FROM sales'$$);
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA estimates CASCADE;
DROP ROLE regress_analyst;
