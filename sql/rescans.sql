LOAD 'adaptive_join';
-- Rescans: nothing that a parameter shaped may outlive its value.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA rescans;
SET search_path = rescans, public;

CREATE TABLE a AS SELECT i AS id, i % 20 AS x, nullif(i % 7, 0) AS y FROM generate_series(1, 200) i;
CREATE TABLE b AS SELECT i AS id, i % 25 AS x, nullif(i % 5, 0) AS y FROM generate_series(1, 60) i;
CREATE TABLE c AS SELECT i AS id, i * 3 % 20 AS x, i % 4 AS y FROM generate_series(1, 20) i;
CREATE INDEX ON a (x);
CREATE INDEX ON b (id);
ANALYZE a, b, c;

-- The values repeat, return and include null, so that stale state shows.
CREATE TABLE outside AS SELECT * FROM unnest('{1,1,2,NULL,3,99,1,0,4,2}'::int[]) WITH ORDINALITY u (p, n);
CREATE FUNCTION correlated(from_clause text) RETURNS int LANGUAGE sql RETURN same_as_stock(
    format('SELECT n, (SELECT ROW(count(*), sum(a.id * b.id)) FROM %s) FROM outside', from_clause));

-- A parameter in a filter of either input, or of both
SELECT correlated('a JOIN b USING (x) WHERE a.y = p');
SELECT correlated('a JOIN b USING (x) WHERE b.y > p');
SELECT correlated('a JOIN b USING (x) WHERE a.y <> p AND b.id < p * 10');
SELECT correlated('a JOIN b USING (x) WHERE x = p');
SELECT correlated('a JOIN b USING (x) WHERE a.y::text = p::text');
SELECT correlated('a JOIN b USING (x) WHERE b.id = ANY (ARRAY[p, p + 7])');

-- Key filters and dead keys carry one input's parameter to the others.
SELECT correlated('a, b, c WHERE a.x = b.x AND b.x = c.x AND c.y = p');
SELECT correlated('a, b, c WHERE a.x = b.id AND b.x = c.id AND c.y = p');

-- In keys and join conditions
SELECT correlated('a JOIN b ON a.x = b.x + p');
SELECT correlated('a JOIN b ON a.x + p = b.id');
SELECT correlated('a JOIN b ON a.x = b.x AND a.y + b.y > p * 2');
SELECT correlated('a, b, c WHERE a.x = b.id AND b.x = c.id AND b.y + c.y = p');
SELECT correlated('a JOIN b ON a.id < b.y + p');

-- In the constant part of an index lookup
CREATE INDEX ON a (y, id);
CREATE INDEX ON a (x, y);
SELECT correlated('a JOIN b USING (id) WHERE a.y = p');
SELECT correlated('a JOIN b USING (x) WHERE a.y > p AND b.id < 4');

-- In one-time filters
SELECT correlated('a JOIN b USING (x) WHERE p > 1');
SELECT correlated('a JOIN b USING (x) WHERE EXISTS (SELECT FROM c WHERE c.y = p)');
SELECT correlated('c LEFT JOIN (a JOIN b ON a.x = b.x AND p > 1) ON c.id = a.id');
SELECT same_as_stock('SELECT * FROM a JOIN b USING (x) WHERE (SELECT count(*) > 0 FROM c)');

-- In child plans, in subplans, and in the output alone
SELECT correlated('a JOIN generate_series(1, p) b (id) ON a.x = b.id');
SELECT correlated('a JOIN (SELECT * FROM b ORDER BY id LIMIT p) b USING (x)');
SELECT correlated('a JOIN b USING (x) WHERE a.id < (SELECT sum(x) FROM c WHERE y = p)');
SELECT correlated('a JOIN b USING (x) WHERE a.y NOT IN (SELECT id FROM c WHERE y = p)');
SELECT same_as_stock('SELECT n, ARRAY(SELECT b.id + p FROM b JOIN c USING (x) ORDER BY 1) FROM outside');

-- Rescans that follow an unfinished run
SELECT same_as_stock('SELECT n, EXISTS (SELECT FROM a JOIN b USING (x) WHERE a.y > p) FROM outside');
SELECT same_as_stock('SELECT n, (SELECT count(*) FROM (SELECT FROM a JOIN b USING (x) LIMIT p * 90) s)
    FROM outside');

-- Rescans without a parameter
SET enable_material = off;
SELECT same_as_stock('SELECT n, b.id FROM outside LEFT JOIN (b JOIN c USING (x)) ON b.id + c.id < p * 9');
RESET enable_material;

-- Subplans in the eddy's own clauses, and an eddy in a hashed subplan
SELECT same_as_stock('SELECT * FROM b JOIN c USING (x) WHERE b.id + c.id NOT IN (SELECT x FROM a)');
SELECT same_as_stock('SELECT * FROM b JOIN c ON b.id = (SELECT min(id) FROM a WHERE a.x = c.x)');
SELECT same_as_stock('SELECT * FROM b JOIN c USING (id)
    WHERE b.x < (SELECT count(*) FROM a JOIN c c2 USING (x) WHERE a.y = b.y AND c2.y = c.y)');
SELECT same_as_stock('SELECT * FROM a WHERE id NOT IN (SELECT b.id FROM b JOIN c USING (x))');

-- Lateral subqueries, and parameters from two levels
SELECT same_as_stock('SELECT * FROM outside LEFT JOIN LATERAL
    (SELECT b.id, c.id FROM b JOIN c USING (x) WHERE b.y = p OFFSET 0) s ON true');
SELECT same_as_stock('SELECT n, (SELECT sum((SELECT count(*) FROM a JOIN b USING (x)
    WHERE a.y = p AND b.y = c.y)) FROM c WHERE id < 5) FROM outside');

-- A generic plan is made once and run with other values.
SET plan_cache_mode = force_generic_plan;
\set filtered 'SELECT a.id, b.id FROM a JOIN b ON a.x = b.x + %s WHERE a.y > %s AND %s'
SELECT format(:'filtered', '$1', '$2', '$3') AS statement \gset
PREPARE generic (int, int, bool) AS :statement;
SELECT same_as_stock(format('EXECUTE generic (%s, %s, %s)', shift, bound, wanted),
                     format(:'filtered', shift, bound, wanted))
FROM (VALUES ('0', '3', 'true'), ('5', '1', 'true'), ('NULL', '1', 'true'), ('0', 'NULL', 'true'),
             ('0', '3', '1 = 1')) v (shift, bound, wanted);
SELECT rows_of('EXECUTE generic (0, 3, false)');

-- It sees new rows, and outlives the indexes and columns that it was made with.
INSERT INTO b VALUES (61, 4, 1);
SELECT same_as_stock('EXECUTE generic (0, 3, true)', format(:'filtered', 0, 3, 'true'));
DROP INDEX a_x_idx, a_x_y_idx;
ALTER TABLE a ALTER x TYPE bigint;
SELECT same_as_stock('EXECUTE generic (0, 3, true)', format(:'filtered', 0, 3, 'true'));

SET client_min_messages = warning;
DROP SCHEMA rescans CASCADE;
