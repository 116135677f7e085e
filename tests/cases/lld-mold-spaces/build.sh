#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
mkdir -p 'my app dir'
clang-19 -O2 -g -gdwarf-aranges -fPIC -shared --ld-path="$(command -v ld.lld-19)" -Wl,-z,max-page-size=65536 \
    -Wl,-soname,'lib my part.so' "$COMMON/lib.c" -o 'my app dir/lib my part.so'
clang-19 -O2 -g -gdwarf-aranges --ld-path="$(command -v mold)" "$COMMON/host.c" 'my app dir/lib my part.so' \
    -Wl,-rpath,\$ORIGIN -o 'my app dir/my prog'
ln -sf 'my app dir/my prog' prog
cat > crash <<'END'
#!/bin/sh
exec './my app dir/my prog'
END
chmod +x crash
