#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
musl-gcc -O0 -g -static -pthread "$COMMON/deep.c" -o crash
