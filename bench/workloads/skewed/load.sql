-- A forum in which a few members and topics have most of the activity.
\ir ../prelude.sql
SELECT greatest(50000 * :scale, 10)::int AS members, greatest(200000 * :scale, 10)::int AS posts \gset

CREATE TABLE members AS
SELECT i AS id, 'member ' || i AS name, draw(i, 1, 40) AS country FROM generate_series(0, :members - 1) i;
CREATE TABLE posts AS
SELECT i AS id, draw_skewed(i, 2, :members) AS author, draw(i, 3, 3650) AS day, draw_skewed(i, 4, 100) AS score
FROM generate_series(0, :posts - 1) i;
CREATE TABLE likes AS
SELECT draw_skewed(i, 5, :posts) AS post, draw_skewed(i, 6, :members) AS member FROM generate_series(1, 3 * :posts) i;
CREATE TABLE topics AS
SELECT DISTINCT draw(i, 7, :posts) AS post, 'topic ' || draw_skewed(i, 8, :members / 10) AS topic
FROM generate_series(1, 2 * :posts) i;
CREATE TABLE follows AS
SELECT DISTINCT draw_skewed(i, 9, :members) AS follower, draw_skewed(i, 10, :members) AS followed
FROM generate_series(1, 4 * :members) i;

ALTER TABLE members ADD PRIMARY KEY (id);
ALTER TABLE posts ADD PRIMARY KEY (id);
ALTER TABLE follows ADD PRIMARY KEY (follower, followed);
CREATE INDEX ON posts (author);
CREATE INDEX ON likes (post);
CREATE INDEX ON likes (member);
CREATE INDEX ON topics (post);
CREATE INDEX ON follows (followed);
VACUUM (FREEZE, ANALYZE);
