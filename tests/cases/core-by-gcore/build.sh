#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g "$COMMON/chain.c" -o prog
cat > crash <<'END'
#!/bin/sh
gdb -nx -batch -iex 'set debuginfod enabled off' -ex run -ex 'gcore core' ./prog >/dev/null 2>&1
ulimit -c 0
kill -SEGV $$
END
chmod +x crash
