-- The extension, and the helpers that compare the eddy with stock PostgreSQL.

-- The install script raises client_min_messages itself and gives a notice where
-- the library is not preloaded, so let it find the setting it looks for.
SET session_preload_libraries = adaptive_join;
CREATE EXTENSION adaptive_join;
RESET session_preload_libraries;

-- Every query runs many times, so compiling those that look costly is slow.
ALTER DATABASE :"DBNAME" SET jit = off;

-- The settings under which every query is tried.
CREATE VIEW trials AS
SELECT *, 'auto' AS state, 'auto' AS read_in_turn,
       CASE routing WHEN 'random' THEN 'random' ELSE 'cost' END AS migration, -1 AS stock_budget
FROM (VALUES
    ('cost', 0, 1024), ('cost', 1, 7), ('lottery', 2, 1024), ('lottery', 3, 2),
    ('static', 1, 1024), ('static', 1, 1),
    ('random', 1, 1), ('random', 2, 2), ('random', 3, 3), ('random', 4, 16),
    ('random', 5, 65), ('random', 6, 1024), ('random', 7, 5000)
) driven (routing, seed, batch_size)
UNION ALL VALUES
    ('cost', 1, 1024, 'stem', 'on', 'off', -1), ('random', 8, 2, 'stem', 'on', 'off', -1),
    ('lottery', 1, 1024, 'shj', 'auto', 'off', -1), ('random', 9, 3, 'shj', 'auto', 'off', -1),
    ('cost', 1, 16, 'stair', 'auto', 'follow', -1), ('random', 10, 2, 'stair', 'auto', 'random', -1),
    -- Stock's plan runs first, and may be stopped part of the way.
    ('cost', 0, 512, 'auto', 'auto', 'cost', 40), ('random', 11, 512, 'auto', 'auto', 'cost', 400);
GRANT SELECT ON trials TO PUBLIC;

-- Forces the eddy under one trial's settings until the transaction ends.
CREATE FUNCTION begin_trial(trial trials) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('adaptive_join.enabled', 'force', true),
            set_config('adaptive_join.routing', trial.routing, true),
            set_config('adaptive_join.state', trial.state, true),
            set_config('adaptive_join.read_in_turn', trial.read_in_turn, true),
            set_config('adaptive_join.migration', trial.migration, true),
            set_config('adaptive_join.stock_budget', trial.stock_budget::text, true),
            set_config('adaptive_join.seed', trial.seed::text, true),
            set_config('adaptive_join.batch_size', trial.batch_size::text, true);
END $$;

CREATE FUNCTION sorted(items text[]) RETURNS text[] LANGUAGE sql
RETURN ARRAY(SELECT item FROM unnest(items) item ORDER BY item COLLATE "C");

