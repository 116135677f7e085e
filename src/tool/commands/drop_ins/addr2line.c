#include "tool/commands/drop_ins/addr2line.h"

#include "engine/base/text.h"
#include "tool/commands/drop_ins/reply.h"
#include "tool/commands/drop_ins/requests.h"
#include "tool/support/must.h"

struct addr2line_session {
    struct symbolizer *symbolizer;
    struct addr2line_style style;
    unsigned word_size;
    struct writer out;
    bool warned;
    const uint64_t *addresses; // of this batch
    const struct named_address *answers;
};

// Anything else counts as far as it is hexadecimal. perf relies on "," being address 0.
static uint64_t parse_address(struct addr2line_session *session, const char *word)
{
    uint64_t address;
    if (!request_number(word, 16, &address))
        request_symbol(symbolizer_module(session->symbolizer), word, &address);
    return zero_extend(address, session->word_size);
}

static void write_position(const struct addr2line_session *session, struct writer *out,
                           const struct source_call *call, bool is_innermost)
{
    struct source_position position = call->position;
    reply_name(out, position.file && session->style.base_names ? path_base_name(position.file)
                                                               : position.file);
    reply_put(out, ":");
    if (position.line)
        reply_decimal(out, position.line);
    else
        reply_put(out, "?");
    if (position.line && position.discriminator && is_innermost) {
        reply_put(out, " (discriminator ");
        reply_decimal(out, position.discriminator);
        reply_put(out, ")");
    }
    reply_put(out, "\n");
}

static void write_answer(const void *context, size_t index, struct writer *out)
{
    const struct addr2line_session *session = context;
    const struct addr2line_style *style = &session->style;
    const struct named_address *answer = &session->answers[index];
    if (style->addresses) {
        reply_address(out, session->addresses[index] - style->section_address,
                      session->word_size * 2);
        reply_put(out, style->pretty ? ": " : "\n");
    }
    if (answer->call_count == 1 && !answer->calls->function && !answer->calls->position.file) {
        if (style->functions)
            reply_put(out, style->pretty ? "?? " : "??\n");
        reply_put(out, "??:0\n");
        return;
    }
    for (size_t i = 0; i < (style->inlines ? answer->call_count : 1); i++) {
        if (i > 0 && style->pretty)
            reply_put(out, " (inlined by) ");
        if (style->functions) {
            reply_name(out, answer->calls[i].function);
            reply_put(out, style->pretty ? " at " : "\n");
        }
        write_position(session, out, &answer->calls[i], i == 0);
    }
}

static void answer_batch(void *context, struct request_batch batch)
{
    struct addr2line_session *session = context;
    uint64_t base = session->style.section_address;
    uint64_t *addresses = must(arena_array(batch.arena, uint64_t, batch.count));
    for (size_t i = 0; i < batch.count; i++)
        addresses[i] = base + parse_address(session, batch.lines[i]);
    session->addresses = addresses;
    session->answers =
        symbolizer_name_all(session->symbolizer, batch.arena, addresses, batch.count);
    reply_warn_once(session->symbolizer, &session->warned);
    reply_to_all(&session->out, session->answers, batch.count, write_answer, session);
}

void addr2line_serve(struct symbolizer *symbolizer, const struct addr2line_style *style,
                     char **arguments, size_t count)
{
    struct module *module = symbolizer_module(symbolizer);
    struct addr2line_session session = {.symbolizer = symbolizer,
                                        .style = *style,
                                        .word_size = module->file->word_size,
                                        .out = reply_writer(module->arena)};
    requests_serve(arguments, count, answer_batch, &session);
    symbolizer_keep_answers(symbolizer);
}
