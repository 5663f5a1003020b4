LOAD 'adaptive_join';
-- Cyclic joins, in which each tuple expands its shortest match list.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA cycles;
SET search_path = cycles, public;

-- Node 0 is a hub, so any two of a triangle's inputs have a quadratic join.
CREATE FUNCTION hub_graph(n int) RETURNS TABLE (src int, dst int) LANGUAGE sql AS $$
    SELECT 0, i FROM generate_series(1, n) i UNION SELECT i, 0 FROM generate_series(1, n) i
    UNION SELECT i, j FROM generate_series(1, 7) i, generate_series(1, 7) j WHERE i < j
$$;
CREATE TABLE keyed AS SELECT * FROM hub_graph(25);
ALTER TABLE keyed ADD PRIMARY KEY (src, dst);
CREATE TABLE sparse AS SELECT src::int8 << 40 AS src, dst::int8 << 40 AS dst FROM hub_graph(25);
CREATE TABLE repeated AS SELECT * FROM hub_graph(25) UNION ALL SELECT * FROM hub_graph(3) UNION ALL VALUES (NULL::int, 0), (0, NULL);
CREATE TABLE named AS SELECT 'node number ' || src AS src, 'node number ' || dst AS dst FROM hub_graph(25);
ANALYZE keyed, sparse, repeated, named;

SELECT edges, array_agg(same_as_stock(format(query, edges)) ORDER BY n)
FROM unnest('{keyed,sparse,repeated,named}'::text[]) edges, unnest(ARRAY[
    'SELECT * FROM %1$I ab, %1$I bc, %1$I ac WHERE ab.dst = bc.src AND ab.src = ac.src AND bc.dst = ac.dst',
    'SELECT ab.src, count(*) FROM %1$I ab, %1$I bc, %1$I ca WHERE ab.dst = bc.src AND bc.dst = ca.src AND ca.dst = ab.src
     AND bc.src <> ca.dst GROUP BY 1',
    'SELECT count(*), max(cd.dst) FROM %1$I ab, %1$I bd, %1$I ac, %1$I cd
     WHERE ab.dst = bd.src AND ab.src = ac.src AND ac.dst = cd.src AND bd.dst = cd.dst AND ab.dst < ac.dst',
    'SELECT ab.*, cd.* FROM %1$I ab, %1$I ac, %1$I bc, %1$I ad, %1$I bd, %1$I cd
     WHERE ab.src = ac.src AND ab.dst = bc.src AND ac.dst = bc.dst AND ab.src = ad.src AND ab.dst = bd.src
     AND ad.dst = bd.dst AND ac.dst = cd.src AND ad.dst = cd.dst'
]) WITH ORDINALITY q (query, n) GROUP BY 1 ORDER BY 1;

-- Tuples keep the order of an ordered driver.
CREATE INDEX ON repeated (dst);
SET enable_sort = off;
SET enable_mergejoin = off;
\set ordered 'SELECT ab.dst FROM repeated ab, repeated bc, repeated ca WHERE ab.dst = bc.src AND bc.dst = ca.src AND ca.dst = ab.src ORDER BY 1 LIMIT 300'
SELECT eddy_of(:'ordered') ? 'Keeps Order Of',
       same_as_stock('SELECT ARRAY(' || :'ordered' || ')');
RESET enable_sort;
RESET enable_mergejoin;

-- With 5,000 spokes a binary plan has 25 million intermediate tuples.
TRUNCATE keyed, named;
INSERT INTO keyed SELECT * FROM hub_graph(5000);
INSERT INTO named SELECT 'node number ' || src, 'node number ' || dst FROM keyed;
ANALYZE keyed, named;
SET adaptive_join.seed = 1;
SELECT edges, rows_of(query), (eddy_of(query) ->> 'Intermediate Tuples')::numeric < 100000,
       total_of(query, 'Lists Intersected') > 0, total_of(query, 'Shortest Lists Taken') > 0
FROM unnest('{keyed,named}'::text[]) edges, format(
    'SELECT count(*) FROM %1$I ab, %1$I bc, %1$I ca WHERE ab.dst = bc.src AND bc.dst = ca.src AND ca.dst = ab.src', edges) query;

SET client_min_messages = warning;
DROP SCHEMA cycles CASCADE;
