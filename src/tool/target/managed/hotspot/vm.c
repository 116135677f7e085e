#include "tool/target/managed/hotspot/vm.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/managed/runtime.h"

enum { ENTRY_LIMIT = 20000, NAME_SIZE = 128, FIRST_WITHOUT_ZERO_BYTES = 20 };

struct vm_tables {
    struct vm *vm;
    struct module *libjvm;
    struct peek peek;
};

static uint64_t exported(struct vm_tables *t, const char *name)
{
    char symbol[NAME_SIZE];
    buffer_printf(symbol, sizeof symbol, "gHotSpotVM%s", name);
    return peek_word(&t->peek, runtime_symbol(t->libjvm, symbol));
}

static uint64_t hash_name_at(struct vm_tables *t, uint64_t hash, uint64_t pointer)
{
    char name[NAME_SIZE];
    struct memory *memory = &t->vm->space->memory;
    size_t size = memory->read(memory, peek_word(&t->peek, pointer), name, sizeof name);
    return hash_bytes(hash, name, strnlen(name, size));
}

static void define(struct vm_tables *t, uint64_t hash, uint64_t value)
{
    struct arena *arena = t->vm->space->arena;
    uint64_t *kept = must(arena_copy(arena, &value, sizeof value));
    must(map_put(arena, &t->vm->values, hash, kept));
}

static void read_fields(struct vm_tables *t)
{
    struct peek *p = &t->peek;
    uint64_t entry = exported(t, "Structs"), stride = exported(t, "StructEntryArrayStride");
    uint64_t type = exported(t, "StructEntryTypeNameOffset");
    uint64_t field = exported(t, "StructEntryFieldNameOffset");
    uint64_t is_static = exported(t, "StructEntryIsStaticOffset");
    uint64_t offset = exported(t, "StructEntryOffsetOffset");
    uint64_t address = exported(t, "StructEntryAddressOffset");
    for (int i = 0; i < ENTRY_LIMIT && peek_word(p, entry + type); i++, entry += stride) {
        uint64_t hash = hash_bytes(hash_name_at(t, HASH_START, entry + type), "::", 2);
        define(t, hash_name_at(t, hash, entry + field),
               peek_word(p, entry + (peek_uint(p, entry + is_static, 4) ? address : offset)));
    }
}

static void read_numbers(struct vm_tables *t, const char *const exports[4], unsigned size)
{
    uint64_t entry = exported(t, exports[0]), stride = exported(t, exports[1]);
    uint64_t name = exported(t, exports[2]), value = exported(t, exports[3]);
    for (int i = 0; i < ENTRY_LIMIT && peek_word(&t->peek, entry + name); i++, entry += stride)
        define(t, hash_name_at(t, HASH_START, entry + name),
               (uint64_t)peek_int(&t->peek, entry + value, size));
}

bool vm_open(struct vm *vm, struct space *space, struct module *libjvm)
{
    static const char *const sizes[] = {"Types", "TypeEntryArrayStride", "TypeEntryTypeNameOffset",
                                        "TypeEntrySizeOffset"};
    static const char *const constants[] = {"IntConstants", "IntConstantEntryArrayStride",
                                            "IntConstantEntryNameOffset",
                                            "IntConstantEntryValueOffset"};
    *vm = (struct vm){.space = space};
    struct vm_tables t = {.vm = vm, .libjvm = libjvm, .peek = {.space = space}};
    read_fields(&t);
    read_numbers(&t, sizes, 8);
    read_numbers(&t, constants, 4);
    vm->version = (unsigned)vm_field(&t.peek, vm, 0, "Abstract_VM_Version::_vm_major_version", 4);
    return !t.peek.failed;
}

static const uint64_t *look_up(const struct vm *vm, const char *names)
{
    for (;;) {
        size_t length = strcspn(names, "|");
        const uint64_t *value = map_get(&vm->values, hash_bytes(HASH_START, names, length));
        if (value || !names[length])
            return value;
        names += length + 1;
    }
}

bool vm_has(const struct vm *vm, const char *name)
{
    return look_up(vm, name) != NULL;
}

uint64_t vm_value(struct peek *p, const struct vm *vm, const char *name)
{
    const uint64_t *value = look_up(vm, name);
    peek_expect(p, value != NULL);
    return value ? *value : 0;
}

// Pack200's UNSIGNED5: up to five bytes, of which the last is below 192.
uint32_t vm_take_number(struct peek *p, const struct vm *vm, uint64_t *stream)
{
    uint32_t excess = vm->version >= FIRST_WITHOUT_ZERO_BYTES, sum = 0;
    for (unsigned i = 0, byte = 192; i < 5 && byte >= 192; i++) {
        byte = (unsigned)peek_uint(p, (*stream)++, 1);
        sum += (byte - excess) << 6 * i;
    }
    return sum;
}
