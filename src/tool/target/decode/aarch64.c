#include "tool/target/decode/aarch64.h"

#include "engine/base/text.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_WORDS = 10, WORD_SIZE = 8 };

// A register, a number, or the name of a shift or a condition.
struct aarch64_operand {
    const char *text;
    bool is_number;
    uint8_t number; // of a general register; else NO_REGISTER
    unsigned size;  // of a register, or of as much of a vector as is named; else 0
    uint64_t value;
};

struct operands {
    struct aarch64_operand items[MAX_WORDS];
    size_t count;
    size_t address_start, address_end; // those in brackets; both 0 if there are none
    bool writes_back;
};

static uint64_t bit_of(const struct aarch64_operand *operand)
{
    return operand->number == NO_REGISTER ? 0 : UINT64_C(1) << operand->number;
}

static bool is_zero_register(const struct aarch64_operand *operand)
{
    return text_equal(operand->text, "xzr") || text_equal(operand->text, "wzr");
}

static unsigned size_of_letter(char letter)
{
    static const char letters[] = "bhsdq";
    const char *found = letter ? strchr(letters, letter) : NULL;
    return found ? 1U << (found - letters) : letter == 'w' ? 4 : letter == 'x' ? WORD_SIZE : 0;
}

static struct aarch64_operand read_operand(const char *text)
{
    struct aarch64_operand out = {.text = text, .number = NO_REGISTER};
    char *rest;
    if (text[0] == '#' || isdigit((unsigned char)text[0])) {
        out.is_number = true;
        out.value = strtoull(text + (text[0] == '#'), NULL, 0);
    } else if (text_equal(text, "sp") || text_equal(text, "wsp")) {
        out.number = arch_aarch64.sp;
        out.size = text[0] == 'w' ? 4 : WORD_SIZE;
    } else if (text_equal(text, "fp") || text_equal(text, "lr")) {
        out.number = text[0] == 'f' ? arch_aarch64.fp : arch_aarch64.link_register;
        out.size = WORD_SIZE;
    } else if (is_zero_register(&out)) {
        out.size = size_of_letter(text[0]);
    } else if (isdigit((unsigned char)text[1])) {
        unsigned long number = strtoul(text + 1, &rest, 10);
        out.size = size_of_letter(text[0]);
        if ((text[0] == 'x' || text[0] == 'w') && number < arch_aarch64.sp)
            out.number = (uint8_t)number;
        if (text[0] == 'v' && rest[0] == '.') { // as in v0.16b, or v0.s for one lane
            unsigned lanes = (unsigned)strtoul(rest + 1, &rest, 10);
            out.size = (lanes ?: 1) * size_of_letter(rest[0]);
        }
    }
    return out;
}

// Cuts the text into words. A lane's number, as in {v0.s}[1], is dropped.
static bool read_operands(char *text, struct operands *out)
{
    *out = (struct operands){.writes_back = strchr(text, '!') != NULL};
    for (char *at = text; *at;) {
        size_t length = strcspn(at, " ,[]{}!");
        char mark = at[length];
        bool is_lane = out->address_start == out->count && isdigit((unsigned char)*at);
        at[length] = '\0';
        if (length && out->count == MAX_WORDS)
            return false;
        if (is_lane && mark == ']')
            out->address_start = 0;
        else if (length)
            out->items[out->count++] = read_operand(at);
        if (mark == '[')
            out->address_start = out->count;
        else if (mark == ']' && !is_lane)
            out->address_end = out->count;
        at += length + (mark != '\0');
    }
    return true;
}

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && !text_starts_with(text, *starts))
        starts++;
    return *starts != NULL;
}

