#include "tool/commands/reduce/text/file_tree.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

void file_tree_add(struct arena *arena, struct file_tree *tree, const struct tree_file *file)
{
    must_push(arena, tree, *file);
}

struct tree_file file_with_content(const struct tree_file *file, struct bytes content)
{
    struct tree_file changed = *file;
    changed.content = content;
    changed.hash = hash_bytes(HASH_START, content.data, content.size);
    if (changed.hash == file->hash)
        return *file;
    changed.modified = (struct timespec){0};
    changed.lasting = false;
    return changed;
}

struct file_tree file_tree_copy(struct arena *arena, const struct file_tree *tree)
{
    struct file_tree copy = {0};
    vector_for_each (file, tree) {
        struct tree_file own = *file;
        own.path = must(arena_strdup(arena, file->path));
        if (!file->lasting && file->content.size > 0)
            own.content.data = must(arena_copy(arena, file->content.data, file->content.size));
        file_tree_add(arena, &copy, &own);
    }
    return copy;
}

size_t file_tree_size(const struct file_tree *tree)
{
    size_t size = 0;
    vector_for_each (file, tree)
        size += file->content.size;
    return size;
}

uint64_t file_tree_hash(const struct file_tree *tree)
{
    uint64_t sum = 0;
    vector_for_each (file, tree) {
        uint64_t hash = hash_text(HASH_START, file->path);
        hash = hash_bytes(hash, &file->hash, sizeof file->hash);
        sum += hash ^ hash >> 29;
    }
    return sum;
}
