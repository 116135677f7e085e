# shellcheck shell=bash disable=SC2154
cp "$programs/manual/pricing.cc" .
c++ -g pricing.cc -o pricing
dump_core ./pricing
