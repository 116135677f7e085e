#include "tool/target/managed/mono/arguments.h"

#include "tool/support/must.h"
#include "tool/target/managed/mono/moves.h"
#include "tool/target/managed/mono/signature.h"
#include "tool/target/managed/mono/value.h"

enum { PROLOGUE_LIMIT = 256, VECTOR_ARGUMENTS = 8 };

static const uint8_t integer_arguments[] = {X86_DI, X86_SI, X86_DX, X86_CX, 8, 9};

struct home {
    enum { HOME_UNSEEN, HOME_LOST, HOME_REGISTER, HOME_STACK } kind;
    uint64_t place; // a DWARF number, or an offset from the CFA
};

// What became of the value that each register had at the call.
struct homes {
    struct home integers[X86_REGISTERS], vectors[X86_REGISTERS];
    uint64_t sp, bp; // from the CFA; bp is 0 unless it is the frame pointer
};

static void settle(struct home *home, struct home where)
{
    if (home->kind == HOME_UNSEEN)
        *home = where;
}

static bool is_callee_saved(unsigned reg)
{
    return arch_x86_64.callee_saved >> arch_x86_dwarf_number(&arch_x86_64, reg) & 1;
}

// False once the prologue is over.
static bool follow(struct homes *h, struct mono_move move)
{
    uint64_t base = move.base == X86_SP ? h->sp : move.base == X86_BP ? h->bp : 0;
    switch (move.kind) {
    case MOVE_PUSH:
        h->sp -= 8;
        return true;
    case MOVE_ADDRESS:
        h->sp += move.offset;
        return move.reg == X86_SP && move.base == X86_SP;
    case MOVE_COPY:
        if (move.reg == X86_BP && move.base == X86_SP)
            h->bp = h->sp;
        else if (is_callee_saved(move.reg))
            settle(&h->integers[move.base],
                   (struct home){HOME_REGISTER, arch_x86_dwarf_number(&arch_x86_64, move.reg)});
        return is_callee_saved(move.reg);
    case MOVE_LOAD: // of an argument that came on the stack
        return base && is_callee_saved(move.reg);
    case MOVE_STORE:
    case MOVE_STORE_VECTOR:
        if (base)
            settle(move.kind == MOVE_STORE ? &h->integers[move.reg] : &h->vectors[move.reg],
                   (struct home){HOME_STACK, base + move.offset});
        return base != 0;
    default:
        return move.kind == MOVE_NOTHING || move.kind == MOVE_STORE_CONSTANT;
    }
}

static void find_homes(struct mono *mono, uint64_t start, uint64_t pc, struct homes *out)
{
    uint8_t code[PROLOGUE_LIMIT];
    struct memory *memory = &mono->space->memory;
    struct bytes run = {code, memory->read(memory, start, code, min_u64(pc - start, sizeof code))};
    *out = (struct homes){.sp = (uint64_t)-8};
    struct mono_move move;
    for (size_t at = 0; at < run.size; at += move.length) {
        move = move_decode(bytes_clip(run, at, UINT64_MAX), start + at, 8);
        if (!follow(out, move))
            break;
    }
}

// Assigns registers and stack slots as the caller did.
struct argument_slots {
    unsigned word;
    struct homes homes;
    size_t integers, vectors;
    uint64_t stack;
    bool is_lost; // something of unknown size has come before
};

static struct home assign_home(struct argument_slots *slots, struct value_shape shape)
{
    size_t words = align_up(shape.size, slots->word) / slots->word;
    slots->is_lost |= shape.kind == SHAPE_UNKNOWN;
    if (slots->is_lost)
        return (struct home){HOME_LOST};
    if (slots->word == 8 && shape.kind == SHAPE_FLOAT) {
        if (slots->vectors < VECTOR_ARGUMENTS)
            return slots->homes.vectors[slots->vectors++];
    } else if (slots->word == 8 && words <= 2 &&
               slots->integers + words <= COUNT(integer_arguments)) {
        slots->integers += words;
        return slots->homes.integers[integer_arguments[slots->integers - words]];
    }
    slots->stack += words * slots->word;
    return (struct home){HOME_STACK, slots->stack - words * slots->word};
}

// The JIT extends a small integer to its register's width, so anything else there is not it.
static bool read_home(struct space *space, const struct frame *frame, struct home home,
                      uint64_t size, uint64_t *bits)
{
    if (home.kind == HOME_REGISTER)
        return registers_get(&frame->registers, home.place, bits) &&
               (size > 4 || *bits >> 32 == 0 || *bits >> 32 == UINT32_MAX);
    return home.kind == HOME_STACK && frame->cfa &&
           memory_read_uint(&space->memory, frame->cfa + home.place, min_u64(size, 8), bits);
}

static struct source_argument fetch(struct mono *mono, const struct frame *frame, const char *name,
                                    const struct type *type, struct home home)
{
    struct space *space = mono->space;
    uint64_t bits;
    space->read_stale = false;
    bool is_known = read_home(space, frame, home, shape_of(mono, type).size, &bits);
    const char *value = is_known ? managed_value_text(mono, type, bits) : NULL;
    bool may_be_wrong =
        home.kind == HOME_REGISTER || frame->trust == TRUST_SCAN || space->read_stale;
    return (struct source_argument){
        .name = name, .value = value, .uncertain = value && may_be_wrong};
}

// A struct is returned through a hidden argument, unless one register of x86-64 holds it.
static void assign_result(struct mono *mono, struct argument_slots *slots,
                          const struct type *result)
{
    struct value_shape shape = shape_of(mono, result);
    if (shape.kind == SHAPE_STRUCT && (slots->word == 4 || shape.size > 8))
        assign_home(slots, (struct value_shape){SHAPE_INTEGER, slots->word});
    slots->is_lost |= shape.kind == SHAPE_UNKNOWN && result->element != ELEMENT_VOID;
}

static const struct type *type_of_this(struct mono *mono, const struct type *owner)
{
    if (owner->element != ELEMENT_VALUE && shape_of(mono, owner).kind == SHAPE_REFERENCE)
        return owner;
    return type_around(mono, ELEMENT_BY_REFERENCE, owner, 0);
}

void arguments_add(struct mono *mono, const struct code *code, const struct method *method,
                   const struct frame *frame, struct source_frame *out)
{
    struct signature signature;
    type_budget_renew(mono);
    if (!signature_of(mono, method, &signature))
        return;
    struct argument_slots slots = {mono->word};
    if (mono->word == 8)
        find_homes(mono, code->start, frame->pc, &slots.homes);

    // Number 0 is `this`. The hidden argument comes second if the first is a reference.
    for (size_t number = !signature.has_this; number <= signature.parameters.count; number++) {
        type_budget_renew(mono);
        const struct type *type =
            number ? signature.parameters.items[number - 1] : type_of_this(mono, method->owner);
        const char *name = number ? parameter_name(method, number) : "this";
        struct value_shape shape = shape_of(mono, type);
        bool is_first = number == !signature.has_this;
        bool precedes_result = number == 0 || shape.kind == SHAPE_REFERENCE;
        if (is_first && !precedes_result)
            assign_result(mono, &slots, signature.result);
        struct home home = assign_home(&slots, shape);
        if (is_first && precedes_result)
            assign_result(mono, &slots, signature.result);
        name = name ? name : arena_printf(mono->arena, "arg%zu", number);
        must_push(mono->arena, &out->args, fetch(mono, frame, name, type, home));
    }
}
