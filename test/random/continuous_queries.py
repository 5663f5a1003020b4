"""Tables, random continuous queries over them, and random changes."""

TABLES = ("t1", "t2", "t3", "parts")
COLUMNS = ("id serial, a int, b int, x numeric, m numeric(8,2), f float8, s text,"
           " at timestamptz")
SCHEMA = f"""
SET session_preload_libraries = adaptive_join; CREATE EXTENSION adaptive_join;
CREATE TABLE t1 ({COLUMNS}, PRIMARY KEY (id));
CREATE TABLE t2 ({COLUMNS}, parent int REFERENCES t1 ON DELETE CASCADE);
CREATE TABLE t3 ({COLUMNS});
CREATE INDEX ON t2 (a); CREATE INDEX ON t3 (at);
CREATE TABLE parts ({COLUMNS}) PARTITION BY RANGE (b);
CREATE TABLE low PARTITION OF parts FOR VALUES FROM (MINVALUE) TO (3);
CREATE TABLE rest PARTITION OF parts DEFAULT;
CREATE TABLE high (gone int, at timestamptz, s text, f float8, m numeric(8,2), x numeric,
                   b int, a int, id int NOT NULL DEFAULT 0);
ALTER TABLE high DROP gone;
ALTER TABLE parts ATTACH PARTITION high FOR VALUES FROM (5) TO (MAXVALUE);
CREATE VIEW filled AS SELECT id, coalesce(a, 0) AS a, b, x, m, f, s, at FROM t3 WHERE id % 5 > 0;
CREATE VIEW paired AS SELECT l.id, l.a, r.b, r.x, l.m, r.f, l.s, r.at
    FROM t1 l LEFT JOIN t2 r ON r.parent = l.id;
CREATE VIEW totals AS SELECT count(*)::int AS id, a, max(b) AS b, min(x) AS x, sum(m) AS m,
    sum(f) AS f, min(s) AS s, max(at) AS at FROM t2 GROUP BY a"""
INPUTS = (*TABLES, *TABLES, "low", "filled", "paired", "totals")

# Equal numbers are spelled alike, and sums of these floats are exact, so results compare as text.
VALUES = {
    "a": lambda random: random.randrange(12),
    "b": lambda random: random.randrange(8),
    "x": lambda random: random.choice(["1", "2.5", "3.125", "-4", "0.75", "7"] * 4 + ["'NaN'"]),
    "m": lambda random: random.randrange(-500, 2000) / 100,
    "f": lambda random: random.randrange(-20, 40) / 4,
    "s": lambda random: random.choice(["'p'", "'q'", "'r'", "''", "repeat('long', 3000)"]),
    "at": lambda random: f"clock_timestamp() - interval '{random.randrange(-300, 900)} ms'",
}
AGGREGATES = ("count(*)", "count({}.b)", "sum({}.a)", "sum({}.x)", "sum({}.m * 2)", "sum({}.f)",
              "avg({}.b)", "avg({}.x)", "avg({}.f)", "min({}.m)", "max({}.a)", "max({}.s)",
              "min({}.at)", "count(DISTINCT {}.b)", "sum(DISTINCT {}.m)",
              "sum({0}.m) FILTER (WHERE {0}.a > 4)")


