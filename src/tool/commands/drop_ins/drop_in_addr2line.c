#include "tool/commands/drop_ins/addr2line.h"
#include "tool/commands/drop_ins/drop_in.h"
#include "tool/support/say.h"

#include <stdlib.h>

struct addr2line_args {
    const char *file, *section;
    bool demangles;
    text_list debug_dirs;
    struct addr2line_style style;
    struct symbolizer_options options;
};

static bool show_version(struct arena *arena, void *target, const char *value, struct error *err)
{
    drop_in_show_version(arena, &drop_in_addr2line);
}

static bool find_section(const struct elf *file, const char *name, uint64_t *address,
                         struct error *err)
{
    const struct elf_section *section = name ? elf_find_section(file, name) : NULL;
    *address = section ? section->address : 0;
    return !name || section ||
           FAIL(err, "no-such-section", "{file} has no section {section:text}", file->path, name);
}

static int addr2line_main(struct arena *arena, int argc, char **argv)
{
    struct addr2line_args request = {.file = "a.out"};
    int first = command_parse_options(&drop_in_addr2line, arena, &request, argc, argv);
    // No debuginfod: perf gives up on an answer that takes five seconds.
    request.options.search = (struct file_search){.debug_dirs = request.debug_dirs.items,
                                                  .debug_dir_count = request.debug_dirs.count};
    request.options.names =
        request.demangles && request.style.functions ? NAMES_DEMANGLED : NAMES_LINKAGE;
    request.options.spares_symbols = true;
    struct error err;
    struct symbolizer *symbolizer = symbolizer_open(arena, request.file, &request.options, &err);
    if (!symbolizer || !find_section(symbolizer_module(symbolizer)->file, request.section,
                                     &request.style.section_address, &err)) {
        say_message(err.cause);
        return EXIT_FAILURE;
    }
    addr2line_serve(symbolizer, &request.style, argv + first, (size_t)(argc - first));
    return EXIT_SUCCESS;
}

const struct command drop_in_addr2line = {
    .name = "addr2line",
    .operands = "[ADDRESS]...",
    .description = "Names addresses as GNU addr2line does. An address is hexadecimal, or "
                   "SYMBOL+OFFSET. Without\n"
                   "any, it answers each line of standard input.\n\n"
                   "example: addr2line -Cfi -e build/server 0x11b9\n",
    .failure_status = EXIT_FAILURE,
    .options = OPTIONS(
        {"exe", 'e', "FILE", "the program or library (a.out)", set_text,
         IN(struct addr2line_args, file)},
        {"addresses", 'a', NULL, "show each address", set_flag,
         IN(struct addr2line_args, style.addresses)},
        {"functions", 'f', NULL, "show function names", set_flag,
         IN(struct addr2line_args, style.functions)},
        {"inlines", 'i', NULL, "show inlined calls", set_flag,
         IN(struct addr2line_args, style.inlines)},
        {"pretty-print", 'p', NULL, "one line for each call", set_flag,
         IN(struct addr2line_args, style.pretty)},
        {"basenames", 's', NULL, "leave folders out", set_flag,
         IN(struct addr2line_args, style.base_names)},
        {"demangled", 'C', NULL, "demangle function names", set_flag,
         IN(struct addr2line_args, demangles)},
        {"demangle", 0, "[=STYLE]", "the same", set_flag, IN(struct addr2line_args, demangles)},
        {"section", 'j', "NAME", "addresses count from this section", set_text,
         IN(struct addr2line_args, section)},
        {"debug-dir", 0, "DIR", "also look for debug info in DIR (repeatable)", add_debug_dir,
         IN(struct addr2line_args, debug_dirs)},
        {"no-cache", 0, NULL, "neither read nor write the cache", set_flag,
         IN(struct addr2line_args, options.no_cache)},
        {"target", 'b', "NAME", "ignored", ignore_option},
        {"recurse-limit", 'R', NULL, "ignored", ignore_option},
        {"no-recurse-limit", 'r', NULL, "ignored", ignore_option},
        {"version", 'v', NULL, "show the version", show_version}),
    .main = addr2line_main,
};
