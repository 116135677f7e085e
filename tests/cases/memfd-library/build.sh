#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -fPIC -shared -s "$S/lib.c" -o part.so
gcc -O0 -g "$S/loader.c" -o crash -ldl
rm part.so
