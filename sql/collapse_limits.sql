LOAD 'adaptive_join';
-- One eddy spans the joins that a collapse limit splits.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA collapse_limits;
SET search_path = collapse_limits, public;

CREATE TABLE a AS SELECT i AS id, i % 30 AS x, nullif(i % 7, 0) AS y FROM generate_series(1, 120) i;
CREATE TABLE b AS SELECT i AS id, i % 25 AS x, nullif(i % 5, 0) AS y FROM generate_series(1, 60) i;
CREATE TABLE c AS SELECT i AS id, i * 3 % 20 AS x, nullif(i % 4, 0) AS y FROM generate_series(1, 20) i;
CREATE TABLE nothing (id int, x int);
CREATE INDEX ON a (x);
CREATE INDEX ON b (id);
ANALYZE a, b, c, nothing;

-- The number of inputs of each eddy, under the current "enabled".
CREATE FUNCTION eddy_sizes(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_array(plan, 'strict $.** ? (@."Custom Plan Provider" == "Eddy").Inputs.size()');
END $$;

CREATE TABLE queries (label, query) AS VALUES
    ('inner', 'SELECT * FROM a JOIN b USING (id) JOIN c ON c.x = b.x JOIN b d ON d.id = c.id JOIN a e ON e.id = d.x'),
    ('left', 'SELECT * FROM a LEFT JOIN b USING (id) JOIN c ON c.x = a.x LEFT JOIN b d ON d.id = c.id + b.id
        WHERE NOT EXISTS (SELECT FROM a e WHERE e.x = d.id)'),
    ('subqueries', 'SELECT * FROM (SELECT a.id, b.x FROM a, b WHERE a.id = b.id) s,
        (SELECT c.x, d.y FROM c, b d WHERE d.id = c.id) t, a e WHERE s.x = t.x AND e.id = t.y');

SET join_collapse_limit = 2;
SET from_collapse_limit = 2;
SELECT label, eddy_sizes(query) FROM queries;
SELECT label, same_as_stock(query) FROM queries;

-- A limit of 1 is the user fixing the order, which only "force" overrides.
RESET from_collapse_limit;
SET join_collapse_limit = 1;
SELECT label, eddy_sizes(query) FROM queries;
SELECT label, same_as_stock(query) FROM queries;
RESET join_collapse_limit;
SET from_collapse_limit = 1;
SELECT label, eddy_sizes(query) FROM queries WHERE label <> 'left';
RESET from_collapse_limit;

-- Far beyond the default limits
SELECT eddy_sizes(query), same_as_stock(query)
FROM (SELECT 'SELECT t0.id, t20.id FROM c t0 ' || string_agg(
          format('LEFT JOIN c t%s ON t%1$s.id = t%s.x', i, i - 1), ' ' ORDER BY i)
      FROM generate_series(1, 20) i) s (query);

SET client_min_messages = warning;
DROP SCHEMA collapse_limits CASCADE;
