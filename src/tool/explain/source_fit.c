#include "tool/explain/source_fit.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/dwarf/constants.h"
#include "tool/support/must.h"

#include <ctype.h>

enum { LONGEST_FUNCTION = 4096, LONGEST_NAME = 200, LONGEST_LINE = 1024 };

static bool is_word_part(char c)
{
    return isalnum((uint8_t)c) || c == '_' || c & 0x80;
}

// The last word outside brackets: "put" of "ns::Map<int>::put<char>", and of "main.(*Map).put".
static const char *simple_name(struct arena *arena, const char *name)
{
    const char *start = name, *end = name;
    size_t depth = 0;
    for (const char *c = name; *c; c++) {
        depth += strchr("<[(", *c) != NULL;
        depth -= strchr(">])", *c) && depth;
        if (depth == 0 && is_word_part(*c)) {
            start = c == end ? start : c;
            end = c + 1;
        }
    }
    return must(arena_strndup(arena, start, (size_t)(end - start)));
}

static bool follows_keyword(const char *line, const char *name)
{
    static const char *const keywords[] = {"def ",     "def self.",  "fn ",
                                           "func ",    "function ",  "proc ",
                                           "program ", "procedure ", "subroutine "};
    for (size_t i = 0; i < COUNT(keywords); i++) {
        size_t size = strlen(keywords[i]);
        if ((size_t)(name - line) >= size && strncasecmp(name - size, keywords[i], size) == 0)
            return true;
    }
    return false;
}

static bool line_defines(const char *line, const char *name, bool needs_keyword)
{
    static const char *const statements[] = {"if",     "for",   "while",   "switch", "return",
                                             "sizeof", "catch", "defined", "",       NULL};
    if (text_is_one_of(name, statements))
        return false;
    for (const char *at = line; (at = strcasestr(at, name)); at++) {
        const char *after = at + strlen(name);
        if ((at > line && is_word_part(at[-1])) || is_word_part(*after))
            continue;
        after += strspn(after, " \t");
        bool is_call = strchr(after, ';') && !strchr(after, '{');
        if (follows_keyword(line, at) || (!needs_keyword && *after == '(' && !is_call))
            return true;
    }
    return false;
}

// Such as TEST(Parser, EmptyInput), which makes the function's name of its last argument.
static bool macro_defines(struct arena *arena, const char *line, const char *function)
{
    size_t size = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    const char *end = size && line[size] == '(' ? strchr(line, ')') : NULL, *start = end;
    while (start && is_word_part(start[-1]))
        start--;
    return start < end && strlen(function) <= LONGEST_NAME &&
           strstr(function, must(arena_strndup(arena, start, (size_t)(end - start))));
}

// A closure or an operator has no name of its own.
static bool sign_defines(const char *line, const char *function)
{
    static const struct {
        const char *in_name, *in_line;
    } signs[] = {{"operator", "operator"}, {"operator()", "]("},  {"operator()", "] {"},
                 {"operator()", "]{"},     {"operator()", "] ("}, {".func", "func("},
                 {"{closure", "| "}};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (strstr(function, signs[i].in_name) && strstr(line, signs[i].in_line))
            return true;
    return false;
}

// Whether the file has the class that a method's name begins with.
static bool has_class_of(struct arena *arena, struct bytes file, const char *function,
                         const char *name)
{
    size_t size = text_ends_with(function, name) ? strlen(function) - strlen(name) : 0;
    const char *class = simple_name(arena, must(arena_strndup(arena, function, size)));
    const char *heading = arena_printf(arena, "class %s", class);
    const uint8_t *found = memmem(file.data, file.size, heading, strlen(heading));
    const uint8_t *after = found ? found + strlen(heading) : NULL;
    return *class && !text_equal(class, "Program") && found && after < file.data + file.size &&
           !is_word_part((char)*after);
}

// GCC gives a lambda's line to its class alone. 0 if it is not known.
static uint64_t declared_line(struct die function)
{
    enum { MAX_NESTING = 32 };
    struct die scopes[MAX_NESTING];
    uint64_t line = 0;
    if (attribute_constant(die_inherited(function, DW_AT_decl_line), &line) ||
        !text_starts_with(die_name(function), "operator()"))
        return line;
    size_t count = die_ancestors(die_declaration(function), scopes, COUNT(scopes));
    return count && attribute_constant(die_attribute(scopes[count - 1], DW_AT_decl_line), &line)
               ? line
               : 0;
}

unsigned source_defines(struct arena *scratch, struct source_file *file,
                        const struct report_frame *frame, const struct source_call *call)
{
    // With no line to hold it to, a name that most files have proves nothing.
    static const char *const common[] = {"main", "Main",     "init", "__init__",
                                         "run",  "operator", NULL};
    if (!frame->function)
        return 0;
    const char *name = simple_name(scratch, frame->function);
    uint64_t declared = 0;
    if (call && call->scope_count) {
        const char *own_name = die_name(call->scopes[0]); // Ada's has its packages, joined by __
        name = own_name && !strstr(own_name, "__") ? simple_name(scratch, own_name) : name;
        declared = declared_line(call->scopes[0]);
    }
    if (!declared && text_is_one_of(name, common) &&
        !has_class_of(scratch, file->text, frame->function, name))
        return 0;
    bool needs_keyword = text_ends_with(frame->file, ".py");
    struct bytes text;
    for (unsigned up = 0; up < LONGEST_FUNCTION && source_line_at(file, frame->line - up, &text);
         up++) {
        char line[LONGEST_LINE + 1];
        *(char *)mempcpy(line, text.data, min_u64(text.size, LONGEST_LINE)) = '\0';
        if (up > 0 && line[0] == '}') // the end of a function that lies before the frame's
            return 0;
        if ((!declared || declared == frame->line - up) &&
            (line_defines(line, name, needs_keyword) ||
             (declared && (macro_defines(scratch, line, frame->function) ||
                           sign_defines(line, frame->function)))))
            return frame->line - up;
    }
    return 0;
}

static bool has_any_part(struct arena *arena, const char *text, const char *name)
{
    enum { SHORTEST_PART = 3, MOST_PARTS = 32 };
    for (int parts = 0; *name && parts < MOST_PARTS;) {
        size_t size = 0;
        while (isalnum((uint8_t)name[size]))
            size++;
        parts += size >= SHORTEST_PART;
        if (size >= SHORTEST_PART && strcasestr(text, must(arena_strndup(arena, name, size))))
            return true;
        name += size ? size : 1;
    }
    return false;
}

bool source_mentions(struct arena *scratch, struct source_file *file,
                     const struct report_frame *frame)
{
    // Their code goes into a function that a generator or another file names.
    static const char *const fragments[] = {".y", ".l", ".ll", ".inc", ".def", NULL};
    static const char *const made_up[] = {"<", "(", "{", "_", "operator", "MAIN__", NULL};
    if (!frame->function || frame->runtime || text_starts_with_any(frame->function, made_up) ||
        text_is_one_of(strrchr(frame->file, '.'), fragments))
        return true;
    file->string =
        file->string
            ?: must(arena_strndup(file->arena, (const char *)file->text.data, file->text.size));
    return strstr(file->string, frame->function) ||
           has_any_part(scratch, file->string, frame->function);
}
