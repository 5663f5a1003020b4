"""A database connection through psql, so that the tests need no driver."""

import json
import os
import re
import subprocess
import tempfile

FIELD_SEPARATOR = "\x1f"
NULL = "\x1d"
END_OF_REPLY = b"\x1e\n"


class QueryError(Exception):
    """The server reported an error or a warning."""

    @property
    def sqlstate(self):
        """The first error's code, which psql shows only if VERBOSITY is verbose."""
        match = re.search(r"^(?:psql:\S+ )?ERROR:  ([0-9A-Z]{5}): ", str(self), re.MULTILINE)
        return match and match[1]


class ConnectionLost(QueryError):
    """psql has exited, which is how a server crash shows."""


class Connection:
    """One psql process. PGHOST, PGPORT, PGUSER and PGDATABASE say where it connects."""

    def __init__(self, database=None):
        command = ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only",
                   "--no-password", "--record-separator-zero",
                   f"--field-separator={FIELD_SEPARATOR}", f"--pset=null={NULL}"]
        if database:
            command.append(f"--dbname={database}")
        # A file, because a second pipe could fill while the first is being read.
        self._messages = tempfile.TemporaryFile("a+b", buffering=0)
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._messages,
            env={**os.environ, "PGCLIENTENCODING": "UTF8"})
        self.run("SET client_min_messages = warning")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._process.terminate()
        self._process.communicate()
        self._messages.close()

    def run(self, sql):
        """Return the rows of one or more statements as tuples of str or None.

        A warning counts as an error: that is how the server reports a leaked resource.
        """
        reply = bytearray()
        try:
            request = sql.encode() + b"\n;\n\\echo " + END_OF_REPLY
            while request:
                request = request[os.write(self._process.stdin.fileno(), request):]
            while not reply.endswith(END_OF_REPLY):
                chunk = self._process.stdout.read1()
                if not chunk:
                    raise EOFError
                reply += chunk
        except (BrokenPipeError, EOFError):
            self._process.wait()
            raise ConnectionLost(self._take_messages() or "psql exited") from None
        if messages := self._take_messages():
            raise QueryError(messages)
        records = reply.decode(errors="backslashreplace").split("\0")[:-1]
        return [tuple(None if field == NULL else field for field in record.split(FIELD_SEPARATOR))
                for record in records]

    def plan(self, query, analyze=True):
        """Return the top node of the query's plan."""
        options = "ANALYZE, TIMING OFF, " if analyze else ""
        return json.loads(self.run(f"EXPLAIN ({options}FORMAT JSON) {query}")[0][0])[0]["Plan"]

    def runs_an_eddy(self, query):
        """Execute the query under EXPLAIN, and say whether an eddy took part."""
        return _executed_an_eddy(self.plan(query))

    def _take_messages(self):
        self._messages.seek(0)
        messages = self._messages.read()
        self._messages.truncate(0)
        self._messages.seek(0)
        return messages.decode(errors="backslashreplace").strip()


def _executed_an_eddy(node):
    if node.get("Custom Plan Provider") == "Eddy" and node["Actual Loops"] > 0:
        return True
    return any(_executed_an_eddy(child) for child in node.get("Plans", ()))
