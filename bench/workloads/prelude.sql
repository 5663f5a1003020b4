-- What the generated workloads share.  Their data depends only on the psql variable "scale".
\if :{?scale}
\else
\set scale 1
\endif
SET maintenance_work_mem = '512MB';

-- A number from 0 to n - 1 for a row; each "stream" is independent of the others.
CREATE FUNCTION draw(row_number bigint, stream int, n int) RETURNS int
LANGUAGE sql IMMUTABLE
RETURN (hashint8extended(row_number, stream) & 9223372036854775807) % n;

-- The same, but the lower numbers are far likelier.
CREATE FUNCTION draw_skewed(row_number bigint, stream int, n int) RETURNS int
LANGUAGE sql IMMUTABLE
RETURN floor(n * power(draw(row_number, stream, 1000000000) / 1e9::float8, 3));

CREATE FUNCTION pick(row_number bigint, stream int, choices text[]) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN choices[1 + draw(row_number, stream, cardinality(choices))];
