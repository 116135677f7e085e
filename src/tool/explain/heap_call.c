#include "tool/explain/heap_call.h"

#include "engine/base/text.h"
#include "engine/report/cause.h"
#include "engine/unwind/guess.h"
#include "engine/unwind/variable.h"
#include "tool/explain/explain.h"
#include "tool/explain/line_uses.h"
#include "tool/explain/source_search.h"
#include "tool/support/must.h"

#include <signal.h>
#include <stdlib.h>

enum {
    LIBC_DEPTH = 16,
    NAMELESS_DEPTH = 8,
    ALLOCATOR_REACH = 24 << 10, // of its code, either side of malloc
};

struct call_finder {
    struct analysis *analysis;
    struct space *space;
    struct module *libc;
    struct heap_call *call;
    const struct stack_frame *innermost; // of the failing call
};

// "free" for "__libc_free", "__GI___libc_free" and "cfree". NULL for what is no entry point.
static const char *entry_point(const char *name)
{
    static const char *const entries[] = {
        "malloc",        "free",        "calloc",         "realloc", "memalign",
        "aligned_alloc", "malloc_trim", "posix_memalign", "valloc",  "malloc_usable_size"};
    static const char *const other_frees[] = {"cfree", "free_sized", "free_aligned_sized", NULL};
    static const char *const prefixes[] = {"__GI_", "__libc_", "__"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        name += text_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
    for (size_t i = 0; i < COUNT(entries); i++)
        if (text_equal(name, entries[i]))
            return entries[i];
    return text_is_one_of(name, other_frees) ? "free" : NULL;
}

static bool frees_first_argument(const char *name)
{
    static const char *const deletes[] = {"_Zdl", "_Zda", "operator delete", NULL};
    const char *entry = name ? entry_point(name) : NULL;
    return text_equal(entry, "free") || text_equal(entry, "realloc") ||
           text_starts_with_any(name, deletes);
}

static bool is_in_libc(const struct call_finder *f, const struct stack_frame *frame)
{
    return frame && frame->place && frame->place->module == f->libc && !frame->frame.trampoline;
}

static bool is_in_allocator(const struct call_finder *f, const struct stack_frame *frame)
{
    static const char *const insides[] = {
        "_int_",         "_mid_memalign", "malloc_consolidate", "malloc_printerr",
        "sysmalloc",     "unlink_chunk",  "munmap_chunk",       "mremap_chunk",
        "tcache_",       "systrim",       "heap_trim",          "__libc_malloc",
        "__libc_calloc", "arena_get",     "__malloc_arena",     NULL};
    if (!is_in_libc(f, frame))
        return false;
    const char *name = stack_frame_function(frame);
    struct symbol malloc;
    if (name)
        return entry_point(name) || text_starts_with_any(name, insides);
    return module_symbol_named(f->libc, "malloc", &malloc) &&
           frame->frame.pc - (malloc.address - ALLOCATOR_REACH) < 2 * ALLOCATOR_REACH;
}

// The first frame from this one outwards that the allocator has no part in, or NULL if it is in
// none.
static const struct stack_frame *allocators_caller(const struct call_finder *f,
                                                   const struct stack_frame *frame, int depth)
{
    const struct stack_frame *caller = NULL;
    for (; depth > 0 && is_in_libc(f, frame); depth--, frame = frame->caller) {
        if (is_in_allocator(f, frame)) {
            caller = frame->caller;
            depth += depth == 1 && is_in_allocator(f, caller);
        }
    }
    return caller;
}

static bool is_nameless(const struct call_finder *f)
{
    return f->call->is_static && text_equal(module_symbols_kind(f->libc), "none");
}

// Leaves out what merely belongs to `outer`, if that is not NULL.
static void add_registers(const struct call_finder *f, const struct stack_frame *frame,
                          const struct stack_frame *outer, addresses *out)
{
    int depth = is_nameless(f) ? NAMELESS_DEPTH : LIBC_DEPTH;
    for (; depth > 0 && frame != outer && is_in_libc(f, frame); depth--, frame = frame->caller) {
        for (unsigned i = 0; i < f->space->arch->register_count; i++) {
            uint64_t value;
            if (registers_get(&frame->frame.registers, i, &value) && value >= PAGE &&
                !(frame->frame.clobbered >> i & 1) &&
                (!outer || outer->frame.clobbered >> i & 1 ||
                 outer->frame.registers.value[i] != value))
                must_push(f->space->arena, out, value);
        }
    }
}

static bool is_waiting_for_lock(const struct call_finder *f, const struct stack *stack)
{
    const struct thread_state *thread = stack->thread;
    if (thread->in_system_call && arch_call_kind(f->space->arch, thread->system_call) == CALL_FUTEX)
        return true;
    return text_contains(stack_frame_function(stack->frames.items[0]), "lll_lock_wait");
}

static void find_unfinished_calls(const struct call_finder *f)
{
    struct heap_question *question = &f->call->question;
    for (size_t i = 0; i < f->space->snapshot->threads.count; i++) {
        const struct stack *stack = &f->analysis->stacks[i];
        for (size_t k = i ? 0 : f->analysis->fault_frame + 1; k < stack->frames.count; k++) {
            const struct stack_frame *frame = stack->frames.items[k];
            if (k ? !stack->frames.items[k - 1]->frame.trampoline : is_waiting_for_lock(f, stack))
                continue;
            frame = analysis_past_vdso(frame);
            if (!is_nameless(f) && !allocators_caller(f, frame, NAMELESS_DEPTH))
                continue;
            add_registers(f, frame, NULL, &question->busy);
            question->interrupted |= i == 0;
        }
    }
}

static bool freed_by_libc_debug_info(const struct call_finder *f, const struct stack_frame *frame,
                                     uint64_t *out)
{
    // Past these checks, `p` moves to the start of a free chunk before it.
    static const char *const early[] = {"free(): invalid", "double free", "free(): double", NULL};
    vector_for_each (call, &frame->place->calls) {
        if (frees_first_argument(call->function) &&
            (explain_parameter(f->space, frame, call, "mem", out) ||
             explain_parameter(f->space, frame, call, "oldmem", out)))
            return true;
        if (text_starts_with(call->function, "_int_free") &&
            text_starts_with_any(f->call->question.message, early) &&
            explain_parameter(f->space, frame, call, "p", out)) {
            *out += 2 * (uint64_t)f->space->arch->word_size;
            return true;
        }
    }
    return false;
}

static bool freed_by_call_site(const struct call_finder *f, const struct stack_frame *caller,
                               uint64_t *out)
{
    struct call_site site;
    for (struct die_walk walk = {caller->place->function};
         die_exists(caller->place->function) && dwarf_next_call_site(&walk, &site);) {
        if (site.return_address != caller->frame.pc - caller->place->module->debug_bias ||
            !frees_first_argument(die_name(call_site_callee(&site))))
            continue;
        die_for_each_child (passed, site.die) {
            uint64_t number;
            if (expression_is_register(die_attribute(passed, DW_AT_location).block, &number) &&
                number == argument_register(f->space->arch, 0))
                return variable_evaluate(
                    f->space, caller,
                    die_either(passed, DW_AT_call_value, DW_AT_GNU_call_site_value), out);
        }
    }
    return false;
}

// The name of free or its like, if a call or a jump goes there, perhaps through a linker's stub.
static const char *freer_reached(const struct call_finder *f, const struct frame *caller,
                                 const struct instruction *transfer, int stubs)
{
    enum { BRANCH_MARK_SIZE = 4, I386_EBX = 3 };
    uint64_t target = transfer->target, table = 0;
    const struct access *slot = &transfer->accesses[0];
    bool is_from_table = f->space->arch == &arch_i386 && slot->base == I386_EBX &&
                         registers_get(&caller->registers, I386_EBX, &table);
    if (!target &&
        (!transfer->access_count || (slot->base != NO_REGISTER && !is_from_table) ||
         !space_read_word(f->space,
                          zero_extend(table + slot->displacement, f->space->arch->word_size),
                          &target)))
        return NULL;
    struct module *module = space_module_at(f->space, target);
    struct symbol symbol;
    struct instruction next;
    if (module && module_symbol_at(module, target, &symbol) && symbol.address == target &&
        frees_first_argument(symbol.name))
        return symbol.name;
    if (!stubs || !explain_decode(f->space, target, &next))
        return NULL;
    if (next.length == BRANCH_MARK_SIZE && !next.written && !next.access_count &&
        !explain_decode(f->space, target + BRANCH_MARK_SIZE, &next))
        return NULL;
    return next.does == DOES_JUMP ? freer_reached(f, caller, &next, stubs - 1) : NULL;
}

// From glibc 2.42 on, free leaves no frame of its own, so only its caller's code names it.
static const char *freer_called_by(const struct call_finder *f, const struct frame *caller,
                                   unsigned *call_size)
{
    struct instruction call;
    const char *name;
    for (*call_size = 5; *call_size <= 6 && f->space->arch != &arch_aarch64; ++*call_size)
        if (explain_decode(f->space, caller->pc - *call_size, &call) && call.does == DOES_CALL &&
            call.length == *call_size && (name = freer_reached(f, caller, &call, 2)))
            return name;
    return NULL;
}

// Where no register or slot has kept it: a line whose only call is free(VARIABLE).
static bool freed_by_source(const struct call_finder *f, const struct stack_frame *caller,
                            uint64_t *out)
{
    struct analysis *a = f->analysis;
    const struct stack_frame *frame;
    const struct source_call *call = analysis_own_call(a, &frame);
    if (!call || frame != caller || call != caller->place->calls.items)
        return false;
    struct source_file *file = source_search_call(a, call, frame_lookup_address(&caller->frame));
    struct bytes line;
    if (!file || !source_line_at(file, call->position.line, &line))
        return false;
    const char *text = must(arena_strndup(f->space->arena, (const char *)line.data, line.size));
    struct line_uses uses = line_uses_of(f->space, caller, call, text);
    text += strspn(text, " \t");
    vector_for_each (use, &uses.all)
        if (uses.calls == 1 && !use->may_be_stale && object_kind(use->object) == TYPE_POINTER &&
            text_starts_with(text, must(arena_printf(f->space->arena, "free(%s);", use->text))))
            return object_integer(use->object, out);
    return false;
}

// Which may pass on another pointer than it was given, and leave no frame.
static bool has_own_free(const struct call_finder *f)
{
    static const char *const names[] = {"free", "_ZdlPv", "_ZdlPvm"};
    struct module *program = f->space->program;
    struct symbol symbol;
    for (size_t i = 0; program && program != f->libc && i < COUNT(names); i++)
        if (module_symbol_named(program, names[i], &symbol))
            return true;
    return false;
}

static bool is_variable(const struct call_finder *f, uint64_t address)
{
    for (size_t i = 0; i < f->space->snapshot->threads.count; i++) {
        vector_for_each (each, &f->analysis->stacks[i].frames) {
            const struct frame *frame = &(*each)->frame;
            if (!frame->trampoline && address >= frame->registers.value[f->space->arch->sp] &&
                address < frame->cfa)
                return true;
        }
    }
    return space_module_at(f->space, address) != NULL;
}

static uint64_t find_freed(const struct call_finder *f, const struct stack_frame *outer)
{
    const struct stack_frame *frame = f->innermost, *entry = NULL;
    const struct fault *fault = &f->analysis->fault;
    uint64_t word = f->space->arch->word_size, pointer;
    for (int depth = 0;
         frame && frame != outer && depth < LIBC_DEPTH && (outer || is_in_libc(f, frame));
         depth++, frame = frame->caller) {
        const char *name = stack_frame_function(frame);
        if (name && entry_point(name)) {
            f->call->function = entry_point(name);
            entry = frame;
        }
    }
    bool frees = entry && entry->place && frees_first_argument(f->call->function);
    if (entry && !frees)
        return 0;
    const struct stack_frame *caller = entry ? entry->caller : outer ?: frame;
    unsigned call_size;
    bool calls_libcs = caller && !has_own_free(f);
    const char *called = calls_libcs ? freer_called_by(f, &caller->frame, &call_size) : NULL;
    if (called && !entry)
        f->call->function = entry_point(called);
    if (f->space->arch == &arch_i386) {
        uint64_t arguments = frees    ? entry->frame.cfa
                             : called ? caller->frame.registers.value[arch_i386.sp]
                                      : 0;
        // A tail call inside free may have put a 0 of its own there.
        bool is_kept = space_read_word(f->space, arguments, &pointer) && pointer;
        return is_kept || (called && freed_by_source(f, caller, &pointer)) ? pointer : 0;
    }
    if (frees && freed_by_libc_debug_info(f, entry, &pointer))
        return pointer;
    if (calls_libcs && caller->place &&
        (freed_by_call_site(f, caller, &pointer) ||
         (called && explain_argument(f->analysis, caller, call_size,
                                     argument_register(f->space->arch, 0), &pointer))))
        return pointer;
    frame = f->innermost;
    for (int depth = 0; !text_equal(f->call->function, "realloc") && frame != outer &&
                        is_in_libc(f, frame) && depth < LIBC_DEPTH;
         depth++, frame = frame->caller)
        if (freed_by_libc_debug_info(f, frame, &pointer))
            return pointer;
    // The first thing that free reads is the size field.
    if (frees && entry == f->innermost && fault->has_address &&
        (entry->frame.pc - entry->place->entry < 64 || (fault->address + word) % PAGE == 16))
        return fault->address + word;
    return called && freed_by_source(f, caller, &pointer) ? pointer : 0;
}

// Before 2.26, glibc's message ends with the block that it is about.
static uint64_t freed_by_message(const char *message)
{
    static const char *const given[] = {"': free(): invalid", "': double free",
                                        "': realloc(): invalid", "': munmap_chunk"};
    const char *number = text_ends_with(message, " ***") ? strrchr(message, ':') : NULL;
    for (size_t i = 0; number && i < COUNT(given); i++)
        if (text_contains(message, given[i]))
            return strtoull(number + 1, NULL, 16);
    return 0;
}

static struct module *find_libc(const struct space *space)
{
    static const char *const names[] = {"libc.so.6", "libc-2.", NULL};
    vector_for_each (module, &space->modules)
        if (text_starts_with_any(path_base_name((*module)->path), names))
            return *module;
    return NULL;
}

struct module *heap_question_start(struct space *space, struct heap_question *out)
{
    struct module *shared = find_libc(space), *libc = shared ?: space->program;
    const struct elf *headers = !libc ? NULL : libc->headers ?: module_file(libc);
    *out = (struct heap_question){.snapshot = space->snapshot, .memory = &space->memory};
    for (size_t i = 0; headers && i < headers->segment_count; i++) {
        const struct elf_segment *segment = &headers->segments[i];
        if (segment->type == PT_INTERP && !shared)
            return NULL; // its C library is another
        if (segment->type == PT_LOAD && segment->flags & PF_W) {
            out->data_start = segment->address + libc->bias;
            out->data_end = out->data_start + segment->memory_size;
        }
    }
    return out->data_start < out->data_end ? libc : NULL;
}

bool heap_has_safe_linking(struct module *libc)
{
    static const char name[] = "__libc_single_threaded"; // which came with it, in 2.32
    return module_own_symbol(libc, SHT_DYNSYM, name) || module_own_symbol(libc, SHT_SYMTAB, name);
}

static bool ran_off_a_mapping(const struct analysis *analysis)
{
    const struct snapshot *snapshot = analysis->space->snapshot;
    uint64_t page = align_down(analysis->fault.address, PAGE);
    const struct mapping *before = snapshot_mapping_at(snapshot, page - 1);
    return analysis->fault.has_address && before && before->end == page &&
           before->access & MAY_WRITE && (!before->path || text_equal(before->path, "[heap]"));
}

static bool is_heap_kind(enum crash_kind kind)
{
    return kind == CRASH_HEAP_CORRUPTION || kind == CRASH_DOUBLE_FREE || kind == CRASH_INVALID_FREE;
}

bool heap_call_find(struct analysis *analysis, struct heap_call *out)
{
    struct space *space = analysis->space;
    struct report_crash *crash = analysis->process->crash;
    const struct stack_frame *frame = analysis_past_vdso(analysis_fault_frame(analysis)),
                             *outer = NULL;
    struct call_finder f = {.analysis = analysis, .space = space, .call = out, .innermost = frame};
    *out = (struct heap_call){.is_static = !find_libc(space)};
    struct heap_question *question = &out->question;
    bool is_access = crash->kind == CRASH_BAD_ACCESS || crash->kind == CRASH_NULL_DEREFERENCE;
    if (!is_access && analysis->fault.signal != SIGABRT)
        return false;
    if (!(f.libc = heap_question_start(space, question)))
        return false;

    if (is_access) {
        outer = allocators_caller(&f, frame, 2); // it may be in realloc's memcpy
        question->faulted = outer != NULL;
        out->is_only_near = !outer;
        if (!outer && !ran_off_a_mapping(analysis))
            return false;
    } else {
        outer = allocators_caller(&f, frame, LIBC_DEPTH);
        bool is_allocators = is_heap_kind(crash->kind) || (outer && crash->kind == CRASH_ASSERTION);
        if (is_allocators && crash->abort_message)
            question->message = crash->abort_message;
        else if (is_allocators || (crash->kind == CRASH_ABORT && (outer || is_nameless(&f))))
            question->message = heap_find_message(analysis->arena, question);
        if (!question->message ||
            (!outer && !is_heap_kind(cause_kind_of_message(question->message))))
            return false;
    }
    question->has_safe_linking =
        heap_has_safe_linking(f.libc) || text_contains(question->message, "unaligned ");
    find_unfinished_calls(&f);
    if (out->is_only_near)
        return true;
    add_registers(&f, frame, outer, &question->handled);
    question->freed = zero_extend(find_freed(&f, outer), space->arch->word_size);
    if (!out->function && text_contains(question->message, "realloc(): "))
        out->function = "realloc";
    question->freed = question->freed ? question->freed : freed_by_message(question->message);
    question->freed_is_variable = is_variable(&f, question->freed);
    return true;
}
