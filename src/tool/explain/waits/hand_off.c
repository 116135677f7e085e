// A plain mutex that serves as a semaphore: a thread that does not hold it is about to unlock it.
// Nothing in the mutex tells of that. So each way ahead of a thread is walked, on x86-64, with what
// its registers and memory hold, until it locks that very mutex or unlocks it.
#include "engine/base/text.h"
#include "engine/module/names.h"
#include "tool/explain/bindings.h"
#include "tool/explain/code_scan.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"
#include "tool/explain/waits/graph.h"
#include "tool/support/must.h"
#include "tool/target/decode/dataflow.h"

enum { DEEPEST_CALL = 8, WALKED_FRAMES = 32, RAX = 0 };
enum { STEPS_A_CALL = 2000, STEPS_A_THREAD = 40000, STEPS_IN_ALL = 400000 };

// Of several ways the greatest counts, since what skips a lock is mostly what skips its unlock.
enum way_end { ENDS, RETURNS, UNLOCKS, LOCKS };

static enum way_end greater(enum way_end a, enum way_end b)
{
    return a > b ? a : b;
}

struct look_ahead {
    struct wait_graph *graph;
    struct arena *arena;
    uint64_t mutex;
    struct map stored; // by address, on any of the ways
};

struct way {
    uint64_t pc;
    struct registers registers;
};

struct stored_word {
    uint64_t value;
    bool is_known;
};

static bool address_of(const struct flow_operand *operand, const struct registers *registers,
                       uint64_t *out)
{
    uint64_t base = 0, index = 0;
    bool is_known =
        !operand->is_thread_local &&
        (operand->number == NO_REGISTER || registers_get(registers, operand->number, &base)) &&
        (operand->index == NO_REGISTER || registers_get(registers, operand->index, &index));
    *out = base + index * operand->scale + operand->constant;
    return is_known;
}

static bool value_of(struct look_ahead *look, const struct flow_operand *operand,
                     const struct registers *registers, uint64_t *out)
{
    uint64_t address;
    *out = operand->constant;
    if (operand->kind == OPERAND_GENERAL)
        return operand->size == sizeof *out && registers_get(registers, operand->number, out);
    if (operand->kind != OPERAND_MEMORY)
        return operand->kind == OPERAND_CONSTANT;
    if (operand->size != sizeof *out || !address_of(operand, registers, &address))
        return false;
    const struct stored_word *stored = map_get(&look->stored, address);
    if (!stored)
        return space_read_word(look->graph->space, address, out);
    *out = stored->value;
    return stored->is_known;
}

// Only what may make a pointer is worked out.
static struct stored_word result_of(struct look_ahead *look, const struct dataflow *flow,
                                    const struct registers *registers)
{
    const struct flow_operand *first = &flow->operands[0], *second = &flow->operands[1];
    uint64_t a = 0, b = 0;
    bool is_sum = flow->kind == OP_ADD || flow->kind == OP_SUBTRACT;
    bool is_known = flow->kind == OP_ADDRESS
                        ? address_of(second, registers, &b)
                        : (is_sum ? value_of(look, first, registers, &a)
                                  : flow->kind == OP_MOVE && !flow->pops && !flow->destination) &&
                              value_of(look, second, registers, &b);
    return (struct stored_word){flow->kind == OP_SUBTRACT ? a - b : a + b, is_known};
}

static void store(struct look_ahead *look, uint64_t address, struct stored_word word)
{
    struct stored_word *copy = must(arena_copy(look->arena, &word, sizeof word));
    must(map_put(look->arena, &look->stored, address, copy));
}

static void carry_out(struct look_ahead *look, const struct dataflow *flow,
                      struct registers *registers)
{
    unsigned sp = arch_x86_64.sp;
    struct stored_word result = result_of(look, flow, registers);
    for (size_t i = 0; i < FLOW_OPERANDS; i++, result.is_known = false) {
        const struct flow_operand *operand = &flow->operands[i];
        uint64_t address;
        if (!operand->writes)
            continue;
        if (operand->kind == OPERAND_GENERAL && result.is_known)
            registers_set(registers, operand->number, result.value);
        else if (operand->kind == OPERAND_GENERAL)
            registers->known &= ~(UINT64_C(1) << operand->number);
        else if (operand->kind == OPERAND_MEMORY && i && operand->number == sp) // a push
            registers->value[sp] -= sizeof address;
        else if (operand->kind == OPERAND_MEMORY && address_of(operand, registers, &address))
            store(look, address, result);
    }
    if (flow->pops)
        registers->value[sp] += sizeof(uint64_t);
}

