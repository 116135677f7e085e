// The command line. A note keeps only 79 characters of it, but the main stack begins with
//
//     argc, argv..., 0, envp..., 0, auxv..., the bytes of AT_RANDOM, the strings
//
// and the core's auxv says where AT_RANDOM is, so the rest is found by walking down from there.
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_parts.h"

enum {
    AUXV_DISTANCE_LIMIT = 512, // words between AT_RANDOM's bytes and its entry
    AUXV_TYPE_LIMIT = 256,
    WORD_LIMIT = 1 << 20,    // of argv and envp together
    COMMAND_LIMIT = 8 << 20, // bytes; more than exec accepts
    ENVIRONMENT_LIMIT = 4096,
    SHORT_COMMAND_LIMIT = 79,
};

struct initial_stack {
    struct page_cache cache;
    unsigned word;
    uint64_t strings;    // an address below them all
    uint64_t argv, argc; // the array's address, and its length
    uint64_t envp_end;   // the address of auxv
};

static bool read_word(struct initial_stack *stack, uint64_t address, uint64_t *out)
{
    return memory_read_uint(&stack->cache.memory, address, stack->word, out);
}

static bool find_auxv(struct initial_stack *stack)
{
    uint64_t at = align_down(stack->strings, stack->word), type = 0, value = 0;
    for (int steps = 0; type != AT_RANDOM || value != stack->strings; steps++) {
        value = type;
        at -= stack->word;
        if (steps == AUXV_DISTANCE_LIMIT || !read_word(stack, at, &type))
            return false;
    }
    for (int steps = 0; steps < AUXV_TYPE_LIMIT; steps++, at -= 2 * stack->word) {
        if (!read_word(stack, at - 2 * stack->word, &type) || type == 0 || type > AUXV_TYPE_LIMIT)
            break;
    }
    stack->envp_end = at;
    return true;
}

// argc is the first word below auxv that is neither a pointer nor NULL.
static bool find_argv(struct initial_stack *stack)
{
    for (uint64_t above = 0; above < WORD_LIMIT; above++) {
        uint64_t at = stack->envp_end - (above + 1) * stack->word, terminator;
        if (!read_word(stack, at, &stack->argc))
            return false;
        stack->argv = at + stack->word;
        if (stack->argc > 0 && stack->argc < above)
            return read_word(stack, stack->argv + stack->argc * stack->word, &terminator) &&
                   terminator == 0;
    }
    return false;
}

static void add_argument(struct core *core, const char *text, size_t length)
{
    const char *word = must(arena_strndup(core->arena, text, length));
    must_push(core->arena, &core->snapshot.command, word);
}

static bool read_arguments(struct core *core, struct arena *scratch, struct initial_stack *stack)
{
    uint64_t *pointers = must(arena_array(scratch, uint64_t, stack->argc));
    for (size_t i = 0; i < stack->argc; i++)
        if (!read_word(stack, stack->argv + i * stack->word, &pointers[i]) ||
            pointers[i] < stack->strings) // the program has put words of its own there
            return false;
    // getopt permutes the pointers, but the strings stay as they were typed.
    must(sort_by_key(pointers, stack->argc, sizeof *pointers));
    size_t budget = COMMAND_LIMIT;
    for (size_t i = 0; i < stack->argc; i++) {
        const char *word = memory_read_string(&stack->cache.memory, scratch, pointers[i], budget);
        if (!word || strlen(word) >= budget || (i > 0 && pointers[i] == pointers[i - 1]))
            return false;
        budget -= strlen(word) + 1;
        add_argument(core, word, strlen(word));
    }
    return true;
}

static void read_folder(struct core *core, struct initial_stack *stack)
{
    static const char prefix[] = "PWD=/";
    uint64_t at = stack->argv + (stack->argc + 1) * stack->word, entry;
    for (int i = 0; i < ENVIRONMENT_LIMIT && read_word(stack, at, &entry) && entry; i++) {
        char start[sizeof prefix] = "";
        if (memory_read(&stack->cache.memory, entry, start, sizeof prefix - 1) &&
            text_equal(start, prefix)) {
            core->folder = memory_read_string(&stack->cache.memory, core->arena,
                                              entry + strlen("PWD="), PATH_LIMIT);
            return;
        }
        at += stack->word;
    }
}

static bool read_from_stack(struct core *core)
{
    SCRATCH_ARENA(scratch);
    struct initial_stack stack = {
        .word = core->elf->word_size,
        .strings = snapshot_auxv(&core->snapshot, AT_RANDOM),
    };
    must(page_cache_init(&stack.cache, &scratch, &core->memory));
    if (!stack.strings || !find_auxv(&stack) || !find_argv(&stack))
        return false;
    if (core->files.count == 0) // only the link map has relative paths
        read_folder(core, &stack);
    return read_arguments(core, &scratch, &stack);
}

void core_read_command(struct core *core)
{
    if (read_from_stack(core))
        return;
    core->snapshot.command.count = 0;
    const char *text = core->short_command ? core->short_command : "";
    if (strlen(text) >= SHORT_COMMAND_LIMIT)
        core_lacks(core,
                   MESSAGE(core->arena, "core-command-cut",
                           "the core keeps only the first {count} characters of the command line",
                           SHORT_COMMAND_LIMIT));
    while (*(text += strspn(text, " "))) {
        size_t length = strcspn(text, " ");
        add_argument(core, text, length);
        text += length;
    }
}
