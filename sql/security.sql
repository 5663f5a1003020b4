LOAD 'adaptive_join';
-- Row security, privileges, and the order of filters that can fail.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA security;
SET search_path = security, public;

CREATE ROLE regress_eddy_reader;
GRANT USAGE ON SCHEMA security TO regress_eddy_reader;
CREATE TABLE documents AS
SELECT i AS id, i % 30 AS topic, i % 3 AS level,
       CASE WHEN i % 3 = 0 THEN 'open ' ELSE 'hidden ' END || i % 30 AS body
FROM generate_series(1, 600) i;
CREATE TABLE topics AS SELECT i AS topic, 'open ' || i AS title FROM generate_series(0, 20) i;
CREATE TABLE clearances AS SELECT 0 AS level;

-- Cheap and selective, so that any ordering by merit would run it first
CREATE FUNCTION leak(body text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT COST 0.0001 AS $$
BEGIN
    IF body LIKE 'hidden%' AND current_user = 'regress_eddy_reader' THEN
        RAISE 'leaked %', body;
    END IF;
    RETURN body;
END $$;
CREATE FUNCTION leaky_equal(text, text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT COST 0.0001
AS 'BEGIN RETURN leak($1) = leak($2); END';
CREATE FUNCTION leaky_queries(source text) RETURNS SETOF int LANGUAGE sql AS $$
    SELECT same_as_stock(format('SELECT d.id, t.topic FROM %s d, topics t WHERE %s', source, clause))
    FROM unnest(ARRAY[
        'd.topic = t.topic AND leak(d.body) = ''open 3''',
        'd.topic = t.topic AND leak(d.body) > ''open 3'' AND t.topic < 9',
        'leak(d.body) = t.title',
        'leak(d.body) = t.title AND t.topic IN (3, 4)',
        'd.topic = t.topic AND leaky_equal(d.body, t.title)',
        'd.id < 40 AND leaky_equal(d.body, t.title)']) clause
$$;

-- The hidden rows on either side of left, semi and anti joins
CREATE FUNCTION leaky_matches(source text) RETURNS SETOF int[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT same_as_stock(format(form, source, clause)) FROM unnest(ARRAY[
        'SELECT d.id, t.topic FROM topics t LEFT JOIN %s d ON %s',
        'SELECT d.id, t.topic FROM %s d LEFT JOIN topics t ON %s',
        'SELECT t.topic FROM topics t WHERE EXISTS (SELECT FROM %s d WHERE %s)',
        'SELECT d.id FROM %s d WHERE EXISTS (SELECT FROM topics t WHERE %s)',
        'SELECT t.topic FROM topics t WHERE NOT EXISTS (SELECT FROM %s d WHERE %s)',
        'SELECT d.id FROM %s d WHERE NOT EXISTS (SELECT FROM topics t WHERE %s)']) form)
    FROM unnest(ARRAY[
        'd.topic = t.topic AND leak(d.body) = ''open 3''',
        'leak(d.body) = t.title',
        'd.topic = t.topic AND leaky_equal(d.body, t.title)',
        'd.id < t.topic AND leaky_equal(d.body, t.title)']) clause
$$;
CREATE INDEX ON documents (topic, body);
CREATE INDEX ON documents (leak(body));
CREATE INDEX ON topics (title);
VACUUM ANALYZE documents, topics, clearances;
CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM documents WHERE level + 0 + 0 = 0;
GRANT SELECT ON documents, topics, clearances, barrier TO regress_eddy_reader;

-- The function does object when nothing hides the rows.
SET ROLE regress_eddy_reader;
SELECT error_of('SELECT leak(body) FROM documents WHERE id = 1');
SELECT leaky_queries('barrier');
SELECT leaky_matches('barrier');
RESET ROLE;

ALTER TABLE documents ENABLE ROW LEVEL SECURITY;
CREATE POLICY readable ON documents USING (level + 0 + 0 = 0);
SET ROLE regress_eddy_reader;
SELECT leaky_queries('documents');
SELECT leaky_matches('documents');
RESET ROLE;

ALTER POLICY readable ON documents USING (level IN (SELECT level FROM clearances));
CREATE POLICY recent ON documents AS RESTRICTIVE USING (id > 10);
SET ROLE regress_eddy_reader;
SELECT leaky_queries('documents');
RESET ROLE;

-- Each kind of lookup meets hidden rows, and must drop them before anything leaky
-- runs. The GiST operator is not leakproof, so its index must not be used at all.
CREATE TABLE files (id int, level int, body text, keyed int, hashed int, ranged int, name text, span int4range)
PARTITION BY RANGE (id);
CREATE TABLE files_0 PARTITION OF files FOR VALUES FROM (0) TO (2000);
CREATE TABLE files_1 PARTITION OF files DEFAULT;
INSERT INTO files
SELECT i, i % 3, CASE WHEN i % 3 = 0 THEN 'open' ELSE 'hidden' END, i / 3, i / 3, i, i / 3, int4range(i, i + 3)
FROM generate_series(1, 3000) i;
CREATE INDEX ON files (keyed);
CREATE INDEX ON files USING hash (hashed);
CREATE INDEX ON files (ranged);
CREATE INDEX ON files USING spgist (name);
CREATE INDEX ON files USING gist (span);
CREATE TABLE requests AS SELECT i * 250 AS k, i * 250 + 3 AS last, (i * 250)::text AS name, 'open' AS body FROM generate_series(1, 3) i;
VACUUM ANALYZE files, requests;
ALTER TABLE files ENABLE ROW LEVEL SECURITY;
ALTER TABLE files_0 ENABLE ROW LEVEL SECURITY;
CREATE POLICY readable ON files USING (level + 0 + 0 < 1);
CREATE POLICY readable ON files_0 USING (level + 0 + 0 < 1);
CREATE VIEW leaky_lookups AS
SELECT label, format(form, source, key || $$ AND leak(f.body) > 'a' AND leaky_equal(f.body, r.body)$$) AS query
FROM (VALUES ('B-tree', 'files_0', 'f.keyed = r.k'), ('hash', 'files_0', 'f.hashed = r.k'),
             ('range', 'files_0', 'f.ranged BETWEEN r.k AND r.last'), ('SP-GiST', 'files_0', 'f.name = r.name'),
             ('GiST', 'files_0', 'f.span @> r.k'), ('partitions', 'files', 'f.keyed = r.k')) v (label, source, key),
     unnest(ARRAY['SELECT r.k, f.id FROM requests r JOIN %s f ON %s',
                  'SELECT r.k, f.id FROM requests r LEFT JOIN %s f ON %s',
                  'SELECT r.k FROM requests r WHERE EXISTS (SELECT FROM %s f WHERE %s)',
                  'SELECT r.k FROM requests r WHERE NOT EXISTS (SELECT FROM %s f WHERE %s)']) form;
GRANT SELECT ON files, files_0, requests, leaky_lookups TO regress_eddy_reader;
SET ROLE regress_eddy_reader;
SET random_page_cost = 1.1;
SET adaptive_join.seed = 1;
SELECT label, sum(same_as_stock(query)) FROM leaky_lookups GROUP BY label ORDER BY label;
SELECT label, count(*) FILTER (WHERE eddy_of(query) @? '$.Inputs[*] ? (@."Index Lookups" > 0)')
FROM leaky_lookups GROUP BY label ORDER BY label;
RESET adaptive_join.seed;
RESET random_page_cost;
RESET ROLE;

-- Numeric equality is not leakproof, so it may not search an index that has hidden
-- rows. That holds too where partitions are joined, whose parent has the policy.
CREATE TABLE ledger (amount numeric, level int) PARTITION BY RANGE (amount);
CREATE TABLE ledger_0 PARTITION OF ledger FOR VALUES FROM (0) TO (300);
CREATE TABLE ledger_1 PARTITION OF ledger FOR VALUES FROM (300) TO (600);
INSERT INTO ledger SELECT i, i % 3 FROM generate_series(0, 599) i;
CREATE INDEX ON ledger (amount);
ANALYZE ledger;
ALTER TABLE ledger ENABLE ROW LEVEL SECURITY;
CREATE POLICY readable ON ledger USING (level = 0);
GRANT SELECT ON ledger TO regress_eddy_reader;
\set query 'SELECT amount FROM ledger a JOIN ledger b USING (amount)'
\set has_lookups 'eddy_of(' :'query' ')::text LIKE ''%index lookup%'''
SET enable_partitionwise_join = on;
SELECT same_as_stock(:'query'), eddies_planned(:'query'), :has_lookups;
SET ROLE regress_eddy_reader;
SELECT same_as_stock(:'query'), eddies_planned(:'query'), :has_lookups;
RESET ROLE;
RESET enable_partitionwise_join;

-- A prepared plan follows the role.
\set query 'SELECT d.id FROM documents d JOIN topics USING (topic)'
PREPARE visible AS :query;
SELECT same_as_stock('EXECUTE visible', :'query');
SET ROLE regress_eddy_reader;
SELECT same_as_stock('EXECUTE visible', :'query');
RESET ROLE;

-- Column and table privileges
CREATE TABLE staff AS
SELECT i AS topic, i * 100 AS salary, date '2020-01-01' + i AS hired FROM generate_series(1, 9) i;
GRANT SELECT (topic, hired) ON staff TO regress_eddy_reader;
CREATE TABLE private (topic int);
SET ROLE regress_eddy_reader;
SELECT same_as_stock('SELECT hired, title FROM staff JOIN topics USING (topic)');
SELECT fails_like_stock('SELECT title FROM staff s JOIN topics t ON s.salary = t.topic');
SELECT fails_like_stock('SELECT title FROM private JOIN topics USING (topic)');
RESET ROLE;

-- EXECUTE is needed even where a kernel stands in for the function.
\set by_key 'SELECT a.topic FROM staff a JOIN staff b USING (hired)'
\set by_filter 'SELECT title FROM staff JOIN topics USING (topic) WHERE hired < ''2020-01-05'''
\set by_function 'SELECT topic FROM staff JOIN topics USING (topic) WHERE leak(title) > ''open 3'''
BEGIN;
-- A merge join never calls the equality function, so stock would not check it.
SET LOCAL enable_mergejoin = off;
SET LOCAL ROLE regress_eddy_reader;
SELECT same_as_stock(:'by_key'), same_as_stock(:'by_filter'), same_as_stock(:'by_function');
RESET ROLE;
REVOKE EXECUTE ON FUNCTION date_eq, date_lt, leak FROM PUBLIC;
SET LOCAL ROLE regress_eddy_reader;
SELECT fails_like_stock(:'by_key');
SELECT fails_like_stock(:'by_filter');
SELECT fails_like_stock(:'by_function');
ROLLBACK;

-- A cast or division, in a filter or a key, stays behind the filter that guards it.
CREATE TABLE attributes AS
SELECT i AS id, i % 20 AS divisor, CASE WHEN i % 50 = 0 THEN 'word' ELSE 'number' END AS kind,
       CASE WHEN i % 50 = 0 THEN 'many' ELSE (i % 40)::text END AS value
FROM generate_series(1, 1000) i;
CREATE INDEX ON attributes (divisor);
ANALYZE attributes;
SELECT same_as_stock($$SELECT id FROM attributes JOIN topics ON topic = divisor
    WHERE kind = 'number' AND value::int > 37$$);
SELECT same_as_stock('SELECT id FROM attributes JOIN topics ON topic = divisor
    WHERE divisor <> 0 AND 100 / divisor > 60');
SELECT same_as_stock('SELECT id FROM attributes JOIN topics ON topic = divisor
    WHERE divisor + 0 > 0 AND 100 / divisor > 60');
SELECT same_as_stock($$SELECT id FROM attributes JOIN topics ON topic = value::int
    WHERE kind = 'number' AND topic < 4$$);
SELECT same_as_stock('SELECT id FROM attributes JOIN topics ON topic = 20 / divisor
    WHERE divisor > 0 AND topic > 6');
SELECT same_as_stock($$SELECT id FROM attributes JOIN topics
    ON topic = divisor AND CASE WHEN kind = 'number' THEN value::int > topic END$$);

-- Without the guard the error is stock's.
\set unguarded 'SELECT id FROM attributes JOIN topics ON topic = value::int'
SELECT eddies_planned(:'unguarded'), fails_like_stock(:'unguarded');

SET client_min_messages = warning;
DROP SCHEMA security CASCADE;
DROP ROLE regress_eddy_reader;
