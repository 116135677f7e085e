#include "engine/unwind/walk.h"

#include "engine/base/text.h"
#include "engine/dwarf/expression.h"
#include "engine/module/go.h"
#include "engine/unwind/guess.h"

enum { MAX_STACK_SWITCHES = 256, FRAMES_BETWEEN_PROBES = 1024 };
enum { LONGEST_TRAMPOLINE = 16, SIGCONTEXT_WORDS = 36, GO_PUSHED_LINK = 16 };

// How to step from one address. Only the rules that say something are kept.
struct step_plan {
    enum {
        PLAN_GUESS,
        PLAN_RULES,
        PLAN_SIGNAL,
        PLAN_OUTERMOST,
        PLAN_FRAME_POINTER,
        PLAN_GOROUTINE
    } kind;
    enum trust trust;
    bool is_code;
    bool is_entry;            // a return address that no call left: a coroutine starts here
    bool interrupts_caller;   // the caller's pc is where it stopped, not after a call
    bool preserves_registers; // false for Go, which has no callee-saved ones
    const struct signal_trampoline *trampoline;
    struct code_source *source;
    uint64_t bias;
    struct cfi_rule cfa;
    uint8_t return_register, rule_count, expression_count;
    struct cfi_rule rules[MAX_REGISTERS];
};

const struct signal_trampoline *signal_trampoline_at(struct space *space, uint64_t address)
{
    uint8_t code[LONGEST_TRAMPOLINE];
    size_t size = space->memory.read(&space->memory, address, code, sizeof code);
    return arch_trampoline_in(space->arch, (struct bytes){code, size});
}

static void add_rule(struct step_plan *plan, unsigned number, enum rule_kind kind, int64_t offset)
{
    plan->rules[plan->rule_count++] = (struct cfi_rule){kind, (uint8_t)number, .offset = offset};
}

static void plan_go(const struct arch *arch, const struct go_function *go, uint64_t address,
                    struct step_plan *plan)
{
    static const char *const injected[] = {"runtime.sigpanic", "runtime.sigpanic0",
                                           "runtime.asyncPreempt", NULL};
    static const char *const goes_back[] = {"runtime.systemstack", "runtime.asmcgocall", NULL};
    bool is_handler = text_equal(go->name, "runtime.sigtramp"); // its caller is the kernel
    uint64_t size;
    plan->interrupts_caller = text_is_one_of(go->name, injected);
    plan->trust = TRUST_RUNTIME;
    if (go->moves_stack && text_is_one_of(go->name, goes_back)) {
        plan->kind = PLAN_FRAME_POINTER;
    } else if (text_equal(go->name, "runtime.morestack")) {
        plan->kind = PLAN_GOROUTINE;
    } else if (!is_handler && (go->is_outermost || go->moves_stack)) {
        plan->kind = PLAN_OUTERMOST;
    } else if (go_frame_size(go, address, &size)) {
        bool pushes_return = arch->link_register == NO_REGISTER;
        int64_t word = arch->word_size, depth = (int64_t)size + (pushes_return ? word : 0);
        plan->kind = PLAN_RULES;
        plan->cfa = (struct cfi_rule){RULE_IS_OFFSET, arch->sp, .offset = depth};
        plan->return_register = pushes_return ? arch->pc : arch->link_register;
        if (!pushes_return && plan->interrupts_caller) { // the handler pushed the link register
            depth += GO_PUSHED_LINK;
            plan->cfa.offset = depth;
            plan->return_register = arch->pc;
            add_rule(plan, arch->link_register, RULE_AT_OFFSET, -GO_PUSHED_LINK);
            if (!size)
                add_rule(plan, arch->pc, RULE_IN_REGISTER, arch->link_register);
        }
        if (pushes_return || size)
            add_rule(plan, plan->return_register, RULE_AT_OFFSET, pushes_return ? -word : -depth);
        add_rule(plan, arch->fp, size ? RULE_AT_OFFSET : RULE_SAME,
                 pushes_return ? -2 * word : -depth - word);
    }
}

static void plan_row(const struct cfi_row *row, struct step_plan *plan)
{
    bool has_caller = row->registers[row->return_register].kind != RULE_UNDEFINED;
    plan->kind = has_caller ? PLAN_RULES : PLAN_OUTERMOST;
    plan->trust = TRUST_CFI;
    plan->interrupts_caller = row->is_signal_frame;
    plan->preserves_registers = true;
    plan->cfa = row->cfa;
    plan->return_register = row->return_register;
    for (unsigned i = 0; i < MAX_REGISTERS; i++)
        if (row->registers[i].kind != RULE_UNSTATED)
            plan->rules[plan->rule_count++] = row->registers[i];
    plan->expression_count = plan->cfa.kind == RULE_IS_EXPRESSION;
    for (unsigned i = 0; i < plan->rule_count; i++)
        plan->expression_count +=
            plan->rules[i].kind == RULE_IS_EXPRESSION || plan->rules[i].kind == RULE_AT_EXPRESSION;
}

