#include "tool/control/supervise/failed_exec.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/control/supervise/reexec.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/shell_status.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"
#include "tool/target/loader/script.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,     // or less, of an interpreter that is given an option with a CR
    EXIT_MINUS_1 = 255, // of Python's and Perl's children
    SCRIPT_DEPTH = 5,
    READ_LIMIT = 64 << 10, // a child that has read more has been at work
    STACK_REACH = 16 << 10,
    STRUCT_WORDS = 24, // posix_spawn's arguments are the largest that hold a path
    PATH_COUNT_LIMIT = 4,
    NAME_LIMIT = 1024, // of the names that are looked up
};

struct exec_search {
    struct arena *arena, *scratch;
    struct target_machine target;
    struct memory *memory;
    struct map seen;
    size_t names_tried, paths_learnt;
    struct failed_exec found;
};

uint64_t thread_io_count(int pid, int tid, const char *field)
{
    char name[32], text[256] = "";
    buffer_printf(name, sizeof name, "task/%d/io", tid);
    int fd = open(proc_path(pid, name).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, field) : NULL;
    close(fd);
    return line ? strtoull(line + strlen(field) + 1, NULL, 10) : 0;
}

bool program_is_shell(const char *name)
{
    return name && word_is_listed(name, "sh ash bash busybox dash ksh mksh zsh");
}

bool exit_tells_of_exec(int exit_status)
{
    return exit_status == EXIT_CANNOT_RUN || exit_status == EXIT_NOT_FOUND;
}

static bool exit_may_tell_of_exec(int exit_status, bool has_execd)
{
    return exit_tells_of_exec(exit_status) ||
           (has_execd ? exit_status <= EXIT_USAGE : exit_status == EXIT_MINUS_1);
}

static const char *file_named(const struct exec_search *search, const char *name)
{
    return program_find(search->scratch, &search->target, name);
}

// Whether it may be executed, but the interpreter at the end of its chain is not there.
static bool kernel_refuses(const struct exec_search *search, const char *path)
{
    for (int depth = 0; path && depth < SCRIPT_DEPTH; depth++) {
        SCRATCH_ARENA(scratch);
        struct bytes file;
        struct script_line line = {0};
        if (access(path, X_OK) != 0 || !file_map(&scratch, NULL, path, &file, NULL))
            return false;
        const struct elf *elf = elf_parse(&scratch, file, path, NULL);
        if (elf)
            line.interpreter =
                bytes_string(elf_segment_bytes(elf, elf_find_segment(elf, PT_INTERP)), 0);
        else if (!script_line_read(&scratch, file, &line) || line.has_mark)
            return false;
        if (!line.interpreter)
            return false;
        path = file_named(search,
                          arena_printf(search->scratch, "%s%s",
                                       line.interpreter[0] == '/' ? "" : "./", line.interpreter));
        if (!path)
            return true;
    }
    return false;
}

static bool is_new(struct exec_search *search, uint64_t key)
{
    return !map_get(&search->seen, key) &&
           must(map_put(search->scratch, &search->seen, key, search));
}

static void try_name(struct exec_search *search, const char *name)
{
    if (!is_new(search, hash_text(HASH_START, name)) || ++search->names_tried > NAME_LIMIT)
        return;
    const char *path = file_named(search, name);
    if (!kernel_refuses(search, path))
        return;
    if (!search->found.path)
        search->found.path = must(arena_strdup(search->arena, strchr(name, '/') ? name : path));
    else if (!paths_lead_to_same_file(path, file_named(search, search->found.path)))
        search->found.is_guess = true;
}

static void try_string(struct exec_search *search, uint64_t address, bool may_be_bare)
{
    if (address < NULL_PAGES || !is_new(search, address * 2 + may_be_bare))
        return;
    char text[PATH_LIMIT];
    size_t size = search->memory->read(search->memory, address, text, sizeof text), length = 0;
    while (length < size && (uint8_t)text[length] >= ' ')
        length++;
    if (length && length < size && !text[length] && (may_be_bare || strchr(text, '/')))
        try_name(search, text);
}

// What exec was given is still on the stack: the path, the arguments, or a struct with both.
static void try_pointer(struct exec_search *search, uint64_t address, unsigned word_size,
                        bool only_arguments)
{
    uint64_t word;
    if (!only_arguments)
        try_string(search, address, false);
    for (uint64_t i = 0;
         i < (only_arguments ? 1 : STRUCT_WORDS) && address >= NULL_PAGES &&
         address % word_size == 0 &&
         memory_read_uint(search->memory, address + i * word_size, word_size, &word);
         i++)
        try_string(search, word, i == 0);
}

// A shell may have changed PATH since it started. The environment that it gave to exec has that.
static void learn_path(struct exec_search *search, uint64_t address, unsigned word_size)
{
    uint64_t entry;
    char start[sizeof "PATH=" - 1];
    for (uint64_t i = 0;
         i < NAME_LIMIT && address >= NULL_PAGES && address % word_size == 0 &&
         memory_read_uint(search->memory, address + i * word_size, word_size, &entry) &&
         entry >= NULL_PAGES && memory_read(search->memory, entry, start, sizeof start);
         i++) {
        const char *path = memcmp(start, "PATH=", sizeof start) == 0 && is_new(search, ~entry)
                               ? memory_read_string(search->memory, search->scratch,
                                                    entry + sizeof start, 4 * (size_t)PATH_LIMIT)
                               : NULL;
        if (path && !text_contains(search->target.program_path, path) &&
            ++search->paths_learnt <= PATH_COUNT_LIMIT)
            search->target.program_path =
                arena_printf(search->scratch, "%s:%s", path, search->target.program_path ?: "/bin");
    }
}

