#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O1 -g -fno-omit-frame-pointer -fPIC -shared "$COMMON/lib.c" -o libpart.so
gcc -O1 -g -fno-omit-frame-pointer -Wl,--build-id "$COMMON/host.c" -L. -lpart -Wl,-rpath,\$ORIGIN -o crash
