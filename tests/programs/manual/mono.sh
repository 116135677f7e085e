# shellcheck shell=bash disable=SC2154
cp "$programs"/manual/{Scan.cs,decode.c} .
cc -g -O1 -shared -fPIC decode.c -o libdecode.so
mcs -debug Scan.cs
MONO_DEBUG=no-gdb-backtrace MONO_CRASH_NOFILE=1 dump_core mono Scan.exe
