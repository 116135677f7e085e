/* text.h: questions about strings and paths. NULL matches nothing.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/vector.h"

#include <string.h>

static inline bool text_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_contains(const char *text, const char *part)
{
    return text && strstr(text, part);
}

bool text_ends_with(const char *text, const char *suffix);

// "s", unless the count is 1.
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

// For qsort, over an array of strings.
int text_compare_elements(const void *a, const void *b);

// The lists end with NULL.
size_t texts_count(const char *const *texts);
bool text_is_one_of(const char *text, const char *const *choices);
bool text_starts_with_any(const char *text, const char *const *prefixes);

bool text_list_contains(const text_list *list, const char *text);

// Whether `word` is among the words of `list`, which has spaces between them.
bool word_is_listed(const char *word, const char *list);

// The length of the valid UTF-8 character at the start of text, or 0.
size_t text_decode_utf8(const char *text, size_t size, uint32_t *character);

// What follows the last slash.
const char *path_base_name(const char *path);

// The length of what comes before the base name, with its slash.
int path_folder_length(const char *path);

// FNV-1a. Signatures are built on it, so its values must not change.
#define HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
uint64_t hash_text(uint64_t hash, const char *text);
