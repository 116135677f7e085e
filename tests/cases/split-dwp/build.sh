#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
clang-19 -O2 -g -gdwarf-5 -gsplit-dwarf -ffunction-sections -c "$S/other.c" "$COMMON/chain.c"
clang-19 other.o chain.o -o crash
llvm-dwp-19 -e crash -o crash.dwp
rm ./*.o ./*.dwo
