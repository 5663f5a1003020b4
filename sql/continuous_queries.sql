-- What a continuous query can compute.  Each check compares it with stock's answer, as text.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA continuous;
SET search_path = continuous, public;
SET adaptive_join.enabled = force;

CREATE TABLE definitions (name text, query text);
CREATE FUNCTION make(name text, query text) RETURNS bigint LANGUAGE sql AS $$
    INSERT INTO definitions VALUES (name, query);
    SELECT adaptive_join_create_continuous(name, query)
$$;

-- Refreshes them all.  Lists the rows written, with a star if it took recomputing.
CREATE FUNCTION refresh_all() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    d definitions;
    written bigint;
    report text[];
BEGIN
    FOR d IN SELECT * FROM definitions WHERE to_regclass(name) IS NOT NULL ORDER BY name COLLATE "C" LOOP
        written := adaptive_join_refresh(d.name);
        IF stock_rows('TABLE ' || d.name) <> stock_rows(d.query) THEN
            RAISE '% has %, not %', d.name, stock_rows('TABLE ' || d.name), stock_rows(d.query);
        END IF;
        report := report || (d.name || ' ' || written || (
            SELECT CASE WHEN last_recomputed THEN '*' ELSE '' END
            FROM adaptive_join_continuous_queries WHERE name = d.name::regclass));
    END LOOP;
    RETURN array_to_string(report, ', ');
END $$;

CREATE DOMAIN label AS text NOT NULL;
CREATE TABLE towns (id int PRIMARY KEY, name label, notes json);
CREATE TABLE people (id int PRIMARY KEY, town int REFERENCES towns ON DELETE CASCADE, age int, unread text);
INSERT INTO towns SELECT i, 'town ' || i, '{}' FROM generate_series(1, 4) i;
INSERT INTO people SELECT i, 1 + i % 3, 20 + i FROM generate_series(1, 9) i;
CREATE VIEW sizes AS SELECT town, count(*) AS size FROM people GROUP BY town;

SELECT make('joined', 'select p.ID, t.name, notes /* json has no equality */ FROM people p JOIN towns t ON t.id = p.town; -- end'),
       make('older', 'SELECT a.id, b.id AS than FROM people a JOIN people b ON a.town = b.town AND a.age > b.age'),
       make('padded', 'SELECT p.id, t.name FROM people p LEFT JOIN towns t ON t.id = p.town AND t.id > 1'),
       make('empty', 'SELECT id FROM towns t WHERE NOT EXISTS (SELECT FROM people WHERE town = t.id)'),
       make('marked', 'SELECT id, EXISTS (SELECT 1 FROM people WHERE town = t.id AND age > 28 LIMIT 1) FROM towns t'),
       make('different', 'SELECT DISTINCT town FROM people ORDER BY 1'),
       make('grouped', 'SELECT t.id, name, count(p.id), avg(age), min(age), max(age) FROM towns t LEFT JOIN people p ON town = t.id GROUP BY t.id HAVING count(*) < 5'),
       make('viewed', 'WITH s AS (TABLE sizes) SELECT size, count(*) FROM s JOIN towns ON id = town GROUP BY size'),
       make('total', 'SELECT count(*), sum(age) AS sum, count(DISTINCT town) AS towns FROM people'),
       make('dependent', 'SELECT t.id, t.notes, count(DISTINCT age) AS ages, sum(DISTINCT p.id % 2) FROM towns t JOIN people p ON town = t.id GROUP BY t.id'),
       make('collated', 'SELECT * FROM (SELECT name COLLATE "C" FROM towns) t WHERE name < ''town 3'' COLLATE "POSIX"'),
       make('divided', 'SELECT id FROM towns t WHERE NOT EXISTS (SELECT FROM sizes s WHERE NOT EXISTS (SELECT FROM people WHERE town = t.id AND id % 3 = s.town % 3))');
\d grouped
\d padded
SELECT refresh_all();
UPDATE people SET unread = 'not logged';
UPDATE people SET age = 50 WHERE id = 1;
SELECT DISTINCT pending_changes FROM adaptive_join_continuous_queries;
SELECT refresh_all();
COPY people (id, town, age) FROM stdin;
10	4	30
11	\N	\N
\.
SELECT refresh_all();
DELETE FROM towns WHERE id = 2;
SELECT refresh_all();
BEGIN;
INSERT INTO people VALUES (12, 1, 99);
SELECT refresh_all();
SAVEPOINT s;
DELETE FROM people;
SELECT refresh_all();
ROLLBACK TO s;
INSERT INTO people VALUES (12, 1, 0) ON CONFLICT (id) DO UPDATE SET age = 1;
COMMIT;
SELECT refresh_all();
TRUNCATE people;
SELECT refresh_all();
DROP TABLE towns, people CASCADE;

-- Scales, spellings, and numbers that cannot be taken out of a sum.
CREATE TABLE amounts (id int, key numeric, n numeric, f float8, r real, span interval, cash money);
INSERT INTO amounts VALUES (1, 1.0, 1.5, 1e20, 1, '1 day', 1), (2, 1.00, 2.125, 1, 2, '1 month', 2),
    (3, 2, 'NaN', 'Infinity', 3, '-2 hours', 3), (4, 2, 7, 2, 4, NULL, NULL), (5, NULL, 'Infinity', 3, 5, '1 s', 5);
