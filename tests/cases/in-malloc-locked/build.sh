#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O0 -g -w -pthread "$S/heap.c" -o crash
