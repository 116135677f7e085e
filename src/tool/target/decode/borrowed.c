#include "tool/target/decode/borrowed.h"

#include "engine/base/writer.h"
#include "tool/target/decode/isa.h"

static decoding_source *lender;

bool decoding_make(const struct arch *arch, struct bytes code, uint64_t address,
                   struct decoding *out)
{
    out->is_valid = instruction_decode(arch, code, address, &out->instruction) &&
                    instruction_format(arch, code, address, out->text, sizeof out->text);
    if (out->is_valid && arch == &arch_x86_64)
        dataflow_decode(code, address, &out->dataflow);
    const char *extension =
        out->is_valid && arch != &arch_aarch64 ? isa_extension_needed(code, arch->word_size) : NULL;
    if (extension)
        buffer_printf(out->extension, sizeof out->extension, "%s", extension);
    return out->is_valid;
}

void decoding_borrow(decoding_source *source)
{
    lender = source;
}

bool decoding_is_borrowed(void)
{
    return lender != NULL;
}

const struct decoding *decoding_borrowed(const struct arch *arch, struct bytes code,
                                         uint64_t address)
{
    return lender ? lender(arch, code, address) : NULL;
}
