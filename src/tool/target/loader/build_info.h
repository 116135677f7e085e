/* build_info.h: what compilers record about the processor that they built for. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/loader/binary.h"

// GOAMD64 as a level: 1 for a Go program that does not say, 0 for a file that is not Go's.
unsigned go_build_level(const struct elf *elf);

// From a unit's DW_AT_producer, where GCC and Clang with -grecord-gcc-switches list their options.
struct compile_flags {
    bool recorded;
    isa_set features;
    const char *text;   // "-march=znver3", or the -m options; NULL if there are none
    const char *source; // the unit's file
};

struct build_info {
    struct module *module; // NULL if the file cannot be opened again
    struct map units;
};

// It also finds a separate debug file.
struct build_info build_info_open(struct arena *arena, const struct elf_binary *binary);

// Of the unit that holds an address. Never NULL.
const struct compile_flags *build_info_flags_at(struct build_info *info, uint64_t address);
// What the file as a whole was compiled for: the features of main's unit, or else of all units.
isa_set build_info_common_features(struct build_info *info);

// The symbol of the function at an address, or NULL.
const char *build_info_function_at(struct build_info *info, uint64_t address);
