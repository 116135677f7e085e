// Tells observers of the modules that a process loads, from a breakpoint in its loader.
#include "engine/base/writer.h"
#include "engine/elf/symbols.h"
#include "tool/control/supervise/observers.h"
#include "tool/support/must.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/loader/binary.h"

#include <link.h>
#include <stdlib.h>

// Loaders call it before and after each change, for debuggers. It does nothing.
static uint64_t loader_hook(const struct elf *elf)
{
    static const uint32_t tables[] = {SHT_DYNSYM, SHT_SYMTAB};
    for (size_t t = 0; t < COUNT(tables); t++) {
        struct elf_symbols symbols = elf_symbols_of(elf, tables[t]);
        for (size_t i = 0; i < symbols.count; i++) {
            struct symbol symbol = elf_symbol_at(&symbols, i);
            if (symbol.section != SHN_UNDEF && strcmp(symbol.name, "_dl_debug_state") == 0)
                return symbol.address;
        }
    }
    return 0;
}

static bool find_bias(const struct elf *elf, const struct mapping *mapping, uint64_t *bias)
{
    for (const struct elf_segment *s = elf->segments; s < elf->segments + elf->segment_count; s++) {
        if (s->type == PT_LOAD && s->flags & PF_X &&
            mapping->file_offset >= align_down(s->offset, PAGE) &&
            mapping->file_offset < s->offset + s->file_size) {
            *bias = mapping->start - (s->address + mapping->file_offset - s->offset);
            return true;
        }
    }
    return false;
}

static struct known_code *known_at(const struct process *process, uint64_t address)
{
    for (size_t i = 0; i < process->code_count; i++)
        if (address >= process->code[i].start && address < process->code[i].end)
            return &process->code[i];
    return NULL;
}

static void forget_unloaded(struct process *process, const struct snapshot *snapshot)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->code_count; i++) {
        struct known_code code = process->code[i];
        const struct mapping *mapping = snapshot_mapping_at(snapshot, code.start);
        if (mapping && mapping->path) {
            process->code[kept++] = code;
            continue;
        }
        breakpoints_for_each (breakpoint, process->breakpoints)
            if (breakpoint->patch.address >= code.start && breakpoint->patch.address < code.end)
                *breakpoint = (struct breakpoint){.is_unmapped = true};
    }
    process->code_count = kept;
}

static void at_loader_hook(struct observer *self, struct task *task,
                           struct live_registers *registers, void *data);

// Tells the followers of what is new, and `newcomer`, unless that is NULL, of the rest too.
static void survey(struct tracing *session, struct task *task, struct observer *newcomer)
{
    SCRATCH_ARENA(scratch);
    struct process *process = task->process;
    struct live_process live = {.tid = task->tid};
    live_read_mappings(&scratch, &live);
    forget_unloaded(process, &live.snapshot);
    const char *program = proc_link(&scratch, task->tid, "exe");
    vector_for_each (mapping, &live.snapshot.mappings) {
        bool is_new = !known_at(process, mapping->start);
        if (!(mapping->access & MAY_EXECUTE) || !mapping->path || mapping->path[0] != '/' ||
            (!is_new && !newcomer))
            continue;
        struct observed_module module = {
            .path = mapping->path,
            .is_program = program && strcmp(program, mapping->path) == 0,
            .start = mapping->start,
            .end = mapping->end,
        };
        module.file = must(arena_printf(
            &scratch, "%s%s", proc_path(task->tid, module.is_program ? "exe" : "root").text,
            module.is_program ? "" : mapping->path));
        module.elf = elf_open(&scratch, NULL, module.file, NULL);
        if (is_new) {
            process->code =
                must(reallocarray(process->code, process->code_count + 1, sizeof *process->code));
            process->code[process->code_count++] = (struct known_code){module.start, module.end};
        }
        if (!module.elf || !find_bias(module.elf, mapping, &module.bias))
            continue;
        bool may_load =
            is_new && newcomer && !elf_dynamic_value(module.elf, DT_NEEDED, &(uint64_t){0});
        uint64_t hook = may_load ? loader_hook(module.elf) : 0;
        session->loader_observer =
            (struct observer){.session = session, .at_breakpoint = at_loader_hook};
        uint64_t debug = hook && module.elf->word_size == 8
                             ? elf_export_named(module.elf, "_r_debug").address
                             : 0;
        if (hook)
            observer_break_at(&session->loader_observer, process, module.bias + hook,
                              debug ? (void *)(uintptr_t)(module.bias + debug) : NULL);
        for (size_t i = 0; i < session->observer_count; i++) {
            struct observer *each = session->observers[i];
            if (process->module_followers >> i & 1 && (is_new || each == newcomer))
                each->at_module(each, task, &module);
        }
    }
}

// The loader will call again before it runs a constructor. Only a resolver may run sooner, and
// those who are unasked can do without it.
static bool may_wait_for_end(const struct tracing *session, const struct task *task, uint64_t debug)
{
    enum { STATE_OFFSET = 24 };
    for (size_t i = 0; i < session->observer_count; i++)
        if (task->process->module_followers >> i & 1 && !session->observers[i]->is_unasked)
            return false;
    uint32_t state;
    return debug &&
           live_read(task->tid, debug + STATE_OFFSET, &state, sizeof state) == sizeof state &&
           (state == RT_ADD || state == RT_DELETE);
}

// `data` is the address of a 64-bit loader's _r_debug, or NULL.
static void at_loader_hook(struct observer *self, struct task *task,
                           struct live_registers *registers, void *data)
{
    if (!may_wait_for_end(self->session, task, (uintptr_t)data))
        survey(self->session, task, NULL);
}

void observer_follow_modules(struct observer *self, struct task *task)
{
    task->process->module_followers |= 1U << self->slot;
    survey(self->session, task, self);
}
