# shellcheck shell=bash disable=SC2154
cp "$programs"/manual/{mesh,formats}.cc .
c++ -g mesh.cc formats.cc -o convert
c++ -g "$programs"/pointers/dangling.cc -o dangling
c++ -g -O1 "$programs"/memory/grow.cc -o grow
