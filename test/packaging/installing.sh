#!/usr/bin/env bash
# Installs the extension as its users do, but into a private stage, and runs the
# README's example on it.  Then dumps, restores and removes it.  Each route compiles
# the source; without arguments, all are taken.  PG_CONFIG chooses the PostgreSQL
# installation.
#
#   test/packaging/installing.sh
#   COPT=-O0 DEB_BUILD_OPTIONS=noopt test/packaging/installing.sh package archive clone
set -euo pipefail

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/server.sh
source "$top/scripts/lib/server.sh"

query=$(<"$top/scripts/lib/demo_query.sql")
ordered="$query ORDER BY 1, 2"
no_library='could not access file ".*adaptive_join'

# sql DATABASE STATEMENT...
# Runs the statements in one connection.  Notices are shown only with an error.
sql() {
	local database=$1 statement options=()

	shift
	for statement; do
		options+=(-c "$statement")
	done
	psql -X -q -At -v ON_ERROR_STOP=1 -d "$database" "${options[@]}" 2>"$work/messages" || {
		cat "$work/messages" >&2
		return 1
	}
}

# same WHAT EXPECTED ACTUAL
same() {
	[[ $2 ]] || die "$1: nothing to compare with"
	diff -u <(echo "$2") <(echo "$3") >&2 || die "$1: not as expected"
}

# fails PATTERN COMMAND...
fails() {
	local pattern=$1 output

	shift
	! output=$("$@" 2>&1) || die "this should have failed: $*"
	grep -q "$pattern" <<<"$output" || die "\"$pattern\" is not in: $output"
}

check_versions() {
	local control

	control=$(sed -n "s/^default_version = '\(.*\)'$/\1/p" "$top/adaptive_join.control")
	same "META.json's version, against the control file's" "$control" "${version%.*}"
	same "the version that META.json provides" "$version" \
		"$(jq -r .provides.adaptive_join.version "$top/META.json")"
	same "the version in debian/changelog" "$version" \
		"$(sed -n '1s/.*(\(.*\)).*/\1/p' "$top/debian/changelog")"
}

# The origin is a repository of its own, so that uncommitted changes are tested too.
make_clone() {
	local git=(git --git-dir="$work/origin.git" --work-tree="$top"
		-c user.name=test -c user.email= -c commit.gpgsign=false)

	git init -q --bare "$work/origin.git"
	"${git[@]}" add --all
	"${git[@]}" commit -q --no-verify -m "Take the working tree"
	git clone -q "file://$work/origin.git" "$work/clone"
}

make_archive() {
	local release=adaptive_join-$version

	quietly make -C "$work/clone" dist
	mv "$work/clone/$release.zip" "$work"
	unzip -q "$work/$release.zip" -d "$work/unzipped"
	same "the archive's top folder" "$release" "$(ls -A "$work/unzipped")"
	mv "$work/unzipped/$release" "$work/archive"
	diff -r -x '.git*' "$work/clone" "$work/archive" || die "the archive differs from the clone"
	(cd "$work/archive" && jq -r '.provides[] | .file, .docfile' META.json | quietly xargs ls)
}

# staged [FIND_ACTION]
# Lists the extension's files in the stage.
staged() {
	find "$work/stage" -name 'adaptive_join*' "$@"
}

