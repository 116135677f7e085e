# shellcheck shell=bash
# inquest-static needs nothing. podman.sh sets the scene for the rest of the page.
