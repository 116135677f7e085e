#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -gdwarf-4 -gsplit-dwarf -c "$COMMON/chain.c"
gcc chain.o -o crash
rm chain.o