static void plan_cfi(struct module *module, uint64_t address, uint64_t program_entry,
                     struct step_plan *plan)
{
    struct cfi_row row;
    if (!module_cfi_row(module, address, &row, &plan->bias))
        return;
    plan_row(&row, plan);
    if (row.function_start + plan->bias == program_entry) // one written in C claims a caller
        plan->kind = PLAN_OUTERMOST;
}

// makecontext and its kin plant the address of a function where a return address would be.
static bool is_planted_entry(struct space *space, struct module *module, uint64_t address)
{
    struct call call;
    struct cfi_row row;
    struct symbol symbol;
    uint64_t bias;
    if (call_before(space, address, &call) != CALL_ABSENT)
        return false;
    if (module_cfi_row(module, address, &row, &bias))
        return row.function_start + bias == address;
    return module_symbol_at(module, address, &symbol) && symbol.address == address;
}

static void make_plan(struct space *space, const struct frame *frame, struct step_plan *plan)
{
    uint64_t address = frame_lookup_address(frame);
    struct module *module = space_module_at(space, address);
    struct go_function go;
    plan->trampoline = signal_trampoline_at(space, frame->pc);
    vector_for_each (source, &space->sources)
        if (!plan->trampoline && !plan->source && (*source)->find &&
            (*source)->find(*source, address))
            plan->source = *source;
    plan->is_code = plan->trampoline || plan->source || space_is_executable(space, address);
    if (code_source_suffices(plan->source, address))
        return;
    if (plan->trampoline) {
        plan->kind = PLAN_SIGNAL;
    } else if (module && plan->is_code && go_function_at(module, address, &go)) {
        plan_go(space->arch, &go, address, plan);
    } else if (module && plan->is_code) {
        plan->is_entry =
            frame->is_return_address && !plan->source && is_planted_entry(space, module, frame->pc);
        if (plan->is_entry)
            plan->kind = PLAN_OUTERMOST;
        else
            plan_cfi(module, address, snapshot_auxv(space->snapshot, AT_ENTRY), plan);
    }
}

static const struct step_plan *plan_for(struct space *space, const struct frame *frame)
{
    static const struct step_plan out_of_memory = {.kind = PLAN_GUESS, .is_code = true};
    uint64_t key = frame->pc ^ (uint64_t)frame->is_return_address << 63;
    struct step_plan *kept = frame->pc >> 63 ? NULL : map_get(&space->step_plans, key);
    if (kept)
        return kept;
    struct step_plan plan = {0};
    make_plan(space, frame, &plan);
    kept = arena_copy(space->arena, &plan, sizeof plan);
    if (kept && !(frame->pc >> 63))
        map_put(space->arena, &space->step_plans, key, kept);
    return kept ? kept : &out_of_memory;
}

struct rule_context {
    struct expression_context context;
    const struct frame *frame;
};

static bool fetch_register(struct expression_context *self, enum expression_input input,
                           uint64_t argument, uint64_t *out)
{
    const struct frame *frame = CONTAINER_OF(self, struct rule_context, context)->frame;
    return input == INPUT_REGISTER && registers_get(&frame->registers, argument, out);
}

static bool evaluate(const struct arch *arch, struct memory *memory, const struct step_plan *plan,
                     const struct frame *frame, const struct cfi_rule *rule, const uint64_t *pushed,
                     uint64_t *out)
{
    struct rule_context rules = {{fetch_register, memory, NULL, plan->bias, arch->word_size},
                                 frame};
    return expression_evaluate(
        &rules.context, (struct bytes){rule->expression, rule->expression_size}, pushed, out);
}

static bool apply_rule(const struct arch *arch, struct memory *memory, const struct step_plan *plan,
                       const struct frame *frame, const struct cfi_rule *rule, uint64_t *out)
{
    switch (rule->kind) {
    case RULE_AT_OFFSET:
        return memory_read_uint(memory, frame->cfa + (uint64_t)rule->offset, arch->word_size, out);
    case RULE_IS_OFFSET:
        *out = frame->cfa + (uint64_t)rule->offset;
        return true;
    case RULE_SAME:
        return registers_get(&frame->registers, rule->number, out);
    case RULE_IN_REGISTER:
        return registers_get(&frame->registers, (uint64_t)rule->offset, out);
    case RULE_AT_EXPRESSION:
        return evaluate(arch, memory, plan, frame, rule, &frame->cfa, out) &&
               memory_read_uint(memory, *out, arch->word_size, out);
    case RULE_IS_EXPRESSION:
        return evaluate(arch, memory, plan, frame, rule, &frame->cfa, out);
    default:
        return false;
    }
}

