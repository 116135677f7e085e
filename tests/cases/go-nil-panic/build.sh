#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
CGO_ENABLED=0 GOFLAGS='' go build -o prog "$COMMON/main.go"
cat > crash <<'END'
#!/bin/sh
GOTRACEBACK=crash exec ./prog
END
chmod +x crash
