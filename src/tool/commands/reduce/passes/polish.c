/* Edits within statements: unwraps blocks, empties brackets, puts literals in the place of
 * expressions, and deletes tokens. Most of them fail, so the largest gains are tried first. */
#include "tool/commands/reduce/passes/edits.h"
#include "tool/commands/reduce/passes/passes.h"
#include "tool/commands/reduce/text/names.h"
#include "tool/commands/reduce/text/statement.h"

#include <math.h>

enum { MAX_EDITS = 20000, SMALL_TREE = 80000, MAX_MISSES = 60 };

// How unlikely a kind of edit is to work.
enum risk { RISK_LOW = 6, RISK_MEDIUM = 12, RISK_HIGH = 24 };

struct polisher {
    struct edits *edits;
    const struct names *names;
    const struct source *source;
    uint32_t file;
};

static size_t size_of(const struct polisher *polisher, uint32_t first, uint32_t end)
{
    return polisher->source->tokens[end - 1].end - polisher->source->tokens[first].start;
}

// The odds stay above 1.3, so that the search tries each edit alone.
static void add_edit(const struct polisher *polisher, enum risk risk, size_t gain)
{
    edits_add(polisher->edits, fmin(1.5 + risk / sqrt(gain), 18));
}

static void delete_also(const struct polisher *polisher, uint32_t first, uint32_t end)
{
    if (first < end)
        edits_delete_tokens(polisher->edits, polisher->file, polisher->source,
                            (struct text_range){first, end});
}

static void offer_deletion(const struct polisher *polisher, enum risk risk, uint32_t first,
                           uint32_t end)
{
    if (first >= end)
        return;
    add_edit(polisher, risk, size_of(polisher, first, end) + 1);
    delete_also(polisher, first, end);
}

static void offer_replacement(const struct polisher *polisher, enum risk risk, uint32_t first,
                              uint32_t end, const char *text)
{
    if (first >= end || size_of(polisher, first, end) <= strlen(text))
        return;
    add_edit(polisher, risk, size_of(polisher, first, end) - strlen(text));
    edits_replace_tokens(polisher->edits, polisher->file, polisher->source,
                         (struct text_range){first, end}, text);
}

static const char *literal(const struct source *source)
{
    return language_has(source->language, SIGILS) ? "undef" : "0";
}

// The end of `a.b(c)[d]`, or i if no operand starts there.
static uint32_t operand_end(const struct source *source, uint32_t i)
{
    if (token_kind(source, i) > TOKEN_OPEN)
        return i;
    i = token_after(source, i);
    while (!token_starts_line(source, i) && source->tokens[i - 1].end == source->tokens[i].start) {
        if (token_kind(source, i) == TOKEN_OPEN)
            i = token_after(source, i);
        else if (token_is_in(source, i, " . :: -> ") && token_kind(source, i + 1) == TOKEN_WORD)
            i += 2;
        else
            break;
    }
    return i;
}

static uint32_t expression_end(const struct source *source, uint32_t i)
{
    while (token_kind(source, i) != TOKEN_CLOSE && !token_starts_line(source, i) &&
           !token_is_in(source, i, " ; , "))
        i = token_after(source, i);
    return i;
}

static void polish_group(const struct polisher *polisher, uint32_t open)
{
    const struct source *source = polisher->source;
    uint32_t close = source->tokens[open].partner;
    offer_deletion(polisher, RISK_MEDIUM, open + 1, close);
    offer_deletion(polisher, RISK_HIGH, open, close + 1);
    if (open + 1 == close)
        return;
    // Keeps only what is inside: `f(x)` or `(x)` becomes `x`.
    uint32_t head = open - (token_kind(source, open - 1) == TOKEN_WORD &&
                            source->tokens[open - 1].end == source->tokens[open].start);
    if (source->language->layout == LAYOUT_LISTS) {
        for (uint32_t i = open + 2; i < close; i = token_after(source, i))
            if (token_kind(source, i) == TOKEN_OPEN) {
                add_edit(polisher, RISK_MEDIUM, size_of(polisher, open, close));
                delete_also(polisher, open, i);
                delete_also(polisher, token_after(source, i), close + 1);
            }
        return;
    }
    add_edit(polisher, RISK_HIGH, size_of(polisher, head, open + 1) + 1);
    delete_also(polisher, head, open + 1);
    delete_also(polisher, close, close + 1);
    for (uint32_t i = open + 1, next; i < close && !token_is(source, open, "{"); i = next) {
        next = element_end(source, i, close);
        if (i > open + 1 || next < close)
            offer_deletion(polisher, RISK_MEDIUM, i - (next == close), next);
    }
}

