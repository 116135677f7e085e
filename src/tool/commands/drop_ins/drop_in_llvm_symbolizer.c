#include "engine/base/text.h"
#include "tool/commands/drop_ins/drop_in.h"
#include "tool/commands/drop_ins/llvm_symbolizer.h"
#include "tool/commands/drop_ins/requests.h"
#include "tool/support/must.h"
#include "tool/target/symbols/search.h"

#include <stdlib.h>

struct request {
    struct llvm_options options;
    text_list debug_dirs;
    bool demangles, short_names, uses_debuginfod;
};

static bool set_switch(struct arena *arena, void *target, const char *value, struct error *err)
{
    *(bool *)target = !value || text_equal(value, "true") || text_equal(value, "1");
    return *(bool *)target || text_equal(value, "false") || text_equal(value, "0") ||
           error_set(err, "true or false");
}

static bool clear_flag(struct arena *arena, void *target, const char *value, struct error *err)
{
    *(bool *)target = false;
    return true;
}

static bool set_functions(struct arena *arena, void *target, const char *value, struct error *err)
{
    struct request *request = target;
    request->options.style.functions = !text_equal(value, "none");
    request->short_names = text_equal(value, "short");
    return !value || text_is_one_of(value, (const char *[]){"none", "short", "linkage", NULL}) ||
           error_set(err, "none, short or linkage");
}

static bool set_style(struct arena *arena, void *target, const char *value, struct error *err)
{
    static const char *const names[] = {
        [LLVM_TEXT] = "LLVM", [LLVM_GNU] = "GNU", [LLVM_JSON] = "JSON"};
    for (size_t i = 0; i < COUNT(names); i++) {
        if (text_equal(value, names[i])) {
            *(enum llvm_format *)target = (enum llvm_format)i;
            return true;
        }
    }
    return error_set(err, "LLVM, GNU or JSON");
}

static bool set_offset(struct arena *arena, void *target, const char *value, struct error *err)
{
    return request_number(value, 0, target) || error_set(err, "a number");
}

// LLVM also takes a long option with one dash, and "=" after a short one.
static char *in_usual_spelling(struct arena *arena, const struct command_option *options,
                               size_t count, char *word)
{
    if (word[0] != '-' || word[1] == '-')
        return word;
    if (text_starts_with(word, "-e=") || text_starts_with(word, "-f="))
        return (char *)arena_printf(arena, "--%s%s", word[1] == 'e' ? "obj" : "functions",
                                    word + 2);
    const char *name = must(arena_strndup(arena, word + 1, strcspn(word + 1, "=")));
    for (size_t i = 0; i < count; i++)
        if (text_equal(options[i].name, name))
            return (char *)arena_printf(arena, "-%s", word);
    return word;
}

static int parse_request(struct arena *arena, int argc, char **argv, struct request *request)
{
    struct llvm_options *llvm = &request->options;
    struct llvm_style *style = &llvm->style;
    const char *same = "the same", *ignored = "ignored";
    const struct command_option options[] = {
        {"obj", 'e', "FILE", "the file for every request", set_text, &llvm->file},
        {"exe", 0, "FILE", same, set_text, &llvm->file},
        {"output-style", 0, "STYLE", "LLVM, GNU or JSON", set_style, &style->format},
        {"addresses", 'a', NULL, "show each address", set_flag, &style->addresses},
        {"print-address", 0, NULL, same, set_flag, &style->addresses},
        {"pretty-print", 'p', NULL, "one line for each call", set_flag, &style->pretty},
        {"verbose", 0, NULL, "one line for each fact", set_flag, &style->verbose},
        {"basenames", 's', NULL, "leave folders out", set_flag, &style->base_names},
        {"functions", 0, "[=KIND]", "none, short or linkage", set_functions, request},
        {"linkage-names", 'f', NULL, "--functions=linkage, the default", set_functions, request},
        {"inlines", 'i', NULL, "show inlined calls (the default)", set_flag, &style->inlines},
        {"inlining", 0, "[=BOOL]", same, set_switch, &style->inlines},
        {"no-inlines", 0, NULL, "do not", clear_flag, &style->inlines},
        {"demangled", 'C', NULL, "demangle names (the default)", set_flag, &request->demangles},
        {"demangle", 0, "[=BOOL]", same, set_switch, &request->demangles},
        {"no-demangle", 0, NULL, "do not", clear_flag, &request->demangles},
        {"adjust-vma", 0, "OFFSET", "the file was moved by this much", set_offset,
         &llvm->adjustment},
        {"relative-address", 0, NULL, "addresses count from the first segment", set_flag,
         &llvm->relative},
        {"debug-file-directory", 0, "DIR", "also look for debug info in DIR (repeatable)", add_text,
         &request->debug_dirs},
        {"fallback-debug-path", 0, "DIR", same, add_text, &request->debug_dirs},
        {"debug-dir", 0, "DIR", same, add_text, &request->debug_dirs},
        {"debuginfod", 0, NULL, "ask $DEBUGINFOD_URLS (the default)", set_flag,
         &request->uses_debuginfod},
        {"no-debuginfod", 0, NULL, "do not", clear_flag, &request->uses_debuginfod},
        {"no-cache", 0, NULL, "use no index", set_flag, &llvm->symbolizer.no_cache},
        {"use-symbol-table", 0, "[=BOOL]", "prefer ELF symbols' names (the default)", set_switch,
         &llvm->symbolizer.prefers_symbols},
        {"default-arch", 0, "NAME", ignored, ignore_option},
        {"dsym-hint", 0, "DIR", ignored, ignore_option},
        {"cache-size", 0, "BYTES", ignored, ignore_option},
        {"color", 0, "[=WHEN]", ignored, ignore_option},
        {"no-untag-addresses", 0, NULL, ignored, ignore_option},
        {"version", 'v', NULL, "show the version", show_drop_in_version,
         (char[]){"llvm-symbolizer"}},
    };
    for (int i = 1; i < argc; i++)
        argv[i] = in_usual_spelling(arena, options, COUNT(options), argv[i]);
    return command_parse(&drop_in_llvm_symbolizer, arena, options, COUNT(options), argc, argv);
}

static int llvm_symbolizer_main(struct arena *arena, int argc, char **argv)
{
    struct request request = {
        .options = {{.functions = true, .inlines = true}, {.prefers_symbols = true}},
        .demangles = true,
        .uses_debuginfod = true,
    };
    int first = parse_request(arena, argc, argv, &request);
    struct symbolizer_options *symbolizer = &request.options.symbolizer;
    symbolizer->search = usual_search(NULL, request.debug_dirs.items, request.debug_dirs.count);
    if (!request.uses_debuginfod)
        symbolizer->search.fetch = NULL;
    symbolizer->names = request.short_names ? NAMES_SHORT
                        : request.demangles ? NAMES_DEMANGLED
                                            : NAMES_LINKAGE;
    symbolizer->prefers_symbols &= !request.short_names;
    llvm_symbolizer_serve(arena, &request.options, argv + first, (size_t)(argc - first));
    return EXIT_SUCCESS;
}

const struct command drop_in_llvm_symbolizer = {
    .name = "llvm-symbolizer",
    .operands = "[REQUEST]...",
    .description =
        "Names addresses as llvm-symbolizer does. A request is [CODE|DATA|FRAME] [FILE] ADDRESS.\n"
        "Without any, it answers each line of standard input.\n\n"
        "example: llvm-symbolizer --obj build/server 0x11b9\n",
    .failure_status = EXIT_FAILURE,
    .main = llvm_symbolizer_main,
};