// The slot of a lazy call that is yet to be made leads to no function.
static const char *import_at(struct wait_graph *graph, uint64_t slot)
{
    struct module *module = space_module_at(graph->space, slot);
    if (module && !map_get(&graph->imports, module->start)) {
        must(map_put(graph->arena, &graph->imports, module->start, (void *)module->path));
        struct bindings all = bindings_of(graph->space, module);
        for (struct relocation each; all.binary && relocations_next(&all.relocations, &each);)
            if (each.lazy && each.symbol)
                must(map_put(graph->arena, &graph->imports, each.address + module->bias,
                             (void *)elf_symbol_at(&all.binary->symbols, each.symbol).name));
    }
    return map_get(&graph->imports, slot);
}

static bool contains_any(const char *name, const char *const *parts)
{
    while (*parts && !text_contains(name, *parts))
        parts++;
    return *parts;
}

// False if its name does not tell what a function does.
static bool judge_by_name(const struct look_ahead *look, const char *name,
                          const struct registers *registers, enum way_end *out)
{
    static const char *const unlocks[] = {"pthread_mutex_unlock", "mtx_unlock", NULL};
    static const char *const locks[] = {"pthread_mutex_", "mtx_lock", "mtx_trylock",
                                        "mtx_timedlock", NULL};
    uint64_t argument;
    bool is_ours =
        registers_get(registers, X86_64_FIRST_ARGUMENT, &argument) && argument == look->mutex;
    if (!name)
        return false;
    if (word_is_listed(name, "abort exit _exit pthread_exit __assert_fail __stack_chk_fail "
                             "__cxa_throw __cxa_rethrow _Unwind_Resume _ZSt9terminatev") ||
        text_contains(name, "__throw_")) {
        *out = ENDS;
        return true;
    }
    if (name_is_mangled(name))
        return false;
    *out = !is_ours ? RETURNS : contains_any(name, unlocks) ? UNLOCKS : LOCKS;
    return contains_any(name, unlocks) || contains_any(name, locks);
}

static enum way_end walk(struct look_ahead *look, struct way start, unsigned depth, size_t until,
                         struct stored_word *result);

// What cannot be looked into is taken to return.
static enum way_end enter(struct look_ahead *look, const struct dataflow *flow, struct way way,
                          unsigned depth, size_t until, struct stored_word *result)
{
    const struct flow_operand *operand = &flow->operands[0];
    enum way_end outcome;
    uint64_t slot;
    *result = (struct stored_word){0};
    way.pc = flow->target;
    if (!way.pc && operand->kind == OPERAND_MEMORY && address_of(operand, &way.registers, &slot) &&
        judge_by_name(look, import_at(look->graph, slot), &way.registers, &outcome))
        return outcome;
    if (!way.pc && !value_of(look, operand, &way.registers, &way.pc))
        return RETURNS;
    struct module *module = space_module_at(look->graph->space, way.pc);
    struct symbol symbol;
    if (module && module_symbol_at(module, way.pc, &symbol) && symbol.address == way.pc &&
        judge_by_name(look, symbol.name, &way.registers, &outcome))
        return outcome;
    if (!module || module_is_system(module) || depth == DEEPEST_CALL)
        return RETURNS;
    way.registers.value[arch_x86_64.sp] -= flow->kind == OP_CALL ? sizeof(uint64_t) : 0;
    return walk(look, way, depth + 1, min_u64(until, look->graph->steps_ahead + STEPS_A_CALL),
                result);
}