class Generator:
    def __init__(self, random):
        self.random, self.count = random, 0

    def link(self, left, right):
        u, v = self.random.choice(left), self.random.choice(right)
        return self.random.choice([
            *[f"{u}.a = {v}.a"] * 4, f"{u}.b = {v}.a", f"{u}.id = {v}.id",
            f"{u}.a = {v}.a AND {u}.m < {v}.m", f"({u}.a = {v}.a AND {u}.b > 2 OR {u}.id = {v}.b)",
            f"{u}.b = {v}.b AND {u}.a BETWEEN {v}.a AND {v}.m + {v}.b",
            f"{u}.a = {v}.a AND {u}.m >= {v}.x AND {u}.f < {v}.m"])

    def filter(self, aliases):
        u = self.random.choice(aliases)
        return self.random.choice([
            f"{u}.b < 6", f"{u}.m > 0", f"{u}.s IS DISTINCT FROM 'p'",
            f"({u}.a IS NULL OR {u}.f > 0)", f"{u}.at > now() - interval '600 ms'",
            f"{u}.at BETWEEN now() - interval '1 s' AND CURRENT_TIMESTAMP",
            f"({u}.at < now() OR {u}.b = 1)"])

    def join(self, size):
        """Return an item for FROM, and its aliases."""
        if size == 1:
            self.count += 1
            return f"{self.random.choice(INPUTS)} r{self.count}", [f"r{self.count}"]
        share = self.random.randrange(1, size)
        (left, lefts), (right, rights) = self.join(share), self.join(size - share)
        kind = self.random.choice(["JOIN"] * 4 + ["LEFT JOIN"] * 2 + ["RIGHT JOIN"])
        condition = self.link(lefts, rights)
        if self.random.random() < 0.2:
            condition += " AND " + self.filter(lefts + rights)
        return f"({left} {kind} {right} ON {condition})", lefts + rights

    def conditions(self, own, outer, depth):
        conditions = [self.filter(own) for _ in range(self.random.choice([0, 0, 1, 2]))]
        while depth < 2 and self.random.random() < 0.3:
            item, aliases = self.join(self.random.choice([1, 1, 2]))
            seen = own + outer if self.random.random() < 0.2 else own
            where = " AND ".join([self.link(seen, aliases),
                                  *self.conditions(aliases, own, depth + 1)])
            conditions.append(self.random.choice([
                f"EXISTS (SELECT FROM {item} WHERE {where})",
                f"NOT EXISTS (SELECT FROM {item} WHERE {where})",
                f"({self.filter(own)} OR EXISTS (SELECT FROM {item} WHERE {where}))",
                f"{own[0]}.b IN (SELECT {aliases[0]}.b FROM {item} WHERE {where})"]))
        return conditions

    def columns(self, aliases, names, least):
        return [f"{self.random.choice(aliases)}.{self.random.choice(names)}"
                for _ in range(self.random.randint(least, 3))]

    def query(self):
        random = self.random
        item, aliases = self.join(random.choice([1, 2, 2, 2, 3, 3, 4, 5]))
        rest = f"FROM {item} WHERE {' AND '.join(self.conditions(aliases, [], 0)) or 'true'}"
        if random.random() < 0.5:
            columns = self.columns(aliases, ["id", *VALUES], 1)
        else:
            keys = self.columns(aliases, ["a", "b", "s", "b % 2", "m"], 0)
            totals = [random.choice(AGGREGATES).format(random.choice(aliases))
                      for _ in range(random.randint(1, 4))]
            columns = keys[random.random() < 0.2:] + totals
            rest += f" GROUP BY {', '.join(keys)}" * bool(keys)
            rest += " HAVING count(*) % 3 > 0" * (random.random() < 0.25)

        # Of sums that are equal but for their scale, DISTINCT may keep either.
        distinct = "DISTINCT " * (random.random() < 0.2 and not any("(" in c for c in columns))
        return (f"SELECT {distinct}"
                + ", ".join(f"{column} AS o{i}" for i, column in enumerate(columns)) + f" {rest}")


def draw(random, column):
    return "NULL" if random.random() < 0.08 else str(VALUES[column](random))


def insertion(random, table, count):
    rows = (f"({', '.join(draw(random, column) for column in VALUES)})" for _ in range(count))
    return f"INSERT INTO {table} ({', '.join(VALUES)}) VALUES {', '.join(rows)}"


def change(random):
    table = random.choice(TABLES)
    column = random.choice(list(VALUES))
    new = f"{column} = {draw(random, column)}"
    some = f"id % 17 = {random.randrange(17)}"
    number = random.randrange(-20, 0)
    return random.choice([
        insertion(random, table, random.randint(1, 3)), insertion(random, table, 1),
        f"UPDATE {table} SET {new} WHERE {some}", f"UPDATE high SET a = a + 1 WHERE {some}",
        f"DELETE FROM {table} WHERE {some}",
        f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} ORDER BY id DESC OFFSET 40)",
        f"UPDATE t2 SET parent = (SELECT max(id) FROM t1 WHERE {some}) WHERE {some}",
        f"INSERT INTO t1 (id, a) VALUES ({number}, 1) ON CONFLICT (id) DO UPDATE SET {new}",
        f"MERGE INTO t3 USING (SELECT {number}) n (id) ON t3.id = n.id"
        f" WHEN MATCHED AND a = 2 THEN DELETE WHEN MATCHED THEN UPDATE SET {new}"
        " WHEN NOT MATCHED THEN INSERT (id, a) VALUES (n.id, 3)"])


def upheaval(random):
    """A change that no trigger sees."""
    return random.choice([
        f"TRUNCATE t3; {insertion(random, 't3', 20)}",
        f"TRUNCATE low; {insertion(random, 'parts', 10)}",
        "ALTER TABLE parts DETACH PARTITION high; UPDATE high SET a = 11 - a;"
        "DELETE FROM rest WHERE b >= 5;"
        "ALTER TABLE parts ATTACH PARTITION high FOR VALUES FROM (5) TO (MAXVALUE)"])
