# shellcheck shell=bash disable=SC2154
cp "$programs"/../origins/invoice-currency/*.[ch] .
cc -O2 -g invoices.c currency.c -o invoices
