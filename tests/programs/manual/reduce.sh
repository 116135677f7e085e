# shellcheck shell=bash
flaky_compiler
unset FAKECC_COUNTER # a confined run cannot add to it
