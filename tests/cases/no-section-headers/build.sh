#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -rdynamic "$COMMON/chain.c" -o crash
llvm-objcopy-19 --strip-sections crash
