#include "engine/base/text.h"
#include "tool/commands/drop_ins/drop_in.h"
#include "tool/commands/drop_ins/llvm_symbolizer.h"
#include "tool/commands/drop_ins/requests.h"
#include "tool/support/must.h"
#include "tool/target/symbols/search.h"

#include <stdlib.h>

struct llvm_args {
    struct llvm_options options;
    text_list debug_dirs;
    bool demangles, short_names, uses_debuginfod;
};

static bool set_switch(struct arena *arena, void *target, const char *value, struct error *err)
{
    *(bool *)target = !value || text_equal(value, "true") || text_equal(value, "1");
    return *(bool *)target || text_equal(value, "false") || text_equal(value, "0") ||
           FAIL(err, "expects-boolean", "true or false");
}

static bool clear_flag(struct arena *arena, void *target, const char *value, struct error *err)
{
    *(bool *)target = false;
    return true;
}

static bool set_functions(struct arena *arena, void *target, const char *value, struct error *err)
{
    struct llvm_args *request = target;
    request->options.style.functions = !text_equal(value, "none");
    request->short_names = text_equal(value, "short");
    return !value || text_is_one_of(value, (const char *[]){"none", "short", "linkage", NULL}) ||
           FAIL(err, "expects-name-style", "none, short or linkage");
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
    return FAIL(err, "expects-output-style", "LLVM, GNU or JSON");
}

static bool set_offset(struct arena *arena, void *target, const char *value, struct error *err)
{
    return request_number(value, 0, target) || FAIL(err, "expects-offset", "a number");
}

// LLVM also takes a long option with one dash, and "=" after a short one.
static char *in_usual_spelling(struct arena *arena, char *word)
{
    if (word[0] != '-' || word[1] == '-')
        return word;
    if (text_starts_with(word, "-e=") || text_starts_with(word, "-f="))
        return (char *)arena_printf(arena, "--%s%s", word[1] == 'e' ? "obj" : "functions",
                                    word + 2);
    const char *name = must(arena_strndup(arena, word + 1, strcspn(word + 1, "=")));
    for (const struct command_option *option = drop_in_llvm_symbolizer.options; option->name;
         option++)
        if (text_equal(option->name, name))
            return (char *)arena_printf(arena, "-%s", word);
    return word;
}

static bool show_version(struct arena *arena, void *target, const char *value, struct error *err)
{
    drop_in_show_version(arena, &drop_in_llvm_symbolizer);
}

static int llvm_symbolizer_main(struct arena *arena, int argc, char **argv)
{
    struct llvm_args request = {
        .options.style = {.functions = true, .inlines = true},
        .options.symbolizer.prefers_symbols = true,
        .demangles = true,
        .uses_debuginfod = true,
    };
    for (int i = 1; i < argc; i++)
        argv[i] = in_usual_spelling(arena, argv[i]);
    int first = command_parse_options(&drop_in_llvm_symbolizer, arena, &request, argc, argv);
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
    .options = OPTIONS(
        {"obj", 'e', "FILE", "the file for every request", set_text,
         IN(struct llvm_args, options.file)},
        {"exe", 0, "FILE", "the same", set_text, IN(struct llvm_args, options.file)},
        {"output-style", 0, "STYLE", "LLVM, GNU or JSON", set_style,
         IN(struct llvm_args, options.style.format), WORDS("LLVM", "GNU", "JSON")},
        {"addresses", 'a', NULL, "show each address", set_flag,
         IN(struct llvm_args, options.style.addresses)},
        {"print-address", 0, NULL, "the same", set_flag,
         IN(struct llvm_args, options.style.addresses)},
        {"pretty-print", 'p', NULL, "one line for each call", set_flag,
         IN(struct llvm_args, options.style.pretty)},
        {"verbose", 0, NULL, "one line for each fact", set_flag,
         IN(struct llvm_args, options.style.verbose)},
        {"basenames", 's', NULL, "leave folders out", set_flag,
         IN(struct llvm_args, options.style.base_names)},
        {"functions", 0, "[=KIND]", "none, short or linkage", set_functions,
         WORDS("none", "short", "linkage")},
        {"linkage-names", 'f', NULL, "--functions=linkage, the default", set_functions},
        {"inlines", 'i', NULL, "show inlined calls (the default)", set_flag,
         IN(struct llvm_args, options.style.inlines)},
        {"inlining", 0, "[=BOOL]", "the same", set_switch,
         IN(struct llvm_args, options.style.inlines), WORDS("true", "false")},
        {"no-inlines", 0, NULL, "do not", clear_flag, IN(struct llvm_args, options.style.inlines)},
        {"demangled", 'C', NULL, "demangle names (the default)", set_flag,
         IN(struct llvm_args, demangles)},
        {"demangle", 0, "[=BOOL]", "the same", set_switch, IN(struct llvm_args, demangles),
         WORDS("true", "false")},
        {"no-demangle", 0, NULL, "do not", clear_flag, IN(struct llvm_args, demangles)},
        {"adjust-vma", 0, "OFFSET", "the file was moved by this much", set_offset,
         IN(struct llvm_args, options.adjustment)},
        {"relative-address", 0, NULL, "addresses count from the first segment", set_flag,
         IN(struct llvm_args, options.relative)},
        {"debug-file-directory", 0, "DIR", "also look for debug info in DIR (repeatable)", add_text,
         IN(struct llvm_args, debug_dirs)},
        {"fallback-debug-path", 0, "DIR", "the same", add_text, IN(struct llvm_args, debug_dirs)},
        {"debug-dir", 0, "DIR", "the same", add_debug_dir, IN(struct llvm_args, debug_dirs)},
        {"debuginfod", 0, NULL, "ask $DEBUGINFOD_URLS (the default)", set_flag,
         IN(struct llvm_args, uses_debuginfod)},
        {"no-debuginfod", 0, NULL, "do not", clear_flag, IN(struct llvm_args, uses_debuginfod)},
        {"no-cache", 0, NULL, "neither read nor write the cache", set_flag,
         IN(struct llvm_args, options.symbolizer.no_cache)},
        {"use-symbol-table", 0, "[=BOOL]", "prefer ELF symbols' names (the default)", set_switch,
         IN(struct llvm_args, options.symbolizer.prefers_symbols), WORDS("true", "false")},
        {"default-arch", 0, "NAME", "ignored", ignore_option},
        {"dsym-hint", 0, "DIR", "ignored", ignore_option},
        {"cache-size", 0, "BYTES", "ignored", ignore_option},
        {"color", 0, "[=WHEN]", "ignored", ignore_option},
        {"no-untag-addresses", 0, NULL, "ignored", ignore_option},
        {"version", 'v', NULL, "show the version", show_version}),
    .main = llvm_symbolizer_main,
};
