#include "tool/explain/line_uses.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/value/globals.h"
#include "engine/value/lookup.h"
#include "tool/support/must.h"
#include "tool/target/expression/expression.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_USES = 64, MAX_LINES = 6 };

struct unknown_name {
    const char *name;
    struct die global; // the nearest of that name
    size_t nearness;
    bool has_rival;
};

struct line_scan {
    struct space *space;
    const struct stack_frame *frame;
    const struct source_call *call;
    char *line;
    VECTOR(const char *) starts;         // of the names that follow no "." or "->"
    VECTOR(struct unknown_name) unknown; // of those, the ones that the frame has no variable for
    int follows; // the operators that go through a pointer, less those that a use accounts for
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
    while (*end && *end != *at && *end != '\n')
        end += 1 + (end[0] == '\\' && end[1]);
    bool is_closed = *end == *at;
    return *at == '\'' && (!is_closed || (at[1] != '\\' && end - at > 2)) ? at + 1
                                                                          : end + is_closed;
}

static bool starts_with_word(const char *text, const char *words)
{
    char word[16];
    buffer_printf(word, sizeof word, "%.*s", (int)name_length(text), text);
    return word_is_listed(word, words);
}

// Whether an operand ends just before `at`, so that a bracket there follows it, and a star is a
// product's or a type's.
static bool follows_operand(const struct line_scan *s, const char *at)
{
    const char *last = before(s, at), *word = last;
    while (*word && word > s->line && name_length(word - 1))
        word--;
    return name_length(last) ? !starts_with_word(word, "if while for switch return else sizeof")
                             : *last && strchr(")]>", *last);
}

static bool is_star_of_target(const struct line_scan *s, const char *at)
{
    return *at == '*' && !follows_operand(s, at) && *before(s, at) != '*' &&
           (name_length(at + 1) || at[1] == '(' || at[1] == '*');
}

static size_t comment_length(const char *at)
{
    if (!text_starts_with(at, "/*"))
        return text_starts_with(at, "//") ? strcspn(at, "\n") : 0;
    const char *end = strstr(at + 2, "*/");
    return end ? (size_t)(end + 2 - at) : strlen(at);
}

// Blanks comments and line ends, and cuts the text where its statement's last line ends.
static void take_statement(struct line_scan *s)
{
    char *at = s->line;
    for (int depth = 0, lines = 1; *at;) {
        memset(at, ' ', comment_length(at));
        if (*at == '\n' && (depth <= 0 || lines++ == MAX_LINES || *before(s, at) == '{'))
            break;
        depth += (*at == '(') - (*at == ')');
        *at = isspace((unsigned char)*at) ? ' ' : *at;
        at += *at == '"' || *at == '\'' ? past_literal(at) - at : 1;
    }
    *at = '\0';
}

static void note_constant(struct line_scan *s, const char *at)
{
    bool is_null = starts_with_word(at, "NULL nullptr"), is_true = starts_with_word(at, "true");
    const char *last = before(s, at);
    if (*last == '=' && last > s->line
            ? strchr("=!<>", last[-1]) != NULL
            : *last && strchr("<>", *last) && last > s->line && last[-1] != *last)
        return;
    s->uses.has_null |= is_null;
    if (isdigit((unsigned char)*at) && *last != '[')
        must_push(s->space->arena, &s->uses.numbers, strtoull(at, NULL, 0));
    else if (is_null || is_true || starts_with_word(at, "false") || text_starts_with(at, "'\\0'") ||
             (*at == '{' && *last != ')'))
        must_push(s->space->arena, &s->uses.numbers, is_true);
}

static void find_starts(struct line_scan *s)
{
    for (const char *at = s->line; *at;) {
        size_t length = name_length(at);
        const char *last = before(s, at);
        bool is_member = (*last == '.' && !(last > s->line && last[-1] == '.')) ||
                         follows_arrow(s, last) ||
                         (*last == ':' && last > s->line && last[-1] == ':');
        if (length && !isdigit((unsigned char)*at) && !is_member)
            must_push(s->space->arena, &s->starts, at);
        note_constant(s, at);
        s->follows +=
            text_starts_with(at, "->") || is_star_of_target(s, at) ||
            (*at == '[' && follows_operand(s, at)) ||
            (text_starts_with(at, ").") && s->call->scopes[0].unit->language == LANGUAGE_GO);
        s->uses.calls +=
            *at == '(' && follows_operand(s, at) && (at[1] != ')' || at[2] == ',' || at[2] == ')');
        at = *at == '"' || *at == '\'' ? past_literal(at) : at + max_u64(length, 1);
    }
}

