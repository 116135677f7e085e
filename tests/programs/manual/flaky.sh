# shellcheck shell=bash disable=SC2154
flaky_compiler
cd shop || exit
cp "$programs"/trial/{calc,libcalc}.c .
for patch in 0 1; do
    mkdir v$patch
    cc -g -shared -fPIC -DPATCH=$patch -Wl,-soname,libcalc.so.8 libcalc.c -o v$patch/libcalc.so.8
done
cc -g calc.c v0/libcalc.so.8 -o calc
