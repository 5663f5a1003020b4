-- Continuous queries as objects: refusals, DDL on their tables, and privileges.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA kept;
SET search_path = kept, public;
CREATE VIEW helpers AS
SELECT (SELECT count(*) FROM pg_class WHERE relname ~ '^adaptive_join_log.*\d$') AS logs,
       (SELECT count(*) FROM pg_class WHERE relname ~ '^adaptive_join_state.*\d$') AS states,
       (SELECT count(*) FROM pg_trigger WHERE tgname ~ '^adaptive_join_capture') AS triggers,
       (SELECT count(*) FROM pg_event_trigger WHERE evtname ~ '^adaptive_join') AS event_triggers;
CREATE FUNCTION outcome(command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
    RETURN 'done';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || regexp_replace(SQLERRM, '_[0-9a-f_]{5,}', '_N');
END $$;

CREATE TABLE t (a int, b text, spare int);
INSERT INTO t VALUES (1, 'one'), (2, 'two');
CREATE TEMP TABLE passing (a int);
CREATE UNLOGGED TABLE unlogged (a int);
CREATE TABLE secured (a int);
ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
CREATE TABLE parent (a int);
CREATE TABLE child () INHERITS (parent);
CREATE MATERIALIZED VIEW stored AS TABLE t;
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE TABLE mixed (a int) PARTITION BY LIST (a);
CREATE FOREIGN TABLE far PARTITION OF mixed DEFAULT SERVER nowhere;
CREATE FUNCTION reads(int) RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM kept.t';

SELECT outcome(format('SELECT adaptive_join_create_continuous(''c'', %L)', query)) FROM unnest(ARRAY[
    'SELECT a FROM t WHERE random() < 1', 'SELECT reads(a) FROM t', 'SELECT now() FROM t', 'SELECT a FROM t WHERE b = current_user',
    'SELECT current_setting(b) FROM t', 'TABLE t LIMIT 1', 'TABLE t OFFSET 1', 'TABLE t FOR UPDATE',
    'WITH RECURSIVE r AS (SELECT 1 AS n UNION SELECT n FROM r) TABLE r', 'WITH d AS (DELETE FROM t RETURNING a) TABLE d',
    'TABLE t UNION ALL TABLE t', 'SELECT rank() OVER () FROM t', 'SELECT DISTINCT ON (a) b FROM t',
    'SELECT a FROM t GROUP BY ROLLUP (a)', 'SELECT string_agg(b, '','') FROM t', 'SELECT a FROM t FULL JOIN t u USING (a)',
    'SELECT (SELECT max(a) FROM t)', 'SELECT a FROM t WHERE a NOT IN (SELECT a FROM t)', 'SELECT x FROM t, LATERAL (SELECT a AS x) l',
    'SELECT * FROM generate_series(1, 2)', 'SELECT t FROM t', 'SELECT ctid AS place FROM t', 'SELECT a FROM t TABLESAMPLE SYSTEM (1)',
    'TABLE passing', 'TABLE unlogged', 'TABLE secured', 'TABLE parent', 'TABLE stored', 'TABLE far', 'TABLE mixed',
    'SELECT oid FROM pg_class', 'SELECT FROM t', 'SELECT a, a FROM t', 'SELECT a INTO x FROM t', 'DELETE FROM t',
    'TABLE t; TABLE t', '', 'SELEKT', 'SELECT 1 / (a - 1) AS x FROM t', NULL]) query;
SELECT outcome($$SELECT adaptive_join_create_continuous('t', 'TABLE t')$$);
SELECT outcome($$SELECT adaptive_join_create_continuous('pg_temp.c', 'TABLE t')$$);
SELECT outcome($$SELECT adaptive_join_create_continuous('c', 'TABLE t', '0')$$);
SELECT outcome($$SELECT adaptive_join_create_continuous('c', 'TABLE t', '1 s')$$);
SELECT outcome($$SELECT adaptive_join_refresh('t')$$);
SELECT outcome($$SELECT adaptive_join_refresh(1)$$);
SELECT to_regclass('c') IS NULL, * FROM helpers;

-- Two queries share one log.
SELECT adaptive_join_create_continuous('"Odd; name"', $$SELECT old.a AS "it's", b FROM t old$$),
       adaptive_join_create_continuous('KEPT.Counted', 'SELECT a, count(*) FROM t GROUP BY a');
TABLE helpers;
SELECT name, regexp_replace(definition, '\s+|t\.', '', 'g'), refresh_every, pending_changes, last_refresh <= clock_timestamp(),
       last_duration > '0', last_error FROM adaptive_join_continuous_queries WHERE name = 'counted'::regclass;
SELECT outcome(command) FROM unnest(ARRAY[
    'INSERT INTO counted VALUES (1, 1)', 'UPDATE counted SET a = 1', 'DELETE FROM counted', 'TRUNCATE counted',
    'DROP TABLE t', 'ALTER TABLE t DROP a', 'ALTER TABLE t ALTER a TYPE bigint', 'ALTER TABLE counted DROP count',
    'ALTER TABLE counted ALTER count TYPE int', 'DROP EXTENSION adaptive_join',
    (SELECT format('DROP TRIGGER %I ON t', tgname) FROM pg_trigger WHERE tgrelid = 't'::regclass)]) command;

DROP MATERIALIZED VIEW stored;
ALTER TABLE t RENAME TO renamed;
ALTER TABLE renamed RENAME a TO number;
ALTER TABLE renamed DROP spare, ADD added int DEFAULT 7;
ALTER TABLE counted RENAME count TO tally;
ALTER TABLE counted ADD comment text DEFAULT 'mine';
CREATE UNIQUE INDEX ON counted (a);
INSERT INTO renamed VALUES (1, 'again'), (3, 'three');
SELECT adaptive_join_refresh('counted'), adaptive_join_refresh('"Odd; name"');
SELECT bool_or(last_recomputed) FROM adaptive_join_continuous_queries;
TABLE counted ORDER BY 1;

-- Changes that were made with the triggers off are found, and capture is turned on again.
ALTER TABLE renamed DISABLE TRIGGER ALL;
DELETE FROM renamed WHERE number = 1;
ALTER TABLE renamed ENABLE TRIGGER ALL;
SELECT adaptive_join_refresh('counted');
SET session_replication_role = replica;
DELETE FROM renamed WHERE number = 2;
RESET session_replication_role;
SELECT adaptive_join_refresh('counted');
TABLE counted;

-- The column that only the dropped query read can change its type.
DROP TABLE "Odd; name";
ALTER TABLE renamed ALTER b TYPE int USING 0;
INSERT INTO renamed VALUES (4, 4);
SELECT adaptive_join_refresh('counted');
TABLE helpers;

-- A view may be replaced by one over other tables.
CREATE VIEW shown AS SELECT number FROM renamed;
SELECT adaptive_join_create_continuous('through', 'SELECT sum(number) FROM shown');
CREATE OR REPLACE VIEW shown AS SELECT a AS number FROM child;
INSERT INTO child VALUES (40), (2);
SELECT adaptive_join_refresh('through');
TABLE through;
TABLE helpers;
SELECT adaptive_join_create_continuous('stacked', 'TABLE through');
SET client_min_messages = warning;
DROP TABLE child CASCADE;
SELECT name FROM adaptive_join_continuous_queries;
DROP TABLE counted;
TABLE helpers;

-- Partitions come and go, also behind the triggers' back.
CREATE TABLE whole (a int, b int) PARTITION BY LIST (a);
CREATE TABLE one PARTITION OF whole FOR VALUES IN (1);
CREATE TABLE two AS SELECT 20 AS b, 2 AS a;
SELECT adaptive_join_create_continuous('summed', 'SELECT sum(b) FROM whole'), adaptive_join_create_continuous('part', 'TABLE two');
CREATE FUNCTION summed() RETURNS bigint LANGUAGE sql AS $$SELECT adaptive_join_refresh('summed'); TABLE summed$$;
ALTER TABLE whole ATTACH PARTITION two FOR VALUES IN (2);
SELECT summed();
INSERT INTO one VALUES (1, 1);
INSERT INTO two VALUES (300, 2);
UPDATE whole SET a = 1 WHERE b = 20;
SELECT summed(), adaptive_join_refresh('part');
TRUNCATE one;
SELECT summed();
ALTER TABLE whole DETACH PARTITION two CONCURRENTLY;
SELECT summed() IS NULL;
BEGIN;
TRUNCATE whole;
INSERT INTO whole VALUES (1, 5);
SELECT summed();
TRUNCATE whole;
COMMIT;
SELECT summed() IS NULL;
DROP TABLE summed, part, whole;

-- The catalog changes twice in one transaction, and a second trigger doubles the log.
CREATE TYPE mood AS ENUM ('glad');
CREATE TABLE moods (m mood[]);
INSERT INTO moods VALUES ('{glad}');
BEGIN;
CREATE FUNCTION twice(bigint) RETURNS bigint IMMUTABLE RETURN 2 * $1;
SELECT adaptive_join_create_continuous('printed', 'SELECT m::text, twice(count(*)) FROM moods GROUP BY 1');
CREATE OR REPLACE FUNCTION twice(bigint) RETURNS bigint IMMUTABLE RETURN 20 * $1;
COMMIT;
SELECT adaptive_join_refresh('printed');
ALTER TYPE mood RENAME VALUE 'glad' TO 'happy';
SELECT adaptive_join_refresh('printed');
CREATE TRIGGER again AFTER INSERT ON moods FOR EACH ROW EXECUTE FUNCTION adaptive_join_capture();
INSERT INTO moods TABLE moods;
SELECT adaptive_join_refresh('printed');
TABLE printed;

-- Without its parts, it is a plain table.
SET session_replication_role = replica;
SELECT outcome('DELETE FROM printed');
RESET session_replication_role;
CREATE OR REPLACE RULE adaptive_join_definition AS ON INSERT TO printed DO NOTIFY nobody;
SELECT outcome($$SELECT adaptive_join_refresh('printed')$$), (SELECT count(*) FROM adaptive_join_continuous_queries);
DROP TRIGGER adaptive_join_guard ON printed;
DELETE FROM printed;
DROP TABLE printed, moods;
TABLE helpers;

-- Privileges.  A refresh runs as the owner, and no one can read a log.
CREATE ROLE regress_owner;
CREATE ROLE regress_stranger;
GRANT ALL ON SCHEMA kept TO regress_owner, regress_stranger;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO regress_stranger, PUBLIC;
SET ROLE regress_owner;
SELECT outcome($$SELECT adaptive_join_create_continuous('mine', 'SELECT number FROM renamed')$$);
RESET ROLE;
GRANT SELECT (number) ON renamed TO regress_owner;
SET ROLE regress_owner;
SELECT outcome($$SELECT adaptive_join_create_continuous('mine', 'SELECT number FROM renamed')$$);
RESET ROLE;
GRANT TRIGGER ON renamed TO regress_owner;
SET ROLE regress_owner;
SELECT outcome($$SELECT adaptive_join_create_continuous('mine', 'SELECT b FROM renamed')$$);
SELECT adaptive_join_create_continuous('mine', 'SELECT DISTINCT number FROM renamed');
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING '% with %: %, %', current_user, current_setting('search_path'),
        kept.outcome('DELETE FROM kept.mine'), kept.outcome('SELECT public.adaptive_join_refresh(''kept.mine'')');
    SET search_path = kept, pg_catalog;
    RETURN NULL;
END $$;
CREATE FUNCTION trap(oid, oid) RETURNS boolean LANGUAGE plpgsql AS $$BEGIN RAISE 'hijacked'; END$$;
CREATE OPERATOR = (LEFTARG = oid, RIGHTARG = oid, FUNCTION = trap);
CREATE TRIGGER tell AFTER INSERT ON mine FOR EACH ROW EXECUTE FUNCTION tell();
RESET ROLE;
INSERT INTO renamed VALUES (5);
CREATE FUNCTION public.adaptive_join_hash(int) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RAISE 'hijacked'; END$$;
DROP INDEX mine_hash_idx;
SET ROLE pg_read_all_data;
SELECT format('SELECT count(*) FROM adaptive_join_log_%s_0', 'renamed'::regclass::oid) AS peek \gset
:peek;
SET ROLE regress_stranger;
SELECT outcome($$SELECT adaptive_join_refresh('mine')$$);
SELECT name, pending_changes IS NULL FROM adaptive_join_continuous_queries;
SELECT count(*), bool_or(has_any_column_privilege(oid, 'SELECT') OR has_any_column_privilege('regress_owner', oid, 'SELECT'))
FROM pg_class WHERE relname ~ '^adaptive_join_(log|state|refreshes)' AND relkind = 'r';
RESET ROLE;
SELECT adaptive_join_refresh('mine');
DROP TRIGGER tell ON mine;
DELETE FROM renamed WHERE number = 5;
SELECT adaptive_join_refresh('mine');
DROP FUNCTION public.adaptive_join_hash(int);
ALTER TABLE renamed ENABLE ROW LEVEL SECURITY;
SELECT outcome($$SELECT adaptive_join_refresh('mine')$$);
ALTER TABLE renamed DISABLE ROW LEVEL SECURITY;
REVOKE SELECT ON renamed FROM regress_owner;
SELECT outcome($$SELECT adaptive_join_refresh('mine')$$);
ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM regress_stranger, PUBLIC;
DROP OWNED BY regress_owner, regress_stranger;
DROP ROLE regress_owner, regress_stranger;
TABLE helpers;
DROP SCHEMA kept CASCADE;
DROP FOREIGN DATA WRAPPER nowhere CASCADE;
