// A compressed section that is entered in its middle.
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/target/symbols/deflate_entry.h"

bool fuzz_deflate(const struct input *input, const char *subject)
{
    enum { LIMIT = 1 << 20 };
    struct bytes packed = files_bytes(subject);
    struct deflate_entry entry;
    if (!deflate_entry_start(&entry, input->arena, packed))
        return false;
    uint64_t inflated = 0, offset = packed.size * input_choice(input, 0, 256) / 255;
    bool has_entered = deflate_enter(&entry, offset, LIMIT, &inflated);
    require(inflated <= LIMIT, "SUMMARY: an entry inflates more than it may");
    uint8_t one[4096], other[sizeof one];
    if (!has_entered || !entry.inflater.produce(&entry.inflater, one, sizeof one))
        return false;
    require(entry.twin.produce(&entry.twin, other, sizeof other) &&
                memcmp(one, other, sizeof one) == 0,
            "SUMMARY: bytes that were taken for true depend on the made-up window");
    return true;
}
