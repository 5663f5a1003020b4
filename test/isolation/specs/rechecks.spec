# Under READ COMMITTED, a statement that waits for a concurrent change then rechecks
# the row's new version. Each case runs with stock and then with the eddy, and the
# two outputs must be the same.

setup
{
    CREATE TABLE plain (id int PRIMARY KEY, k int, amount int);
    INSERT INTO plain SELECT i, i, 100 FROM generate_series(1, 500) i;
    CREATE TABLE parted (id int, k int, amount int) PARTITION BY RANGE (id);
    CREATE TABLE parted_0 PARTITION OF parted FOR VALUES FROM (0) TO (3);
    CREATE TABLE parted_1 (amount int, k int, id int);
    ALTER TABLE parted ATTACH PARTITION parted_1 DEFAULT;
    INSERT INTO parted TABLE plain;
    CREATE INDEX ON parted (k);
    CREATE TABLE rates AS SELECT i AS k, i * 10 AS rate FROM generate_series(1, 6) i;
    CREATE TABLE others AS SELECT i AS k FROM generate_series(7, 500) i;
    ANALYZE plain, parted, rates, others;

    -- A statement's rows, provided that it has an eddy exactly when one is forced.
    CREATE FUNCTION run(statement text) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        plan text;
        result text[];
        r record;
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || statement INTO plan;
        IF (plan LIKE '%"Eddy"%') <> (current_setting('adaptive_join.enabled') = 'force') THEN
            RAISE 'wrong plan: %', plan;
        END IF;
        IF statement ~ '^MERGE' THEN
            EXECUTE statement;
            statement := 'SELECT * FROM plain WHERE id < 7 OR id > 500';
        END IF;
        FOR r IN EXECUTE statement LOOP
            result := result || r::text;
        END LOOP;
        RETURN (SELECT string_agg(item, ' ' ORDER BY item) FROM unnest(result) item);
    END $$;
}

teardown { DROP TABLE plain, parted, rates, others; DROP FUNCTION run; }

# Row 1 still qualifies, 2 fails a filter, 3 gets another partner, 4 loses its
# partner, 5 goes and 6 is untouched.
session writer
setup { BEGIN; }
step change
{
    UPDATE plain SET amount = CASE id WHEN 1 THEN 200 WHEN 2 THEN -1 ELSE amount END,
                     k = CASE id WHEN 3 THEN 6 WHEN 4 THEN 99 ELSE k END WHERE id <= 4;
    DELETE FROM plain WHERE id = 5;
}
step change_parted
{
    UPDATE parted SET amount = CASE id WHEN 1 THEN 200 WHEN 2 THEN -1 ELSE amount END,
                      k = CASE id WHEN 3 THEN 6 WHEN 4 THEN 99 ELSE k END WHERE id <= 4;
    DELETE FROM parted WHERE id = 5;
}
step move_row     { UPDATE parted SET id = 1000 WHERE id = 1; }
step change_rates { UPDATE rates SET rate = 0, k = k + (k = 2)::int WHERE k <= 2; }
step commit       { COMMIT; }

session waiter
setup { LOAD 'adaptive_join'; SET adaptive_join.seed = 1; SET random_page_cost = 1.1; }
step stock { SET adaptive_join.enabled = off; }
step eddy  { SET adaptive_join.enabled = force; }
step update_from
{
    SELECT run('UPDATE plain t SET amount = amount + rate FROM rates r WHERE r.k = t.k AND
        amount > 0 RETURNING t.*');
}
step update_values
{
    SELECT run('UPDATE plain t SET amount = amount + n FROM (VALUES (1, 1), (3, 3), (5, 5), (6,
        6)) v (k, n) WHERE v.k = t.k RETURNING t.*');
}
step update_grouped
{
    SELECT run('UPDATE plain t SET amount = amount + n FROM (SELECT k, sum(rate) AS n FROM rates
        GROUP BY k) s WHERE s.k = t.k RETURNING t.*');
}
step delete_exists
{
    SELECT run('DELETE FROM plain t WHERE amount > 0 AND EXISTS (SELECT FROM rates r WHERE r.k =
        t.k AND r.rate < t.amount + 1000) RETURNING *');
}
step delete_not_exists
{
    SELECT run('DELETE FROM plain t WHERE amount > 0 AND NOT EXISTS (SELECT FROM others o WHERE
        o.k = t.k) RETURNING *');
}
step merge
{
    SELECT run('MERGE INTO plain t USING rates r ON r.k = t.k WHEN MATCHED THEN UPDATE SET
        amount = amount + rate WHEN NOT MATCHED THEN INSERT VALUES (500 + r.k, r.k, 0)');
}
step lock_left
{
    SELECT run('SELECT t.*, rate FROM plain t LEFT JOIN rates r ON r.k = t.k AND r.k > 1 WHERE
        id < 8 FOR UPDATE OF t');
}
step lock_both
{
    SELECT run('SELECT id, amount, rate FROM plain t JOIN rates r USING (k) FOR UPDATE');
}
step lock_first
{
    SELECT run('SELECT id, amount, rate FROM plain t JOIN rates r ON r.k = t.k % 6 + 1 WHERE
        amount > 0 ORDER BY id LIMIT 3 FOR UPDATE OF t');
}
step skip_locked
{
    SELECT run('SELECT id, amount, rate FROM plain t JOIN rates r ON r.k = t.k % 6 + 1 WHERE
        amount > 0 ORDER BY id LIMIT 3 FOR UPDATE OF t SKIP LOCKED');
}
step update_parted
{
    SELECT run('UPDATE parted t SET amount = amount + rate FROM rates r WHERE r.k = t.k AND
        amount > 0 RETURNING t.*');
}
step lock_parted
{
    SELECT run('SELECT id, amount, rate FROM parted t JOIN rates r USING (k) FOR UPDATE OF t');
}

permutation stock change update_from commit
permutation eddy change update_from commit

permutation stock change update_values commit
permutation eddy change update_values commit

permutation stock change update_grouped commit
permutation eddy change update_grouped commit

permutation stock change delete_exists commit
permutation eddy change delete_exists commit

permutation stock change delete_not_exists commit
permutation eddy change delete_not_exists commit

permutation stock change merge commit
permutation eddy change merge commit

permutation stock change lock_left commit
permutation eddy change lock_left commit

permutation stock change_rates lock_both commit
permutation eddy change_rates lock_both commit

permutation stock change lock_first commit
permutation eddy change lock_first commit

permutation stock change skip_locked commit
permutation eddy change skip_locked commit

permutation stock change_parted update_parted commit
permutation eddy change_parted update_parted commit

permutation stock change_parted lock_parted commit
permutation eddy change_parted lock_parted commit

permutation stock move_row update_parted commit
permutation eddy move_row update_parted commit
