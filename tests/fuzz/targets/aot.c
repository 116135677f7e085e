// An AOT image describes its wrappers and generic instances in its blob, and a small image has
// none. So whenever a report asks an image for a method, places in the blob are also read as such.
#include "tool/target/managed/mono/aot.h"
#include "fuzz/target.h"

enum { PLACES = 24, SPAN = 512 };

WRAPPER(bool, aot_method, struct mono *mono, const struct aot_image *image, uint32_t index,
        struct method *out)
{
    for (uint32_t i = 0; i < PLACES; i++) {
        const uint32_t table[] = {1, UINT32_MAX, (index * PLACES + i) % SPAN};
        struct aot_image listing = *image;
        listing.extra_methods = (struct bytes){(const uint8_t *)table, sizeof table};
        struct method extra = {0};
        if (real_aot_method(mono, &listing, UINT32_MAX, &extra))
            use_text(method_full_name(mono->arena, &extra));
        type_budget_renew(mono);
    }
    return real_aot_method(mono, image, index, out);
}
