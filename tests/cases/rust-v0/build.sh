#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
rustc -C opt-level=1 -C strip=debuginfo -C symbol-mangling-version=v0 "$S/crash.rs" -o crash
