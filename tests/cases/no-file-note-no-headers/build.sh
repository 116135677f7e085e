#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -fPIC -shared "$COMMON/lib.c" -o libpart.so
gcc -O2 -g "$COMMON/host.c" -L. -lpart -Wl,-rpath,. -o interpreter
echo '#!./interpreter' >script
chmod +x script
crash_script 'echo 3 >/proc/self/coredump_filter' 'exec ./script'
