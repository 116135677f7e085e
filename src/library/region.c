#include "library/region.h"

#include "engine/base/text.h"
#include "library/code_list.h"
#include "library/host.h"

enum { CODE_BEFORE = 64, CODE_AFTER = 16 };

void region_enter(struct region *region, uint64_t address)
{
    KEEP_ERRNO;
    if (loaded_object_at(address, &region->object))
        region->stamp = loaded_stamp(&region->object);
    else
        *region =
            (struct region){.stamp = (code_list_generation() + 1) * UINT64_C(0x9e3779b97f4a7c15) |
                                     UINT64_C(1) << 62};
}

void region_remember(const struct region *region, uint64_t pc, bool is_return_address,
                     union packed_rule rule)
{
    KEEP_ERRNO;
    bool is_permanent = loaded_is_permanent(&region->object);
    if (rule.kind != PACKED_NONE && (is_permanent || region->stamp))
        unwind_cache_put(unwind_cache_key(pc, is_return_address, is_permanent ? 0 : region->stamp),
                         rule);
}

bool stamp_of_generated_code(struct memory *memory, uint64_t pc, uint64_t *stamp)
{
    uint8_t code[CODE_BEFORE + CODE_AFTER];
    size_t before = min_u64(CODE_BEFORE, pc % PAGE), after = min_u64(CODE_AFTER, PAGE - pc % PAGE);
    if (!memory_read(memory, pc - before, code, before + after))
        return false;
    *stamp = hash_bytes(HASH_START, code, before + after) | UINT64_C(1) << 62;
    return true;
}
