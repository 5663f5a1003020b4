"""Joins with an input that locks, writes or is volatile, which must be read as stock reads it."""

from answers import Mismatch
from trap_joins import TrapJoin
from trap_tables import Table
from trials import Outcome, Trial, eddy_features, nodes_of, same_outcome

SETUP = """
CREATE SEQUENCE tickets;
CREATE TABLE journal (id int, kind int, a int, b int, v int);
CREATE FUNCTION with_tickets(source regclass) RETURNS SETOF journal VOLATILE LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY EXECUTE format('SELECT id, kind, a, b, nextval(''tickets'')::int FROM %s', source);
END $$
"""
COLUMNS = "id, kind, a, b, v"
TICKETED = "id, kind, a, b, nextval('tickets')::int AS v"
LOCKS = ("UPDATE", "UPDATE SKIP LOCKED", "UPDATE SKIP LOCKED", "NO KEY UPDATE", "SHARE")
READS = (
    *(f"SELECT {COLUMNS} FROM {{table}} source{{where}}{{order}} FOR {lock}" for lock in LOCKS),
    f"SELECT {TICKETED} FROM {{table}} source{{where}}{{order}}",
    f"SELECT {COLUMNS} FROM {{table}} source WHERE nextval('tickets') % 5 > 0 OFFSET 0",
    f"SELECT {COLUMNS} FROM {{table}} source WHERE pg_try_advisory_xact_lock(id) OFFSET 0",
    f"SELECT {COLUMNS}, pg_advisory_xact_lock(id) FROM {{table}} source{{where}}{{order}}",
    "SELECT id, kind, a, b, generate_series(nextval('tickets') % 2, 1)::int AS v "
    "FROM {table} source{where}",
    "SELECT * FROM with_tickets('{table}') source",
)
# None may make a table that a query reads any larger, since that would change later plans.
WRITES = (
    f"DELETE FROM {{table}} source{{where}} RETURNING {TICKETED}",
    f"INSERT INTO journal SELECT {TICKETED} FROM {{table}} source{{where}} RETURNING *",
    f"UPDATE copy source SET v = nextval('tickets'){{where}} RETURNING {COLUMNS}",
)
EFFECTS = {
    "the rows locked": "SELECT id FROM {} WHERE xmax = pg_current_xact_id()::xid",
    "the rows left": "SELECT count(*), sum(id * v) FROM {}",
    "the rows inserted": "SELECT id, v FROM journal",
    "the advisory locks":
        "SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
    "the sequence": "SELECT last_value, is_called FROM tickets",
}


class Effects(Trial):
    LEAST_SHARES = {"ran in an eddy": 0.1, "ran wholly in an eddy": 0.03}

    def __init__(self, rng, tables):
        join = TrapJoin(rng, tables, rng.choice((2, 2, 3, 3, 4)))
        source = join.inputs[0] if rng.random() < 0.75 else rng.choice(join.inputs)
        self._alias, self._table = source.alias, source.table.name
        self._before = "DO $$ BEGIN PERFORM setval('tickets', 1, false); END $$"
        form = rng.choice(WRITES if rng.random() < 0.15 else READS)
        if "copy" in form:
            self._before += f";\nCREATE TABLE copy AS SELECT {COLUMNS} FROM {self._table}"
            self._table = "copy"
        # An input that looks tiny gets to be the outermost of nested loops.
        where = rng.choice(("", " WHERE kind < 5", " WHERE id + 0 = id", " WHERE id + 0 = id"))
        query = form.format(table=self._table, where=where, order=rng.choice(("", " ORDER BY id")))
        is_cte = form in WRITES or rng.random() < 0.6
        source.table = Table("input" if is_cte else f"({query})")

        shape = rng.choices(("rows", "aggregate", "ordered", "limit"), (2, 1, 2, 6))[0]
        limit = f" LIMIT {rng.choice((1, 2, 5, 10, 40, 100))}"
        self._is_unordered = shape == "limit"
        own = f"{source.alias}.id, {source.alias}.v" if source.is_visible else "0 + 0"
        rows = f"SELECT {own}, {join.ids()}\n{join.body()}"
        self._sql = (f"WITH input AS ({query})\n" if is_cte else "") + {
            "rows": rows,
            "aggregate": join.aggregate(),
            "ordered": f"{rows}\nORDER BY {join.ids()}, {own}{limit}",
            # Which of a row's partners come first is open, so they are not shown.
            "limit": f"SELECT {own}\n{join.body()}\n{limit.strip()}",
        }[shape]
        if rng.random() < 0.4:
            self.settings = {"enable_hashjoin": ("off",), "enable_mergejoin": ("off",)}

    def _questions(self):
        return {"the query": self._sql} | {name: sql.format(self._table)
                                           for name, sql in EFFECTS.items()}

    def script(self):
        return ";\n".join((self._before, *self._questions().values()))

    def observe(self, connection):
        connection.run(self._before)
        return {name: Outcome(connection.run(sql)) for name, sql in self._questions().items()}

    def judge(self, connection, stock, eddy):
        for name in EFFECTS:
            same_outcome(name, stock[name], eddy[name])
        expected, actual = stock["the query"], eddy["the query"]
        if len(expected.rows) != len(actual.rows):
            raise Mismatch(f"{len(actual.rows)} rows, where stock has {len(expected.rows)}")
        if not self._is_unordered or self._input_leads(connection):
            same_outcome("the query", expected, actual)

    def _input_leads(self, connection):
        """Unless it does, the order in which other tables are joined picks a LIMIT's rows."""
        connection.run(self._before)
        node = connection.plan(self._sql, analyze=False)
        while node["Node Type"] in ("Limit", "Nested Loop", "Hash Join"):
            node = next(child for child in node["Plans"] if child["Parent Relationship"] == "Outer")
        return all(scan["Alias"].startswith((self._alias, "source"))
                   for scan in nodes_of(node) if "Alias" in scan)

    def features(self, connection, stock, eddy):
        connection.run(self._before)
        return eddy_features(connection.plan(self._sql))
