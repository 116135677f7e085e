# shellcheck shell=bash source=tests/programs/manual/share.sh
. "$ROOT/tests/programs/manual/share.sh"
