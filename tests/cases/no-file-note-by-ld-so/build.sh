#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g "$COMMON/chain.c" -o prog
crash_script 'exec /lib64/ld-linux-x86-64.so.2 ./prog'
