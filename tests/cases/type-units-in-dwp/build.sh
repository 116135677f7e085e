#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
clang++-19 -O0 -g -gdwarf-5 -gsplit-dwarf -fdebug-types-section -c "$COMMON/shapes.cc"
clang++-19 shapes.o -o crash
llvm-dwp-19 -e crash -o crash.dwp
rm shapes.o shapes.dwo
