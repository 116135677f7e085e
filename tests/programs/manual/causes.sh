# shellcheck shell=bash disable=SC2154
cp "$programs"/manual/{mesh,formats}.cc .
c++ -g mesh.cc formats.cc -o convert
