#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
rm -f crash
gcc -O1 -g -Wl,--build-id "$S/newer.c" -L. -lpart -Wl,-rpath,\$ORIGIN -o crash
