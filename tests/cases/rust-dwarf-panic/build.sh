#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
rustc -g -C panic=abort "$S/crash.rs" -o crash
