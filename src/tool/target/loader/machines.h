/* machines.h: architectures and processors by the names that people give them. */
#pragma once

#include "engine/elf/elf.h"
#include "tool/target/decode/isa.h"

struct architecture {
    const char *name; // as `uname -m` prints it
    uint16_t elf_machine;
    uint8_t word_size;
    const char *triplet; // Debian's folder for its libraries
    const char *glibc_loader, *musl_name;
    const char *debian_name;
};

// NULL for one that is not known.
const struct architecture *architecture_named(const char *name);
const struct architecture *architecture_of(const struct elf *elf);
// Never NULL.
const struct message *architecture_name_of(struct arena *arena, const struct elf *elf);

// Whether a kernel for `machine` also starts the programs of another, as x86-64 does i386's.
bool architecture_runs(const struct architecture *machine, const struct architecture *program);
bool architecture_is_x86(const struct architecture *architecture);

struct processor {
    const struct architecture *architecture;
    isa_set features;
};

// Takes levels, and GCC's, LLVM's and QEMU's names. The error suggests a near one.
bool processor_named(const char *name, struct processor *out, struct error *err);
