#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -fstack-clash-protection -fno-asynchronous-unwind-tables -fno-unwind-tables \
    "$S/probed.c" -o crash
