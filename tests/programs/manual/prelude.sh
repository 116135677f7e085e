# shellcheck shell=bash
# What the scenes share. Each runs in an empty folder, in the shell that then runs its page.
programs=$ROOT/tests/programs
ulimit -Sc 0

# compile SOURCE [OPTION]...: copies a source here, and builds the program that is named after it.
compile() {
    local name=${1##*/}
    cp "$programs/$1" .
    cc -g "$name" "${@:2}" -o "${name%.c}"
}

demo_compiler() {
    compile ../../examples/demo/compiler.c -O2
}

dump_core() {
    (ulimit -Sc hard && ! "$@") && test -f core
}

# The stand-in compiler crashes in 35% of runs, always the same ones.
flaky_compiler() {
    mkdir bin
    (cd bin && compile fakecc/fakecc.c -lm)
    python3 "$programs/fakecc/gen.py" fakecc shop --seed 1
    export PATH=$PWD/bin:$PATH FAKECC_P=0.35 FAKECC_SEED=1 FAKECC_COUNTER=$PWD/runs
}
