LOAD 'adaptive_join';
-- Keys and comparisons under ICU collations, where bytes do not decide.
-- collations_1.out is the output of a server built without ICU.
\pset format unaligned
\pset tuples_only on
SELECT NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') AS without_icu \gset
\if :without_icu
\quit
\endif
CREATE SCHEMA collations;
SET search_path = collations, public;
SET client_min_messages = warning;

CREATE COLLATION caseless (provider = icu, locale = '@colStrength=secondary', deterministic = false);
CREATE TABLE words AS
SELECT id, w AS plain, w COLLATE caseless AS folded, w::char(12) COLLATE caseless AS padded,
       w COLLATE "und-x-icu" AS linguistic
FROM unnest(ARRAY['a', 'A', 'b', 'B', 'a ', '', NULL, 'abcdefgh', 'ABCDEFGH', 'é', 'É', U&'e\0301'])
     WITH ORDINALITY u (w, id);

SELECT same_as_stock('SELECT * FROM words a JOIN words b USING (folded)');
SELECT same_as_stock('SELECT * FROM words a JOIN words b USING (padded)');
SELECT same_as_stock('SELECT * FROM words a JOIN words b USING (linguistic)');
SELECT same_as_stock('SELECT * FROM words a JOIN words b ON a.linguistic < b.linguistic');
SELECT same_as_stock($$SELECT * FROM words a JOIN words b USING (id) WHERE a.folded = 'A'$$);
SELECT same_as_stock($$SELECT * FROM words a JOIN words b USING (id)
    WHERE a.folded <> 'b' AND b.linguistic < 'B'$$);

-- The clause's collation counts, not the column's or an index's.
CREATE INDEX ON words (plain);
CREATE INDEX ON words (folded);
SELECT same_as_stock('SELECT * FROM words a JOIN words b USING (folded)');
SELECT same_as_stock('SELECT * FROM words a JOIN words b ON a.plain = b.plain COLLATE caseless');
SELECT same_as_stock('SELECT * FROM words a JOIN words b ON a.folded = b.folded COLLATE "C"');

-- One column under two collations: a key filter must not cross between them.
SELECT same_as_stock('SELECT * FROM words a, words b, words c
    WHERE a.plain = b.plain AND b.plain = c.plain COLLATE caseless AND c.id % 2 = 0');

DROP SCHEMA collations CASCADE;
