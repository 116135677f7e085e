#include "tool/target/managed/v8/heap.h"

#include "tool/support/encoding.h"
#include "tool/support/must.h"
#include "tool/target/managed/runtime.h"

#define V8_VERSION(major, minor) ((major)*100 + (minor))

enum { OLDEST_KNOWN = V8_VERSION(10, 0), NEWEST_KNOWN = V8_VERSION(14, 6) };
enum { NAME_LIMIT = 4096, PIECE_LIMIT = 1 << 16 };
enum { UNCACHED_EXTERNAL = 16 }; // in a string's type
enum { UNUSED = -2 };

struct constant {
    size_t field;
    const char *symbols; // the names that it has had, with spaces between
    int64_t unpublished; // its value in the versions that lack them all; 0 if none does
};

#define FIELD(name) offsetof(struct v8_layout, name)
static const struct constant constants[] = {
    {FIELD(map_type), "class_Map__instance_type__uint16_t", 0},
    {FIELD(first_nonstring), "FirstNonstringType", 0},
    {FIELD(type_map), "type_Map__MAP_TYPE", 0},
    {FIELD(type_function), "type_JSFunction__JS_FUNCTION_TYPE", 0},
    {FIELD(type_shared), "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", 0},
    {FIELD(type_scope), "type_ScopeInfo__SCOPE_INFO_TYPE", 0},
    {FIELD(type_script), "type_Script__SCRIPT_TYPE", 0},
    {FIELD(type_debug_info), "type_DebugInfo__DEBUG_INFO_TYPE", 0},
    {FIELD(type_bytecode), "type_BytecodeArray__BYTECODE_ARRAY_TYPE", 0},
    {FIELD(type_bytes), "type_ByteArray__BYTE_ARRAY_TYPE", 0},
    {FIELD(type_trusted_bytes), "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", UNUSED},
    {FIELD(type_code), "type_Code__CODE_TYPE", 0},
    {FIELD(type_instructions), "type_InstructionStream__INSTRUCTION_STREAM_TYPE", UNUSED},
    {FIELD(representation_mask), "StringRepresentationMask", 0},
    {FIELD(one_byte_tag), "OneByteStringTag", 0},
    {FIELD(sequential_tag), "SeqStringTag", 0},
    {FIELD(cons_tag), "ConsStringTag", 0},
    {FIELD(external_tag), "ExternalStringTag", 0},
    {FIELD(sliced_tag), "SlicedStringTag", 0},
    {FIELD(thin_tag), "ThinStringTag", 0},
    {FIELD(string_length), "class_String__length__int32_t", 0},
    {FIELD(string_characters), "class_SeqOneByteString__chars__char", 0},
    {FIELD(cons_first), "class_ConsString__first__String", 0},
    {FIELD(cons_second), "class_ConsString__second__String", 0},
    {FIELD(external_resource), "class_ExternalString__resource__Object", 0},
    {FIELD(sliced_parent), "class_SlicedString__parent__String", 0},
    {FIELD(sliced_offset), "class_SlicedString__offset__SMI", 0},
    {FIELD(thin_actual), "class_ThinString__actual__String", 0},
    {FIELD(array_length), "class_FixedArrayBase__length__SMI", 0},
    {FIELD(array_items), "class_FixedArray__data__uintptr_t", 0},
    {FIELD(bytecode_data), "class_BytecodeArray__data__uintptr_t", 0},
    {FIELD(function_shared), "class_JSFunction__shared__SharedFunctionInfo", 0},
    {FIELD(shared_name),
     "class_SharedFunctionInfo__name_or_scope_info__Object "
     "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_ "
     "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_",
     0},
    {FIELD(wrapped_shared),
     "class_SharedFunctionInfoWrapper__shared_info__Tagged_SharedFunctionInfo_", UNUSED},
    {FIELD(shared_script),
     "class_SharedFunctionInfo__script_or_debug_info__HeapObject "
     "class_SharedFunctionInfo__script__Tagged_HeapObject_",
     0},
    {FIELD(script_name), "class_Script__name__Object", 0},
    {FIELD(script_source), "class_Script__source__Object", 0},
    {FIELD(scope_local_count), "scopeinfo_idx_ncontextlocals", 0},
    {FIELD(scope_locals), "scopeinfo_idx_first_vars", 0},
    {FIELD(code_instructions),
     "class_InstructionStream__instruction_start__uintptr_t "
     "class_Code__instruction_start__uintptr_t",
     0},
    {FIELD(inlined_count), "DeoptimizationDataInlinedFunctionCountIndex", 1},
    {FIELD(inlined_literals), "DeoptimizationDataLiteralArrayIndex", 2},
    {FIELD(inlined_into),
     "DeoptimizationDataSharedFunctionInfoIndex "
     "DeoptimizationDataWrappedSharedFunctionInfoIndex",
     6},
    {FIELD(inlined_positions), "DeoptimizationDataInliningPositionsIndex", 7},
    {FIELD(frame_function), "off_fp_function", 0},
    {FIELD(frame_marker), "off_fp_context", 0},
    {FIELD(frame_bytecode), "off_fp_bytecode_array", 0},
    {FIELD(frame_offset), "off_fp_bytecode_offset", 0},
    {FIELD(wasm_frame), "frametype_WasmFrame", UNUSED},
};

