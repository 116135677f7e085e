#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O1 -g -fcf-protection=none -fno-toplevel-reorder "$S/alt.c" -o crash
