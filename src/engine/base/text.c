#include "engine/base/text.h"

bool text_ends_with(const char *text, const char *suffix)
{
    if (!text)
        return false;
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

int text_compare_elements(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

size_t texts_count(const char *const *texts)
{
    size_t count = 0;
    while (texts[count])
        count++;
    return count;
}

// Each frame of a report is held to long lists, of which the first letter rules out nearly all.
bool text_is_one_of(const char *text, const char *const *choices)
{
    for (; text && *choices; choices++)
        if (**choices == *text && text_equal(text, *choices))
            return true;
    return false;
}

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
    for (; text && *prefixes; prefixes++)
        if ((**prefixes == *text || !**prefixes) && text_starts_with(text, *prefixes))
            return true;
    return false;
}

size_t text_decode_utf8(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (size == 0)
        return 0;
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *character = value;
    return length;
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int path_folder_length(const char *path)
{
    return (int)(path_base_name(path) - path);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text) + 1);
}

bool text_list_contains(const text_list *list, const char *text)
{
    vector_for_each (each, list)
        if (text_equal(*each, text))
            return true;
    return false;
}

bool word_is_listed(const char *word, const char *list)
{
    for (size_t size; word && *(list += strspn(list, " ")); list += size) {
        size = strcspn(list, " ");
        if (strncmp(word, list, size) == 0 && !word[size])
            return true;
    }
    return false;
}
