LOAD 'adaptive_join';
-- Lookups through other kinds of index, by ranges, and into partitions.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA child_lookups;
SET search_path = child_lookups, public;
SET adaptive_join.seed = 1;
SET max_parallel_workers_per_gather = 0;
SET random_page_cost = 1.1;
SET work_mem = '16MB';

CREATE TABLE probes AS SELECT i AS id, nullif(i % 9, 0) * 700 AS k FROM generate_series(1, 12) i;
CREATE TABLE targets AS
SELECT i AS id, i / 2 AS hashed, int4range(i, i + 2) AS span, point(i, i) AS place, 'n' || i AS name,
       i AS ranged, ARRAY[i, i + 1] AS tags, i AS doubled, i AS partial, i % 3 AS kind
FROM generate_series(1, 5000) i;
CREATE INDEX ON targets USING hash (hashed);
CREATE INDEX ON targets USING gist (span);
CREATE INDEX ON targets USING spgist (place);
CREATE INDEX ON targets USING spgist (name);
CREATE INDEX ON targets USING gin (tags);
CREATE INDEX ON targets (ranged);
CREATE INDEX ON targets ((doubled * 2));
CREATE INDEX ON targets (partial) WHERE kind = 1;
VACUUM ANALYZE probes, targets;

CREATE TABLE conditions (label, condition) AS VALUES
    ('hash', 't.hashed = p.k'),
    ('GiST', 't.span @> p.k'),
    ('SP-GiST', 't.place <@ box(point(p.k, p.k), point(p.k + 1, p.k + 1))'),
    ('SP-GiST equality', $$t.name = 'n' || p.k$$),
    ('GIN', 't.tags @> ARRAY[p.k] AND p.k > 0'),
    ('B-tree range', 't.ranged BETWEEN p.k AND p.k + 2'),
    ('expression', 't.doubled * 2 = p.k'),
    ('partial', 't.partial = p.k AND t.kind = 1'),
    ('with a further condition', 't.span @> p.k AND t.kind <> p.id % 3');
CREATE TABLE forms (form, template) AS VALUES
    ('inner', 'SELECT p.id, t.id FROM probes p JOIN %s t ON %s'),
    ('left', 'SELECT p.id, t.id FROM probes p LEFT JOIN %s t ON %s'),
    ('semi', 'SELECT p.id FROM probes p WHERE EXISTS (SELECT FROM %s t WHERE %s)'),
    ('anti', 'SELECT p.id FROM probes p WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)');

-- Did lookups spare the eddy reading the second input?
CREATE FUNCTION looked_up(query text) RETURNS boolean LANGUAGE sql
RETURN (SELECT (input ->> 'Index Lookups')::numeric > 0 AND rows_read(input) < 1000
        FROM jsonb_array_elements(eddy_of(query) -> 'Inputs') input WHERE input ->> 'Name' <> 'p');

CREATE VIEW queries AS
SELECT label, form, format(template, 'targets', condition) AS query FROM conditions, forms;
SELECT label, array_agg(same_as_stock(query) ORDER BY form) FROM queries GROUP BY label ORDER BY label;
SELECT label, array_agg(looked_up(query) ORDER BY form) FROM queries GROUP BY label ORDER BY label;

-- A lookup into a partitioned table runs only the partition that has its key.
CREATE TABLE parted (id int, k int, kind int) PARTITION BY RANGE (k);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES FROM (0) TO (3000);
CREATE TABLE parted_1 (kind int, k int, id int);
ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES FROM (3000) TO (6000);
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES FROM (6000) TO (9000);
CREATE TABLE parted_3 PARTITION OF parted FOR VALUES FROM (9000) TO (12000);
INSERT INTO parted SELECT i, i, i % 3 FROM generate_series(1, 11999) i;
CREATE INDEX ON parted (k);
VACUUM ANALYZE parted;

-- The tables whose scan nodes were started, and the most starts of one node.
CREATE FUNCTION scans_of(query text, pattern text, OUT tables text[], OUT loops numeric) LANGUAGE sql AS $$
    SELECT array_agg(DISTINCT name), max(n)
    FROM plan_nodes(query, true) node,
         LATERAL (SELECT node ->> 'Relation Name', (node ->> 'Actual Loops')::numeric) v (name, n)
    WHERE name LIKE pattern AND n > 0
$$;
CREATE VIEW partition_queries AS SELECT form, format(template, 'parted', condition) AS query
FROM forms, unnest(ARRAY['t.k = p.k', 't.k = p.k AND t.kind = 1']) condition ORDER BY 1, 2;
SELECT form, same_as_stock(query) FROM partition_queries;
SELECT form, looked_up(query), (scans_of(query, 'parted%')).tables FROM partition_queries;

-- A right side of several tables is looked up as a whole.
CREATE VIEW joined AS SELECT t.id, t.ranged FROM targets t JOIN parted q ON q.k = t.id;
CREATE VIEW join_queries AS SELECT form, format(template, 'joined', 't.ranged = p.k') AS query
FROM forms WHERE form <> 'inner';
SELECT form, same_as_stock(query) FROM join_queries;
SELECT form, looked_up(query) FROM join_queries;

-- The planner expects one new row and would run the child for each. There are
-- 20,000, so the eddy soon stops looking them up and reads the child once.
CREATE TABLE arrivals WITH (autovacuum_enabled = off) AS
SELECT i AS id, i AS k, 'old' AS status FROM generate_series(1, 2000) i;
ANALYZE arrivals;
INSERT INTO arrivals SELECT i, i, 'new' FROM generate_series(1, 20000) i;
CREATE VIEW new_arrivals AS SELECT * FROM arrivals WHERE status = 'new';
SELECT label, array_agg(coalesce((scans_of(query, tables)).loops, 0) <= most ORDER BY form)
FROM (VALUES ('partitions', 'parted', 't.k = p.k', 'parted%', 2000),
             ('hash index', 'targets', 't.hashed = p.k', 'targets', 2000),
             ('aggregate', '(SELECT id, count(*) FROM targets GROUP BY id)', 't.id = p.k', 'targets', 1)
     ) v (label, source, condition, tables, most),
     forms, format(replace(template, 'probes', 'new_arrivals'), source, condition) query
GROUP BY label ORDER BY label;
SELECT same_as_stock('SELECT count(*), sum(t.id) FROM new_arrivals p LEFT JOIN parted t USING (k) WHERE p.id % 5 = 0');

-- A parameter from outside reaches the child's lookups, and outdates their cache.
SELECT same_as_stock($$SELECT n, (SELECT sum(t.id) FROM probes p LEFT JOIN targets t
    ON t.hashed = p.k AND t.kind = n) FROM unnest('{1,1,NULL,2,0,1}'::int[]) n$$);
SELECT same_as_stock($$SELECT n, (SELECT sum(t.id) FROM probes p JOIN parted t
    ON t.k = p.k + n) FROM unnest('{1,1,NULL,6000,0,1}'::int[]) n$$);

-- Partitions do not apply an equality whose one side reads both inputs.
SELECT same_as_stock('SELECT p.id, t.id FROM probes p JOIN parted t
    ON t.k = p.k AND p.id & 1 = (p.id # t.kind) & 1');

SET client_min_messages = warning;
DROP SCHEMA child_lookups CASCADE;
