# shellcheck shell=bash
# Two plugins, each with its own release of one library; and a script that was saved on Windows.
mkdir old new
echo 'CODEC_1 { decode; };' >old.map
echo 'CODEC_1 { decode; }; CODEC_2 { encode; } CODEC_1;' >new.map
for age in old new; do
    echo 'void decode(void) {} void encode(void) {}' |
        cc -shared -xc - "-Wl,-soname,libcodec.so.1,--version-script=$age.map" -o $age/libcodec.so.1
done
echo 'void decode(void); void play(void) { decode(); }' >audio.c
echo 'void encode(void); void record(void) { encode(); }' >video.c
cc -shared -fPIC audio.c old/libcodec.so.1 -Wl,-rpath,\$ORIGIN/old -o audio.so
cc -shared -fPIC video.c new/libcodec.so.1 -Wl,-rpath,\$ORIGIN/new -o video.so
printf '#!/bin/sh\r\necho\r\n' >generate
chmod +x generate
printf 'all:\n\t./generate\n' >Makefile
unset MAKEFLAGS MAKELEVEL
