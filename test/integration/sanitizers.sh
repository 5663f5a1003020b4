#!/usr/bin/env bash
# Runs scripts/test, or another command that starts a throwaway server, with the
# extension under AddressSanitizer and UndefinedBehaviorSanitizer.  PG_CONFIG
# chooses the PostgreSQL installation, which must not be conda's.
#
#   test/integration/sanitizers.sh
#   test/integration/sanitizers.sh scripts/with-server python3 test/random/queries.py --seed 7
set -euo pipefail

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/packages.sh
source "$top/scripts/lib/packages.sh"

need gcc:build-essential
need_postgres
bindir=$("$PG_CONFIG" --bindir)
[[ ! -d $bindir/../conda-meta ]] || die "a conda installation cannot be used"

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
umask 022
chmod 755 "$root"
mkdir -m 1777 "$root/reports"

# Debian's server hangs if ASan first starts inside a library's constructor that
# holds the C library's locale lock.  This library starts it before any other.
gcc -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "$root/first.so" -x c - <<<'int unused;'

# ASan must be loaded before all else, and only the server should pay for it.  So
# the command gets an installation of links, apart from a pg_ctl that preloads it.
for folder in "$bindir" "$("$PG_CONFIG" --sharedir)" "$("$PG_CONFIG" --pkglibdir)"; do
	mkdir -p "$root$folder"
	cp -RLsfT "$folder" "$root$folder"
done
rm "$root$bindir/pg_ctl"
cat >"$root$bindir/pg_ctl" <<-EOF
	#!/bin/sh
	LD_PRELOAD='$(gcc -print-file-name=libasan.so) $root/first.so' exec '$bindir/pg_ctl' "\$@"
EOF
cat >"$root/pg_config" <<-EOF
	#!/bin/sh
	case \$1 in --bindir | --sharedir | --pkglibdir) printf %s '$root' ;; esac
	exec '$PG_CONFIG' "\$@"
EOF
chmod +x "$root$bindir/pg_ctl" "$root/pg_config"

# The server frees nothing at exit, and measures its stack by a local's address.
options=abort_on_error=1:log_path=$root/reports/report
export ASAN_OPTIONS=$options:detect_leaks=0:detect_stack_use_after_return=0
export UBSAN_OPTIONS=$options:print_stacktrace=1
export COPT="${COPT-} -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all"

status=0
PG_CONFIG=$root/pg_config "${@:-$top/scripts/test}" || status=$?
if compgen -G "$root/reports/*" >/dev/null; then
	cat "$root"/reports/*
	die "the sanitizers found faults"
fi
exit "$status"