install_package() {
	local major=${bindir//[^0-9]/} files

	files=$(find "$work/clone")
	PG_SUPPORTED_VERSIONS=$major "$work/clone/scripts/build-deb" "$work/packages" >/dev/null
	same "the checkout's files after scripts/build-deb" "$files" "$(find "$work/clone")"
	(cd "$work/clone" && PG_SUPPORTED_VERSIONS=15 pg_buildext checkcontrol)
	dpkg -x "$work/packages/postgresql-$major-adaptive-join_${version}_"*.deb "$work/stage"
}

# install_source FOLDER
install_source() {
	local make=(make -s -C "$1" DESTDIR="$work/stage")

	quietly "${make[@]}" -j "$(nproc)"
	quietly "${make[@]}" install
	quietly "${make[@]}" uninstall
	[[ -z $(staged) ]] || die "make uninstall left $(staged)"
	quietly "${make[@]}" install
}

# check_example [STATEMENT...]
# After the statements, the example must run in an eddy and give stock's answer.
check_example() {
	sql shop "$@" "\\o '$work/plan'" "EXPLAIN ANALYZE CREATE TEMP TABLE answer AS $query" \
		"\\o '$work/answer'" "TABLE answer ORDER BY 1, 2"
	grep -q 'Custom Scan (Eddy.*(actual ' "$work/plan" ||
		die "the eddy did not run: $(<"$work/plan")"
	same "the example's answer" "$stock_answer" "$(<"$work/answer")"
}

# The extension's version and schema, and its objects with their privileges.
describe_extension() {
	sql "$1" "SET search_path = ''" \
		"SELECT extversion, extnamespace::regnamespace FROM pg_extension
		WHERE extname = 'adaptive_join'" \
		"SELECT pg_describe_object(classid, objid, 0), coalesce(p.proacl, c.relacl)
		FROM pg_depend
		JOIN pg_extension e ON refclassid = e.tableoid AND refobjid = e.oid
		LEFT JOIN pg_proc p ON classid = p.tableoid AND objid = p.oid
		LEFT JOIN pg_class c ON classid = c.tableoid AND objid = c.oid
		WHERE extname = 'adaptive_join' AND deptype = 'e' ORDER BY 1"
}

# check_restored VERSION SCHEMA
check_restored() {
	local reset="SELECT $2.pg_stat_adaptive_join_reset()"

	same "the extension, restored from $1 in $2" "$described" "$(describe_extension restored)"
	if [[ $1 == 1.0 ]]; then
		fails 'permission denied for function' sql restored "SET ROLE watcher" "$reset"
	else
		sql restored "SET ROLE watcher" "$reset" >/dev/null
		same "the user's view" $'3\n1' "$(sql restored "SET adaptive_join.enabled = force" \
			"SELECT count(*) FROM numbers a JOIN numbers b USING (n)" "TABLE executions")"
	fi
}

# check_dump VERSION SCHEMA
# Restores to the second server, on which the statistics work.
check_dump() {
	local described

	sql postgres "CREATE DATABASE dumped"
	sql dumped "CREATE SCHEMA tools" "GRANT USAGE ON SCHEMA tools TO watcher" \
		"CREATE EXTENSION adaptive_join VERSION '$1' SCHEMA $2" \
		"CREATE TABLE numbers AS SELECT generate_series(1, 3) n"
	[[ $1 == 1.0 ]] || sql dumped \
		"CREATE VIEW executions AS SELECT sum(executions) FROM $2.pg_stat_adaptive_join" \
		"GRANT EXECUTE ON FUNCTION $2.pg_stat_adaptive_join_reset TO watcher"
	pg_dump --format=plain --file="$work/dump.plain" dumped
	pg_dump --format=custom --file="$work/dump.custom" dumped

	# A dump names no version, so a restore gives what an update does.
	sql dumped "ALTER EXTENSION adaptive_join UPDATE"
	[[ $1 == 1.0 ]] || PGOPTIONS=--role=watcher fails 'keeps no statistics' sql dumped \
		"SELECT $2.pg_stat_adaptive_join_reset()"
	described=$(describe_extension dumped)
	same "the version after an update" "${version%.*}|$2" "${described%%$'\n'*}"
	sql postgres "DROP DATABASE dumped"

	local -x PGHOST=$work/preloaded
	sql postgres "CREATE DATABASE restored"
	quietly psql -X -v ON_ERROR_STOP=1 -d restored -f "$work/dump.plain"
	check_restored "$@"
	sql postgres "DROP DATABASE restored" "CREATE DATABASE restored"
	quietly pg_restore --exit-on-error -d restored "$work/dump.custom"
	check_restored "$@"
	sql postgres "DROP DATABASE restored"
}

check_dumps() {
	local from schema

	sql postgres "CREATE ROLE watcher"
	PGHOST=$work/preloaded sql postgres "CREATE ROLE watcher"
	for from in 1.0 1.1 1.2; do
		for schema in public tools; do
			check_dump "$from" "$schema"
		done
	done
}

# Every object that was made after initdb has a row of pg_depend.
list_objects() {
	sql shop "SELECT DISTINCT pg_describe_object(classid, objid, 0) FROM pg_depend
		WHERE objid >= 16384 ORDER BY 1"
}

check_drop() {
	local before

	before=$(list_objects)
	sql shop "CREATE EXTENSION adaptive_join" "CREATE VIEW mine AS TABLE pg_stat_adaptive_join" \
		"GRANT EXECUTE ON FUNCTION pg_stat_adaptive_join_reset TO watcher"
	fails 'view mine depends on' sql shop "DROP EXTENSION adaptive_join"
	sql shop "DROP EXTENSION adaptive_join CASCADE" "DROP ROLE watcher"
	same "the objects after DROP EXTENSION" "$before" "$(list_objects)"

	# A connection keeps the library, and a new one does not get it.
	check_example "CREATE EXTENSION adaptive_join" "DROP EXTENSION adaptive_join"
	same "a new connection's settings" 0 \
		"$(sql shop "SELECT count(*) FROM pg_settings WHERE name ~ '^adaptive_join'")"
}

# The files go while settings still name the library, which is the wrong order.
check_missing_files() {
	local library remove

	library=$work/stage$("$PG_CONFIG" --pkglibdir)/adaptive_join.so
	remove="\\! rm -f '$library'"
	sql shop "ALTER DATABASE shop SET session_preload_libraries = adaptive_join"
	check_example

	# An open connection goes on, but its parallel workers cannot start.
	cp "$library" "$work/library"
	same "the answer without the library's file" "$stock_answer" "$(sql shop "$remove" "$ordered")"
	cp "$work/library" "$library"
	fails "$no_library" sql shop "$remove" "SET parallel_setup_cost = 0" \
		"SET min_parallel_table_scan_size = 0" "SELECT count(*) FROM orders"

	# Nobody can connect, until a superuser overrides the setting and resets it.
	fails "$no_library" sql shop "SELECT 1"
	PGOPTIONS='-c session_preload_libraries=' \
		sql shop "ALTER DATABASE shop RESET session_preload_libraries"
	same "a connection after the reset" 1 "$(sql shop "SELECT 1")"

	quietly as_server pg_ctl stop -D "$work/preloaded/data"
	fails "$no_library" as_server "$work/stage$bindir/postgres" -D "$work/preloaded/data" \
		-C shared_memory_size
}

routes=("$@")
for route; do
	[[ $route =~ ^(package|archive|clone)$ ]] ||
		die "usage: [PG_CONFIG=PATH] test/packaging/installing.sh [package|archive|clone]..."
done
need git:git jq:jq unzip:unzip
version=$(jq -r .version "$top/META.json")
check_versions

# The server may run as another user, who must be able to read the stage.
umask 022
prepare_work
export PATH=$bindir:$PATH
if [[ $bindir == /usr/lib/postgresql/*/bin ]]; then
	(($# > 0)) || routes=(package archive clone)
else
	[[ $* != *package* ]] || die "the package is for Debian's PostgreSQL, not for $bindir"
	say "The package is left out: $bindir is not Debian's"
	(($# > 0)) || routes=(archive clone)
fi
make_clone
make_archive

say "The example, before anything is installed"
mirror_installation
launch server
sql postgres "CREATE DATABASE shop"
psql -X -q -v ON_ERROR_STOP=1 -d shop -f "$top/scripts/lib/demo.sql"
stock_answer=$(sql shop "$ordered")

for route in "${routes[@]}"; do
	say "Installing from the $route"
	staged -delete
	if [[ $route == package ]]; then install_package; else install_source "$work/$route"; fi
	check_example "CREATE EXTENSION adaptive_join"
	sql shop "DROP EXTENSION adaptive_join"
done

say "Dumping and restoring"
launch preloaded "shared_preload_libraries = adaptive_join"
check_dumps

say "Removing"
check_drop
check_missing_files
echo "Installed from: ${routes[*]}. Dumped, restored and removed."
