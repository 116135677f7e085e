# shellcheck shell=bash
cp "$programs"/manual/{mesh,formats}.cc .
c++ -g mesh.cc formats.cc -o convert
