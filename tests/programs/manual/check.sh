# shellcheck shell=bash disable=SC2154
# A compiler whose start files come from a distribution that is built for x86-64-v4.
mkdir crt
ld -r -z x86-64-v4 "$(cc -print-file-name=Scrt1.o)" -o crt/Scrt1.o
cp "$programs/check/hello.c" main.c
printf 'main: main.c\n\t@cc -Bcrt/ -march=x86-64 main.c -o main\n' >Makefile
unset MAKEFLAGS MAKELEVEL
printf 'inquest-profile: 1 arch: x86_64 level: x86-64-v3 glibc: 2.36\n' >server.profile
inquest profile | sed -n '/^interpreters:/,$p' >>server.profile
compile check/sum.c -O3 -march=haswell "$programs/check/twice.c"
mkdir -p acme/DEBIAN acme/usr/bin
cc main.c -o acme/usr/bin/acme
printf '%s\n' 'Package: acme' 'Version: 1' 'Architecture: amd64' 'Depends: libc6 (>= 2.17)' \
    'Maintainer: me <me@example.org>' 'Description: an example' >acme/DEBIAN/control
dpkg-deb -b acme acme.deb >/dev/null
printf '#!/usr/bin/env python3\r\n' >tool.py
chmod +x tool.py
cc "$programs/starting/host.c" -o editor
echo 'int host_service(void); int entry(void) { return host_service(); }' >spell.c
cc -shared -fPIC -Wl,-z,lazy spell.c -o spell.so
