#include "tool/supervise/reexec.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/dump/live.h"
#include "tool/dump/live_proc.h"
#include "tool/dump/live_thread.h"

#include <elf.h>
#include <sys/stat.h>

enum { PATH_ARGUMENT = 3 }; // not the first, which exec's own result is about to overwrite

// The path that exec was given keeps the process's name, but may be a script's or a descriptor's.
static bool still_names_program(struct arena *arena, int pid, const char *path)
{
    if (!path)
        return false;
    const char *from_here =
        arena_printf(arena, "%s/%s", proc_path(pid, *path == '/' ? "root" : "cwd").text, path);
    struct stat named, program;
    return stat(from_here, &named) == 0 && stat(proc_path(pid, "exe").text, &program) == 0 &&
           named.st_dev == program.st_dev && named.st_ino == program.st_ino;
}

// The address of a path to the program in the process's memory, or 0.
static uint64_t place_path(int pid, uint64_t sp)
{
    static const char self[] = "/proc/self/exe";
    SCRATCH_ARENA(scratch);
    struct live_process live;
    live_open(&scratch, &live, pid, pid);
    live_read_mappings(&scratch, &live);
    uint64_t address = snapshot_auxv(&live.snapshot, AT_EXECFN);
    const char *path = memory_read_string(&live.memory, &scratch, address, PATH_LIMIT);
    live_close(&live);
    if (still_names_program(&scratch, pid, path))
        return address;
    return live_write(pid, sp - sizeof self, self, sizeof self) ? sp - sizeof self : 0;
}

bool reexec_prepare(int pid)
{
    struct live_registers registers;
    if (!live_registers_read(pid, &registers))
        return false;
    const struct live_abi *abi = registers.abi;
    unsigned word = abi->arch->word_size;
    uint64_t sp = live_sp(&registers), argc = 0; // the stack holds argc, argv and the environment
    uint64_t path = live_read(pid, sp, &argc, word) == word ? place_path(pid, sp) : 0;
    if (!path || !live_write(pid, live_pc(&registers), abi->exec_code.data, abi->exec_code.size))
        return false;
    live_set_slot(&registers, abi->argument_slots[PATH_ARGUMENT], path);
    live_set_slot(&registers, abi->argument_slots[1], sp + word);
    live_set_slot(&registers, abi->argument_slots[2], sp + (argc + 2) * word);
    return live_registers_write(&registers);
}
