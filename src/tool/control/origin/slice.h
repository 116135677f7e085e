/* slice.h: follows one value backwards through registers and memory, to where it was made.
 *
 * The value is carried along, and each instruction that is said to have moved it must have moved
 * those very bytes. A slice only tells what happened; blame.h says which part of it is to blame. */
#pragma once

#include "tool/control/origin/scenery.h"

// It decides which input of a sum is followed.
enum slice_role {
    ROLE_BAD_POINTER,
    ROLE_GOOD_POINTER, // followed to learn what it points into
    ROLE_INDEX,
    ROLE_NUMBER,
    ROLE_PRIVATE, // a word that the program had no business to write: the first store ends it
};

struct carried {
    enum { IN_REGISTER, IN_VECTOR, IN_MEMORY, IN_FLAGS } where;
    uint64_t at; // the register's number, or the address
    unsigned offset, size;
    uint64_t value;
    bool is_known; // the value
    enum slice_role role;
};

// A word of memory that the value stayed in.
struct hop {
    struct replay_step *load, *store; // the store is NULL if none was found
    int load_operand;                 // or -1
    struct carried word;
    bool is_partial; // the store wrote only some of it
    bool is_spill;   // the compiler only saved a register
};

enum slice_ending {
    SLICE_GOES_ON,
    SLICE_CONSTANT,
    SLICE_TESTED, // a search found nothing, and passed on the NULL that ends its list
    SLICE_COMPUTED,
    SLICE_COUNTED, // by one of many turns of a loop
    SLICE_CUT,     // from a pointer, to 32 bits
    SLICE_STORED,  // in a private word
    SLICE_KERNEL_WRITE,
    SLICE_SHARED, // another process wrote it
    SLICE_CALL_RESULT,
    SLICE_UNWRITTEN, // the last hop has held it since it was mapped
    SLICE_FRAME_ADDRESS,
    SLICE_ALLOCATED,
    SLICE_LOST, // the history has failed, or begins too late
    SLICE_TOO_LONG,
};

struct slice {
    struct scenery *scenery;
    struct carried carried;
    struct replay_step *at;  // it held there just before this; at the ending, what made it
    VECTOR(struct hop) hops; // the latest first
    enum slice_ending ending;
    bool is_returned;    // it left the function that made it as a result
    bool is_guess;       // there was more than one value that might have been followed
    bool expects_canary; // the flags are those of a function's check of its stack
    bool is_hasty;       // see struct hit_query

    // The rest is the slice's own.
    struct replay_step *consumer; // the instruction that took it from where it is now
    struct replay_step *test;     // of it against NULL, since then
    struct replay_step *exit;     // the return by which it left the function that it is in
    bool has_crossed_call, has_other_readers;
    unsigned distance, moves, forks;
    struct carried whole; // before a partial store narrowed it; of size 0 if none has
    int whole_offset;
    uint64_t sums[8]; // the latest instructions that added to it
};

// Each begins with what the instruction at `step` reads.
void slice_take_operand(struct slice *slice, struct replay_step *step, int operand,
                        enum slice_role role);
void slice_take_register(struct slice *slice, struct replay_step *step, unsigned number,
                         enum slice_role role);
void slice_take_flags(struct slice *slice, struct replay_step *step);
void slice_take_word(struct slice *slice, struct replay_step *step, uint64_t address,
                     enum slice_role role);

// Of an address's base and index, the one that makes it bad; or for ROLE_GOOD_POINTER, the pointer.
void slice_take_address(struct slice *slice, struct replay_step *step, int operand,
                        enum slice_role role);

void slice_run(struct slice *slice);

// The rest is for slice.c, slice_registers.c and slice_sums.c.

void slice_end(struct slice *slice, enum slice_ending ending, struct replay_step *step);

// The operand by which an instruction writes the carried register, or -1.
int slice_register_operand(const struct carried *carried, const struct dataflow *flow);

// The last instruction to write the carried register or flags. NULL if the slice has ended instead.
struct replay_step *slice_find_writer(struct slice *slice);

// Whether it is a test of the carried NULL that ends the slice.
bool slice_ends_at_test(struct slice *slice, struct replay_step *step);

// For an instruction that computed the value.
void slice_through_sum(struct slice *slice, struct replay_step *step);
void slice_through_flags(struct slice *slice, struct replay_step *step);
