/* code_scan.h: reads a function's instructions in order, and tells which fixed address each uses.
 *
 * It follows constants through registers and the GOT, but not along branches. It reads only x86,
 * where one instruction holds the whole of an address.
 *
 * Limits: the first 64 KiB of a function. */
#pragma once

#include "engine/unwind/space.h"
#include "tool/target/decode/instruction.h"

enum address_use {
    USE_NONE,
    USE_TAKEN, // into a register
    USE_READ,
    USE_WRITTEN,
    USE_PASSED, // as the first argument of a call, which `this` is
};

struct code_scan {
    uint64_t start, end; // of the function; both 0 if it is not known
    uint64_t at;         // the current instruction
    struct instruction instruction;
    enum address_use use;
    uint64_t used;
    uint64_t slot; // of the GOT, if it came from there; else 0

    struct space *space;
    struct registers constants;
    uint64_t got_start, got_size;
};

// Of the function that holds the address, even in a stripped file.
bool function_bounds(struct module *module, uint64_t address, uint64_t *start, uint64_t *end);

// Of the function that holds the address.
struct code_scan code_scan_start(struct space *space, uint64_t address);
bool code_scan_next(struct code_scan *scan);

// Whether the scan has read every instruction.
bool code_scan_is_whole(const struct code_scan *scan);

// Where the current call, or jump out of the function, arrives, past any stub of the PLT; else 0.
uint64_t code_scan_callee(const struct code_scan *scan);

// The same for the direct call that a return address follows.
uint64_t callee_before(struct space *space, uint64_t return_address);
