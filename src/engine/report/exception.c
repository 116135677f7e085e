// Reads a C++ exception by the Itanium ABI's layouts, which needs no debug info.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "engine/report/cause.h"
#include "engine/unwind/thread_local.h"

enum {
    TEXT_LIMIT = 2048,
    UNWIND_HEADER = 32, // the thrown object follows it
    STATIC_TLS_BYTES = 4096,
    RUNTIME_TLS_WORDS = 4,
    SEARCHED_FRAMES = 12,
    BASE_BUDGET = 64,
    SEARCHED_MEMBERS = 8,
};

static const uint64_t gnu_class = 0x474e5543432b2b00, clang_class = 0x434c4e47432b2b00;

// From the exception's type, its first field, to its unwind header.
static uint64_t header_offset(const struct space *space)
{
    return space->arch->word_size == 8 ? 80 : 48;
}

// Returns the address of the thrown object if `header` is an exception's unwind header, else 0.
static uint64_t object_behind(struct space *space, uint64_t header)
{
    uint64_t class, primary = 0;
    if (header % 8 || !memory_read_uint(&space->memory, header, 8, &class))
        return 0;
    if (class == gnu_class || class == clang_class)
        return header + UNWIND_HEADER;
    if (class == gnu_class + 1 || class == clang_class + 1) // rethrown from an exception_ptr
        space_read_word(space, header - header_offset(space) - (class == gnu_class + 1 ? 0 : 8),
                        &primary);
    return primary;
}

static uint64_t if_header(struct space *space, uint64_t header)
{
    return object_behind(space, header) ? header : 0;
}

// The runtime's thread-local record of the exception being handled is found by what it points at.
static uint64_t find_in_words(struct space *space, uint64_t from, int64_t step, uint64_t size)
{
    for (uint64_t i = 0; i < size / space->arch->word_size; i++, from += (uint64_t)step) {
        uint64_t value, header;
        if (!space_read_word(space, from, &value) || !value)
            continue;
        if ((header = if_header(space, value + header_offset(space))) ||
            (header = if_header(space, value + header_offset(space) + 16))) // libc++abi
            return header;
    }
    return 0;
}

static uint64_t find_in_thread_storage(struct space *space, const struct thread_state *thread)
{
    static const char *const runtimes[] = {"libstdc++.so", "libc++abi.so", NULL};
    int64_t word = space->arch->word_size;
    int64_t step = space->arch->link_register != NO_REGISTER ? word : -word;
    uint64_t pointer = thread->thread_pointer, block;
    uint64_t header = pointer ? find_in_words(space, pointer + step, step, STATIC_TLS_BYTES) : 0;
    vector_for_each (module, &space->modules) // one that came by dlopen has a block of its own
        if (!header && text_starts_with_any(path_base_name((*module)->path), runtimes) &&
            thread_local_address(space, thread, *module, 0, &block))
            header = find_in_words(space, block, word, RUNTIME_TLS_WORDS * word);
    return header;
}

// Where that record cannot be found, the throw may still have the exception in a register.
static uint64_t find_in_frames(struct space *space, const struct stack_frame *frame)
{
    static const char *const throwers[] = {
        "__cxa_throw",          "__cxa_rethrow",  "std::rethrow_exception",
        "__gxx_personality_v0", "_Unwind_Resume", NULL};
    for (int depth = 0; frame && depth < SEARCHED_FRAMES; depth++, frame = frame->caller) {
        uint64_t value, header;
        for (unsigned i = 0; i < MAX_REGISTERS; i++)
            if (text_is_one_of(stack_frame_function(frame), throwers) &&
                space->arch->callee_saved >> i & 1 &&
                registers_get(&frame->frame.registers, i, &value) &&
                (header = if_header(space, value)))
                return header;
    }
    return 0;
}

static const char *string_behind(struct space *space, uint64_t pointer_at)
{
    uint64_t address;
    return space_read_word(space, pointer_at, &address)
               ? memory_read_string(&space->memory, space->arena, address, TEXT_LIMIT)
               : NULL;
}

static const char *mangled_name(struct space *space, uint64_t type)
{
    return string_behind(space, type + space->arch->word_size);
}

// Moves *object, which is of this type, to its base class std::exception.
static bool find_exception_base(struct space *space, uint64_t type, uint64_t *object, int *budget)
{
    uint64_t word = space->arch->word_size, table, own_type, base, count, placement;
    if (text_equal(mangled_name(space, type), "St9exception"))
        return true;
    if (--*budget < 0 || !space_read_word(space, type, &table) ||
        !space_read_word(space, table - word, &own_type))
        return false;
    const char *shape = mangled_name(space, own_type);
    if (text_contains(shape, "__si_class_type_info"))
        return space_read_word(space, type + 2 * word, &base) &&
               find_exception_base(space, base, object, budget);
    if (!text_contains(shape, "__vmi_class_type_info") ||
        !memory_read_uint(&space->memory, type + 2 * word + 4, 4, &count))
        return false;
    for (uint64_t i = 0, at = type + 2 * word + 8; i<count && * budget> 0; i++, at += 2 * word) {
        if (!space_read_word(space, at, &base) || !space_read_word(space, at + word, &placement))
            return false;
        // A virtual base's offset stands in the object's table, at the place given.
        uint64_t offset = (uint64_t)(sign_extend(placement, word) >> 8);
        if (placement & 1 && !(space_read_word(space, *object, &table) &&
                               space_read_word(space, table + offset, &offset)))
            return false;
        uint64_t part = zero_extend(*object + offset, word);
        if (find_exception_base(space, base, &part, budget)) {
            *object = part;
            return true;
        }
    }
    return false;
}

