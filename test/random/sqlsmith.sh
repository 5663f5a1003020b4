#!/usr/bin/env bash
# Runs sqlsmith.py on a throwaway server, and passes it the arguments.
set -euo pipefail

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/packages.sh
source "$top/scripts/lib/packages.sh"

need python3:python3 sqlsmith:sqlsmith
exec "$top/scripts/with-server" python3 -B "$top/test/random/sqlsmith.py" "$@"
