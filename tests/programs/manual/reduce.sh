# shellcheck shell=bash
flaky_compiler
