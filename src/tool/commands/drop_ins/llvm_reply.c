#include "tool/commands/drop_ins/llvm_reply.h"

#include "engine/base/text.h"

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const char *shown_path(const struct llvm_style *style, const char *path)
{
    return path && style->base_names ? path_base_name(path) : path;
}

// False if the request failed, and the reply has nothing more to say.
static bool begin_reply(struct llvm_output *output, const struct llvm_request *request)
{
    struct json *json = output->json;
    if (output->style.format != LLVM_JSON) {
        if (output->style.addresses) {
            reply_address(output->out, request->address, 1);
            reply_put(output->out, output->style.pretty ? ": " : "\n");
        }
        return true;
    }
    json_begin_object(json, NULL);
    json_put_address(json, "Address", request->address);
    json_put_string(json, "ModuleName", or_empty(request->module));
    if (request->error) {
        json_begin_object(json, "Error");
        json_put_string(json, "Message", request->error);
        json_end_object(json);
        json_end_object(json);
    }
    return !request->error;
}

static void end_reply(struct llvm_output *output)
{
    if (output->style.format == LLVM_JSON)
        json_end_object(output->json);
    else if (output->style.format == LLVM_TEXT)
        reply_put(output->out, "\n");
}

// `start` is the function's address, or 0.
static void write_json_call(struct llvm_output *output, const struct source_call *call,
                            uint64_t start)
{
    struct json *json = output->json;
    const struct llvm_style *style = &output->style;
    json_begin_object(json, NULL);
    json_put_integer(json, "Column", call->position.column);
    json_put_integer(json, "Discriminator", call->position.discriminator);
    json_put_string(json, "FileName", or_empty(shown_path(style, call->position.file)));
    json_put_string(json, "FunctionName", style->functions ? or_empty(call->function) : "");
    json_put_integer(json, "Line", call->position.line);
    if (start)
        json_put_address(json, "StartAddress", start);
    else
        json_put_string(json, "StartAddress", "");
    json_put_string(json, "StartFileName", or_empty(shown_path(style, call->declared_file)));
    json_put_integer(json, "StartLine", call->declared_line);
    json_end_object(json);
}

static void write_verbose_position(struct llvm_output *output, const struct source_call *call,
                                   uint64_t start)
{
    struct writer *out = output->out;
    const char *file = shown_path(&output->style, call->position.file);
    const char *declared_file = shown_path(&output->style, call->declared_file);
    writer_printf(out, "  Filename: %s\n", file ? file : "??");
    if (call->declared_line)
        writer_printf(out, "  Function start filename: %s\n  Function start line: %u\n",
                      or_empty(declared_file), call->declared_line);
    if (start)
        writer_printf(out, "  Function start address: 0x%lx\n", start);
    writer_printf(out, "  Line: %u\n  Column: %u\n", call->position.line, call->position.column);
    if (call->position.discriminator)
        writer_printf(out, "  Discriminator: %u\n", call->position.discriminator);
}

static void write_position(struct llvm_output *output, struct source_position position)
{
    struct writer *out = output->out;
    reply_name(out, shown_path(&output->style, position.file));
    reply_put(out, ":");
    reply_decimal(out, position.line);
    if (output->style.format == LLVM_TEXT) {
        reply_put(out, ":");
        reply_decimal(out, position.column);
    } else if (position.discriminator) {
        writer_printf(out, " (discriminator %u)", position.discriminator);
    }
    reply_put(out, "\n");
}

static void write_call(struct llvm_output *output, const struct source_call *call, bool is_caller,
                       uint64_t start)
{
    const struct llvm_style *style = &output->style;
    if (style->format == LLVM_JSON) {
        write_json_call(output, call, start);
        return;
    }
    if (style->functions) {
        if (is_caller && style->pretty)
            reply_put(output->out, " (inlined by) ");
        reply_name(output->out, call->function);
        reply_put(output->out, style->pretty ? " at " : "\n");
    }
    if (style->verbose)
        write_verbose_position(output, call, start);
    else
        write_position(output, call->position);
}

void llvm_reply_code(struct llvm_output *output, const struct llvm_request *request,
                     const struct named_address *answer)
{
    const struct llvm_style *style = &output->style;
    if (!begin_reply(output, request))
        return;
    if (style->format == LLVM_JSON)
        json_begin_array(output->json, "Symbol");
    size_t last = answer->call_count - 1;
    for (size_t i = 0; i <= last && style->inlines; i++)
        write_call(output, &answer->calls[i], i > 0, i == last ? answer->symbol_address : 0);
    if (!style->inlines) { // the innermost line; only GNU's style gives it the innermost name
        struct source_call call = answer->calls[0];
        call.function = answer->calls[style->format == LLVM_GNU ? 0 : last].function;
        write_call(output, &call, false, answer->symbol_address);
    }
    if (style->format == LLVM_JSON)
        json_end_array(output->json);
    end_reply(output);
}

void llvm_reply_data(struct llvm_output *output, const struct llvm_request *request,
                     const struct llvm_variable *variable)
{
    struct json *json = output->json;
    if (!begin_reply(output, request))
        return;
    if (output->style.format == LLVM_JSON) {
        json_begin_object(json, "Data");
        json_put_string(json, "Name", or_empty(variable->name));
        json_put_address(json, "Size", variable->size);
        json_put_address(json, "Start", variable->start);
        json_end_object(json);
    } else {
        reply_name(output->out, variable->name);
        writer_printf(output->out, "\n%lu %lu\n", variable->start, variable->size);
        if (variable->file)
            writer_printf(output->out, "%s:%u\n", variable->file, variable->line);
        else
            reply_put(output->out, "??:?\n");
    }
    end_reply(output);
}

void llvm_reply_frame(struct llvm_output *output, const struct llvm_request *request)
{
    if (!begin_reply(output, request))
        return;
    if (output->style.format == LLVM_JSON) {
        json_begin_array(output->json, "Frame");
        json_end_array(output->json);
    } else {
        reply_put(output->out, "??\n");
    }
    end_reply(output);
}
