#include "tool/target/managed/mono/accessor.h"

#include "tool/target/managed/mono/moves.h"

// Made-up addresses, below any that a module has.
enum { ARGUMENT = 0x1000, ARGUMENT_SIZE = 0x1000, STACK = 0x4000, STACK_SIZE = 256 };
enum { STEP_LIMIT = 24 };

struct accessor_machine {
    unsigned word_size;
    uint64_t registers[X86_REGISTERS];
    uint64_t stack[STACK_SIZE]; // a word for each byte's address
};

// Off the stack, every word holds its own address. So what is returned tells where it came from.
static uint64_t load(const struct accessor_machine *m, uint64_t address)
{
    return address - STACK < STACK_SIZE ? m->stack[address - STACK] : address;
}

static bool store(struct accessor_machine *m, uint64_t address, uint64_t value)
{
    if (address - STACK >= STACK_SIZE)
        return false;
    m->stack[address - STACK] = value;
    return true;
}

static bool push(struct accessor_machine *m, uint64_t value)
{
    return store(m, m->registers[X86_SP] -= m->word_size, value);
}

static uint64_t pop(struct accessor_machine *m)
{
    m->registers[X86_SP] += m->word_size;
    return load(m, m->registers[X86_SP] - m->word_size);
}

static bool execute(struct accessor_machine *m, struct mono_move move, uint64_t *pc)
{
    uint64_t base = move.base == NO_REGISTER ? 0 : m->registers[move.base];
    uint64_t address = zero_extend(base + move.offset, m->word_size), next = *pc + move.length;
    *pc = next;
    switch (move.kind) {
    case MOVE_COPY:
    case MOVE_ADDRESS:
        m->registers[move.reg] = address;
        return true;
    case MOVE_LOAD:
        m->registers[move.reg] = load(m, address);
        return true;
    case MOVE_STORE:
        return store(m, address, m->registers[move.reg]);
    case MOVE_PUSH:
        return push(m, m->registers[move.reg]);
    case MOVE_POP:
        m->registers[move.reg] = pop(m);
        return true;
    case MOVE_CALL: // as i386 code does to learn its own address
        *pc = zero_extend(move.offset, m->word_size);
        return push(m, next);
    case MOVE_RETURN:
        *pc = pop(m);
        return true;
    default:
        return move.kind == MOVE_NOTHING;
    }
}

static uint64_t result_of(struct space *space, struct module *module, const char *function)
{
    struct symbol symbol = {module_own_symbol(module, SHT_DYNSYM, function)};
    if (!symbol.address && !module_symbol_named(module, function, &symbol))
        return 0;
    struct accessor_machine m = {space->arch->word_size,
                                 .registers = {[X86_SP] = STACK + STACK_SIZE, [X86_DI] = ARGUMENT}};
    push(&m, ARGUMENT);
    push(&m, 0);
    uint64_t pc = symbol.address;
    for (unsigned steps = 0; pc; steps++) {
        uint8_t code[16];
        struct bytes bytes = {code, space->memory.read(&space->memory, pc, code, sizeof code)};
        if (steps == STEP_LIMIT || !execute(&m, move_decode(bytes, pc, m.word_size), &pc))
            return 0;
    }
    return m.registers[X86_AX];
}

void accessor_field(struct space *space, struct module *module, const char *function,
                    unsigned *offset)
{
    uint64_t result = result_of(space, module, function);
    if (result - ARGUMENT < ARGUMENT_SIZE)
        *offset = result - ARGUMENT;
}

uint64_t accessor_variable(struct space *space, struct module *module, const char *function)
{
    uint64_t result = result_of(space, module, function);
    return result >= module->start && result < module->end ? result : 0;
}
