// Code that the JIT compiled, as its MonoJitInfo describes it.
#include "tool/target/managed/mono/code.h"
#include "tool/target/managed/mono/points.h"

// After the fixed part come those that its flags announce, in this order.
static void read_tail(const struct mono *mono, uint64_t info, struct code *out)
{
    const struct mono_layout *layout = &mono->layout;
    unsigned word = mono->word, clause_size = 24 + 5 * word, generic_size = 8 + 3 * word;
    uint64_t flags = mono_uint(mono, info + layout->info_flags, 4);
    uint64_t at = info + layout->info_tail + (flags & INFO_CLAUSE_COUNT) * clause_size;
    at += flags & INFO_HAS_GENERIC ? generic_size : 0;
    at += flags & INFO_HAS_HOLES ? 4 + 8 * mono_uint(mono, at, 2) : 0;
    if (flags & INFO_HAS_EPILOGUE) {
        out->epilogue =
            mono_uint(mono, info + layout->info_code_size, 4) - mono_uint(mono, at + 4, 4);
        at += 8;
    }
    at += flags & INFO_HAS_THUNKS ? 8 : 0;
    if (flags & INFO_HAS_OWN_UNWIND) {
        out->unwind = mono_bytes(mono, mono_word(mono, at), mono_uint(mono, at + word, 4));
    } else if (mono->unwind_cache.array) {
        uint64_t size, program = mono_cached_unwind(mono, mono->unwind_cache, info, &size);
        out->unwind = mono_bytes(mono, program, size);
    }
}

bool jit_find(struct mono *mono, uint64_t address, struct code *out)
{
    for (size_t i = 0; i < mono->domains.count; i++) {
        uint64_t info = mono_table_find(mono, mono->jit_tables.items[i], address);
        if (info) {
            *out = (struct code){
                .start = mono_word(mono, info + mono->layout.info_code),
                .points = points_of(mono, mono->domains.items[i], info),
                .info = info,
            };
            read_tail(mono, info, out);
            return true;
        }
    }
    return false;
}
