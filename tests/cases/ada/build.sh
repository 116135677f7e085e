#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gnatmake -q -O0 -g "$S/crash.adb" -o crash
