LOAD 'adaptive_join';
-- Joins that write or lock rows. The isolation tests cover concurrent updates.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA dml;
SET search_path = dml, public;

CREATE TABLE target (id int PRIMARY KEY, x int, note text);
INSERT INTO target SELECT i, i % 30, 'n' || i FROM generate_series(1, 60) i;
CREATE TABLE parted (id int, x int, note text) PARTITION BY RANGE (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES FROM (0) TO (30);
CREATE TABLE parted_1 (note text, x int, id int);
ALTER TABLE parted ATTACH PARTITION parted_1 DEFAULT;
INSERT INTO parted TABLE target;
CREATE INDEX ON parted (id);
CREATE TABLE parent (LIKE target);
CREATE TABLE heir (extra int DEFAULT 7) INHERITS (parent);
INSERT INTO parent SELECT * FROM target WHERE id % 3 = 0;
INSERT INTO heir SELECT * FROM target WHERE id % 3 > 0;
CREATE TABLE b AS SELECT i * 2 AS id, i % 25 AS x, nullif(i % 5, 0) AS y FROM generate_series(1, 40) i;
CREATE TABLE c AS SELECT i AS id, i * 3 % 20 AS x FROM generate_series(1, 20) i;
CREATE INDEX ON b (id);
CREATE TABLE audit (entry text);
ANALYZE target, parted, parent, heir, b, c;

-- How many rows a statement affects, what it returns, the table afterwards, and
-- what triggers recorded. The statement is then undone.
CREATE FUNCTION effect_of(statement text, changed text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    effect text[];
    n bigint;
BEGIN
    IF statement ~ '^MERGE' THEN
        EXECUTE statement;
        GET DIAGNOSTICS n = ROW_COUNT;
    ELSE
        effect := rows_of(statement);
        n := cardinality(effect);
    END IF;
    effect := ARRAY[n::text] || effect ||
        rows_of(format('SELECT tableoid::regclass, * FROM %s', changed)) || rows_of('TABLE audit');
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    RETURN effect;
END $$;

-- Returns the number of rows affected, provided that an eddy runs and every
-- trial has stock's effect. The statement's target is written as "@".
CREATE FUNCTION same_effect(template text, changed text) RETURNS int LANGUAGE plpgsql
SET adaptive_join.enabled = off SET adaptive_join.routing = cost
SET adaptive_join.seed = 1 SET adaptive_join.batch_size = 1024
SET adaptive_join.stock_budget = -1 AS $$
DECLARE
    statement text := replace(template, '@', changed);
    expected text[] := effect_of(statement, changed);
    trial trials;
BEGIN
    -- As text, because core's JSON for a MERGE into several tables is invalid.
    PERFORM set_config('adaptive_join.enabled', 'force', true);
    IF effect_of('EXPLAIN (ANALYZE, COSTS OFF) ' || statement, changed)::text !~ '\(Eddy\) \(actual' THEN
        RAISE 'no eddy ran' USING DETAIL = statement;
    END IF;
    FOR trial IN TABLE trials LOOP
        PERFORM begin_trial(trial);
        PERFORM assert_same_rows(effect_of(statement, changed), expected);
    END LOOP;
    RETURN expected[1];
END $$;

CREATE FUNCTION on_each_target(template text) RETURNS int[] LANGUAGE sql
RETURN ARRAY(SELECT same_effect(template, changed) FROM unnest('{target,parted,parent}'::text[]) changed);

-- UPDATE, where a row with several partners changes once
SELECT on_each_target('UPDATE @ t SET x = b.y, note = note || b.x FROM b WHERE b.id = t.id RETURNING t.*, b.*');
SELECT on_each_target('UPDATE @ t SET x = t.x + 1 FROM b WHERE b.x = t.x RETURNING t.*');
SELECT on_each_target('UPDATE @ t SET x = c.id FROM b LEFT JOIN c USING (x) WHERE b.id = t.id RETURNING t.*, c');
SELECT on_each_target('UPDATE @ t SET x = u.x FROM @ u WHERE u.id = t.id + 1 RETURNING t.*');
SELECT on_each_target('UPDATE @ t SET (x, note) = (SELECT b.y, t.note || b.id) FROM b
    WHERE b.id = t.id RETURNING t.*');

-- Sources that are not tables
SELECT on_each_target($$UPDATE @ t SET note = v.note FROM (VALUES (1, 'one'), (50, NULL), (99, 'none')) v (id, note)
    WHERE v.id = t.id RETURNING *$$);
SELECT on_each_target('UPDATE @ t SET note = s.n FROM (SELECT x, count(*) AS n FROM b GROUP BY x) s
    WHERE s.x = t.x RETURNING *');
SELECT on_each_target('UPDATE @ t SET x = g FROM generate_series(20, 40) g WHERE g = t.id RETURNING *');

-- A row that moves to another partition is not met again.
SELECT same_effect('UPDATE @ t SET id = (t.id + 30) % 60 FROM b WHERE b.id = t.id RETURNING t.*', 'parted');

-- DELETE
SELECT on_each_target('DELETE FROM @ t USING b, c WHERE b.id = t.id AND c.x = b.x RETURNING t.*, c.id');
SELECT on_each_target('DELETE FROM @ t WHERE EXISTS (SELECT FROM b WHERE b.x = t.x) RETURNING *');
SELECT on_each_target('DELETE FROM @ t WHERE NOT EXISTS (SELECT FROM b WHERE b.id = t.id) RETURNING *');
SELECT on_each_target('DELETE FROM @ t WHERE EXISTS (SELECT FROM @ u WHERE u.x = t.x AND u.id < t.id) RETURNING *');

-- INSERT does not read its own rows.
SELECT on_each_target('INSERT INTO @ SELECT t.id + 100, b.y FROM @ t LEFT JOIN b USING (id) RETURNING *');
SELECT same_effect('INSERT INTO @ SELECT b.id, c.id FROM b LEFT JOIN c USING (x)
    ON CONFLICT (id) DO UPDATE SET x = excluded.x RETURNING *', 'target');

-- MERGE
SELECT on_each_target('MERGE INTO @ t USING b ON b.id = t.id WHEN MATCHED THEN UPDATE SET x = b.y');
SELECT on_each_target('MERGE INTO @ t USING b ON b.id = t.id WHEN MATCHED AND b.y > 2 THEN DELETE
    WHEN MATCHED THEN UPDATE SET id = t.id + 201 WHEN NOT MATCHED THEN INSERT VALUES (b.id, b.y)');
SELECT on_each_target('MERGE INTO @ t USING (VALUES (1, 5), (99, 6)) v (id, x) ON v.id = t.id
    WHEN MATCHED THEN UPDATE SET x = v.x WHEN NOT MATCHED THEN INSERT VALUES (v.id, v.x)');

-- A statement inside WITH
SELECT on_each_target('WITH gone AS (DELETE FROM @ t USING b WHERE b.id = t.id RETURNING t.*) SELECT * FROM gone');

-- Triggers fire once for each row, and may skip it.
CREATE FUNCTION record_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit VALUES (concat_ws(' ', TG_WHEN, TG_OP, OLD, NEW));
    RETURN CASE WHEN OLD.id % 3 = 0 THEN NULL WHEN TG_OP = 'DELETE' THEN OLD ELSE NEW END;
END $$;
BEGIN;
CREATE TRIGGER early BEFORE UPDATE OR DELETE ON target FOR EACH ROW EXECUTE FUNCTION record_change();
CREATE TRIGGER late AFTER UPDATE OR DELETE ON target FOR EACH ROW EXECUTE FUNCTION record_change();
CREATE TRIGGER late AFTER INSERT OR UPDATE OR DELETE ON parted FOR EACH ROW EXECUTE FUNCTION record_change();
SELECT on_each_target('UPDATE @ t SET id = t.id + 100 FROM b WHERE b.id = t.id RETURNING t.*');
SELECT on_each_target('DELETE FROM @ t WHERE x IN (SELECT x FROM c) RETURNING *');
ROLLBACK;

-- A view with a check option
CREATE VIEW low AS SELECT * FROM target WHERE x < 10 WITH CHECK OPTION;
\set statement 'UPDATE low SET x = 10 FROM b WHERE b.id = low.id RETURNING 1'
SELECT eddies_planned(:'statement'), fails_like_stock(:'statement');

-- Row locks
SELECT on_each_target('SELECT * FROM @ t JOIN b USING (x) FOR UPDATE');
SELECT on_each_target('SELECT * FROM @ t LEFT JOIN b USING (id) FOR NO KEY UPDATE OF t');
SELECT on_each_target('SELECT * FROM @ t JOIN (VALUES (1), (50)) v (id) USING (id) FOR SHARE OF t');
SELECT on_each_target('SELECT * FROM @ t WHERE x IN (SELECT x FROM b) ORDER BY id LIMIT 5 FOR UPDATE SKIP LOCKED');

-- Only the rows that are returned get locked, however far the eddy has read.
SET adaptive_join.enabled = force;
CREATE TABLE queue AS SELECT i AS id, i % 30 AS x FROM generate_series(1, 1000) i;
CREATE INDEX ON queue (id);
ANALYZE queue;
SELECT eddies_run('SELECT * FROM queue JOIN c USING (x) ORDER BY queue.id LIMIT 3 FOR UPDATE OF queue');
SELECT id FROM queue WHERE xmax <> '0' ORDER BY id;

-- WHERE CURRENT OF finds the row that the cursor has locked.
CREATE FUNCTION mark_through_cursor(query text, changed text) RETURNS SETOF int LANGUAGE plpgsql AS $$
DECLARE
    locked refcursor := 'locked';
    id int;
BEGIN
    OPEN locked FOR EXECUTE query;
    LOOP
        FETCH locked INTO id;
        EXIT WHEN NOT FOUND;
        EXECUTE format('UPDATE %I SET x = -$1 WHERE CURRENT OF locked', changed) USING id;
        RETURN NEXT id;
    END LOOP;
    CLOSE locked;
END $$;
SELECT changed, eddies_planned('DECLARE locked CURSOR FOR ' || query), assert_same_rows(
    effect_of(format('SELECT mark_through_cursor(%L, %L)', query, changed), changed),
    effect_of(format('UPDATE %I SET x = -id WHERE id %% 10 = 2 RETURNING id', changed), changed))
FROM unnest('{target,parted,parent}'::text[]) changed,
     format('SELECT t.id FROM %I t JOIN b USING (id) WHERE b.y = 1 FOR UPDATE OF t', changed) query;

-- Core marks the columns of a view with triggers in a way that only its own joins accept.
CREATE VIEW fenced AS SELECT *, 'fixed' AS extra FROM target WHERE id > 0 OFFSET 0;
CREATE VIEW above_fence AS SELECT *, 'fixed' AS more FROM fenced WHERE id < 100;
CREATE FUNCTION accept() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER accept INSTEAD OF INSERT OR UPDATE ON fenced FOR EACH ROW EXECUTE FUNCTION accept();
SET adaptive_join.enabled = force;
DO $$ BEGIN
    IF current_setting('server_version_num')::int >= 170000 THEN
        EXECUTE 'MERGE INTO above_fence t USING c ON t.id = c.id
            WHEN MATCHED THEN UPDATE SET x = c.x WHEN NOT MATCHED THEN INSERT VALUES (c.id, c.x)';
    END IF;
END $$;

SET client_min_messages = warning;
DROP SCHEMA dml CASCADE;
