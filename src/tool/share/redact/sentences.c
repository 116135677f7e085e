// Keeps of a sentence what the known clauses account for.
#include "engine/base/text.h"
#include "tool/share/redact/clauses.h"
#include "tool/share/redact/redactor.h"
#include "tool/support/must.h"

#include <stdlib.h>

enum { LONGEST_SENTENCE = 4096, MOST_CLAUSES = 16, NULL_PAGE = 4096 };

static const char digits[] = "0123456789";

struct match {
    struct redactor *r;
    const char *text, *clause; // what is left of each
    struct writer *kept;
};

static bool take(struct match *m, size_t size)
{
    writer_put(m->kept, m->text, size);
    m->text += size;
    return size > 0;
}

static bool take_as(struct match *m, size_t size, const char *stand_in)
{
    writer_puts(m->kept, stand_in);
    m->text += size;
    return size > 0;
}

static bool match_choice(struct match *m)
{
    const char *choice = m->clause + 1, *end = strchr(choice, '}');
    m->clause = end + 1;
    for (size_t size; choice <= end; choice += size + 1) {
        size = strcspn(choice, "|}");
        if (strncmp(m->text, choice, size) == 0)
            return take(m, size) || size == 0;
    }
    return false;
}

static bool match_number(struct match *m)
{
    size_t size = strspn(m->text, digits);
    while (size && m->text[size] && strchr(",.", m->text[size]) &&
           strspn(m->text + size + 1, digits))
        size += 1 + strspn(m->text + size + 1, digits);
    return take(m, size);
}

static bool match_address(struct match *m)
{
    size_t size = text_starts_with(m->text, "0x") ? 2 + strspn(m->text + 2, "0123456789abcdef")
                                                  : m->text[0] == '0';
    return strtoull(m->text, NULL, 16) < NULL_PAGE ? take(m, size) : take_as(m, size, HIDDEN);
}

static bool match_constant(struct match *m)
{
    size_t size = strspn(m->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    const char *word = must(arena_strndup(m->r->arena, m->text, size));
    return text_is_like(word, "SIG* AVX* SSE* SSSE3 BMI? FMA AMX*") && take(m, size);
}

// One name, or several as in "a, b and c".
static bool take_functions(struct match *m, char *names)
{
    m->text += strlen(names);
    while (names) {
        const char *whole = field_string(m->r->visible, names);
        char *comma = strstr(names, ", "), *joint = whole   ? NULL
                                                    : comma ? comma
                                                            : strstr(names, " and ");
        if (joint)
            *joint = '\0';
        const char *name = field_string(m->r->visible, names);
        writer_puts(m->kept, name ? name : text_equal(names, "it") ? "it" : HIDDEN);
        writer_puts(m->kept, !joint ? "" : comma ? ", " : " and ");
        names = joint ? joint + strlen(comma ? ", " : " and ") : NULL;
    }
    return true;
}

static bool match_stretch(struct match *m, char kind)
{
    size_t following = strcspn(m->clause, "%{");
    const char *end = following ? memmem(m->text, strlen(m->text), m->clause, following)
                                : m->text + (kind == 'p' ? strcspn(m->text, " ") : strlen(m->text));
    size_t size = end ? (size_t)(end - m->text) : 0;
    char *text = must(arena_strndup(m->r->arena, m->text, size));
    bool keeps_names = m->r->level != REDACT_NAMES;
    if (kind == 'f')
        return size && take_functions(m, text);
    if (kind == 'p')
        return (keeps_names || m->r->may_name_package) && take(m, size);
    bool is_kept = keeps_names && !strpbrk(text, "[ \"/");
    return kind == 'v' && is_kept ? take(m, size) : take_as(m, size, HIDDEN);
}

static bool match_part(struct match *m)
{
    if (*m->clause == '{')
        return match_choice(m);
    if (*m->clause != '%')
        return *m->clause++ == *m->text && take(m, 1);
    char kind = m->clause[1];
    m->clause += 2;
    return kind == 'n'   ? match_number(m)
           : kind == 'a' ? match_address(m)
           : kind == 's' ? match_constant(m)
                         : match_stretch(m, kind);
}

static bool take_clause(struct redactor *r, const char **text, struct writer *kept)
{
    size_t length = kept->length;
    for (const char *const *clause = known_clauses; *clause; clause++) {
        struct match m = {r, *text, *clause, kept};
        bool fits = true;
        while (fits && *m.clause)
            fits = match_part(&m);
        if (fits) {
            *text = m.text;
            return true;
        }
        kept->length = length;
    }
    return false;
}

const char *safe_sentence(struct redactor *r, const char *text)
{
    if (!text || strlen(text) > LONGEST_SENTENCE)
        return NULL;
    struct writer kept = writer_to_arena(r->arena);
    for (int i = 0; i < MOST_CLAUSES && *text && take_clause(r, &text, &kept);)
        i++;
    if (!kept.length)
        return NULL;
    writer_puts(&kept, !*text ? "" : kept.data[kept.length - 1] == ' ' ? HIDDEN : " " HIDDEN);
    return writer_text(&kept);
}

json_t *keep_sentence(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *safe = safe_sentence(r, json_string_value(value));
    return tree_text(safe ? safe : rule->words);
}

json_t *keep_problem(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *safe = safe_sentence(r, json_string_value(value));
    const char *id = field_string(r->object, "id");
    return tree_text(safe ? safe : text_is_like(id, rule->words) ? id : HIDDEN);
}
