/* symbolizer.h: names for addresses in one file, one at a time or many at once.
 *
 * It answers from the cache where that has a sound and current index or earlier answer, and
 * otherwise from the debug info; the answers are the same. A batch reads the debug info once, in
 * order and on several cores, so it is much faster than its addresses one by one.
 *
 * Addresses are the file's own. For a return address, ask about the byte before it.
 *
 * Threads: one caller at a time. */
#pragma once

#include "engine/module/place.h"

enum name_style {
    NAMES_PLAIN,     // as in a report: ns::Tree::visit
    NAMES_DEMANGLED, // ns::Tree::visit(int) const
    NAMES_LINKAGE,   // _ZNK2ns4Tree5visitEi
    NAMES_SHORT,     // visit
};

struct symbolizer_options {
    struct file_search search; // copied, but its strings must outlive the symbolizer
    enum name_style names;
    bool prefers_symbols; // the outermost call is named by its ELF symbol, not by the debug info
    bool spares_symbols;  // they are read only where the debug info has no name; not with the above
    bool no_cache;        // INQUEST_NO_CACHE=1 also turns it off
    size_t threads;       // 0 for as many as pay
};

struct named_address {
    const struct source_call *calls; // innermost first; all but the last are inlined
    size_t call_count;               // at least 1, even if nothing is known
    uint64_t symbol_address;         // of the ELF symbol that covers the address, if read; or 0
    // With NAMES_PLAIN, where the linker may have merged functions: the place that the calls are
    // of.
    const struct place *shared;
};

static inline struct named_address named_by_shared_place(const struct place *place)
{
    return (struct named_address){
        .calls = place->calls.items, .call_count = place->calls.count, .shared = place};
}

// The symbolizer and every string in its answers live as long as `arena`. NULL on failure.
struct symbolizer *symbolizer_open(struct arena *arena, const char *path,
                                   const struct symbolizer_options *options, struct error *err);

// For the file's segments, build ID and symbols by name.
struct module *symbolizer_module(struct symbolizer *symbolizer);

// The answers are in `arena`, in the order of the addresses, which may repeat.
const struct named_address *symbolizer_name_all(struct symbolizer *symbolizer, struct arena *arena,
                                                const uint64_t *addresses, size_t count);

// After the last question: leaves the answers in the cache, for the next process. Takes NULL too.
void symbolizer_keep_answers(struct symbolizer *symbolizer);

// Why the answers so far may be partial: damage, or a missing file. Else NULL.
const struct message *symbolizer_problem(struct symbolizer *symbolizer);
