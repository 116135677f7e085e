#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
CGO_ENABLED=0 GOFLAGS='' go build -ldflags='-s -w' -o prog "$COMMON/main.go"
crash_script 'GOTRACEBACK=crash exec ./prog'
