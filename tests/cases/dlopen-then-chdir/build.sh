#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
mkdir -p plugins
gcc -O2 -g -fPIC -shared "$COMMON/lib.c" -o plugins/late.so
gcc -O0 -g "$S/late.c" -o crash -ldl
