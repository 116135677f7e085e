"""The folders of src/, each of which may use only those before it."""

LAYERS = """engine/base engine/arch engine/elf engine/dwarf engine/module engine/unwind engine/value
engine/jit engine/report library guard tool/support tool/format
tool/target/symbols tool/target/dump tool/target/managed tool/target/decode tool/target/heap
tool/target/expression tool/target/loader tool/target/bundle tool/explain
tool/control/recipe tool/control/probe tool/control/supervise tool/control/pause
tool/control/replay tool/control/origin tool/control/container
tool/trial tool/commands/cli tool/commands tool""".split()
