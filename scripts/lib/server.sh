# shellcheck shell=bash
# A throwaway server with the extension installed.  The caller sets $top to the
# checkout and calls start_server.  Everything is written under $work, which
# goes away, with the server, when the calling script ends:
#
#   source   a link to the checkout, whose own path may have spaces in it
#   build    objects and test results
#   stage    a private mirror of the installation, plus the extension
#   server   the data folder, the socket and the log
#   shard1   the same for each shard, after start_shards

: "${top:?}"
# shellcheck source=scripts/lib/packages.sh
source "$top/scripts/lib/packages.sh"

# PostgreSQL refuses to run as root.
as_server() (
	cd "$work" || exit
	if ((EUID == 0)); then
		exec setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
	fi
	exec "$@"
)

# quietly COMMAND...
# Shows the command's output only if it fails.
quietly() {
	"$@" >"$work/output" 2>&1 || {
		cat "$work/output" >&2
		return 1
	}
}

# PGXS infers VPATH only if PostgreSQL itself was built out of tree.
run_make() {
	make --no-print-directory -C "$work/build" -f "$work/source/Makefile" \
		VPATH="$work/source" PG_CONFIG="$PG_CONFIG" "$@"
}

# A server looks for its libraries and extensions relative to its executable, so
# a copy of that, among links to everything else, makes a private installation.
mirror_installation() {
	local stage=$work/stage sharedir pkglibdir folder

	sharedir=$("$PG_CONFIG" --sharedir)
	pkglibdir=$("$PG_CONFIG" --pkglibdir)
	mkdir -p "$stage$bindir"
	cp "$bindir/postgres" "$stage$bindir"
	for folder in "$sharedir" "$pkglibdir"; do
		mkdir -p "$stage$folder"
		cp -RLsT "$folder" "$stage$folder"
	done

	# A conda build uses absolute paths instead.  They are padded so that conda
	# can rewrite them on installation, which lets us do the same to the copy.
	if [[ -d $bindir/../conda-meta ]]; then
		for folder in "$sharedir" "$pkglibdir"; do
			STAGE=$stage FOLDER=$folder perl -0777 -pi -e '
				my $room = length $ENV{STAGE};
				s/\0\Q$ENV{FOLDER}\E\0{$room}\0/\0$ENV{STAGE}$ENV{FOLDER}\0/g
					or die "cannot relocate $ENV{FOLDER}\n";
			' "$stage$bindir/postgres"
		done
	fi
}

build_extension() {
	say "Building for $("$PG_CONFIG" --version)"
	mkdir "$work/build"
	ln -s "$top" "$work/source"

	# Objects left in the checkout may have been built for another version.
	run_make -s --always-make -j "$(nproc)" >&2
	mirror_installation
	run_make -s install DESTDIR="$work/stage" >&2
}

clean_up() {
	local pid_file

	trap '' INT TERM HUP
	for pid_file in "$work"/*/data/postmaster.pid; do
		[[ ! -f $pid_file ]] ||
			as_server "$bindir/pg_ctl" stop -s -m immediate -D "${pid_file%/*}" || :
	done
	rm -rf "$work"
}

# launch NAME [SETTING...]
# Creates and starts a server in the folder of that name, where its socket is too.
launch() {
	local folder=$work/$1

	shift
	# Only the folder's mode protects the socket: connections are trusted.
	mkdir -m 700 "$folder"
	((EUID != 0)) || chown nobody "$folder"
	quietly as_server initdb -D "$folder/data" --username="$PGUSER" \
		--auth=trust --encoding=UTF8 --no-locale --no-sync
	printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$folder'" \
		"port = $PGPORT" "fsync = off" "$@" >>"$folder/data/postgresql.conf"
	quietly as_server pg_ctl start -D "$folder/data" \
		-p "$work/stage$bindir/postgres" -l "$folder/log" ||
		die "the server did not start: $(cat "$folder/log")"
}

# Makes $work, and points the PG* variables at the server to come.
prepare_work() {
	local name

	need gcc:build-essential make:make
	need_postgres
	bindir=$("$PG_CONFIG" --bindir)

	# Inherited settings could send a client to some other server.
	for name in "${!PG@}"; do
		[[ $name == PG_* ]] || unset "$name"
	done

	work=$(mktemp -d -t adaptive_join.XXXXXX)
	trap clean_up EXIT
	trap 'exit 130' INT

	chmod 755 "$work"
	as_server test -x "$bindir/postgres" -a -x "$work" ||
		die "the server runs as \"nobody\", who must be able to read $bindir and $work"

	export PGHOST=$work/server PGPORT=5432 PGUSER=postgres PGDATABASE=postgres

	# The tests in Python find their helpers through this.
	export PYTHONPATH=$top/test/library${PYTHONPATH:+:$PYTHONPATH}
}

# Leaves PATH and the PG* variables pointing at the new server.
start_server() {
	local mask

	prepare_work

	# The server may run as another user, who must be able to read the stage.
	mask=$(umask)
	umask 022
	build_extension
	umask "$mask"

	export PATH=$bindir:$PATH
	say "Starting a throwaway server"
	launch server
}

# Starts two more servers, and makes the database "coordinator" on the first, with
# the tables of shards.sql.  All three load the extension.
start_shards() {
	local number

	say "Starting two shards"
	for number in 1 2; do
		launch "shard$number" "shared_preload_libraries = adaptive_join" \
			"restart_after_crash = off"
	done
	quietly psql --no-psqlrc --set=ON_ERROR_STOP=1 --set=coordinator="$PGHOST" \
		--set=shard1="$work/shard1" --set=shard2="$work/shard2" \
		--file="$top/scripts/lib/shards.sql"
}