// Nothing from a target is run, but most what() functions only return a member or a constant.
static const char *read_x86_64_what(struct space *space, uint64_t object, uint64_t function)
{
    uint8_t code[32];
    struct bytes bytes = {code, space->memory.read(&space->memory, function, code, sizeof code)};
    static const char landing_pad[] = "\xf3\x0f\x1e\xfa";
    static const char unoptimised[] =
        "\x55\x48\x89\xe5\x48\x89\x7d\xf8"; // keeps `this` on the stack
    struct cursor c = cursor_over(bytes);
    if (cursor_left(&c) >= 4 && memcmp(c.pos, landing_pad, 4) == 0)
        cursor_take(&c, 4);
    if (cursor_left(&c) >= 8 && memcmp(c.pos, unoptimised, 8) == 0)
        cursor_take(&c, 8);
    uint64_t opcode = cursor_uint(&c, 3);
    bool loads_member = opcode == 0x478b48, takes_constant = opcode == 0x058d48;
    uint64_t operand = (uint64_t)cursor_int(&c, loads_member ? 1 : 4);
    uint64_t next = function + (uint64_t)(c.pos - code);
    uint8_t last = cursor_u8(&c);
    if ((last == 0x5d ? cursor_u8(&c) : last) != 0xc3)
        return NULL;
    if (takes_constant)
        return memory_read_string(&space->memory, space->arena, next + operand, TEXT_LIMIT);
    return loads_member ? string_behind(space, object + operand) : NULL;
}

static const char *read_what(struct space *space, uint64_t object, uint64_t type)
{
    static const char *const standard[] = {"std::runtime_error::what", "std::logic_error::what",
                                           NULL};
    uint64_t word = space->arch->word_size, table, function;
    if (!find_exception_base(space, type, &object, &(int){BASE_BUDGET}) ||
        !space_read_word(space, object, &table) ||
        !space_read_word(space, table + 2 * word, &function))
        return NULL;
    struct module *module = space_module_at(space, function);
    struct symbol symbol;
    if (module && module_symbol_at(module, function, &symbol) &&
        text_is_one_of(name_of_symbol(space->arena, symbol.name), standard))
        return string_behind(space, object + word);
    return space->arch == &arch_x86_64 ? read_x86_64_what(space, object, function) : NULL;
}

static const char *read_message(struct space *space, uint64_t object, uint64_t type)
{
    const char *name = mangled_name(space, type);
    uint64_t number;
    if (text_equal(name, "i") && memory_read_uint(&space->memory, object, 4, &number))
        return arena_printf(space->arena, "%ld", sign_extend(number, 4));
    if (text_equal(name, "PKc") || text_equal(name, "Pc") ||
        text_starts_with(name, "NSt7__cxx1112basic_stringIc"))
        return string_behind(space, object);
    return read_what(space, object, type);
}

// The first std::string in an object, known by its shape: a pointer, a length, and then either the
// text itself or a capacity.
static const char *first_string_member(struct space *space, uint64_t object)
{
    uint64_t word = space->arch->word_size, pointer, length, capacity;
    for (uint64_t at = object; at < object + SEARCHED_MEMBERS * word; at += word) {
        if (!space_read_word(space, at, &pointer) || !space_read_word(space, at + word, &length) ||
            !space_read_word(space, at + 2 * word, &capacity))
            break;
        bool has_shape = length && (pointer == at + 2 * word ||
                                    (length > 15 && capacity >= length && capacity < 4 * length));
        const char *text = has_shape ? string_behind(space, at) : NULL;
        if (text && strlen(text) == min_u64(length, TEXT_LIMIT))
            return text;
    }
    return NULL;
}

bool exception_find_current(struct analysis *analysis, struct cxx_exception *out)
{
    struct space *space = analysis->space;
    out->header = find_in_thread_storage(space, analysis->stacks[0].thread)
                      ?: find_in_frames(space, analysis_fault_frame(analysis));
    out->object = object_behind(space, out->header);
    return out->object &&
           space_read_word(space, exception_first_header(out->object) - header_offset(space),
                           &out->type);
}

uint64_t exception_first_header(uint64_t object)
{
    return object - UNWIND_HEADER;
}

// The second of the unwinder's own words notes the handler. They follow the class and a function.
bool exception_was_caught(struct space *space, uint64_t header)
{
    uint64_t sp;
    return space_read_word(space, header + 8 + 2ULL * space->arch->word_size, &sp) && sp;
}

// Its count of handlers follows five pointers, and is left as it is when the last one ends.
bool exception_is_in_flight(struct space *space, uint64_t header)
{
    uint64_t class, handlers,
        count_at = header - header_offset(space) + 5ULL * space->arch->word_size;
    return memory_read_uint(&space->memory, header, 8, &class) && class == gnu_class &&
           memory_read_uint(&space->memory, count_at, 4, &handlers) && handlers == 0;
}

const struct message *cause_current_exception(struct analysis *analysis)
{
    struct space *space = analysis->space;
    struct cxx_exception exception;
    if (!exception_find_current(analysis, &exception))
        return NULL;
    uint64_t object = exception.object, type = exception.type;
    const char *name = mangled_name(space, type);
    if (!name)
        return NULL;
    name = name_of_mangled_type(space->arena, name);
    const char *message = read_message(space, object, type);
    const char *member = message ? NULL : first_string_member(space, object);
    if (!message && !member && find_exception_base(space, type, &object, &(int){BASE_BUDGET}))
        ADD_GAP(analysis, "exception-what-unknown",
                "the what() of {type:name} is not known: it would have to be run", name);
    if (text_equal(message, name)) // as that of std::bad_alloc is
        message = NULL;
    return MESSAGE(analysis->arena, "uncaught-exception",
                   "{type:name}{?: {what:text}}{?, which holds the text \"{member:text}\"}", name,
                   message, member);
}
