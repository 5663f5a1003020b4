-- A parcel service whose statistics mislead the planner, in a different way for each query.
\ir ../prelude.sql
SELECT greatest(400000 * :scale, 1000)::int AS parcels \gset

-- A depot's town, district, county and zone all say the same.
CREATE TABLE depots WITH (autovacuum_enabled = off) AS
SELECT i AS id, i % 40 AS town, i % 40 AS district, i % 40 AS county, i % 40 AS zone FROM generate_series(0, :parcels / 20 - 1) i;
CREATE TABLE parcels WITH (autovacuum_enabled = off) AS
SELECT i AS id, draw(i, 1, :parcels / 20) AS depot, 1 AS intake, draw(i, 2, 5000) AS grams,
       'P' || lpad(i::text, 9, '0') AS code
FROM generate_series(1, :parcels) i;
CREATE TABLE scans WITH (autovacuum_enabled = off) AS
SELECT 1 + draw(i, 3, :parcels) AS parcel, 1 AS intake, draw(i, 4, 1440) AS minute FROM generate_series(1, :parcels) i;
ALTER TABLE depots ADD PRIMARY KEY (id);
ALTER TABLE parcels ADD PRIMARY KEY (id);
CREATE INDEX ON parcels (intake);
CREATE INDEX ON scans (intake);
VACUUM (FREEZE, ANALYZE);

-- The second intake comes after the statistics.
INSERT INTO parcels
SELECT i, draw(i, 1, :parcels / 20), 2, draw(i, 2, 5000), 'P' || lpad(i::text, 9, '0')
FROM generate_series(:parcels + 1, :parcels + :parcels / 100) i;
INSERT INTO scans SELECT :parcels + 1 + draw(i, 5, :parcels / 100), 2, draw(i, 4, 1440) FROM generate_series(1, :parcels / 100) i;
VACUUM (FREEZE);