static enum stop_reason step_by_rules(const struct arch *arch, struct memory *memory,
                                      const struct step_plan *plan, struct frame *frame,
                                      struct frame *caller)
{
    uint64_t value;
    if (plan->cfa.kind == RULE_IS_EXPRESSION
            ? !evaluate(arch, memory, plan, frame, &plan->cfa, NULL, &value)
            : !registers_get(&frame->registers, plan->cfa.number, &value))
        return STOP_NO_RULES;
    value += plan->cfa.kind == RULE_IS_OFFSET ? (uint64_t)plan->cfa.offset : 0;
    frame->cfa = zero_extend(value, arch->word_size);

    frame_begin_caller(arch, frame, plan->trust, caller);
    if (!plan->preserves_registers)
        caller->registers.known &= UINT64_C(1) << arch->sp | UINT64_C(1) << plan->return_register;
    if (frame->is_return_address || plan->return_register != arch->link_register)
        caller->registers.known &= ~(UINT64_C(1) << plan->return_register);
    for (const struct cfi_rule *rule = plan->rules; rule < plan->rules + plan->rule_count; rule++) {
        uint64_t bit = UINT64_C(1) << rule->number;
        caller->clobbered &= rule->kind == RULE_AT_OFFSET ? UINT64_MAX : ~bit;
        if (apply_rule(arch, memory, plan, frame, rule, &value))
            registers_set(&caller->registers, rule->number, value);
        else
            caller->registers.known &= ~bit;
    }
    if (!registers_get(&caller->registers, plan->return_register, &caller->pc))
        return STOP_UNREADABLE;
    caller->is_return_address = !plan->interrupts_caller;
    return STOP_NOT_YET;
}

enum stop_reason walk_step_by_row(const struct arch *arch, struct memory *memory,
                                  const struct cfi_row *row, struct frame *frame,
                                  struct frame *caller)
{
    struct step_plan plan = {0};
    plan_row(row, &plan);
    return plan.kind == PLAN_OUTERMOST ? STOP_OUTERMOST
                                       : step_by_rules(arch, memory, &plan, frame, caller);
}

static enum stop_reason step_over_signal(struct space *space, struct frame *frame,
                                         struct frame *caller)
{
    const struct arch *arch = space->arch;
    const struct signal_layout *layout = &arch->signals;
    uint8_t saved[SIGCONTEXT_WORDS * 8];
    uint64_t at = frame->registers.value[arch->sp] + (uint64_t)frame->trampoline->context_offset;
    struct bytes context = {saved, space->memory.read(&space->memory, at, saved, sizeof saved)};
    *caller = (struct frame){.trust = TRUST_CONTEXT};
    registers_from_context(arch, context, &caller->registers);
    if (!registers_get(&caller->registers, arch->pc, &caller->pc))
        return STOP_UNREADABLE;
    frame->cfa = caller->registers.value[arch->sp];
    if (layout->vectors_pointer_slot != NO_SLOT)
        arch_read_slot(arch, context, layout->vectors_pointer_slot, &at);
    if (at && layout->vectors_offset != NO_SLOT)
        caller->vectors_at = at + (uint64_t)layout->vectors_offset;
    return STOP_NOT_YET;
}

// morestack has left the goroutine that needs more stack for the thread's own. A register holds the
// thread's g, whose m points to that goroutine, at a place that varies.
static enum stop_reason step_to_goroutine(struct space *space, const struct thread_state *thread,
                                          struct frame *frame, struct frame *caller)
{
    enum { G_M = 6, G_SP, G_PC, M_WORDS = 48, X86_64_G = 14, AARCH64_G = 28 };
    const struct arch *arch = space->arch;
    uint64_t word = arch->word_size, g0, m, g[G_PC + 1];
    if (word != sizeof *g ||
        !registers_get(&thread->registers, arch == &arch_aarch64 ? AARCH64_G : X86_64_G, &g0) ||
        !space_read_word(space, g0 + G_M * word, &m))
        return STOP_OUTERMOST;
    for (uint64_t i = 1, address; i < M_WORDS && space_read_word(space, m + i * word, &address);
         i++) {
        if (address == g0 || !memory_read(&space->memory, address, g, sizeof g) || g[G_M] != m ||
            !g[G_PC] || g[G_SP] < g[0] || g[G_SP] > g[1]) // the first two are its stack's bounds
            continue;
        frame->cfa = g[G_SP];
        frame_begin_caller(arch, frame, TRUST_RUNTIME, caller);
        caller->pc = g[G_PC];
        return STOP_NOT_YET;
    }
    return STOP_OUTERMOST;
}