-- A statement's rows as text, in the order in which they arrive.
CREATE FUNCTION rows_of(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    result text[] := '{}';
    r record;
BEGIN
    FOR r IN EXECUTE query LOOP
        result := array_append(result, r::text);
    END LOOP;
    RETURN result;
END $$;

CREATE FUNCTION stock_rows(query text) RETURNS text[] LANGUAGE sql
SET adaptive_join.enabled = off
RETURN sorted(rows_of(query));

-- Every node of the plan that a query gets when the eddy is forced.
CREATE FUNCTION plan_nodes(query text, run boolean) RETURNS SETOF jsonb LANGUAGE plpgsql
SET adaptive_join.enabled = force AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (ANALYZE %s, FORMAT JSON) %s', run::text, query) INTO plan;
    RETURN QUERY SELECT jsonb_path_query(plan, 'strict $.** ? (exists (@."Node Type"))');
END $$;

CREATE FUNCTION is_eddy(node jsonb) RETURNS boolean LANGUAGE sql
RETURN node @> '{"Custom Plan Provider": "Eddy"}';

-- An eddy's own lookups through a child plan do not count.
CREATE FUNCTION is_stock_join(node jsonb) RETURNS boolean LANGUAGE sql
RETURN node -> 'Join Type' IS NOT NULL AND
       node #>> '{Plans,0,Custom Plan Provider}' IS DISTINCT FROM 'Lookup Keys';

CREATE FUNCTION eddies_planned(query text) RETURNS bigint LANGUAGE sql
RETURN (SELECT count(*) FROM plan_nodes(query, false) node WHERE is_eddy(node));

CREATE FUNCTION eddies_run(query text) RETURNS bigint LANGUAGE sql
RETURN (SELECT count(*) FROM plan_nodes(query, true) node
        WHERE is_eddy(node) AND (node ->> 'Actual Loops')::float8 > 0);

-- What EXPLAIN ANALYZE says of a query's first eddy, and of one of its inputs.
CREATE FUNCTION eddy_of(query text) RETURNS jsonb LANGUAGE sql
RETURN (SELECT node FROM plan_nodes(query, true) node WHERE is_eddy(node) LIMIT 1);

CREATE FUNCTION input_of(query text, name text) RETURNS jsonb LANGUAGE sql
RETURN (SELECT input FROM jsonb_array_elements(eddy_of(query) -> 'Inputs') input
        WHERE input ->> 'Name' = name);

-- The rows that an input has given, by scans and lookups together.
CREATE FUNCTION rows_read(input jsonb) RETURNS numeric LANGUAGE sql
RETURN (input ->> 'Rows Scanned')::numeric + (input ->> 'Rows Fetched by Lookups')::numeric;

-- The sum of one count over the inputs of a query's first eddy.
CREATE FUNCTION total_of(query text, key text) RETURNS numeric LANGUAGE sql
SET adaptive_join.seed = 1
RETURN (SELECT sum((input ->> key)::numeric)
        FROM jsonb_array_elements(eddy_of(query) -> 'Inputs') input);

-- The kinds of join other than inner that a query's eddies are planned to run.
CREATE FUNCTION roles_in(query text) RETURNS text[] LANGUAGE sql
RETURN sorted(ARRAY(SELECT split_part(input ->> 'Role', ' ', 1)
    FROM plan_nodes(query, false) node, jsonb_array_elements(node -> 'Inputs') input
    WHERE input ->> 'Role' <> 'inner join'));

CREATE FUNCTION assert_same_rows(actual text[], expected text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF sorted(actual) IS DISTINCT FROM sorted(expected) THEN
        RAISE 'rows differ from stock''s with state = %, routing = %, seed = %, batch_size = %',
            current_setting('adaptive_join.state'),
            current_setting('adaptive_join.routing'), current_setting('adaptive_join.seed'),
            current_setting('adaptive_join.batch_size')
        USING DETAIL = format('%s rows for %s; missing %s; extra %s',
            cardinality(actual), cardinality(expected),
            ARRAY(SELECT unnest(expected) EXCEPT ALL SELECT unnest(actual) LIMIT 3),
            ARRAY(SELECT unnest(actual) EXCEPT ALL SELECT unnest(expected) LIMIT 3));
    END IF;
END $$;

-- Returns the number of rows, provided that an eddy runs and every trial gives
-- stock's rows. Stock runs "reference" instead if there is one. The SET clauses
-- confine begin_trial to the call.
CREATE FUNCTION same_as_stock(query text, reference text DEFAULT NULL) RETURNS int
LANGUAGE plpgsql
SET adaptive_join.enabled = force SET adaptive_join.routing = cost
SET adaptive_join.state = auto SET adaptive_join.read_in_turn = auto SET adaptive_join.migration = cost
SET adaptive_join.seed = 1 SET adaptive_join.batch_size = 1024
SET adaptive_join.stock_budget = -1 AS $$
DECLARE
    expected text[] := stock_rows(coalesce(reference, query));
    trial trials;
BEGIN
    IF eddies_run(query) = 0 THEN
        RAISE 'no eddy ran' USING DETAIL = query;
    END IF;
    FOR trial IN TABLE trials LOOP
        PERFORM begin_trial(trial);
        PERFORM assert_same_rows(rows_of(query), expected);
    END LOOP;
    RETURN cardinality(expected);
END $$;

-- The same, provided that the default "enabled" runs all joins in eddies too, once
-- stock's plan has had its turn.
CREATE FUNCTION same_by_default(query text) RETURNS int LANGUAGE plpgsql
SET adaptive_join.enabled = on SET adaptive_join.stock_budget = 0 AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    IF NOT plan @? '$.** ? (@."Custom Plan Provider" == "Eddy" && @."Actual Loops" > 0)' OR
       EXISTS (SELECT FROM jsonb_path_query(plan, 'strict $.**') node WHERE is_stock_join(node)) THEN
        RAISE 'a join was left to stock' USING DETAIL = query;
    END IF;
    PERFORM assert_same_rows(rows_of(query), stock_rows(query));
    SET LOCAL adaptive_join.stock_budget = -1;
    PERFORM assert_same_rows(rows_of(query), stock_rows(query));
    RETURN same_as_stock(query);
END $$;

-- The same as same_as_stock, with proof of which joins ran inside the eddy.
CREATE FUNCTION same_with_roles(query text) RETURNS text LANGUAGE sql
RETURN same_as_stock(query) || ' ' || roles_in(query)::text;

-- Returns the number of rows, provided that forcing plans no eddy and changes
-- no row. The statement runs twice.
CREATE FUNCTION left_to_stock(query text) RETURNS int LANGUAGE plpgsql
SET adaptive_join.enabled = force AS $$
DECLARE
    expected text[] := stock_rows(query);
BEGIN
    IF eddies_planned(query) > 0 THEN
        RAISE 'an eddy was planned' USING DETAIL = query;
    END IF;
    PERFORM assert_same_rows(rows_of(query), expected);
    RETURN cardinality(expected);
END $$;

CREATE FUNCTION error_of(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM rows_of(query);
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

CREATE FUNCTION joins_only_in_eddies(query text) RETURNS bool LANGUAGE sql AS $$
    SELECT eddies_planned(query) > 0 AND
           NOT EXISTS (SELECT FROM plan_nodes(query, false) node WHERE is_stock_join(node))
$$;

-- EXPLAIN checks privileges, but the planner does not.
CREATE FUNCTION joins_only_in_eddies_unchecked(query text) RETURNS bool LANGUAGE sql
SET role = none AS 'SELECT joins_only_in_eddies(query)';

-- Returns stock's error, provided that every trial raises the same one. A plan
-- that fails cannot be analysed, but it has run an eddy if its joins are all in one.
CREATE FUNCTION fails_like_stock(query text) RETURNS text LANGUAGE plpgsql
SET adaptive_join.enabled = off SET adaptive_join.routing = cost
SET adaptive_join.state = auto SET adaptive_join.read_in_turn = auto SET adaptive_join.migration = cost
SET adaptive_join.seed = 1 SET adaptive_join.batch_size = 1024
SET adaptive_join.stock_budget = -1 AS $$
DECLARE
    expected text := error_of(query);
    trial trials;
BEGIN
    IF NOT (CASE WHEN expected LIKE '42501 %' THEN joins_only_in_eddies_unchecked(query)
                 ELSE joins_only_in_eddies(query) END) THEN
        RAISE 'a join was left to stock' USING DETAIL = query;
    END IF;
    FOR trial IN TABLE trials LOOP
        PERFORM begin_trial(trial);
        PERFORM assert_same_rows(ARRAY[error_of(query)], ARRAY[expected]);
    END LOOP;
    RETURN expected;
END $$;

-- The comparison must notice a lost duplicate, and a query without an eddy.
\set VERBOSITY terse
SELECT same_as_stock('SELECT 1');
SELECT fails_like_stock('SELECT 1 / i FROM generate_series(0, 1) i');
SET adaptive_join.routing = static;
SET adaptive_join.seed = 1;
SET adaptive_join.batch_size = 1;
SELECT assert_same_rows('{a,b}', '{a,a,b}');