// Takes the first of the names that is exported.
static bool read_exported(const struct v8_heap *heap, const char *prefix, const char *names,
                          int64_t *out)
{
    for (size_t length; *(names += strspn(names, " ")); names += length) {
        char symbol[128];
        length = strcspn(names, " ");
        buffer_printf(symbol, sizeof symbol, "%s%.*s", prefix, (int)length, names);
        struct peek p = {.space = heap->space};
        int64_t value = peek_int(&p, runtime_symbol(heap->module, symbol), 4);
        if (!p.failed) {
            *out = value;
            return true;
        }
    }
    return false;
}

static bool read_layout(struct v8_heap *heap, int64_t version)
{
    struct v8_layout *layout = &heap->layout;
    for (const struct constant *c = constants; c < constants + COUNT(constants); c++) {
        int64_t *field = (int64_t *)layout + c->field / sizeof *field;
        *field = c->unpublished;
        if (!read_exported(heap, "v8dbg_", c->symbols, field) && !c->unpublished)
            return false;
    }
    // Not published, or wrongly. What is read through them has its type checked.
    layout->code_deoptimization = version < V8_VERSION(12, 0) ? 16 : 8;
    layout->code_positions = layout->code_deoptimization + 8;
    layout->bytecode_positions = version < V8_VERSION(12, 0) ? 32 : 24;
    layout->scope_begins_with_position = version >= V8_VERSION(13, 0);
    layout->positions_have_flags = version >= V8_VERSION(14, 0);
    return true;
}

// A stripped V8 has no symbol for it. Each row begins with the prefixes and the debugger's breaks.
static struct symbol find_bytecode_sizes(const struct v8_heap *heap)
{
    static const char *const rows[] = {"\1\1\1\1\1\2\3\4\5", "\1\1\1\1\1\3\5\7\x09",
                                       "\1\1\1\1\1\5\x09\x0d\x11"};
    struct symbol sizes;
    if (module_symbol_named(heap->module, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
                            &sizes))
        return sizes;
    const struct elf *file = module_file(heap->module);
    const struct elf_section *section = file ? elf_find_section(file, ".rodata") : NULL;
    struct bytes all = section ? elf_section_bytes(file, section) : (struct bytes){0};
    struct bytes table = bytes_find(all, rows[0]);
    struct bytes second = bytes_find(bytes_clip(table, 0, 2 * UINT8_MAX), rows[1]);
    size_t row = second.size ? (size_t)(second.data - table.data) : 0;
    if (!row || !bytes_match(table, 2 * row, rows[2]))
        return (struct symbol){0};
    return (struct symbol){.address = heap->module->bias + section->address + all.size - table.size,
                           .size = COUNT(rows) * row};
}

