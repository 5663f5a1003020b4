LOAD 'adaptive_join';
-- Keys and comparisons of every kind of type.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA key_types;
SET search_path = key_types, public;

-- Joins two lists of values, each doubled and with nulls added. Returns the row
-- counts of: equality, equality with indexes, every comparison between the two
-- columns, and every comparison with the first three values on the right.
CREATE FUNCTION check_keys(left_type text, left_values text[],
                           right_type text DEFAULT NULL, right_values text[] DEFAULT NULL)
RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
    operators text[] := '{=,<>,<,<=,>,>=}';
    fill text := 'CREATE TEMP TABLE %s AS SELECT i::int AS id, v::%s AS k
                  FROM unnest($1 || $1 || NULL::text) WITH ORDINALITY u (v, i)';
    equality text := 'SELECT * FROM l JOIN r ON l.k = r.k';
    counts int[];
BEGIN
    right_type := coalesce(right_type, left_type);
    right_values := coalesce(right_values, left_values);
    EXECUTE format(fill, 'l', left_type) USING left_values;
    EXECUTE format(fill, 'r', right_type) USING right_values;
    counts[1] := same_as_stock(equality);
    counts[3] := same_as_stock(string_agg(format(
        'SELECT %L, l.id, r.id FROM l JOIN r ON l.id %% 3 = r.id %% 3 AND l.k %1$s r.k', op),
        ' UNION ALL ')) FROM unnest(operators) op;
    counts[4] := same_as_stock(string_agg(format(
        'SELECT %L, %s, id FROM l JOIN r USING (id) WHERE l.k %1$s %3$L::%4$s',
        operators[i / 3 + 1], i % 3, right_values[i % 3 + 1], right_type),
        ' UNION ALL ')) FROM generate_series(0, 17) i;
    CREATE INDEX ON l (k);
    CREATE INDEX ON r (k);
    counts[2] := same_as_stock(equality);
    DROP TABLE l, r;
    RETURN counts;
END $$;

-- Integers: dense, sparse, extreme, and wider than the other side can hold
SELECT check_keys('int2', '{0,-32768,32767,-1,1,2}');
SELECT check_keys('int4', '{-2,0,3,-1,1,2,-3}', 'int4', '{-4,4,0,-3,3}');
SELECT check_keys('int4', '{0,-2147483648,2147483647,-1,1,65536}');
SELECT check_keys('int8', '{0,-9223372036854775808,9223372036854775807,-1,4294967296}');
SELECT check_keys('int8', '{9223372036854775807,9223372036854775806,9223372036854775805}',
                  'int8', '{-9223372036854775808,9223372036854775807,0}');
SELECT check_keys('int2', '{0,-1,1,32767}', 'int4', '{65536,65535,-1,1,32767}');
SELECT check_keys('int4', '{0,-1,1,-2147483648}', 'int8', '{4294967296,4294967295,-1,2147483648,1}');
SELECT check_keys('int8', '{65537,-1,1,0}', 'int2', '{1,-1,0}');
SELECT check_keys('oid', '{4294967295,2147483648,0,1,2147483647}');
SELECT check_keys('bool', '{t,f,t}');
SELECT check_keys('"char"', '{a,"\\377","",A}');

-- Floats and numerics: equal values with different bits
SELECT check_keys('float8', '{NaN,-0,Infinity,0,-NaN,-Infinity,1.5,-1.5,5e-324}');
SELECT check_keys('float4', '{NaN,-0,Infinity,0,-NaN,-Infinity,1.5,-1.5,0.1}');
SELECT check_keys('float4', '{NaN,0,0.1,0.5,Infinity}', 'float8', '{0.1,NaN,1e300,-0,0.5}');
SELECT check_keys('numeric', '{1.0,NaN,0.000,1,1.00,0,-1,1e30,Infinity,0.10,0.1}');
SELECT check_keys('int4', '{1,2,0}', 'numeric', '{1.0,1.5,NaN,0.00}');

-- Dates and times
SELECT check_keys('date', '{2000-01-01,infinity,-infinity,1999-12-31,0044-03-15 BC}');
SELECT check_keys('timestamp', '{2000-01-01,infinity,-infinity,1999-12-31 23:59:59.999999}');
SELECT check_keys('timestamptz', '{2000-01-01 00:00+00,2000-01-01 01:00+01,infinity,1970-01-01}');
SELECT check_keys('date', '{2000-01-01,2000-01-02,infinity}',
                  'timestamp', '{2000-01-02,2000-01-01 00:00:00.000001,infinity}');
SELECT check_keys('timestamp', '{2000-01-01 00:00,2000-01-01 08:00}',
                  'timestamptz', '{2000-01-01 00:00,2000-01-01 08:00+00,infinity}');
SELECT check_keys('interval', '{1 day,24 hours,1 mon,30 days,0,-1 sec}');
SELECT check_keys('timetz', '{12:00+00,13:00+01,12:00+01}');

