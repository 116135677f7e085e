#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -m32 -O2 -g -fno-pie -no-pie -static -nostdlib -fno-stack-protector -Wl,--build-id "$COMMON/chain.c" "$COMMON/start.c" -o crash
