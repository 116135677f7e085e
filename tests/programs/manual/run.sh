# shellcheck shell=bash
compile manual/ledger.c
printf 'check:\n\t@./ledger\n' >Makefile
unset MAKEFLAGS MAKELEVEL