// Where the statement that declares a name on this line ends; or NULL if it goes on.
static const char *declaration_end(const struct line_scan *s, const char *name)
{
    const char *at = NULL;
    vector_for_each (start, &s->starts)
        if (!at && name_length(*start) == strlen(name) && text_starts_with(*start, name))
            at = *start;
    for (int depth = 0; at && *at; at = *at == '"' || *at == '\'' ? past_literal(at) : at + 1) {
        depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
        if (depth < 0 || (depth == 0 && *at == ';'))
            return at;
    }
    return NULL;
}

// What the line declares has no value until its statement is done. Until then, in Go, the name
// means what it meant before.
static void settle_declarations(struct line_scan *s)
{
    size_t kept = 0, column = s->call->position.column;
    vector_for_each (variable, &s->variables) {
        const char *end = variable->may_be_unborn ? declaration_end(s, variable->name) : NULL;
        if (variable->is_ahead ||
            (variable->may_be_unborn && !end && variable->object.language == LANGUAGE_GO))
            continue;
        variable->may_be_unborn &= !(end && column > (size_t)(end - s->line) + 1);
        s->variables.items[kept++] = *variable;
    }
    s->variables.count = kept;
}

static bool consider_global(void *context, struct die entry)
{
    struct line_scan *s = context;
    const char *name = die_tag(entry) == DW_TAG_variable ? die_name(entry) : NULL;
    vector_for_each (wanted, &s->unknown) {
        if (!text_equal(wanted->name, name))
            continue;
        size_t nearness = global_nearness(s->space->arena, entry, s->call);
        bool is_first = !die_exists(wanted->global);
        if (!is_first && nearness < wanted->nearness)
            continue;
        // Of those that only a `using` can have brought in, nothing tells which.
        wanted->has_rival = nearness == 0 && !is_first &&
                            (wanted->has_rival ||
                             !die_same(die_declaration(entry), die_declaration(wanted->global)));
        if (is_first || nearness > wanted->nearness || die_attribute(entry, DW_AT_location).form)
            wanted->global = entry;
        wanted->nearness = nearness;
    }
    return false;
}

// A unit that only declares a global leaves its address to the symbols.
static void add_global(struct line_scan *s, const char *name, struct die entry)
{
    struct module *module = s->frame->place->module;
    struct object object = global_object(s->space, module, s->frame->thread, entry);
    struct symbol symbol;
    if (!die_attribute(entry, DW_AT_location).form) {
        if (!die_attribute(entry, DW_AT_external).form &&
            die_tag(die_type(entry)) != DW_TAG_const_type)
            s->uses.lost_global = name;
        if (!die_attribute(entry, DW_AT_external).form ||
            !module_symbol_named(module, die_symbol_name(entry), &symbol) ||
            symbol.type != STT_OBJECT)
            return;
        object = object_at(object, object.type, symbol.address);
    }
    must_push(s->space->arena, &s->variables,
              (struct frame_variable){.name = name, .object = object});
}

static void add_globals(struct line_scan *s)
{
    static const char dull[] = "if else for while do switch case return sizeof const static auto "
                               "int long char unsigned void bool struct new delete std let mut "
                               "stdin stdout stderr cin cout cerr";
    struct expression_scope scope = {.space = s->space, .only = &s->variables};
    struct expression_result unused;
    vector_for_each (start, &s->starts) {
        const char *name = name_at(s, *start);
        if (*past_spaces(*start + strlen(name)) != '(' && !word_is_listed(name, dull) &&
            !frame_variable_named(&s->variables, name) &&
            !expression_value(&scope, name, &unused, NULL))
            must_push(s->space->arena, &s->unknown, (struct unknown_name){.name = name});
    }
    if (s->unknown.count)
        lookup_in_unit(s->space, die_declaration(s->call->scopes[0]).unit, false, consider_global,
                       s);
    vector_for_each (each, &s->unknown)
        if (die_exists(each->global) && !each->has_rival)
            add_global(s, each->name, each->global);
}

