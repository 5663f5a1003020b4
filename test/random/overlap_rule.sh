#!/usr/bin/env bash
# Shows that the random-query test notices the lack of the STAIRs' overlap rule.
# A copy of the source that drops only equal tuples must return duplicates.
set -euo pipefail

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$top"/{Makefile,adaptive_join*.sql,adaptive_join.control,scripts,src} "$copy"

rule='if (resolve_overlaps(stair, shelf, batch))'
weaker='if (aj_set_equal(shelf->tuples.live, batch->live) \&\& resolve_overlaps(stair, shelf, batch))'
sed -i "s/$rule/$weaker/" "$copy/src/operator/stair.c"

# Optimizing the copy would take longer than the queries do.
export COPT="-O0 -g0"
"$copy/scripts/with-server" python3 -B "$top/test/random/queries.py" --queries 500 \
	--set adaptive_join.state=stair --set adaptive_join.migration=random >"$copy/log" || :

# A wrong answer, and not just any failure.
wrong=$(grep -c '^extra: \[(' "$copy/log" || :)
echo "Without the overlap rule, $wrong of 500 random queries return duplicates."
((wrong > 0))