struct symbol heap_bytecode_sizes(const struct v8_heap *heap)
{
    if (!heap->bytecode_sizes->size) {
        *heap->bytecode_sizes = find_bytecode_sizes(heap);
        heap->bytecode_sizes->size += !heap->bytecode_sizes->size;
    }
    return *heap->bytecode_sizes;
}

bool heap_open(struct v8_heap *heap, struct space *space)
{
    *heap = (struct v8_heap){space, .module = runtime_find(space, "libnode", "v8dbg_SmiTag")};
    if (!heap->module)
        return false;
    heap->bytecode_sizes = must(arena_new(space->arena, struct symbol));
    int64_t major = 0, minor = 0, tagged_size = 0;
    read_exported(heap, "_ZN2v88internal7Version", "6major_E", &major);
    read_exported(heap, "_ZN2v88internal7Version", "6minor_E", &minor);
    read_exported(heap, "v8dbg_", "TaggedSize", &tagged_size);
    int64_t version = V8_VERSION(major, minor);
    const struct message *obstacle = NULL;
    if (space->arch != &arch_x86_64 || tagged_size != 8)
        obstacle = PHRASE("v8-architecture", "is read only on x86-64, without compressed pointers");
    else if (version < OLDEST_KNOWN || version > NEWEST_KNOWN || !read_layout(heap, version))
        obstacle = PHRASE("v8-version", "is not a version that inquest knows");
    if (obstacle)
        SPACE_NOTE(space, "v8-not-read",
                   "V8 {major:number}.{minor:number} {obstacle:message}, so JavaScript frames have "
                   "names only if node ran with --perf-basic-prof",
                   major, minor, obstacle);
    return !obstacle;
}

int64_t heap_type(const struct v8_heap *heap, uint64_t value)
{
    struct peek p = {heap->space, (value & 7) != 1};
    uint64_t map = heap_field(&p, value, 0);
    peek_expect(&p, (map & 7) == 1);
    uint64_t type_field = (uint64_t)heap->layout.map_type - 1;
    peek_expect(&p, peek_int(&p, heap_field(&p, map, 0) + type_field, 2) == heap->layout.type_map);
    uint64_t type = peek_uint(&p, map + type_field, 2);
    return p.failed ? -1 : (int64_t)type;
}

static bool is_bytes(const struct v8_heap *heap, uint64_t value)
{
    int64_t type = heap_type(heap, value);
    return type == heap->layout.type_bytes || type == heap->layout.type_trusted_bytes;
}

uint64_t heap_item(struct peek *p, const struct v8_heap *heap, uint64_t array, int64_t index)
{
    uint64_t length = heap_field(p, array, heap->layout.array_length);
    peek_expect(p, heap_type(heap, array) >= heap->layout.first_nonstring &&
                       is_small_integer(length) && index >= 0 && index < small_integer(length));
    return heap_field(p, array, heap->layout.array_items + 8 * index);
}

struct bytes heap_bytes(struct peek *p, const struct v8_heap *heap, struct arena *arena,
                        uint64_t byte_array)
{
    peek_expect(p, is_bytes(heap, byte_array));
    return peek_bytes(
        p, arena, byte_array - 1 + (uint64_t)heap->layout.array_items,
        (uint64_t)small_integer(heap_field(p, byte_array, heap->layout.array_length)));
}

// Part of a string, and where its characters belong.
struct string_piece {
    uint64_t string, start, count;
    uint16_t *out;
};
typedef VECTOR(struct string_piece) pieces;

