#!/usr/bin/env bash
# Runs viewers.py on a throwaway server, with the viewers from npm, and passes it the
# arguments.  NODE_MODULES may name a folder that has them already.
set -euo pipefail

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/server.sh
source "$top/scripts/lib/server.sh"

need python3:python3 chromium:chromium dot:graphviz npm:npm
start_server
if [[ -z ${NODE_MODULES-} ]]; then
	say "Installing pev2 and Mermaid"
	quietly npm install --prefix "$work" --ignore-scripts pev2 vue@3 bootstrap@5 mermaid
	export NODE_MODULES=$work/node_modules
fi
python3 -B "$top/test/integration/viewers.py" "$@"
