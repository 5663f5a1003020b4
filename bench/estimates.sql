-- For bench/estimates: the wholesaler's orders, and tables of the shapes that mislead a sample.
\ir workloads/decision/load.sql

CREATE TABLE uniform AS
SELECT i AS id, draw(i, 1, 5000) AS key, draw(i, 2, 1000) AS amount FROM generate_series(1, 1000000) i;
CREATE TABLE sorted AS SELECT * FROM uniform ORDER BY amount;

-- Amounts follow a power law: the largest hundredth of them are a tenth of the sum.
CREATE TABLE skewed AS
SELECT id, draw_skewed(id, 3, 5000) AS key, (10 / sqrt((1 + draw(id, 4, 1000000)) / 1e6))::int AS amount
FROM uniform;

-- Most pages are empty, and the others are full to different degrees.
CREATE TABLE bloated WITH (vacuum_truncate = off) AS TABLE uniform;
DELETE FROM bloated WHERE draw(id / 3000, 5, 10) < 7 OR draw(id, 6, 100) < draw(id / 500, 7, 100);

CREATE TABLE parents AS SELECT i AS key, draw(i, 8, 100) AS weight FROM generate_series(0, 4999) i;
CREATE TABLE tags AS
SELECT draw_skewed(i, 9, 5000) AS key, draw(i, 10, 100) AS weight FROM generate_series(1, 10000) i;
CREATE INDEX ON parents (key);
CREATE INDEX ON tags (key);
VACUUM ANALYZE uniform, sorted, skewed, bloated, parents, tags;
