#include "tool/control/supervise/backtrace.h"

#include "engine/module/go.h"
#include "tool/support/must.h"

void backtrace_open(struct backtrace *trace, const struct live_registers *registers,
                    size_t frame_limit)
{
    *trace = (struct backtrace){0};
    if (!live_open(&trace->arena, &trace->live, registers->tid, registers->tid))
        return;
    live_read_mappings(&trace->arena, &trace->live);
    live_thread_state(registers, &trace->vectors, &trace->thread);
    trace->live.snapshot.arch = registers->arch;
    trace->space =
        must(space_open(&trace->arena, &trace->live.snapshot, &(struct space_options){0}));
    walk_start(&trace->walk, trace->space, &trace->thread);
    trace->walk.limit = frame_limit;
}

void backtrace_close(struct backtrace *trace)
{
    live_close(&trace->live);
    arena_release(&trace->arena);
}

const struct frame *backtrace_next(struct backtrace *trace)
{
    return trace->space ? walk_next(&trace->walk) : NULL;
}

const char *backtrace_symbol(struct backtrace *trace, const struct frame *frame)
{
    uint64_t address = frame_lookup_address(frame);
    struct module *module = space_module_at(trace->space, address);
    struct symbol symbol;
    return module && module_symbol_at(module, address, &symbol) ? symbol.name : NULL;
}

const char *backtrace_go_function(struct backtrace *trace, const struct frame *frame)
{
    uint64_t address = frame_lookup_address(frame);
    struct module *module = space_module_at(trace->space, address);
    struct go_function function;
    return module && go_function_at(module, address, &function) ? function.name : NULL;
}
