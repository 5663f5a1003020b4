LOAD 'adaptive_join';
-- A change of "enabled" or "aggregate_pushdown" reaches plans that are cached.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA cached_plans;
SET search_path = cached_plans, public;
CREATE TABLE a AS SELECT i AS id, i % 100 AS x FROM generate_series(1, 2000) i;
ANALYZE a;

-- The planner calls this once for each plan, and so tells when it makes one.
CREATE FUNCTION planned(what text) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'planning %', what;
    RETURN 0;
END $$;
CREATE FUNCTION nodes_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || statement INTO plan;
    RETURN (SELECT string_agg(coalesce(node ->> 'Custom Plan Provider', node ->> 'Node Type'), ', ')
            FROM jsonb_path_query(plan, 'strict $.** ? (@."Node Type" like_regex "Agg|Join|Custom")') node);
END $$;

PREPARE joined AS SELECT count(*) FROM a JOIN a b USING (x);
PREPARE single AS SELECT count(*) + planned('no join') FROM a;
EXECUTE single;
SELECT nodes_of('EXECUTE joined');
SET adaptive_join.aggregate_pushdown = off;
SELECT nodes_of('EXECUTE joined');
SET adaptive_join.enabled = off;
SELECT nodes_of('EXECUTE joined');
RESET adaptive_join.aggregate_pushdown;
RESET adaptive_join.enabled;
SELECT nodes_of('EXECUTE joined');
BEGIN;
SET LOCAL adaptive_join.enabled = off;
SELECT nodes_of('EXECUTE joined');
ROLLBACK;
SELECT nodes_of('EXECUTE joined');

-- Statements without a join keep their plans.
EXECUTE single;

-- A function's plans are made again for a new value, and not for the same.
CREATE FUNCTION pairs() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT count(*) + planned('pairs') FROM a JOIN a b USING (x));
END $$;
SELECT pairs(), pairs();
SET adaptive_join.enabled = on;
SELECT pairs();
SET adaptive_join.enabled = off;
SELECT pairs(), pairs();
RESET adaptive_join.enabled;
SELECT pairs();

-- A function with a SET clause keeps its own plans, and leaves others' alone.
CREATE FUNCTION stock_pairs() RETURNS bigint LANGUAGE plpgsql SET adaptive_join.enabled = off AS $$
BEGIN
    RETURN (SELECT count(*) + planned('stock pairs') FROM a JOIN a b USING (x));
END $$;
SELECT stock_pairs(), pairs(), stock_pairs(), pairs();

-- A plan that does run under another function's value is made again after that.
CREATE FUNCTION calls_pairs() RETURNS bigint LANGUAGE sql SET adaptive_join.enabled = off
RETURN pairs();
SELECT calls_pairs();
SELECT calls_pairs();

DEALLOCATE ALL;
SET client_min_messages = warning;
DROP SCHEMA cached_plans CASCADE;
