# shellcheck shell=bash disable=SC2154
cp "$programs/core/in_zlib.c" checksum.c
cc -g checksum.c -lz -o checksum
dump_core ./checksum
