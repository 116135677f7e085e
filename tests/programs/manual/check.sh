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