static enum stop_reason step(struct walk *walk, struct frame *frame, struct frame *caller)
{
    struct space *space = walk->space;
    if (!frame->pc && snapshot_is_kernel_worker(space->snapshot, walk->thread))
        return STOP_OUTERMOST;
    const struct step_plan *plan = plan_for(space, frame);
    walk->effort += 1 + (size_t)plan->expression_count * FRAMES_PER_EXPRESSION;
    frame->trampoline = plan->trampoline;
    frame->is_broken = !plan->is_code && frame->is_return_address;
    frame->is_return_address &= !plan->trampoline && !plan->is_entry;
    frame->source = plan->source;
    enum stop_reason stop = STOP_NO_RULES;
    if (plan->source && plan->source->step)
        stop = plan->source->step(plan->source, walk->thread, frame, caller);
    if (stop != STOP_NO_RULES)
        return stop;
    if (plan->kind == PLAN_OUTERMOST)
        return STOP_OUTERMOST;
    if (frame->trampoline)
        return step_over_signal(space, frame, caller);
    if (plan->kind == PLAN_FRAME_POINTER && guess_by_frame_pointer(space, frame, caller))
        return STOP_NOT_YET;
    // On AArch64 an older Go drops the frame pointer when it leaves a goroutine's stack.
    if (plan->kind == PLAN_FRAME_POINTER && space->arch != &arch_aarch64)
        return STOP_OUTERMOST;
    if (plan->kind == PLAN_GOROUTINE || plan->kind == PLAN_FRAME_POINTER)
        return step_to_goroutine(space, walk->thread, frame, caller);
    if (plan->kind == PLAN_RULES)
        stop = step_by_rules(space->arch, &space->memory, plan, frame, caller);
    return stop == STOP_NO_RULES ? guess_caller(space, frame, caller) : stop;
}

void walk_start(struct walk *walk, struct space *space, const struct thread_state *thread)
{
    *walk = (struct walk){.space = space, .thread = thread, .limit = FRAME_LIMIT};
    struct frame *first = &walk->frames[0];
    *first = (struct frame){.registers = thread->registers, .vectors = thread->vectors};
    if (!registers_get(&first->registers, space->arch->pc, &first->pc))
        walk->stop = STOP_UNREADABLE;
}

// Stacks grow down. A handler's own stack or a coroutine's may lie anywhere, but only so often.
static enum stop_reason check_caller(struct walk *walk, const struct frame *frame,
                                     struct frame *caller)
{
    const struct arch *arch = walk->space->arch;
    caller->pc &= walk->space->code_address_mask;
    registers_set(&caller->registers, arch->pc, caller->pc);
    if (caller->pc == 0 && caller->is_return_address)
        return STOP_OUTERMOST;
    uint64_t sp = frame->registers.value[arch->sp], caller_sp = caller->registers.value[arch->sp];
    if ((caller_sp <= sp || caller_sp - sp < arch->word_size) &&
        (++walk->switches > MAX_STACK_SWITCHES || (caller_sp == sp && caller->pc == frame->pc)))
        return STOP_CORRUPT;
    // Damaged rules can give caller after caller without reading the stack, far past its end.
    if (walk->count % FRAMES_BETWEEN_PROBES == 0 &&
        !memory_read(&walk->space->memory, caller_sp - 1, &(uint8_t){0}, 1))
        return STOP_CORRUPT;
    return walk->effort < walk->limit ? STOP_NOT_YET : STOP_LIMIT;
}

const struct frame *walk_next(struct walk *walk)
{
    if (walk->stop != STOP_NOT_YET)
        return NULL;
    struct frame *frame = &walk->frames[walk->count % 2];
    struct frame *caller = &walk->frames[++walk->count % 2];
    walk->stop = step(walk, frame, caller);
    vector_for_each (source, &walk->space->sources)
        if (walk->stop == STOP_NOT_YET && (*source)->correct)
            (*source)->correct(*source, walk->thread, frame, caller);
    if (walk->stop == STOP_NOT_YET)
        walk->stop = check_caller(walk, frame, caller);
    return frame;
}
