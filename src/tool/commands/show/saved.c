#include "tool/commands/show/saved.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/saved_text.h"

#include <sys/mman.h>
#include <unistd.h>

enum { DOCUMENT_LIMIT = 64 << 20, KEPT_BEHIND = 1 << 20, ENCODING_SAMPLE = 8 };

static const char format_prefix[] = "inquest-";

bool saved_open(struct saved_file *file, int fd, const char *name, struct error *err)
{
    struct bytes bytes;
    *file = (struct saved_file){.line = 1};
    if (lseek(fd, 0, SEEK_END) == 0)
        return true;
    if (!file_map_fd(&file->arena, fd, name, &bytes, err))
        return false;
    file->is_mapped =
        bytes.size > DOCUMENT_LIMIT || !memchr(bytes.data, 0, min_u64(bytes.size, ENCODING_SAMPLE));
    file->start =
        file->is_mapped ? (const char *)bytes.data : saved_text_decode(&file->arena, bytes);
    file->end = file->start + (file->is_mapped ? bytes.size : strlen(file->start));
    file->position = file->stretch_end = file->counted = file->start;
    return true;
}

static const char *find(const char *start, const char *end, const char *text)
{
    return memmem(start, (size_t)(end - start), text, strlen(text));
}

static bool is_followed_by(const char *brace, const char *end, const char *text)
{
    const char *next = brace + 1;
    while (next < end && *next && strchr(" \t\r\n", *next))
        next++;
    return (size_t)(end - next) >= strlen(text) && memcmp(next, text, strlen(text)) == 0;
}

// So that a document which was cut short does not swallow the next.
static const char *next_certain_start(const char *start, const char *end)
{
    while ((start = find(start, end, "\n{")) && !is_followed_by(++start, end, "\"format\"")) {
    }
    return start ? start : end;
}

static void count_lines_to(struct saved_file *file, const char *place)
{
    for (const char *c = file->counted; (c = memchr(c, '\n', (size_t)(place - c))); c++)
        file->line++;
    size_t from = align_down((size_t)(file->counted - file->start), KEPT_BEHIND);
    size_t to = align_down((size_t)(place - file->start), KEPT_BEHIND);
    if (file->is_mapped && to > from)
        madvise((void *)(file->start + from), to - from, MADV_DONTNEED);
    file->counted = place;
}

// A journal's records have no format, and neither has what a program printed around a report.
static bool is_ours(const json_t *value)
{
    return text_starts_with(field_string(value, "format"), format_prefix);
}

// The report inside a damaged document must not pass for the whole.
static bool is_a_field(const char *start, const char *brace)
{
    while (brace > start && brace[-1] == ' ')
        brace--;
    return brace - start >= 2 && brace[-1] == ':' && (brace[-2] == '"' || brace[-2] & 0x80);
}

struct search {
    const char *start, *position, *end;
    const char *found;  // where the document or the damage begins
    json_error_t error; // of the damage
};

// Each byte is parsed once, as the search goes on from where a parse ended.
static enum saved_result search_stretch(struct search *s, json_t **document)
{
    while ((s->found = memchr(s->position, '{', (size_t)(s->end - s->position)))) {
        s->position = s->found + 1;
        size_t size = min_u64((size_t)(s->end - s->found), DOCUMENT_LIMIT);
        if (!is_followed_by(s->found, s->end, "\"") || is_a_field(s->start, s->found))
            continue;
        *document = json_loadb(s->found, size, JSON_DISABLE_EOF_CHECK, &s->error);
        s->position = s->found + max_u64(min_u64((size_t)s->error.position, size), 1);
        if (is_ours(*document))
            return SAVED_DOCUMENT;
        json_decref(*document);
        if (!*document && find(s->found, s->position, "\"inquest-"))
            return SAVED_DAMAGE;
    }
    s->position = s->end;
    return SAVED_END;
}

static bool is_curly_quote(const char *text)
{
    return text_starts_with(text, "“") || text_starts_with(text, "”");
}

// Undoes what mail and editors do: other encodings and spaces, and marks of quotation.
static const char *mend(struct arena *arena, const char *start, const char *end)
{
    char *text = saved_text_decode(arena, (struct bytes){(const uint8_t *)start, end - start});
    bool has_curly_quotes = text_contains(text, "“format”") || text_contains(text, "”format”");
    char *out = text;
    for (const char *in = text; *in;) {
        if (has_curly_quotes && is_curly_quote(in)) {
            *out++ = '"';
            in += strlen("“");
        } else if ((*out++ = *in++) == '\n') {
            in += strspn(in, "> \t");
        }
    }
    *out = '\0';
    return text;
}

static enum saved_result search_mended(struct saved_file *file, json_t **document,
                                       struct error *err)
{
    struct search s = {file->mended, file->mended, file->mended_end};
    enum saved_result result = search_stretch(&s, document);
    file->mended = result == SAVED_END ? NULL : s.position;
    if (result != SAVED_DAMAGE)
        return result;
    if (json_error_code(&s.error) == json_error_premature_end_of_input)
        error_set(err, "the document is cut short");
    else
        error_set(err, "the document is damaged in its line %d: %s", s.error.line, s.error.text);
    return result;
}

enum saved_result saved_next(struct saved_file *file, json_t **document, struct error *err)
{
    while (file->mended || file->position < file->end) {
        enum saved_result result = file->mended ? search_mended(file, document, err) : SAVED_END;
        if (result != SAVED_END)
            return result;
        if (file->position == file->stretch_end)
            file->stretch_end = next_certain_start(file->position, file->end);
        const char *start = file->position, *end = file->stretch_end;
        struct search s = {start, start, end};
        bool may_hold_one = find(start, end, format_prefix);
        result = may_hold_one ? search_stretch(&s, document) : SAVED_END;
        count_lines_to(file, result == SAVED_END ? start : s.found);
        file->position = result == SAVED_DOCUMENT ? s.position : end;
        if (result == SAVED_DOCUMENT)
            return result;
        if (may_hold_one && end - start <= DOCUMENT_LIMIT) {
            arena_release(&file->mended_arena);
            file->mended = mend(&file->mended_arena, start, end);
            file->mended_end = file->mended + strlen(file->mended);
        } else if (result == SAVED_DAMAGE) {
            error_set(err, "the document is damaged, or larger than the limit of 64 MiB");
            return result;
        }
    }
    return SAVED_END;
}

void saved_close(struct saved_file *file)
{
    arena_release(&file->arena);
    arena_release(&file->mended_arena);
}