SELECT make('sums', 'SELECT sum(n) AS n, avg(n) AS a, sum(f) AS f, avg(r) AS r, avg(span) AS span, sum(cash) AS cash FROM amounts'),
       make('keyed', 'SELECT key, sum(n::numeric(9, 1)), max(key) FROM amounts WHERE id < 5 GROUP BY key');
DELETE FROM amounts WHERE id IN (1, 3);
SELECT refresh_all();
DELETE FROM amounts WHERE id IN (2, 5);
SELECT refresh_all();
TABLE sums;

-- Rows that never existed together would divide by zero.
CREATE TABLE tops AS SELECT 1 AS a;
CREATE TABLE bottoms AS SELECT 2 AS b;
SELECT make('ratios', 'SELECT 10 / (a - b) AS ratio FROM tops, bottoms');
UPDATE tops SET a = 2;
UPDATE bottoms SET b = 1;
SELECT refresh_all();
UPDATE tops SET a = 1;
SELECT adaptive_join_refresh('ratios');
TABLE ratios;
DROP TABLE amounts, tops, bottoms CASCADE;

-- A window's rows leave as the clock moves.  One that is not due yet comes in.
CREATE TABLE events (id int, at timestamptz);
SELECT make('recent', $$SELECT id FROM events WHERE at > now() - interval '1 hour' AND at <= CURRENT_TIMESTAMP$$);
BEGIN;
INSERT INTO events VALUES (1, now() - interval '1 hour' + interval '1 microsecond'), (2, now()), (3, now() + interval '1 microsecond');
SELECT refresh_all();
COMMIT;
SELECT refresh_all();
SELECT array_agg(id ORDER BY id) FROM recent;

-- The creator's time zone holds, whoever refreshes.
SET TimeZone = 'Asia/Tokyo';
SELECT adaptive_join_create_continuous('days', $$SELECT to_char(at, 'YYYY-MM-DD') FROM events WHERE id = 4$$);
SET TimeZone = 'UTC';
INSERT INTO events VALUES (4, '2020-01-01 20:00');
SELECT adaptive_join_refresh('days');
TABLE days;
DROP TABLE events CASCADE;

-- Standing predicates.  Their copy keeps its file when the query is recomputed.
CREATE TABLE wishes (id int, symbol text, low numeric, high numeric);
CREATE TABLE ticks (symbol text, price float8);
INSERT INTO wishes SELECT i, 's' || i % 3, i, i + power(3, i % 7) FROM generate_series(1, 300) i;
INSERT INTO wishes VALUES (0, 's1', '-Infinity', 'NaN'), (0, 's1', 5, NULL), (0, 's1', 9, 2), (0, 's1', 1e-99, 1e99);
SELECT make('alerts', 'SELECT id, price FROM ticks t JOIN wishes w ON w.symbol = t.symbol AND price BETWEEN low AND high');
CREATE VIEW copies AS SELECT relname, pg_stat_get_xact_numscans(oid) AS scans FROM pg_class WHERE relname ~ '^adaptive_join_state.*_c\d+_idx';
INSERT INTO ticks VALUES ('s1', 7), ('s2', 250.5), ('s1', 'NaN'), ('s1', '-Infinity'), ('s0', NULL), (NULL, 4);
BEGIN;
SELECT refresh_all();
SELECT scans > 0 FROM copies;
COMMIT;
UPDATE wishes SET high = high + 100 WHERE id % 50 = 0;
DELETE FROM wishes WHERE id < 5;
INSERT INTO ticks VALUES ('s2', 130);
SELECT refresh_all();
SELECT format('SELECT max(xmin::text::bigint) FROM %s', oid::regclass) AS newest FROM pg_class WHERE relname ~ '^adaptive_join_state.*\d$' \gset
:newest \gset
TRUNCATE ticks;
SELECT refresh_all();
SELECT (:newest) = :max;
DROP TABLE wishes, ticks CASCADE;

-- More changed inputs than terms are split for.
CREATE TABLE links AS SELECT i AS id, i % 10 + 1 AS next FROM generate_series(1, 10) i;
SELECT make('paths', 'SELECT a.id, f.next FROM links a JOIN links b ON b.id = a.next JOIN links c ON c.id = b.next
    JOIN links d ON d.id = c.next JOIN links e ON e.id = d.next JOIN links f ON f.id = e.next');
UPDATE links SET next = 3 WHERE id IN (5, 9);
SELECT refresh_all();

-- A refresh in the middle of a statement sees rows that are not logged yet.
WITH added AS (INSERT INTO links VALUES (11, 1) RETURNING id) SELECT adaptive_join_refresh('paths') FROM added;
SELECT refresh_all();
SELECT refresh_all();

-- One query over another, and an update for each group that changes.
SELECT make('reached', 'SELECT next, count(*) FROM paths GROUP BY next');
CREATE TABLE seen (what text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO continuous.seen VALUES (format('%s %s %s', TG_OP, OLD, NEW)); RETURN NULL; END $$;
CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON reached FOR EACH ROW EXECUTE FUNCTION note();
INSERT INTO links VALUES (12, 1);
SELECT refresh_all();
TABLE seen;

DROP SCHEMA continuous CASCADE;
SELECT count(*) FROM adaptive_join_continuous_queries;
