#!/usr/bin/env bash
# Builds one of the tests' own libraries for the server that PG_CONFIG names.
#
#   test/library/compile.sh SOURCE LIBRARY [GCC_OPTION...]
set -euo pipefail

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
config=${PG_CONFIG:-pg_config}

gcc -shared -fPIC -D_GNU_SOURCE -I"$top/src" -idirafter "$top/src/compat" \
	-I"$("$config" --includedir-server)" -I"$("$config" --includedir)" -o "$2" "$1" "${@:3}"

# The server may run as another user.
chmod 755 "$2"
