#!/usr/bin/env bash
# Runs citus.py on a throwaway Citus coordinator with two workers, and passes it the
# arguments.  PG_CONFIG must lead to an installation that has Citus.
set -euo pipefail

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/server.sh
source "$top/scripts/lib/server.sh"

need python3:python3
need_postgres
[[ -f $("$PG_CONFIG" --pkglibdir)/citus.so ]] || die "this installation lacks Citus"
start_server

say "Starting Citus"
for node in coordinator worker1 worker2; do
	launch "$node" "shared_preload_libraries = 'citus, adaptive_join'" \
		"citus.local_hostname = '$work/$node'" \
		"citus.enable_statistics_collection = off"
done
PGHOST=$work/coordinator python3 -B "$top/test/integration/citus.py" "$@"
