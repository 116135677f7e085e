/* code_list.h: the code that a perf map or a jitdump describes.
 *
 * Both are logs, so where two entries overlap the later one holds, and either may end in the
 * middle of an entry. The formats are in Linux's tools/perf/Documentation: jit-interface.txt and
 * jitdump-specification.txt.
 *
 * Memory: borrows the files' bytes. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/sorted.h"
#include "engine/dwarf/cfi.h"

struct jit_code {
    uint64_t start, size;
    struct bytes name;
    bool name_is_cut;
    struct bytes lines;   // a jitdump's entries, as stored
    uint64_t lines_start; // what they call `start`
    struct bytes eh_frame;
    struct bytes code; // a jitdump's copy
    bool is_fresh;     // its file is known to have been made by this process
};

struct code_list {
    struct arena *arena;
    VECTOR(struct jit_code) codes;
    range_table ranges;
};

// Adds to *bad_lines those that are not entries.
bool code_list_add_perf_map(struct code_list *list, struct bytes file, size_t *bad_lines,
                            struct error *err);

bool is_jitdump(struct bytes file);
// On failure, the list keeps what came before the damage.
bool code_list_add_jitdump(struct code_list *list, struct bytes file, const struct arch *arch,
                           struct error *err);

// Call it after the last file, and before the first search.
void code_list_seal(struct code_list *list);

// NULL if there is none.
const struct jit_code *code_list_find(const struct code_list *list, uint64_t address);

// 0 if it is not known. If *file is set already, only lines in that file count.
unsigned jit_code_line(const struct jit_code *code, uint64_t address, const char **file);
bool jit_code_row(const struct jit_code *code, const struct arch *arch, uint64_t address,
                  struct cfi_row *out);
