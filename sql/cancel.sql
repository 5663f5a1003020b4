LOAD 'adaptive_join';
-- statement_timeout ends joins that would run for years.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA cancel;
SET search_path = cancel, public;

CREATE TABLE t AS SELECT i AS id, 1 AS same FROM generate_series(1, 5000) i;
CREATE TABLE indexed AS TABLE t;
CREATE INDEX ON indexed (same);
ANALYZE t, indexed;

-- None of these returns a row, so only the eddy's own loops can notice the timeout.
\set never 'a.id + b.id + c.id + d.id + e.id < 0'
\set product 'SELECT FROM t a, t b, t c, t d, t e WHERE ' :never
\set inequality :product ' AND a.id < b.id AND b.id < c.id AND c.id < d.id AND d.id < e.id'
\set fan_out :product ' AND a.same = b.same AND b.same = c.same AND c.same = d.same AND d.same = e.same'
SELECT replace(:'fan_out', ' t ', ' indexed ') AS lookups \gset
SELECT eddies_planned(:'product'), eddies_planned(:'inequality'), eddies_planned(:'fan_out'),
       eddies_planned(:'lookups');

SET adaptive_join.enabled = force;
SET statement_timeout = '200ms';
:product;
:inequality;
:fan_out;
:lookups;
SET adaptive_join.routing = random;
SET adaptive_join.batch_size = 1;
:lookups;
RESET statement_timeout;

-- The connection still works, and holds no pin that would keep a table in use.
SELECT same_as_stock('SELECT id FROM t JOIN indexed USING (id) WHERE t.id < 10');

SET client_min_messages = warning;
DROP SCHEMA cancel CASCADE;
