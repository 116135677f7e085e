/* code_map.h: the functions of an x86 file: what each needs of the processor, and refers to.
 *
 * Bounds come from call-frame information and symbols. Code that has neither is cut into pieces at
 * its padding, and a piece that does not read as code is taken for data.
 *
 * Threads: building uses several; afterwards one at a time. */
#pragma once

#include "engine/base/map.h"
#include "tool/support/parallel.h"
#include "tool/target/decode/isa_sweep.h"
#include "tool/target/loader/binary.h"

enum link_kind {
    LINK_NONE,
    LINK_CALL,         // or a jump out of the function
    LINK_CALL_THROUGH, // the pointer at the address
    LINK_ADDRESS,
    LINK_READ,
    LINK_WRITE,
    LINK_CPUID,
};

struct code_link {
    uint64_t address : 56, kind : 8;
};

struct code_function {
    uint64_t start;
    struct bytes code;
    isa_set needs;
    const struct code_link *links; // in the order of their instructions
    uint32_t link_count;
    uint8_t traits;
    bool bounded;  // else it is a piece
    bool lone_use; // just one instruction has needs
    bool returns;  // or jumps to something that may
};

struct code_map {
    const struct elf_binary *binary;
    VECTOR(struct code_function) functions; // by address
    struct isa_sweeper *sweeper;
    uint64_t lowest_address, writable_start, writable_end;

    struct arena arena, worker_arenas[MAX_PARALLEL_THREADS];
    uint32_t *index; // the first function that ends past each block of addresses
    unsigned index_shift;
    struct map slots; // the relocations of the global offset table
    uint64_t got_start, got_end;
};

// What a link leads to, through the PLT and the GOT. At most one is set.
struct link_end {
    const struct code_function *function;
    const char *import;
    uint64_t variable;
};

// With `only_unwindable`, it leaves out code that has no call-frame information.
void code_map_build(struct code_map *map, const struct elf_binary *binary, size_t jobs,
                    bool only_unwindable);
// Must come before code_map_find and code_map_follow.
void code_map_index(struct code_map *map);
void code_map_release(struct code_map *map);

const struct code_function *code_map_find(const struct code_map *map, uint64_t address);
struct link_end code_map_follow(const struct code_map *map, struct code_link link);

typedef VECTOR(const struct code_function *) function_list;

// Those whose address is a word of the file: in a table, a relocation or an exported symbol.
function_list code_map_pointed_at(struct arena *arena, const struct code_map *map);

// The link that an instruction of `function` makes; if it makes two, the one to code.
struct code_link code_link_of(const struct code_map *map, const struct code_function *function,
                              const struct isa_instruction *instruction);