// Past the "]" that closes the bracket; NULL if the index is not closed, or changes anything.
static const char *past_index(const char *at)
{
    for (int depth = 0; *at && !text_starts_with(at, "++") && !text_starts_with(at, "--"); at++)
        if ((depth += (*at == '[') - (*at == ']')) == 0)
            return at + 1;
    return NULL;
}

static bool is_tested(const struct line_scan *s, const char *last, const char *next)
{
    static const char *const tests[] = {"?", "&&", "||", "==", "!=", NULL};
    bool is_in_condition = *last == '(' ? !follows_operand(s, last) : *last && strchr("&|", *last);
    return *last == '!' || text_starts_with_any(next, tests) || (*next == ')' && is_in_condition);
}

// Says what is done with the expression that ends at `end`, and returns where the next ends.
static const char *read_use(struct line_scan *s, const char *start, const char *end,
                            struct line_use *use)
{
    const char *next = past_spaces(end), *last = before(s, start);
    size_t joint = text_starts_with(next, "->") ? 2 : *next == '.';
    if (joint && name_length(next + joint)) {
        s->follows -= joint == 2;
        use->how = USED_FOR_MEMBER;
        use->member = name_at(s, next + joint);
        return next + joint + strlen(use->member);
    }
    bool is_argument = *last && strchr("(,", *last) && *next && strchr("),", *next);
    use->how = *next == '['                 ? USED_FOR_ELEMENT
               : *next == '('               ? USED_FOR_CALL
               : is_star_of_target(s, last) ? USED_FOR_TARGET
               : is_tested(s, last, next)   ? USED_AS_TEST
               : is_argument                ? USED_AS_ARGUMENT
                                            : USED_PLAINLY;
    s->follows -= use->how == USED_FOR_ELEMENT || use->how == USED_FOR_TARGET;
    return *next == '[' ? past_index(next) : NULL;
}

// For a name that is no variable's: a macro's, an enumerator's, a function's or a type's.
static void note_other_name(struct line_scan *s, const char *start, const char *name)
{
    const char *next = past_spaces(start + strlen(name)), *last = before(s, start);
    bool is_value = *last == '(' ? follows_operand(s, last)
                                 : *last && (strchr("=,", *last) ||
                                             (*last == 'n' && !follows_operand(s, start)));
    bool is_capitals = !strpbrk(name, "abcdefghijklmnopqrstuvwxyz");
    if (*next == '(' && !is_capitals)
        s->uses.takes_result |= is_value && !word_is_listed(name, "sizeof offsetof alignof");
    else if (strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") || text_starts_with(next, "::"))
        s->uses.has_named_constant |= is_value || is_capitals;
}

static void add_uses(struct line_scan *s, const char *start)
{
    struct expression_scope scope = {.space = s->space, .only = &s->variables};
    const char *name = name_at(s, start);
    const struct frame_variable *variable = frame_variable_named(&s->variables, name);
    if (!variable)
        note_other_name(s, start, name);
    if (variable ? variable->may_be_unborn : word_is_listed(name, "true false NULL nullptr"))
        return;
    bool is_root = true;
    for (const char *end = start + name_length(start); end && s->uses.all.count < MAX_USES;
         is_root = false) {
        struct line_use use = {
            .text = must(arena_strndup(s->space->arena, start, (size_t)(end - start))),
            .is_root = is_root,
            .is_of_variable = variable != NULL,
            .is_assigned = *past_spaces(end) == '=' && past_spaces(end)[1] != '='};
        struct expression_result result;
        bool is_known = expression_value(&scope, use.text, &result, NULL);
        if (!is_known && is_root && !variable)
            return;
        use.object = is_known ? result.object : (struct object){0};
        use.may_be_stale = result.may_be_stale;
        end = read_use(s, start, end, &use);
        must_push(s->space->arena, &s->uses.all, use);
    }
}

struct line_uses line_uses_of(struct space *space, const struct stack_frame *frame,
                              const struct source_call *call, const char *text)
{
    struct line_scan s = {.space = space,
                          .frame = frame,
                          .call = call,
                          .line = must(arena_strdup(space->arena, text))};
    if (call->scope_count == 0)
        return s.uses;
    frame_add_variables(space, frame, call, true, &s.variables);
    take_statement(&s);
    find_starts(&s);
    settle_declarations(&s);
    add_globals(&s);
    vector_for_each (start, &s.starts)
        add_uses(&s, *start);
    s.uses.follows_others = s.follows > 0;
    return s.uses;
}