static void search_stack(struct exec_search *search, int pid, int tid, bool only_arguments)
{
    struct live_process live;
    struct live_registers registers;
    if (!live_registers_read(tid, &registers) || !live_open(search->scratch, &live, pid, tid))
        return;
    live_read_mappings(search->scratch, &live);
    search->memory = &live.memory;
    unsigned size = registers.arch->word_size;
    uint64_t sp = live_sp(&registers), word;
    VECTOR(uint64_t) pointers = {0}; // the nearest first, be they of live frames or of dead ones
    for (uint64_t distance = 0; distance < STACK_REACH; distance += size)
        for (int side = -1; side <= 1; side += 2)
            if (memory_read_uint(search->memory, sp + side * distance, size, &word) &&
                word >= NULL_PAGES && is_new(search, hash_bytes(HASH_START, &word, sizeof word)))
                must_push(search->scratch, &pointers, word);
    vector_for_each (pointer, &pointers)
        learn_path(search, *pointer, size);
    vector_for_each (pointer, &pointers)
        try_pointer(search, *pointer, size, only_arguments);
    live_close(&live);
}

// The kernel has started the script's interpreter, which has then choked on the rest of the line.
static bool first_line_is_at_fault(struct exec_search *search, int tid, int exit_status,
                                   const word_list *command)
{
    const char *script = exec_path_of(search->scratch, tid);
    const char *path =
        script
            ? file_named(search, path_join(search->scratch, strchr(script, '/') ? "" : ".", script))
            : NULL;
    struct bytes start;
    struct script_line line;
    if (!path || !file_read(search->scratch, NULL, path, PAGE, &start, NULL) ||
        !script_line_read(search->scratch, start, &line) || !line.argument)
        return false;
    bool is_env = command->count && text_equal(path_base_name(command->items[0]), "env");
    if (!text_ends_with(line.argument, "\r") && (!is_env || !exit_tells_of_exec(exit_status)))
        return false;
    search->found.path = must(arena_strdup(search->arena, script));
    return true;
}

// As in `env A=b nice -n 5 PROGRAM`.
static void search_command(struct exec_search *search, const word_list *command)
{
    for (size_t i = 1; i < command->count; i++) {
        const char *word = command->items[i];
        if (text_starts_with(word, "PATH="))
            search->target.program_path = word + strlen("PATH=");
        if (word[0] != '-' && !strchr(word, '=') && word[strspn(word, "0123456789")]) {
            try_name(search, word);
            return;
        }
    }
}

// A shell execs its last command itself. Its stack may also hold an earlier one's words.
static void search_shell(struct exec_search *search, int pid, int tid, const word_list *command)
{
    search_stack(search, pid, tid, true);
    const char *last = NULL;
    for (size_t i = 1; i + 1 < command->count && !last; i++)
        if (command->items[i][0] == '-' && text_ends_with(command->items[i], "c"))
            last = command->items[i + 1];
    for (const char *at = last; at && (at = strpbrk(at, ";&|\n"));)
        last = ++at;
    if (search->found.path && !text_contains(last, path_base_name(search->found.path)))
        search->found.is_guess = true;
}

struct failed_exec failed_exec_find(struct arena *arena, int pid, int tid, int exit_status,
                                    bool has_execd)
{
    SCRATCH_ARENA(scratch);
    if (!exit_may_tell_of_exec(exit_status, has_execd))
        return (struct failed_exec){0};
    const char *program = path_base_name(proc_link(&scratch, tid, "exe") ?: "");
    if (exit_status <= EXIT_USAGE && !program_is_shell(program) &&
        !text_starts_with(program, "python"))
        return (struct failed_exec){0};
    // The kernel counts its own reading of a file's first line, so a child that has read nothing
    // has not found the file at all.
    uint64_t bytes_read = has_execd ? 1 : thread_io_count(pid, tid, "rchar");
    if (!bytes_read || bytes_read > READ_LIMIT)
        return (struct failed_exec){0};
    struct exec_search search = {.arena = arena, .scratch = &scratch};
    search.target = target_of_host(&scratch, proc_words(&scratch, tid, "environ").items,
                                   proc_link(&scratch, tid, "cwd"));
    word_list command = proc_words(&scratch, tid, "cmdline");
    if (!has_execd)
        search_stack(&search, pid, tid, false);
    else if (first_line_is_at_fault(&search, tid, exit_status, &command) ||
             !exit_tells_of_exec(exit_status))
        return search.found;
    else if (program_is_shell(program))
        search_shell(&search, pid, tid, &command);
    else if (word_is_listed(program, "env ionice nice nohup setsid stdbuf"))
        search_command(&search, &command);
    return search.found;
}
