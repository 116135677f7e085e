#include "tool/control/supervise/reexec.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/control/supervise/start_stack.h"
#include "tool/support/path.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <elf.h>

enum { PATH_ARGUMENT = 3 }; // not the first, which exec's own result is about to overwrite

enum { MOST_NEW_WORDS = 8 };

// The path that exec was given keeps the process's name, but may be a script's or a descriptor's.
static bool still_names_program(struct arena *arena, int pid, const char *path)
{
    if (!path)
        return false;
    const char *from_here =
        arena_printf(arena, "%s/%s", proc_path(pid, *path == '/' ? "root" : "cwd").text, path);
    return paths_lead_to_same_file(from_here, proc_path(pid, "exe").text);
}

// The address of a path to the program in the process's memory, or 0.
static uint64_t place_path(int pid, const struct arch *arch, uint64_t sp)
{
    static const char self[] = "/proc/self/exe";
    SCRATCH_ARENA(scratch);
    if (still_names_program(&scratch, pid, exec_path_of(&scratch, pid)))
        return start_stack_auxv(pid, arch, AT_EXECFN);
    return live_write(pid, sp - sizeof self, self, sizeof self) ? sp - sizeof self : 0;
}

// The stack holds argc, argv and the environment. `argv` is where the new arguments begin.
static bool arrange_exec(int pid, struct live_registers *registers, uint64_t path, uint64_t argv,
                         uint64_t argc)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    if (!live_write(pid, live_pc(registers), abi->exec_code.data, abi->exec_code.size))
        return false;
    live_set_slot(registers, abi->argument_slots[PATH_ARGUMENT], path);
    live_set_slot(registers, abi->argument_slots[1], argv);
    live_set_slot(registers, abi->argument_slots[2],
                  live_sp(registers) + (argc + 2) * registers->arch->word_size);
    return live_registers_write(registers);
}

bool reexec_prepare(int pid)
{
    struct live_registers registers;
    if (!live_registers_read(pid, &registers))
        return false;
    unsigned word = registers.arch->word_size;
    uint64_t sp = live_sp(&registers), argc = 0;
    uint64_t path =
        live_read(pid, sp, &argc, word) == word ? place_path(pid, registers.arch, sp) : 0;
    return path && arrange_exec(pid, &registers, path, sp + word, argc);
}

// The new pointers go just before the old ones that stay, and their strings below those.
bool reexec_behind(int pid, const char *const *words, size_t replaced)
{
    struct live_registers registers;
    if (!live_registers_read(pid, &registers))
        return false;
    size_t word = registers.arch->word_size, count = 0;
    uint8_t pointers[MOST_NEW_WORDS * sizeof(uint64_t)];
    uint64_t sp = live_sp(&registers), argc = 0, string = sp - sizeof pointers, path = 0;
    if (live_read(pid, sp, &argc, word) != word)
        return false;
    for (; words[count] && count < MOST_NEW_WORDS; count++) {
        size_t size = strlen(words[count]) + 1;
        string -= size;
        path = path ? path : string;
        memcpy(pointers + count * word, &string, word);
        if (!live_write(pid, string, words[count], size))
            return false;
    }
    uint64_t argv = sp + (1 + replaced) * word - count * word;
    return arrange_exec(pid, &registers, path, argv, argc) &&
           live_write(pid, argv, pointers, count * word);
}

const char *exec_path_of(struct arena *arena, int pid)
{
    struct live_registers registers;
    if (!live_registers_read(pid, &registers))
        return NULL;
    char path[PATH_LIMIT] = "";
    live_read(pid, start_stack_auxv(pid, registers.arch, AT_EXECFN), path, sizeof path - 1);
    return path[0] ? arena_strdup(arena, path) : NULL;
}