static uint64_t string_length(struct peek *p, const struct v8_heap *heap, uint64_t string)
{
    int64_t type = heap_type(heap, string);
    peek_expect(p, type >= 0 && type < heap->layout.first_nonstring);
    return peek_uint(p, string - 1 + (uint64_t)heap->layout.string_length, 4);
}

static void copy_characters(struct peek *p, struct arena *scratch, uint64_t address, bool is_narrow,
                            struct string_piece piece)
{
    unsigned width = is_narrow ? 1 : 2;
    struct cursor c =
        cursor_over(peek_bytes(p, scratch, address + piece.start * width, piece.count * width));
    while (cursor_left(&c))
        *piece.out++ = (uint16_t)cursor_uint(&c, width);
}

static void split_cons(struct peek *p, const struct v8_heap *heap, struct arena *scratch,
                       struct string_piece piece, pieces *left)
{
    uint64_t first = heap_field(p, piece.string, heap->layout.cons_first);
    uint64_t second = heap_field(p, piece.string, heap->layout.cons_second);
    uint64_t length = string_length(p, heap, first);
    uint64_t taken = piece.start < length ? min_u64(piece.count, length - piece.start) : 0;
    if (taken)
        must_push(scratch, left,
                  (struct string_piece){
                      .string = first, .start = piece.start, .count = taken, .out = piece.out});
    if (taken < piece.count)
        must_push(scratch, left,
                  (struct string_piece){.string = second,
                                        .start = piece.start + taken - length,
                                        .count = piece.count - taken,
                                        .out = piece.out + taken});
}

// Copies a piece, or adds the pieces that it consists of.
static void read_piece(struct peek *p, const struct v8_heap *heap, struct arena *scratch,
                       struct string_piece piece, pieces *left)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t string = piece.string;
    int64_t type = heap_type(heap, string), form = type & layout->representation_mask;
    bool is_narrow = type & layout->one_byte_tag;
    if (!peek_expect(p, piece.start + piece.count <= string_length(p, heap, string)))
        return;
    if (form == layout->sequential_tag) {
        copy_characters(p, scratch, string - 1 + (uint64_t)layout->string_characters, is_narrow,
                        piece);
    } else if (form == layout->external_tag && !(type & UNCACHED_EXTERNAL)) {
        copy_characters(p, scratch, heap_field(p, string, layout->external_resource + 8), is_narrow,
                        piece);
    } else if (form == layout->cons_tag) {
        split_cons(p, heap, scratch, piece, left);
    } else if (peek_expect(p, form == layout->sliced_tag || form == layout->thin_tag)) {
        bool is_thin = form == layout->thin_tag;
        piece.string = heap_field(p, string, is_thin ? layout->thin_actual : layout->sliced_parent);
        piece.start +=
            is_thin ? 0 : (uint32_t)small_integer(heap_field(p, string, layout->sliced_offset));
        must_push(scratch, left, piece);
    }
}

bool heap_string(const struct v8_heap *heap, struct arena *arena, uint64_t value, size_t limit,
                 struct utf16 *out)
{
    SCRATCH_ARENA(scratch);
    struct peek p = {.space = heap->space};
    uint64_t length = string_length(&p, heap, value);
    if (p.failed || length > limit)
        return false;
    *out = (struct utf16){must(arena_array(arena, uint16_t, length + 1)), length};
    pieces left = {0};
    must_push(
        &scratch, &left,
        (struct string_piece){.string = value, .start = 0, .count = length, .out = out->units});
    for (int i = 0; left.count && peek_expect(&p, i < PIECE_LIMIT); i++)
        read_piece(&p, heap, &scratch, left.items[--left.count], &left);
    return !p.failed;
}

const char *heap_text(const struct v8_heap *heap, uint64_t value)
{
    struct utf16 text;
    if (!heap_string(heap, heap->space->arena, value, NAME_LIMIT, &text))
        return NULL;
    struct writer w = writer_to_arena(heap->space->arena);
    utf8_write_utf16(&w, text.units, text.count);
    return writer_text(&w);
}
