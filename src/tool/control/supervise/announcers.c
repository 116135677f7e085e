#include "tool/control/supervise/announcers.h"

#include "engine/base/text.h"
#include "engine/elf/symbols.h"
#include "tool/control/supervise/findings.h"
#include "tool/explain/announcement.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/loader/binary.h"

#include <stdlib.h>
#include <unistd.h>

// A sanitizer that goes on may print for as long as the program runs.
enum { MOST_READ = 16 << 10, MOST_STOPS = 20000, STOPS_AFTER_OPENING = 2000 };

static const char compilers[] = "crystal javac rustc", print_hook[] = "__sanitizer_on_print";

struct announcer {
    struct announcement announcement;
    bool is_compiler;
    uint64_t site;
    unsigned stops_left;
    const char *const *command; // once it has something to tell
    size_t length;
    char line[1024];
};

bool program_may_announce(const char *name, struct bytes names)
{
    return word_is_listed(name, compilers) || bytes_contain(names, "san.so") ||
           bytes_contain(names, print_hook);
}

static void at_exec(struct observer *self, struct task *task)
{
    SCRATCH_ARENA(scratch);
    if (!(task->process->traits & TRAIT_ANNOUNCES))
        return;
    struct announcer *announcer = must(calloc(1, sizeof *announcer));
    const char *program = proc_link(&scratch, task->tid, "exe");
    announcer->is_compiler = program && word_is_listed(path_base_name(program), compilers);
    announcer->stops_left = MOST_STOPS;
    task->process->notes[self->slot] = announcer;
    observer_follow_modules(self, task);
}

static void at_module(struct observer *self, struct task *task,
                      const struct observed_module *module)
{
    struct announcer *announcer = task->process->notes[self->slot];
    const char *name = path_base_name(module->path);
    if (!announcer || announcer->site ||
        (announcer->is_compiler ? !text_starts_with(name, "libc.so")
                                : !module->is_program && !text_contains(name, "san.so")))
        return;
    uint64_t site =
        elf_export_named(module->elf, announcer->is_compiler ? "write" : print_hook).address;
    if (site && observer_break_at(self, task->process, module->bias + site, NULL))
        announcer->site = module->bias + site;
}

static void take_text(struct announcer *announcer, const char *text, size_t size)
{
    for (size_t at = 0, skipped; at < size; at += skipped ?: 1) {
        if ((skipped = control_sequence_size(text + at, size - at, NULL)))
            continue;
        if (text[at] != '\n' && announcer->length < sizeof announcer->line - 1)
            announcer->line[announcer->length++] = text[at];
        if (text[at] != '\n' || announcer->length == 0)
            continue;
        announcer->line[announcer->length] = '\0';
        announcer->length = 0;
        announcement_read(&announcer->announcement, announcer->line);
    }
}

static void at_breakpoint(struct observer *self, struct task *task,
                          struct live_registers *registers, void *data)
{
    struct announcer *announcer = task->process->notes[self->slot];
    char text[MOST_READ];
    if (!announcer || --announcer->stops_left == 0)
        observer_unbreak(self, task->process, live_pc(registers));
    if (!announcer)
        return;
    if (!announcer->is_compiler) {
        size_t size = live_read(task->tid, live_argument(registers, 0), text, sizeof text);
        take_text(announcer, text, strnlen(text, size));
    } else if ((int)live_argument(registers, 0) == STDERR_FILENO) {
        size_t size = min_u64(live_argument(registers, 2), sizeof text);
        take_text(announcer, text, live_read(task->tid, live_argument(registers, 1), text, size));
    }
    if (announcer->announcement.kind != CRASH_OTHER && !announcer->command) {
        announcer->command =
            (const char *const *)proc_words(self->session->arena, task->tid, "cmdline").items;
        announcer->stops_left = min_u64(announcer->stops_left, STOPS_AFTER_OPENING);
    }
}

static void at_end(struct observer *self, struct task *task)
{
    struct tracing *session = self->session;
    struct process *process = task->process;
    struct announcer *announcer = process->notes[self->slot];
    if (!announcer || process->task_count > 1)
        return;
    if (announcer->command && !process->reported && findings_have_room(session))
        findings_add(session,
                     announcement_report(session->arena, &announcer->announcement, process->pid,
                                         announcer->command),
                     announcement_counts(&announcer->announcement, 0) ? ALWAYS_SHOWN
                                                                      : SHOWN_ON_FAILURE);
    free(announcer);
    process->notes[self->slot] = NULL;
}

struct observer announcers_observer(void)
{
    return (struct observer){.at_exec = at_exec,
                             .at_module = at_module,
                             .at_breakpoint = at_breakpoint,
                             .at_end = at_end};
}
