# shellcheck shell=bash
# A build that crashes only on the node n2. Its tries wait until they fill both nodes, four to each.
demo_compiler
cat >build.sh <<'END'
#!/bin/sh
touch "begun.$INQUEST_TRY"
until set -- begun.* && [ $# -ge 8 ]; do sleep 0.1; done
echo "stage: codegen"
[ "$SLURMD_NODENAME" = n1 ] || exec ./compiler cuont
END
chmod +x build.sh
