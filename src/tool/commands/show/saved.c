#include "tool/commands/show/saved.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <sys/mman.h>

enum { DOCUMENT_LIMIT = 64 << 20, KEPT_BEHIND = 256 << 10, SMALL_FILE = 48 << 10 };

static const char format_prefix[] = "inquest-";

bool saved_open(struct saved_file *file, int fd, const char *name, struct error *err)
{
    struct bytes saved, text;
    *file = (struct saved_file){.line = 1};
    uint64_t size = file_size_of(fd);
    if (size == 0)
        return true;
    // To map a small file costs more than to read it.
    uint8_t *copy = size <= SMALL_FILE ? must(arena_alloc(&file->arena, size)) : NULL;
    bool is_copied = copy && file_read_at(fd, 0, copy, size) == size;
    saved = (struct bytes){copy, size};
    if (!is_copied && !file_map_fd(&file->arena, fd, name, &saved, err)) {
        saved_close(file);
        return false;
    }
    if (!encoding_decode(&file->arena, saved, &text, err)) {
        saved_close(file);
        return FAIL(err, "text-unreadable", "cannot read {file}: {cause:message}", name,
                    err->cause);
    }
    file->position = file->stretch_end = file->counted = (const char *)text.data;
    file->end = file->position + text.size;
    if (!is_copied && file->end == (const char *)saved.data + saved.size)
        file->mapping = (const char *)saved.data;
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
    while ((start = memchr(start + 1, '{', (size_t)(end - start - 1))))
        if ((start[-1] == '\n' || start[-1] == '\r') && is_followed_by(start, end, "\"format\""))
            return start;
    return end;
}

static size_t count_line_ends(const char *start, const char *end)
{
    size_t count = 0;
    for (struct cursor c = {.pos = (const uint8_t *)start, .end = (const uint8_t *)end};
         cursor_left(&c);) {
        struct bytes line = text_take_line(&c);
        count += line.data + line.size < c.pos;
    }
    return count;
}

static void count_lines_to(struct saved_file *file, const char *place)
{
    file->line += count_line_ends(file->counted, place);
    size_t from = align_down((uintptr_t)file->counted - (uintptr_t)file->mapping, KEPT_BEHIND);
    size_t to = align_down((uintptr_t)place - (uintptr_t)file->mapping, KEPT_BEHIND);
    if (file->mapping && to > from)
        madvise((void *)(file->mapping + from), to - from, MADV_DONTNEED);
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
    return brace - start >= 2 && brace[-1] == ':' && brace[-2] == '"';
}

struct document_search {
    const char *start, *position, *end;
    const char *found;  // where the document or the damage begins
    json_error_t error; // of the damage
};

// Each byte is parsed once, as the search goes on from where a parse ended.
static enum saved_result search_stretch(struct document_search *s, json_t **document)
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

// What a mail, a web page or a terminal did to the text just before a document's format.
static const struct message *describe_alteration(const char *start, const char *end)
{
    if (find(start, end, "format”") || find(start, end, "format“"))
        return PHRASE("curly-quotes", "curly quotes");
    if (!find(start, end, "format\""))
        return NULL;
    if (find(start, end, "\xa0"))
        return PHRASE("no-break-spaces", "no-break spaces");
    if (find(start, end, "\033["))
        return PHRASE("colour-codes", "colour codes");
    return find(start, end, "> ") ? PHRASE("mail-quoting", "'> ' before its lines") : NULL;
}

// In text that was passed over, where a document lies that is no longer JSON; or NULL.
static const char *find_altered(const char *start, const char *end, struct error *err)
{
    enum { LOOK_BACK = 48 };
    for (const char *at = start; (at = find(at, end, format_prefix)); at++) {
        const struct message *what = describe_alteration(at - min_u64(at - start, LOOK_BACK), at);
        if (what) {
            FAIL(err, "document-altered",
                 "the document has {what:message}, so it is no longer JSON; use the file as "
                 "inquest wrote it",
                 what);
            return at;
        }
    }
    return NULL;
}

static void describe_damage(const struct document_search *s, struct error *err)
{
    if (s->position - s->found >= DOCUMENT_LIMIT)
        FAIL(err, "document-too-large", "the document is larger than the limit of 64 MiB");
    else if (json_error_code(&s->error) == json_error_premature_end_of_input)
        FAIL(err, "document-cut-short", "the document is cut short");
    else
        FAIL(err, "document-damaged",
             "the document is damaged in its line {line:number}: {jansson:text}",
             1 + count_line_ends(s->found, s->position - 1), (const char *)s->error.text);
}

enum saved_result saved_next(struct saved_file *file, json_t **document, struct error *err)
{
    while (file->position < file->end) {
        if (file->position == file->stretch_end)
            file->stretch_end = next_certain_start(file->position, file->end);
        const char *start = file->position, *end = file->stretch_end;
        struct document_search s = {.start = start, .position = start, .end = end};
        enum saved_result result =
            find(start, end, format_prefix) ? search_stretch(&s, document) : SAVED_END;
        const char *passed = result == SAVED_END ? end : s.found;
        const char *altered = find_altered(start, passed, err);
        count_lines_to(file, altered ? altered : passed);
        file->position = altered || result == SAVED_END ? passed : s.position;
        if (altered && result == SAVED_DOCUMENT) // the next call finds it again
            json_decref(*document);
        if (altered)
            return SAVED_DAMAGE;
        if (result == SAVED_DAMAGE)
            describe_damage(&s, err);
        if (result != SAVED_END)
            return result;
    }
    return SAVED_END;
}

void saved_close(struct saved_file *file)
{
    arena_release(&file->arena);
}
