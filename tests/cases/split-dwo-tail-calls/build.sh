#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -gdwarf-5 -gsplit-dwarf -c "$COMMON/tail.c"
gcc tail.o -o crash
rm tail.o