// As in [x1], [x1, #8], [x1, x2] and [x1, w2, sxtw #3].
static struct access read_address(const struct aarch64_operand *words, size_t count)
{
    struct access out = {.base = words[0].number, .index = NO_REGISTER, .scale = 1};
    if (count > 1 && words[1].is_number)
        out.displacement = words[1].value;
    else if (count > 1)
        out.index = words[1].number;
    if (count > 2 && words[1].size == 4)
        out.index_form = words[2].text[0] == 's' ? INDEX_SIGNED_32 : INDEX_UNSIGNED_32;
    if (count > 3)
        out.scale = (uint8_t)(1U << (words[3].value & 7));
    return out;
}

// How many bytes go to or from one register.
static unsigned transfer_size(const char *name, const struct aarch64_operand *data)
{
    if (data->text[0] == 'v') // ld1r and its like load one lane, and copy it to the others
        return text_ends_with(name, "r") ? size_of_letter(data->text[strlen(data->text) - 1])
                                         : data->size;
    return !data->size                  ? 0
           : text_ends_with(name, "sw") ? 4
           : text_ends_with(name, "b")  ? 1
           : text_ends_with(name, "h")  ? 2
                                        : data->size;
}

static bool interpret_transfer(const char *name, const struct operands *all,
                               struct instruction *out)
{
    static const char *const arithmetic[] = {"add", "clr", "eor", "set", "sma",
                                             "smi", "uma", "umi", NULL};
    static const char *const exclusive[] = {"stx", "stlx", NULL};
    // Those of signed pointers, memory tags, guarded stacks and devices.
    static const char *const unusual[] = {"ldra", "ldg",  "stg",  "stz",
                                          "st2g", "ld64", "st64", NULL};
    const struct aarch64_operand *items = all->items;
    bool loads = text_starts_with(name, "ld"), stores = text_starts_with(name, "st");
    bool compares = text_starts_with(name, "cas"), swaps = text_starts_with(name, "swp");
    bool is_literal = !all->address_end;
    size_t data_end = is_literal ? 1 : all->address_start;
    if (!(loads || stores || compares || swaps) || starts_with_any(name, unusual) ||
        data_end == 0 || data_end >= all->count)
        return false;
    struct access access =
        is_literal ? (struct access){NO_REGISTER, NO_REGISTER, .displacement = items[1].value}
                   : read_address(items + data_end, all->address_end - data_end);
    bool updates = compares || swaps || starts_with_any(name + 2, arithmetic);
    bool has_status = starts_with_any(name, exclusive);
    // An update names the registers that it takes, and then as many that it gives or stores.
    size_t half = updates && !stores ? data_end / 2 : data_end;
    for (size_t i = 0; i < data_end; i++) {
        bool is_written = has_status ? i == 0 : compares ? i < half : updates ? i >= half : loads;
        out->written |= is_written ? bit_of(&items[i]) : 0;
        out->read |= !is_written || compares ? bit_of(&items[i]) : 0;
        if (!transfer_size(name, &items[i]))
            return false;
        access.size += i < half && (i || !has_status) ? transfer_size(name, &items[i]) : 0;
    }
    access.reads = loads || updates;
    access.writes = stores || updates;
    out->accesses[out->access_count++] = access;
    if (!is_literal && (all->writes_back || all->address_end < all->count)) {
        out->written |= bit_of(&items[data_end]);
    } else if (!access.writes && data_end == 1 && out->written && access.size == WORD_SIZE) {
        out->does = DOES_COPY;
        out->destination = items[0].number;
    }
    return true;
}

static bool interpret_branch(const char *name, const struct operands *all, struct instruction *out)
{
    static const char *const branches[] = {"b.", "bc.", "cb", "tbz", "tbnz", NULL};
    static const char *const jumps[] = {"b", "br", "braa", "brab", "braaz", "brabz", NULL};
    if (starts_with_any(name, branches))
        out->does = DOES_BRANCH;
    else if (text_is_one_of(name, jumps))
        out->does = DOES_JUMP;
    else if (text_equal(name, "bl") || text_starts_with(name, "blr"))
        out->does = DOES_CALL;
    else if (text_starts_with(name, "ret"))
        out->does = DOES_RETURN;
    else
        return false;
    if (out->does == DOES_CALL)
        out->written = UINT64_C(1) << arch_aarch64.link_register;
    if (all->count && all->items[0].size) {
        out->source = all->items[0].number;
        out->source_size = (uint8_t)all->items[0].size;
        out->read = bit_of(&all->items[0]);
    }
    if (all->count && all->items[all->count - 1].is_number)
        out->target = all->items[all->count - 1].value;
    return true;
}

