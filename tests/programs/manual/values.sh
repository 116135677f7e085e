# shellcheck shell=bash
cp "$programs/manual/pricing.cc" .
c++ -g pricing.cc -o pricing
dump_core ./pricing