-- Strings on both sides of the seven bytes that fit in a word
SELECT check_keys('text', '{abcdefg,"",é,a,"a ",A,abcdef,abcdefh,abcdefgh,abcdefgi,abcdeé,abcdefé}');
SELECT check_keys('text', ARRAY[repeat('x', 126), repeat('x', 127), repeat('x', 126) || 'y']);
SELECT check_keys('varchar(9)', '{a,"a ",abcdefgh}', 'text', '{a,abcdefgh,"",b}');
SELECT check_keys('bpchar', ARRAY['a  ', '', 'abcdefg  ', 'a', ' ', ' a', E'a\t', 'abcdefg', 'abcdefgh']);
SELECT check_keys('char(3)', '{a,ab,""}', 'char(12)', '{a,"",abcd,ab}');
SELECT check_keys('char(3)', '{a,ab,""}', 'text', '{a,"a  ","",ab}');
SELECT check_keys('bytea', ARRAY['\x00', '\x', '\xff', '\x0000', '\x61', '\x6100',
                                 '\x00000000000000', '\x0000000000000000', '\x0000000000000007']);
SELECT check_keys('name', '{a,"",abcdefgh,A}');
SELECT check_keys('name', '{a,"",abcdefgh}', 'text', '{a,abcdefgh,"a ",""}');
SELECT check_keys('uuid', '{00000000000000000000000000000001,80000000000000000000000000000000,
    00000000000000010000000000000000,01000000000000000000000000000000,
    00000000000000000000000000000000,ffffffffffffffffffffffffffffffff}');

-- Types that only their own operators understand
CREATE TYPE mood AS ENUM ('sad', 'happy');
ALTER TYPE mood ADD VALUE 'fine' BEFORE 'happy';
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN label AS text;
CREATE TYPE pair AS (n numeric, t text);
SELECT check_keys('mood', '{fine,sad,happy}');
SELECT check_keys('positive', '{1,2,3}', 'int8', '{2,0,3}');
SELECT check_keys('label', '{a,abcdefgh,""}');
SELECT check_keys('pair', ARRAY['(1.0,a)', '(,)', '(1,)', '(1,a)']);
SELECT check_keys('int[]', ARRAY['{1,2}', '{}', '{NULL}', '[0:1]={1,2}', '{{1,2}}']);
SELECT check_keys('numrange', ARRAY['[1,2)', 'empty', '(,)', '[1.0,2.00)', '[1,1)']);
SELECT check_keys('jsonb', ARRAY['{"a": 1, "b": 2}', 'null', '[]', '{"b": 2.0, "a": 1}']);
SELECT check_keys('inet', '{10.0.0.1,10.0.0.1/8,::1}');
SELECT check_keys('macaddr', '{00:00:00:00:00:01,ff:00:00:00:00:01,00:00:00:01:00:01}');

-- Equality that sorts but does not hash
SELECT check_keys('varbit', '{1,10,"",01}');
SELECT check_keys('tsvector', '{a b,b a,c}');

-- Composite and expression keys of mixed types
CREATE TABLE mixed AS
SELECT i AS id, (i % 3)::int2 AS small, (i % 4)::int8 << 32 AS big, round(i % 2, i % 3) AS num,
       nullif(repeat('ab', i % 6), 'ab') AS word, date '2020-01-01' + i % 5 AS day
FROM generate_series(1, 120) i;
SELECT same_as_stock('SELECT * FROM mixed a JOIN mixed b USING (small, big, num, word, day)');
SELECT same_as_stock('SELECT * FROM mixed a, mixed b WHERE a.small = b.big AND a.day = b.day + 1');
SELECT same_as_stock('SELECT * FROM mixed a, mixed b
    WHERE upper(a.word) || a.id = upper(b.word) || b.id + 6');
SELECT same_as_stock('SELECT * FROM mixed a, mixed b
    WHERE ARRAY[a.id, a.small] = ARRAY[b.id + 3, b.small]');

-- Filters with the constant first, between columns, and of other forms
SELECT same_as_stock($$SELECT id FROM mixed a JOIN mixed b USING (id)
    WHERE 100 > a.id AND 'abab' <= a.word AND a.small < a.big AND '2020-01-02' <> b.day$$);
SELECT same_as_stock($$SELECT id FROM mixed a JOIN mixed b USING (id)
    WHERE a.small IN (0, 2, NULL) AND a.word LIKE 'ab%' AND b.id NOT IN (2, 3)$$);
SELECT same_as_stock('SELECT id FROM mixed a JOIN mixed b USING (id)
    WHERE a.word IS NULL AND b.day IS NOT NULL');

-- An operator that is named "=" need not be equality, nor strict.
CREATE FUNCTION same_parity(int, int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
AS 'BEGIN RETURN coalesce($1, 0) % 2 = coalesce($2, 0) % 2; END';
CREATE OPERATOR = (LEFTARG = int, RIGHTARG = int, FUNCTION = same_parity);
SELECT same_as_stock('SELECT a.id, b.id FROM mixed a, mixed b
    WHERE nullif(a.id, 2) OPERATOR(key_types.=) b.id AND a.id < 9 AND b.id < 9');

-- A range of a type that has no hash function
CREATE TYPE money_range AS RANGE (subtype = money);
CREATE TABLE bands AS SELECT money_range(i::money, (i + 1)::money) AS band FROM generate_series(1, 9) i;
SET enable_hashjoin = off;
SELECT same_as_stock('SELECT * FROM bands a JOIN bands b USING (band)');

SET client_min_messages = warning;
DROP SCHEMA key_types CASCADE;
