#include "tool/target/managed/hotspot/method.h"

#include "engine/base/writer.h"

enum { LINE_ENTRY_LIMIT = 1 << 16, LONG_ENTRY = 0xff };

static char *symbol_text(struct peek *p, const struct vm *vm, uint64_t symbol)
{
    uint64_t length = vm_field(p, vm, symbol, "Symbol::_length", 2);
    struct bytes text =
        peek_bytes(p, vm->space->arena, symbol + vm_value(p, vm, "Symbol::_body"), length);
    // Modified UTF-8 has no zero bytes.
    return peek_expect(p, text.size && !memchr(text.data, 0, text.size)) ? (char *)text.data : NULL;
}

static char *pool_text(struct peek *p, const struct vm *vm, uint64_t pool, uint64_t index)
{
    peek_expect(p, index < vm_field(p, vm, pool, "ConstantPool::_length", 4));
    return symbol_text(p, vm, peek_word(p, pool + vm_value(p, vm, "ConstantPool") + 8 * index));
}

static const char *source_file(const struct vm *vm, uint64_t pool, uint64_t class)
{
    static const char in_pool[] = "ConstantPool::_source_file_name_index";
    struct peek p = {.space = vm->space};
    uint64_t index = vm_has(vm, in_pool)
                         ? vm_field(&p, vm, pool, in_pool, 2)
                         : vm_field(&p, vm, class, "InstanceKlass::_source_file_name_index", 2);
    return index ? pool_text(&p, vm, pool, index) : NULL;
}

static int64_t take_signed(struct peek *p, const struct vm *vm, uint64_t *stream)
{
    uint32_t folded = vm_take_number(p, vm, stream);
    return (int64_t)(folded >> 1) ^ -(int64_t)(folded & 1);
}

// The table follows the bytecode, and is in no particular order.
static unsigned line_of(const struct vm *vm, uint64_t constants, int64_t wanted)
{
    struct peek p = {.space = vm->space};
    uint64_t flags =
        vm_field(&p, vm, constants, "ConstMethod::_flags|ConstMethod::_flags._flags", 2);
    uint64_t has_lines = vm_value(
        &p, vm, "ConstMethod::_has_linenumber_table|ConstMethodFlags::_misc_has_linenumber_table");
    uint64_t code_size = vm_field(&p, vm, constants, "ConstMethod::_code_size", 2);
    uint64_t stream = constants + vm_value(&p, vm, "ConstMethod") + code_size;
    if (!(flags & has_lines) || (uint64_t)wanted >= code_size)
        return 0;
    int64_t index = 0, line = 0, best_index = 0, best_line = 0;
    for (int i = 0, head; i < LINE_ENTRY_LIMIT && (head = (int)peek_uint(&p, stream++, 1)); i++) {
        index += head == LONG_ENTRY ? take_signed(&p, vm, &stream) : head >> 3;
        line += head == LONG_ENTRY ? take_signed(&p, vm, &stream) : head & 7;
        if (index <= wanted && index >= best_index) {
            best_index = index;
            best_line = line;
        }
        if (index == wanted)
            break;
    }
    return p.failed ? 0 : (uint16_t)best_line;
}

struct source_frame method_call(const struct vm *vm, uint64_t method, int64_t bytecode_index)
{
    struct peek p = {.space = vm->space};
    uint64_t constants = vm_pointer(&p, vm, method, "Method::_constMethod");
    uint64_t pool = vm_pointer(&p, vm, constants, "ConstMethod::_constants");
    uint64_t class = vm_pointer(&p, vm, pool, "ConstantPool::_pool_holder");
    uint64_t current_pool = vm_pointer(&p, vm, class, "InstanceKlass::_constants");
    peek_expect(&p, vm_pointer(&p, vm, current_pool, "ConstantPool::_pool_holder") == class);
    char *class_name = symbol_text(&p, vm, vm_pointer(&p, vm, class, "Klass::_name"));
    const char *name =
        pool_text(&p, vm, pool, vm_field(&p, vm, constants, "ConstMethod::_name_index", 2));
    if (!class_name || !name)
        return (struct source_frame){.runtime = "jvm"};
    char *address = strstr(class_name, "+0x"); // of a lambda's class, and new with each run
    if (address)
        *address = '\0';
    for (char *slash = class_name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return (struct source_frame){
        .function = arena_printf(vm->space->arena, "%s.%s", class_name, name),
        .runtime = "jvm",
        .file = source_file(vm, pool, class),
        .line = line_of(vm, constants, bytecode_index),
    };
}

int64_t method_bytecode_index(const struct vm *vm, uint64_t method, uint64_t address)
{
    struct peek p = {.space = vm->space};
    uint64_t constants = vm_pointer(&p, vm, method, "Method::_constMethod");
    uint64_t index = address - constants - vm_value(&p, vm, "ConstMethod");
    return index < vm_field(&p, vm, constants, "ConstMethod::_code_size", 2) ? (int64_t)index
                                                                             : NO_BYTECODE;
}
