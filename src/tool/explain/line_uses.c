#include "tool/explain/line_uses.h"

#include "engine/base/text.h"
#include "engine/value/lookup.h"
#include "tool/support/must.h"
#include "tool/target/expression/expression.h"

#include <ctype.h>

enum { MAX_USES = 64 };

struct line_scan {
    struct space *space;
    const struct stack_frame *frame;
    const char *line;
    VECTOR(const char *) starts; // of the names that follow no "." or "->"
    text_list unknown;           // of those, the ones that the frame has no variable for
    frame_variables variables;
    struct line_uses uses;
};

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] & 0x80)
        length++;
    return length;
}

static const char *name_at(struct line_scan *s, const char *text)
{
    return must(arena_strndup(s->space->arena, text, name_length(text)));
}

static const char *past_spaces(const char *text)
{
    return text + strspn(text, " ");
}

// The place of the last character before `at` that is no space; or "".
static const char *before(const struct line_scan *s, const char *at)
{
    while (at > s->line && at[-1] == ' ')
        at--;
    return at > s->line ? at - 1 : "";
}

static bool follows_arrow(const struct line_scan *s, const char *last)
{
    return *last == '>' && last > s->line && last[-1] == '-';
}

// A lone quotation mark is Rust's, before a lifetime.
static const char *past_literal(const char *at)
{
    const char *end = at + 1;
    while (*end && *end != *at)
        end += 1 + (end[0] == '\\' && end[1]);
    return *at == '\'' && (!*end || (at[1] != '\\' && end - at > 2)) ? at + 1 : end + (*end != 0);
}

static void find_starts(struct line_scan *s)
{
    for (const char *at = s->line; *at && !text_starts_with(at, "//");) {
        size_t length = name_length(at);
        const char *last = before(s, at);
        bool is_member = (*last == '.' && !(last > s->line && last[-1] == '.')) ||
                         follows_arrow(s, last) ||
                         (*last == ':' && last > s->line && last[-1] == ':');
        if (length && !isdigit((unsigned char)*at) && !is_member)
            must_push(s->space->arena, &s->starts, at);
        s->uses.follows_result |= *at == ')' && text_starts_with(past_spaces(at + 1), "->");
        if (text_starts_with(at, "/*"))
            at = strstr(at + 2, "*/") ?: "";
        else
            at = *at == '"' || *at == '\'' ? past_literal(at) : at + max_u64(length, 1);
    }
}

// A unit that only declares a global leaves its address to the symbols.
static bool take_global(void *context, struct die entry)
{
    struct line_scan *s = context;
    const char *name = die_tag(entry) == DW_TAG_variable ? die_name(entry) : NULL;
    struct module *module = s->frame->place->module;
    vector_for_each (wanted, &s->unknown) {
        if (!text_equal(*wanted, name) || frame_variable_named(&s->variables, name))
            continue;
        struct object object = global_object(s->space, module, s->frame->thread, entry);
        struct symbol symbol;
        if (!die_attribute(entry, DW_AT_location).form) {
            if (!die_attribute(entry, DW_AT_external).form ||
                !module_symbol_named(module, die_symbol_name(entry), &symbol) ||
                symbol.type != STT_OBJECT)
                continue;
            object = object_at(object, object.type, symbol.address);
        }
        must_push(s->space->arena, &s->variables, (struct frame_variable){name, object});
    }
    return false;
}

static void add_globals(struct line_scan *s, const struct source_call *call)
{
    static const char keywords[] =
        "if else for while do switch case return sizeof const static auto "
        "int long char unsigned void bool struct new delete std let mut";
    struct expression_scope scope = {.space = s->space, .only = &s->variables};
    struct expression_result unused;
    vector_for_each (start, &s->starts) {
        const char *name = name_at(s, *start);
        if (*past_spaces(*start + strlen(name)) != '(' && !word_is_listed(name, keywords) &&
            !expression_value(&scope, name, &unused, NULL))
            must_push(s->space->arena, &s->unknown, name);
    }
    if (s->unknown.count)
        lookup_in_unit(s->space, die_declaration(call->scopes[0]).unit, false, take_global, s);
}

// Past the "]" that closes the bracket; NULL if the index is not closed, or changes anything.
static const char *past_index(const char *at)
{
    for (int depth = 0; *at && !text_starts_with(at, "++") && !text_starts_with(at, "--"); at++)
        if ((depth += (*at == '[') - (*at == ']')) == 0)
            return at + 1;
    return NULL;
}

// Says what is done with the expression that ends at `end`, and returns where the next ends.
static const char *read_use(struct line_scan *s, const char *start, const char *end,
                            struct line_use *use)
{
    const char *next = past_spaces(end), *last = before(s, start);
    size_t joint = text_starts_with(next, "->") ? 2 : *next == '.';
    if (joint && name_length(next + joint)) {
        use->how = USED_FOR_MEMBER;
        use->member = name_at(s, next + joint);
        return next + joint + strlen(use->member);
    }
    char earlier = *before(s, *last ? last : s->line);
    bool is_product = name_length((char[]){earlier, 0}) && last[-1] != ' ';
    use->how = *next == '['                                                   ? USED_FOR_ELEMENT
               : *next == '('                                                 ? USED_FOR_CALL
               : *last == '*' && !is_product                                  ? USED_FOR_TARGET
               : *last && strchr("(,", *last) && *next && strchr("),", *next) ? USED_AS_ARGUMENT
                                                                              : USED_PLAINLY;
    return *next == '[' ? past_index(next) : NULL;
}

// What a declaration names has no value until its statement is done.
static bool is_being_declared(const struct line_scan *s, const char *const *start, unsigned column)
{
    const char *name = must(arena_strndup(s->space->arena, *start, name_length(*start)));
    const struct frame_variable *variable = frame_variable_named(&s->variables, name);
    const char *const *first = s->starts.items;
    while (name_length(*first) != strlen(name) || !text_starts_with(*first, name))
        first++;
    return variable && variable->may_be_unborn &&
           (first == start || (column && (size_t)(*first - s->line) >= column + 8U));
}

static void add_uses(struct line_scan *s, const char *start)
{
    struct expression_scope scope = {.space = s->space, .only = &s->variables};
    bool is_root = true;
    for (const char *end = start + name_length(start); end && s->uses.all.count < MAX_USES;
         is_root = false) {
        struct line_use use = {
            .text = must(arena_strndup(s->space->arena, start, (size_t)(end - start))),
            .is_root = is_root};
        struct expression_result result;
        bool is_known = expression_value(&scope, use.text, &result, NULL);
        if (!is_known && is_root && !frame_variable_named(&s->variables, use.text))
            return;
        use.object = is_known ? result.object : (struct object){0};
        use.may_be_stale = result.may_be_stale;
        end = read_use(s, start, end, &use);
        must_push(s->space->arena, &s->uses.all, use);
    }
}

struct line_uses line_uses_of(struct space *space, const struct stack_frame *frame,
                              const struct source_call *call, const char *line)
{
    struct line_scan s = {.space = space, .frame = frame, .line = line};
    if (call->scope_count == 0)
        return s.uses;
    frame_add_variables(space, frame, call, true, &s.variables);
    find_starts(&s);
    add_globals(&s, call);
    vector_for_each (start, &s.starts)
        if (!is_being_declared(&s, start, call->position.column))
            add_uses(&s, *start);
    return s.uses;
}
