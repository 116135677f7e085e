#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -fPIC -shared "$S/plugin.c" -o plugin.so
gcc -O2 -g "$S/stale.c" -o crash -ldl
