#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
aarch64-linux-gnu-gcc -O2 -g -static -mbranch-protection=pac-ret "$COMMON/chain.c" -o prog
crash_under_qemu qemu-aarch64 -cpu max