// The number at items[at], after any shift that follows it.
static uint64_t shifted(const struct operands *all, size_t at)
{
    return all->items[at].value << (at + 2 < all->count ? all->items[at + 2].value & 63 : 0);
}

static void classify_result(const char *name, const struct operands *all, struct instruction *out)
{
    static const char *const setters[] = {"mov", "movz", "movn", "adr", "adrp", NULL};
    static const char *const sums[] = {"add", "adds", "sub", "subs", NULL};
    const struct aarch64_operand *to = &all->items[0], *from = &all->items[1];
    bool ends_with_number = all->count > 2 && all->items[2].is_number;
    if (text_is_one_of(name, setters) && (from->is_number || is_zero_register(from))) {
        out->does = DOES_SET;
        out->constant =
            zero_extend(text_equal(name, "movn") ? ~shifted(all, 1) : shifted(all, 1), to->size);
    } else if (text_equal(name, "orr") && is_zero_register(from) && ends_with_number) {
        out->does = DOES_SET;
        out->constant = zero_extend(all->items[2].value, to->size);
    } else if (to->size == WORD_SIZE && from->number != NO_REGISTER &&
               (text_equal(name, "mov") || (text_is_one_of(name, sums) && ends_with_number))) {
        out->does = name[0] == 'm' ? DOES_COPY : DOES_ADD;
        out->constant = name[0] == 'm' ? 0 : name[0] == 'a' ? shifted(all, 2) : -shifted(all, 2);
        out->destination = to->number;
        out->source = from->number;
        out->source_size = WORD_SIZE;
    }
}

// GCC's number, Clang's, and those of Clang's checks; the rest are breakpoints.
static bool is_compilers_trap(uint64_t number)
{
    return number == 1000 || number == 1 || number >> 8 == 0x55;
}

static void interpret_operation(const char *name, const struct operands *all,
                                struct instruction *out)
{
    static const char *const tests[] = {"cmp", "cmn", "tst", "ccm", NULL};
    static const char *const partial[] = {"movk", "bf", "pac", "aut", "xpac", NULL};
    bool has_result = all->count && !starts_with_any(name, tests);
    for (size_t i = has_result && !starts_with_any(name, partial); i < all->count; i++)
        out->read |= bit_of(&all->items[i]);
    out->written = text_equal(name, "svc") ? 1 : has_result ? bit_of(&all->items[0]) : 0;
    if (text_equal(name, "brk") && all->count && is_compilers_trap(all->items[0].value))
        out->does = DOES_TRAP;
    else if (out->written && all->count > 1)
        classify_result(name, all, out);
}

bool aarch64_interpret(const struct disassembly *assembly, struct instruction *out)
{
    struct disassembly copy = *assembly;
    struct operands all;
    const char *name = assembly->mnemonic;
    *out = (struct instruction){
        .length = AARCH64_INSTRUCTION_SIZE, .destination = NO_REGISTER, .source = NO_REGISTER};
    if (!read_operands(copy.operands, &all))
        return false;
    if (text_starts_with(name, "prf")) // a prefetch cannot fault
        return true;
    if (text_equal(name, "dc")) // how much it touches depends on the processor
        return false;
    if (all.address_end || text_starts_with(name, "ldr"))
        return interpret_transfer(name, &all, out);
    if (!interpret_branch(name, &all, out))
        interpret_operation(name, &all, out);
    return true;
}