// Follows each way to the end of one function, or until the count of steps reaches `until`.
static enum way_end walk(struct look_ahead *look, struct way start, unsigned depth, size_t until,
                         struct stored_word *result)
{
    struct space *space = look->graph->space;
    struct module *module = space_module_at(space, start.pc);
    uint64_t first = start.pc, end = start.pc + PAGE; // some stubs have no unwind rules
    if (module)
        function_bounds(module, start.pc - (depth == 0), &first, &end);
    struct map seen = {0};
    VECTOR(struct way) ways = {0};
    enum way_end best = ENDS;
    must_push(look->arena, &ways, start);
    while (ways.count && best != LOCKS) {
        struct way way = ways.items[--ways.count];
        if (way.pc < first || way.pc >= end || map_get(&seen, way.pc))
            continue;
        must(map_put(look->arena, &seen, way.pc, look));
        uint8_t bytes[LONGEST_INSTRUCTION];
        struct bytes code = {bytes,
                             space->memory.read(&space->memory, way.pc, bytes, sizeof bytes)};
        struct dataflow flow;
        if (look->graph->steps_ahead++ >= until || !dataflow_decode(code, way.pc, &flow))
            return greater(best, RETURNS);
        way.pc += flow.length;
        bool stays = flow.target >= first && flow.target < end;
        if (flow.kind == OP_RETURN) {
            result->is_known = registers_get(&way.registers, RAX, &result->value);
            best = greater(best, RETURNS);
        } else if (flow.kind == OP_JUMP && !stays) {
            best = greater(best, enter(look, &flow, way, depth, until, result));
        } else if (flow.kind == OP_CALL) {
            struct stored_word returned;
            enum way_end outcome = enter(look, &flow, way, depth, until, &returned);
            way.registers.known &= arch_x86_64.callee_saved | UINT64_C(1) << arch_x86_64.sp;
            if (returned.is_known)
                registers_set(&way.registers, RAX, returned.value);
            if (outcome == RETURNS)
                must_push(look->arena, &ways, way);
            else
                best = greater(best, outcome);
        } else {
            carry_out(look, &flow, &way.registers);
            if (stays)
                must_push(look->arena, &ways, (struct way){flow.target, way.registers});
            if (flow.kind != OP_JUMP)
                must_push(look->arena, &ways, way);
        }
    }
    return best;
}

static bool will_unlock(struct wait_graph *graph, const struct wait_node *thread, uint64_t mutex)
{
    SCRATCH_ARENA(scratch);
    struct look_ahead look = {.graph = graph, .arena = &scratch, .mutex = mutex};
    size_t until = min_u64(graph->steps_ahead + STEPS_A_THREAD, STEPS_IN_ALL);
    enum way_end outcome = RETURNS;
    const struct stack_frame *frame =
        thread->stack->frames.count ? thread->stack->frames.items[0] : NULL;
    for (int left = WALKED_FRAMES; frame && left-- && outcome == RETURNS; frame = frame->caller)
        if (frame->place && !module_is_system(frame->place->module) &&
            frame->frame.trust != TRUST_CALL_SITE)
            outcome = walk(&look, (struct way){frame->frame.pc, frame->frame.registers}, 0, until,
                           &(struct stored_word){0});
    return outcome == UNLOCKS;
}

// One that has the mutex when its present call returns is right to unlock it.
static bool may_be_taking(const struct wait_node *thread, const struct wait_node *waiter)
{
    return thread->futex.address == waiter->futex.address ||
           (!thread->is_asleep && wait_frame_within(thread, "pthread_mutex_")) ||
           (waiter->plain_mutex_users > 1 && wait_frame_within(thread, "pthread_cond_"));
}

bool mutex_may_be_handed_off(struct wait_graph *graph, struct wait_node *node)
{
    if (!node->plain_mutex_users || !node->stack || node->is_unsure ||
        graph->space->arch != &arch_x86_64)
        return false;
    vector_for_each (thread, &graph->threads) {
        if (thread->is_stuck || thread == node->holder || graph->steps_ahead >= STEPS_IN_ALL ||
            may_be_taking(thread, node) || !will_unlock(graph, thread, node->futex.address))
            continue;
        node->is_unsure = true;
        node->what = MESSAGE(graph->words, "mutex-may-be-handed-off",
                             "{wait:message}; thread {thread:number} may be about to unlock it",
                             node->what, thread->tid);
        return true;
    }
    return false;
}
