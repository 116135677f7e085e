#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -ffunction-sections -c "$COMMON/fold.c" "$COMMON/dead.c"
clang-19 -fuse-ld=lld -Wl,--icf=all,--gc-sections,-u,kept_helper dead.o fold.o -o crash
