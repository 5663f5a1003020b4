# shellcheck shell=bash
# For benchmarks that take --existing.  The caller sets $top to the checkout.

: "${top:?}"
# shellcheck source=scripts/lib/server.sh
source "$top/scripts/lib/server.sh"

# run_on_either_server PROGRAM [ARGUMENT...]
# Starts a throwaway server for the program, unless the arguments need none.
run_on_either_server() {
	local argument throwaway=true

	need python3:python3
	for argument; do
		case $argument in
		-h | --help | --existing | --library | --library=*) throwaway=false ;;
		esac
	done
	if $throwaway; then
		start_server
	fi
	python3 -B "$@"
}
