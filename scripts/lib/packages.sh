# shellcheck shell=bash
# Finds PostgreSQL and the build tools, and gets what is missing from Debian.

say() {
	printf '==> %s\n' "$*" >&2
}

die() {
	printf 'error: %s\n' "$*" >&2
	exit 1
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

can_install() {
	((EUID == 0)) || {
		command -v sudo >/dev/null &&
			say "Asking sudo for the right to install missing packages" &&
			sudo true
	}
}

apt_install() {
	say "Installing Debian packages: $*"
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends "$@" >&2
}

# need COMMAND:PACKAGE...
# Installs the package of each command that is not on PATH.
need() {
	local pair missing=()

	for pair; do
		command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
	done
	((${#missing[@]} > 0)) || return 0
	can_install || die "packages are missing; ask an administrator to run:" \
		"apt-get install ${missing[*]}"
	as_root apt-get update -qq
	apt_install "${missing[@]}"
}

# has_server PG_CONFIG
# Client-only installations have a pg_config too.
has_server() {
	command -v "$1" >/dev/null &&
		[[ -x $("$1" --bindir)/postgres ]] &&
		[[ -f $("$1" --includedir-server)/postgres.h ]]
}

# debian_major [APT_OPTION...]
debian_major() {
	apt-cache "$@" depends postgresql | grep -oP 'Depends: postgresql-\K\d+'
}

# install_postgres [MAJOR]
install_postgres() {
	local major=$1 status=0
	local setting=/etc/postgresql-common/createcluster.d/adaptive_join.conf

	as_root apt-get update -qq
	[[ $major ]] || major=$(debian_major)

	# Left alone, the package creates a cluster and leaves it running.
	as_root install -D -m 644 /dev/null "$setting"
	echo 'create_main_cluster = false' | as_root tee "$setting" >/dev/null
	apt_install "postgresql-$major" "postgresql-server-dev-$major" \
		libicu-dev || status=$?
	as_root rm "$setting"
	((status == 0)) || die "could not install PostgreSQL $major"
	PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
}

# unpack_postgres FOLDER
# Debian's build runs from any folder, so it can be had without privileges.
unpack_postgres() (
	local tree=$1 major libraries deb
	local apt=(-o "Dir::State::Lists=$tree.new/lists" -o "Dir::Cache=$tree.new")

	say "No right to install packages; unpacking Debian's PostgreSQL in $tree"
	rm -rf "$tree.new"
	mkdir -p "$tree.new/lists/partial"
	cd "$tree.new" || exit
	apt-get "${apt[@]}" update -qq
	major=$(debian_major "${apt[@]}")
	mapfile -t libraries < <(
		apt-get "${apt[@]}" install --simulate --no-install-recommends \
			"postgresql-$major" libicu-dev | grep -oP '^Inst \Klib\S+'
	)
	apt-get "${apt[@]}" download -qq "${libraries[@]}" \
		postgresql{,-client,-server-dev}-"$major"
	for deb in *.deb; do
		dpkg -x "$deb" files
	done
	mv files "$tree"
	rm -rf "$tree.new"
)

use_unpacked_postgres() {
	local tree=$1 libraries

	libraries=$tree/usr/lib/$(gcc -print-multiarch)
	export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
	export CPATH=$tree/usr/include${CPATH:+:$CPATH}
	PG_CONFIG=$(echo "$tree"/usr/lib/postgresql/*/bin/pg_config)
}

# Sets PG_CONFIG to the absolute path of an installation with a server and its
# headers.  One that the caller names is never exchanged for another.
need_postgres() {
	local unpacked=${XDG_CACHE_HOME:-$HOME/.cache}/adaptive_join/postgresql

	if has_server "${PG_CONFIG:-pg_config}"; then
		PG_CONFIG=$(realpath -s "$(command -v "${PG_CONFIG:-pg_config}")")
	elif [[ ${PG_CONFIG-} =~ ^/usr/lib/postgresql/([0-9]+)/bin/pg_config$ ]]; then
		local major=${BASH_REMATCH[1]}

		can_install || die "packages are missing; ask an administrator to run:" \
			"apt-get install postgresql-$major postgresql-server-dev-$major"
		install_postgres "$major"
	elif [[ ${PG_CONFIG-} ]]; then
		die "PG_CONFIG=$PG_CONFIG does not lead to a server and its headers"
	elif [[ ! -d $unpacked ]] && can_install; then
		install_postgres ""
	else
		[[ -d $unpacked ]] || unpack_postgres "$unpacked"
		use_unpacked_postgres "$unpacked"
	fi
	export PG_CONFIG
}
