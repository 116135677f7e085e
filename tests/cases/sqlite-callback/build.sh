#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g "$S/query.c" -lsqlite3 -o crash
