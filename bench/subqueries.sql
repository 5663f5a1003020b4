-- The tables of bench/subqueries.  The psql variable "parents" has the smaller size.  Each size has
-- two schemas with the same rows, of which one has no index at all.
\ir workloads/prelude.sql
SET synchronous_commit = off;

CREATE PROCEDURE fill(name text, size int, is_indexed bool) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE SCHEMA %I', name);
    PERFORM set_config('search_path', name || ', public', true);

    -- Some parents have no children, and some children no parent.  Each parent of kind 1 owns a
    -- hundred children.  A column "known" has a few nulls: as many at each size, since NOT IN
    -- compares such a row with all others.
    CREATE TABLE parents AS
    SELECT i AS id, i % 10 AS kind, 'p' || i AS code, 1 + draw(i, 1, 10 * size) AS favourite,
           CASE WHEN i % (size / 5) <> 0 THEN i END AS known
    FROM generate_series(1, size) i;
    CREATE TABLE children AS
    SELECT i AS id, size / 10 + draw(i, 2, size) AS parent, draw(i, 3, 10) AS kind,
           'c' || i AS code, draw(i, 4, 1000) AS amount, draw(i, 5, 1000000) AS moment,
           1 + draw(i, 6, size) AS item, 1 + 10 * draw(i, 8, size / 10) AS owner,
           CASE WHEN i % size <> 0 THEN draw(i, 3, 10) END AS known
    FROM generate_series(1, 10 * size) i;
    CREATE TABLE items AS SELECT i AS id, draw(i, 7, 100) AS price FROM generate_series(1, size) i;

    IF is_indexed THEN
        ALTER TABLE parents ADD PRIMARY KEY (id);
        ALTER TABLE children ADD PRIMARY KEY (id);
        ALTER TABLE items ADD PRIMARY KEY (id);
        CREATE INDEX ON parents (code);
        CREATE INDEX ON children (code);
        CREATE INDEX ON children (parent, moment);
        CREATE INDEX ON children (owner, moment);
        CREATE INDEX ON children (item);
    END IF;
END $$;

CALL fill('small_plain', :parents, false);
CALL fill('small_indexed', :parents, true);
CALL fill('large_plain', 10 * :parents, false);
CALL fill('large_indexed', 10 * :parents, true);

-- Pages can be marked all-visible only once the commits above are on disk.
CHECKPOINT;
VACUUM (FREEZE, ANALYZE);
