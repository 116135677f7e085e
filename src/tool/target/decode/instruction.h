/* instruction.h: one instruction, in the terms that explain a fault.
 *
 * Registers go by their DWARF numbers. x86 needs Zydis and AArch64 needs Capstone; without them
 * nothing decodes, but see borrowed.h. */
#pragma once

#include "engine/arch/arch.h"

enum { LONGEST_INSTRUCTION = 15, MAX_ACCESSES = 3, FIRST_ARGUMENTS = 4 };

struct access {
    uint8_t base, index; // or NO_REGISTER
    uint8_t scale;
    enum { INDEX_WHOLE, INDEX_UNSIGNED_32, INDEX_SIGNED_32 } index_form;
    uint64_t displacement; // the whole address, where it counts from the instruction
    unsigned size;
    bool reads, writes;
    bool is_thread_local; // so the address is not known
};

struct instruction {
    enum {
        DOES_OTHER,
        DOES_COPY,   // of a whole word into `destination`, from `source` or its one access
        DOES_SET,    // the one register that it writes, to `constant`
        DOES_ADD,    // `constant` to `source`, into `destination`
        DOES_DIVIDE, // by `source` or its one access
        DOES_BRANCH, // on a condition
        DOES_JUMP,
        DOES_CALL,
        DOES_RETURN,
        DOES_TRAP,
        DOES_PRIVILEGED,
    } does;
    uint8_t length;
    uint8_t destination, source; // or NO_REGISTER
    uint8_t source_size;
    uint64_t target; // of a direct branch, jump or call; or 0
    uint64_t constant;
    uint64_t written; // one bit a register
    uint64_t read;    // likewise, but not those that only make an access's address
    struct access accesses[MAX_ACCESSES];
    size_t access_count;
};

bool instruction_decode(const struct arch *arch, struct bytes code, uint64_t address,
                        struct instruction *out);

// In Intel's syntax or Arm's. False if it does not decode.
bool instruction_format(const struct arch *arch, struct bytes code, uint64_t address, char *out,
                        size_t size);

// The address, given the values of its two registers.
uint64_t access_address_from(const struct arch *arch, const struct access *access, uint64_t base,
                             uint64_t index);

// False if the frame lacks a register that the address needs.
bool access_address(const struct arch *arch, const struct access *access,
                    const struct registers *registers, uint64_t *out);

// Whether an access that starts at `start` takes in the address that a fault gave.
bool access_covers(const struct arch *arch, const struct access *access, uint64_t start,
                   uint64_t fault_address);

// Of one of a call's FIRST_ARGUMENTS; NO_REGISTER where they go on the stack.
uint8_t argument_register(const struct arch *arch, unsigned index);

// For struct space_options; NULL where nothing decodes.
plain_instruction_size *instruction_plain_size(void);
