#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O0 -g -fPIE -pie "$S/maps.c" -o crash
gcc -O1 "$S/pad.c" -o pad
