#!/usr/bin/env bash
# Tests bench/run on a tiny workload folder: awkward text must reach DuckDB
# whole, and a wrong answer must fail the run.  duckdb must be on PATH.
# Then tests bench/ordinary on a few statements.
set -euo pipefail

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/packages.sh
source "$top/scripts/lib/packages.sh"

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir "$folder/queries"

cat >"$folder/load.sql" <<'SQL'
CREATE TABLE texts (id int, body text);
INSERT INTO texts VALUES (1, E'two\r\nlines'), (2, 'a "word", quoted'), (3, ''), (4, NULL),
                         (5, E'back\\slash\n');
CREATE TABLE uses AS SELECT 1 + i % 5 AS id FROM generate_series(1, 1000) i;
ANALYZE;
SQL
cat >"$folder/queries/digests.sql" <<'SQL'
SELECT id, md5(body), count(*) FROM texts JOIN uses USING (id) GROUP BY 1, 2 ORDER BY 1;
SQL
cat >"$folder/queries/differs.sql" <<'SQL'
SELECT current_setting('adaptive_join.enabled');
SQL

status=0
"$top/bench/run" "$folder" --settings tuned --duckdb duckdb --output "$folder" >"$folder/output" ||
	status=$?
((status == 1)) || die "bench/run ended with status $status"
grep -qx 'WRONG ANSWERS: differs ([^)]*)' "$folder/output" ||
	die "the one wrong answer was not named: $(cat "$folder/output")"

# Three contenders and the floor have times, and no note says "no eddy" or "another answer".
grep -qEx '\| digests( \| [0-9.]+){4} \| [0-9.]+× \|  \|' "$folder/results.md" ||
	die "the contenders do not agree: $(cat "$folder/results.md")"

cat >"$folder/ordinary.sh" <<'SH'
set -euo pipefail
./ordinary --existing --statements 12 --worst 1
./ordinary --existing --show 3
python3 -B - <<'PYTHON'
from ratios import FIRST, time_both
from shop_database import connect
from statements import Statement, generate

connection = connect("adaptive_join", 10)
for number in range(1, 1001):
    connection.run(f"PREPARE valid_{number} AS {generate(1, number).sql}")

enabled = "current_setting('adaptive_join.enabled')"
for sql, is_determined, is_wrong in [(f"SELECT {enabled}", True, True),
                                     (f"SELECT {enabled}", False, False),
                                     (f"SELECT 1 WHERE {enabled} = 'on'", False, True)]:
    timing = time_both(connection, Statement(1, "page", 1, sql, is_determined), FIRST)
    assert timing.is_wrong == is_wrong, timing

connection.run("SET statement_timeout = 100")
sql = f"SELECT pg_sleep(({enabled} = 'on')::int)"
timing = time_both(connection, Statement(1, "page", 1, sql, True), FIRST)
assert timing.stopped == ["on"] and not timing.is_within, timing
connection.close()
PYTHON
SH
"$top/scripts/with-server" env -C "$top/bench" bash "$folder/ordinary.sh" >"$folder/output" 2>&1 ||
	die "bench/ordinary failed: $(cat "$folder/output")"
(($(grep -c '^Loading the database' "$folder/output") == 1)) ||
	die "the database was not reused: $(cat "$folder/output")"
(($(grep -c '^Execution Time' "$folder/output") == 2)) ||
	die "--show did not print two plans: $(cat "$folder/output")"
say "The benchmark's checks hold"
