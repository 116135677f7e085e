#include "tool/commands/reduce/job/bitcode.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/support/spawn.h"

#include <sys/mman.h>
#include <unistd.h>

enum { OLDEST_LLVM = 7, NEWEST_LLVM = 40, MOST_DISASSEMBLED = 64 };

// It has a process group of its own, so that Ctrl-C is not taken for a broken file.
static bool filter(struct arena *arena, const char *program, struct bytes in, struct bytes *out,
                   struct error *err)
{
    const char *words[] = {program, "-o", "-", "-", NULL};
    struct spawn tool = {.argv = words, .has_own_group = true};
    int *streams = tool.streams;
    for (int i = 0; i < 3; i++)
        streams[i] = memfd_create(program, MFD_CLOEXEC);
    pid_t pid;
    bool ok = pwrite(streams[0], in.data, in.size, 0) == (ssize_t)in.size &&
              spawn_start(&tool, &pid) == 0 && spawn_wait(pid) &&
              file_map_fd(arena, streams[1], program, out, err);
    if (!ok) {
        char complaint[400] = {0};
        file_read_at(streams[2], 0, complaint, sizeof complaint - 1);
        FAIL(err, "bitcode-tool-failed", "{program:text} failed: {complaint:text}", program,
             complaint);
    }
    for (int i = 0; i < 3; i++)
        close(streams[i]);
    return ok;
}

bool file_is_bitcode(const struct tree_file *file)
{
    return file->kind == FILE_BINARY && file->content.size > 4 &&
           (memcmp(file->content.data, "BC\xc0\xde", 4) == 0 ||
            memcmp(file->content.data, "\xde\xc0\x17\x0b", 4) == 0);
}

// The tools without a number in their names come last.
static const char *tool_name(struct arena *arena, const char *tool, int version)
{
    return version > NEWEST_LLVM ? tool : arena_printf(arena, "%s-%d", tool, version);
}

// Tries the versions from *version up, and leaves the one that worked there.
static bool disassemble(struct arena *arena, struct tree_file *file, int *version)
{
    for (int next = *version; next <= NEWEST_LLVM + 1; next++) {
        struct bytes text;
        if (filter(arena, tool_name(arena, "llvm-dis", next), file->content, &text, NULL)) {
            *file = file_with_content(file, text);
            file->kind = FILE_BITCODE;
            *version = next;
            return true;
        }
    }
    return false;
}

bool bitcode_disassemble(struct bitcode_tools *tools, struct arena *arena,
                         const struct file_tree *tree, struct file_tree *out)
{
    *out = (struct file_tree){0};
    int version = OLDEST_LLVM;
    size_t tried = 0, done = 0;
    vector_for_each (original, tree) {
        struct tree_file file = *original;
        if (file_is_bitcode(&file) && !file.kept && tried++ < MOST_DISASSEMBLED)
            done += disassemble(arena, &file, &version);
        file_tree_add(arena, out, &file);
    }
    buffer_printf(tools->assembler, sizeof tools->assembler, "%s",
                  tool_name(arena, "llvm-as", version));
    return done > 0;
}

bool bitcode_assemble(const struct bitcode_tools *tools, struct arena *arena,
                      const struct file_tree *tree, struct file_tree *out, struct error *err)
{
    *out = (struct file_tree){0};
    vector_for_each (original, tree) {
        struct tree_file file = *original;
        if (file.kind == FILE_BITCODE) {
            if (!filter(arena, tools->assembler, original->content, &file.content, err))
                return false;
            file.kind = FILE_BINARY;
        }
        file_tree_add(arena, out, &file);
    }
    return true;
}
