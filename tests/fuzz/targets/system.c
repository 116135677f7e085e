// What the kernel says: a live process's files in /proc, its program as that is started, the
// machine's settings, and the operands of `catch`. And the record that `catch --install` keeps.
//
// The process is this one, and nothing here changes a setting.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/commands/catch/dying.h"
#include "tool/commands/catch/install.h"
#include "tool/control/supervise/traits.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_find.h"
#include "tool/target/dump/core_of_process.h"
#include "tool/target/dump/live_activity.h"
#include "tool/target/dump/live_files.h"
#include "tool/target/dump/live_memory.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/loader/binfmt.h"
#include "tool/target/loader/system_files.h"
#include "tool/trial/confine/mounts.h"

#include <signal.h>
#include <unistd.h>

WRAPPER(bool, list_folder, struct arena *arena, const char *root, const char *folder,
        text_list *out)
{
    if (!text_equal(folder, "/proc/sys/fs/binfmt_misc"))
        return real_list_folder(arena, root, folder, out);
    *out = (text_list){0};
    must_push(arena, out, "emulator");
    return true;
}

static bool read_thread(struct arena *arena, int pid)
{
    word_list words = proc_words(arena, pid, "cmdline");
    vector_for_each (word, &words)
        use_text(*word);
    use_text(proc_name(arena, pid));
    proc_status_has_signal(pid, "SigCgt", SIGSEGV);
    proc_signals_with_actions(pid);
    proc_deliverable_signals(pid);
    live_is_forked(pid);
    struct live_sleep sleep;
    bool sleeps = live_sleep_read(pid, &sleep), is_contained = proc_inner_id(pid);
    return live_usage_read(pid).processor_seconds > 0 && sleeps && is_contained;
}

static bool read_descriptor(struct arena *arena, int pid)
{
    struct held_file file;
    return held_file_read(arena, pid, STDERR_FILENO, &file) && file.locks.count &&
           file.watched.count;
}

static bool read_memory(struct arena *arena, int pid)
{
    struct memory_use use = live_memory_use(pid);
    return core_undumpable_ranges(arena, pid).count && use.resident && use.data_limit &&
           use.cgroup_limit;
}

static bool read_dying(const struct input *input, int pid)
{
    text_list operands = input_lines(input, "text:operands");
    struct dying_process process;
    if (!dying_parse(&process, (int)operands.count, (char **)operands.items))
        return false;
    process.pid = process.tid = pid;
    dying_open(input->arena, &process);
    dying_close(&process);
    return process.is_its_users;
}

static bool read_machine(struct arena *arena, struct bytes program)
{
    text_list points = mount_points(arena);
    vector_for_each (point, &points)
        use_text(*point);
    const char *emulator = binfmt_interpreter_for(arena, program);
    use_text(emulator);
    return points.count && emulator;
}

static bool read_handler(struct arena *arena)
{
    struct error err;
    struct found_core core;
    if (!core_find(arena, NULL, &core, &err))
        use_text(message_text(arena, err.cause));
    struct writer out = writer_to_arena(arena);
    bool is_installed = catch_describe(arena, &out);
    struct kernel_settings replaced;
    if (!catch_read_record(arena, &replaced, &err))
        return false;
    for (size_t i = 0; i < COUNT(replaced.values); i++)
        require(!strchr(replaced.values[i], '\n'), "SUMMARY: a setting has more than one line");
    return is_installed && !text_equal(replaced.values[SETTING_PATTERN], "core");
}

// A part "text:NAME" is the file of that name, so that it is changed by lines and words.
bool fuzz_system(const struct input *input, const char *subject)
{
    struct arena *arena = input->arena;
    vector_for_each (part, &input->parts)
        if (part_detail(part, "text"))
            files_add(part_detail(part, "text"), part->bytes);
    int pid = getpid();
    if (text_equal(subject, "exe"))
        return traits_of(arena, &(struct traits_cache){0}, pid) & ~TRAIT_NEW;
    if (files_bytes("core_pattern").size)
        return read_handler(arena);
    if (files_bytes("mountinfo").size)
        return read_machine(arena, input_bytes(input, "program"));
    bool is_read = read_thread(arena, pid);
    is_read &= read_descriptor(arena, pid);
    is_read &= read_memory(arena, pid);
    return read_dying(input, pid) && is_read;
}