static void polish_operator(const struct polisher *polisher, uint32_t i)
{
    const struct source *source = polisher->source;
    uint32_t operand = i + 1;
    while (operand < i + 3 && token_kind(source, operand) == TOKEN_PUNCTUATION &&
           source->tokens[operand - 1].end == source->tokens[operand].start)
        operand++;
    if (token_is_in(source, i, " = := : => ")) {
        uint32_t end = expression_end(source, operand), start = i;
        offer_replacement(polisher, RISK_LOW, operand, end, literal(source));
        offer_deletion(polisher, RISK_MEDIUM, i, end);
        while (!token_starts_line(source, start) && token_kind(source, start - 1) != TOKEN_OPEN &&
               !token_is_in(source, start - 1, " ; , } "))
            start = token_kind(source, start - 1) == TOKEN_CLOSE ? source->tokens[start - 1].partner
                                                                 : start - 1;
        if (start < i && end > operand)
            offer_deletion(polisher, RISK_LOW, start, operand);
    } else if (skip_angles(source, i, source->count) > i) {
        offer_deletion(polisher, RISK_MEDIUM, i, skip_angles(source, i, source->count));
    } else if (!token_is_in(source, i, " , ; ") && !token_starts_line(source, operand) &&
               operand_end(source, operand) > operand) {
        offer_deletion(polisher, RISK_MEDIUM, i, operand_end(source, operand));
    }
    offer_deletion(polisher, RISK_HIGH, i, operand);
}

static void polish_word(const struct polisher *polisher, uint32_t i)
{
    const struct source *source = polisher->source;
    offer_deletion(polisher, RISK_HIGH, i, i + 1);
    if (token_is_qualified(source, i) || token_is_in(source, i, source->language->keywords))
        return;
    uint32_t end = operand_end(source, i);
    if (token_is_in(source, i + 1, " . :: -> "))
        offer_deletion(polisher, RISK_HIGH, i, i + 2);
    if (polisher->names->defining[polisher->file][i])
        return;
    bool is_type = language_has(source->language, TYPE_FIRST) &&
                   (token_kind(source, end) == TOKEN_WORD || token_is_in(source, end, " * & > "));
    offer_replacement(polisher, RISK_MEDIUM, i, end, is_type ? "int" : literal(source));
}

static void polish_token(const struct polisher *polisher, uint32_t i)
{
    const struct source *source = polisher->source;
    switch (token_kind(source, i)) {
    case TOKEN_WORD:
        polish_word(polisher, i);
        break;
    case TOKEN_NUMBER:
        offer_replacement(polisher, RISK_LOW, i, i + 1, "1");
        break;
    case TOKEN_STRING:
        offer_replacement(polisher, RISK_LOW, i, i + 1, "\"\"");
        break;
    case TOKEN_OPEN:
        polish_group(polisher, i);
        break;
    case TOKEN_PUNCTUATION:
        if (i == 0 || token_kind(source, i - 1) != TOKEN_PUNCTUATION ||
            source->tokens[i - 1].end != source->tokens[i].start)
            polish_operator(polisher, i);
        break;
    default:
        break;
    }
}

