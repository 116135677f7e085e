#include "tool/commands/reduce/text/words.h"

#include "engine/base/text.h"
#include "tool/commands/reduce/text/names.h"
#include "tool/support/must.h"

#include <ctype.h>
#include <stdlib.h>

enum { SHORTEST_BINARY_WORD = 4 };

static void add_word(struct arena *arena, struct map *words, struct bytes word)
{
    if (words_hold(words, word))
        return;
    char *copy = must(arena_strndup(arena, (const char *)word.data, word.size));
    must(map_put(arena, words, word_key(word), copy));
}

static void add_text(struct arena *arena, struct map *words, struct bytes text)
{
    struct bytes word;
    for (size_t offset = 0; next_plain_word(text, &offset, &word);)
        add_word(arena, words, word);
}

static void add_binary(struct arena *arena, struct map *words, struct bytes bytes)
{
    for (size_t start = 0, end = 0; start < bytes.size; start = ++end) {
        while (end < bytes.size && bytes.data[end] < 0x80 && is_word_byte(bytes.data[end]))
            end++;
        if (end - start >= SHORTEST_BINARY_WORD)
            add_word(arena, words, bytes_clip(bytes, start, end - start));
    }
}

struct map words_of_tree(struct arena *arena, const struct file_tree *tree)
{
    struct map words = {0};
    vector_for_each (file, tree) {
        add_text(arena, &words, bytes_of_text(file->path));
        if (file->kind == FILE_BINARY)
            add_binary(arena, &words, file->content);
        else
            add_text(arena, &words, file->content);
    }
    return words;
}

bool words_hold(const struct map *words, struct bytes word)
{
    return map_get(words, word_key(word)) != NULL;
}

struct keywords keywords_of_tree(const struct file_tree *tree)
{
    struct keywords keywords = {0};
    vector_for_each (file, tree) {
        const char *list = language_of(file)->keywords;
        size_t i = 0;
        while (i < keywords.count && keywords.lists[i] != list)
            i++;
        if (i == keywords.count && i < COUNT(keywords.lists) && file_is_text(file))
            keywords.lists[keywords.count++] = list;
    }
    return keywords;
}

bool keywords_hold(const struct keywords *keywords, struct bytes word)
{
    for (size_t i = 0; i < keywords->count; i++)
        if (word_is_in(word, keywords->lists[i]))
            return true;
    return false;
}

static text_list sorted_words(struct arena *arena, const struct file_tree *tree)
{
    struct map present = words_of_tree(arena, tree);
    text_list all = {0};
    for (size_t i = 0; i < present.capacity; i++)
        if (present.slots[i].value)
            must_push(arena, &all, present.slots[i].value);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, text_compare_elements);
    return all;
}

// As rename.c makes them: a letter, and a short count.
static bool is_new_name(const struct map *original, const char *word)
{
    enum { MOST_DIGITS = 3 };
    size_t digits = strspn(word + 1, "0123456789");
    return isalpha((unsigned char)*word) && !word[1 + digits] && digits <= MOST_DIGITS &&
           !words_hold(original, bytes_of_text(word));
}

void words_surviving(struct arena *arena, const struct map *original, const struct file_tree *tree,
                     text_list *words, text_list *keywords, text_list *numbers)
{
    text_list all = sorted_words(arena, tree);
    struct keywords known = keywords_of_tree(tree);
    vector_for_each (word, &all)
        if (isdigit((unsigned char)**word))
            must_push(arena, numbers, *word);
        else if (!is_new_name(original, *word))
            must_push(arena, keywords_hold(&known, bytes_of_text(*word)) ? keywords : words, *word);
}
