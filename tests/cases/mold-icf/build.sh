#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -ffunction-sections -fuse-ld=mold -Wl,--icf=all,--gc-sections "$COMMON/fold.c" -o crash