// Takes a block's header and closer away, and moves its body to the header's indentation.
static void unwrap(const struct polisher *polisher, const struct unit *unit)
{
    const struct source *source = polisher->source;
    uint32_t first = unit[1].first;
    uint32_t end = polisher->names->outline->units.items[unit->last_child].end;
    const struct token *header = &source->tokens[unit->first];
    add_edit(polisher, RISK_LOW, size_of(polisher, unit->first, first) + 4);
    edits_splice(polisher->edits, polisher->file,
                 (struct text_range){header->start, source->tokens[first].start}, "");
    int shift = source->tokens[first].indent - header->indent;
    for (uint32_t i = first + 1; i < end && shift > 0; i++) {
        const struct token *token = &source->tokens[i];
        uint32_t width = token->starts_line && source->text.data[token->start - 1] == '\t'
                             ? (uint32_t)shift / 8
                             : (uint32_t)shift;
        if (token->starts_line && token->indent >= shift && width < token->start - token[-1].end)
            edits_splice(polisher->edits, polisher->file,
                         (struct text_range){token->start - width, token->start}, "");
    }
    delete_also(polisher, end, unit->end);
}

// Keeps one branch of an #if.
static void resolve_conditional(const struct polisher *polisher, uint32_t opener)
{
    const struct source *source = polisher->source;
    uint32_t closer = source->tokens[opener].partner, middle = next_line(source, opener);
    while (middle < closer && !(source->tokens[middle].in_conditional &&
                                token_is_in(source, middle + 1, " else elif "))) {
        bool opens =
            source->tokens[middle].in_conditional && source->tokens[middle].partner < closer;
        middle = next_line(source, opens ? source->tokens[middle].partner : middle);
    }
    add_edit(polisher, RISK_LOW, size_of(polisher, opener, closer));
    delete_also(polisher, opener, next_line(source, opener));
    delete_also(polisher, middle, next_line(source, closer));
    add_edit(polisher, RISK_LOW, size_of(polisher, opener, closer));
    delete_also(polisher, opener, next_line(source, middle));
    if (middle < closer)
        delete_also(polisher, closer, next_line(source, closer));
}

// Takes a function's parameters away, together with the arguments of every call.
static void drop_arguments(struct polisher polisher, uint64_t name)
{
    const struct outline *outline = polisher.names->outline;
    add_edit(&polisher, RISK_LOW, 8);
    for (polisher.file = 0; polisher.file < outline->tree->count; polisher.file++) {
        const struct source *source = polisher.source = &outline->sources[polisher.file];
        bool needs_brackets = !language_has(source->language, CLOSING_WORDS);
        for (uint32_t i = 0; i < source->count; i++) {
            uint32_t open = skip_angles(source, i + 1, source->count);
            if (token_is(source, open, "(") && token_kind(source, open) == TOKEN_OPEN &&
                word_key(token_text(source, i)) == name)
                delete_also(&polisher, open + needs_brackets,
                            token_after(source, open) - needs_brackets);
        }
    }
}

void polish(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct edits edits = edits_begin(&arena, reduction);
    struct outline outline = outline_read(&arena, &edits.tree);
    struct names names = names_find(&arena, &outline);
    bool is_small = file_tree_size(&edits.tree) < SMALL_TREE;
    for (uint32_t u = 0; u < outline.units.count && edits.odds.count < MAX_EDITS; u++) {
        const struct unit *unit = &outline.units.items[u];
        const struct source *source = unit_source(&outline, u);
        struct polisher polisher = {
            .edits = &edits, .names = &names, .source = source, .file = unit->file};
        if (unit->role != UNIT_FILE && unit->last_child != NONE && !unit->is_import)
            unwrap(&polisher, unit);
        if (names.shapes[u] == SHAPE_FUNCTION && is_small)
            drop_arguments(polisher, names.titles[u]);
        for_each_own_token(i, &outline, u)
        {
            const struct token *token = &source->tokens[i];
            if (token->in_conditional && token->starts_line && token->partner != NONE)
                resolve_conditional(&polisher, i);
            else if (!token->in_conditional && edits.odds.count < MAX_EDITS)
                polish_token(&polisher, i);
        }
    }
    edits.puzzle.max_misses = MAX_MISSES / sqrt(reduction->rate);
    edits.may_break = true;
    edits_solve(&edits, reduction);
}
