#include "tool/target/managed/hotspot/blob.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/managed/hotspot/method.h"

enum { HEAP_LIMIT = 16, HOP_LIMIT = 1 << 16, FREE_SEGMENT = 0xff, NAME_LIMIT = 128 };
enum { INLINING_LIMIT = 256 };

// A compiled method's tables.
struct debug_info {
    uint64_t calls, calls_end; // PcDescs, in order of address
    uint64_t scopes, metadata;
};

bool blob_layout_is_known(const struct vm *vm)
{
    static const char *const needed[] = {
        "CodeCache::_heaps",     "CodeHeap::_segmap",    "HeapBlock",
        "CodeBlob::_frame_size", "Method::_constMethod", "CompiledMethod::_method|nmethod::_method",
    };
    for (size_t i = 0; i < COUNT(needed); i++)
        if (!vm_has(vm, needed[i]))
            return false;
    return true;
}

// Each segment of a heap has a byte in a map, which says how far back to go for its block's start.
static uint64_t find_in_heap(struct peek *p, const struct vm *vm, uint64_t heap, uint64_t address)
{
    uint64_t memory = heap + vm_value(p, vm, "CodeHeap::_memory");
    uint64_t low = vm_pointer(p, vm, memory, "VirtualSpace::_low");
    if (address < low || address >= vm_pointer(p, vm, memory, "VirtualSpace::_high"))
        return 0;
    uint64_t map =
        vm_pointer(p, vm, heap + vm_value(p, vm, "CodeHeap::_segmap"), "VirtualSpace::_low");
    unsigned shift = vm_field(p, vm, heap, "CodeHeap::_log2_segment_size", 4) & 31;
    uint64_t segment = (address - low) >> shift;
    for (uint64_t hops = 0, back; (back = peek_uint(p, map + segment, 1)); segment -= back)
        peek_expect(p, back != FREE_SEGMENT && back <= segment && ++hops < HOP_LIMIT);
    uint64_t block = low + (segment << shift);
    return vm_field(p, vm, block, "HeapBlock::Header::_used", 1)
               ? block + vm_value(p, vm, "HeapBlock")
               : 0;
}

static uint64_t find_blob(struct peek *p, const struct vm *vm, uint64_t address)
{
    uint64_t heaps = vm_pointer(p, vm, 0, "CodeCache::_heaps"), found = 0;
    uint64_t count =
        vm_field(p, vm, heaps, "GrowableArrayBase::_len|GenericGrowableArray::_len", 4);
    uint64_t items = vm_pointer(p, vm, heaps, "GrowableArray<int>::_data");
    for (uint64_t i = 0; i < min_u64(count, HEAP_LIMIT) && !found; i++)
        found = find_in_heap(p, vm, peek_word(p, items + 8 * i), address);
    return found;
}

const struct blob *blob_at(const struct vm *vm, uint64_t address)
{
    struct space *space = vm->space;
    struct peek p = {.space = space};
    uint64_t at = find_blob(&p, vm, address);
    if (!at || address - at >= vm_field(&p, vm, at, "CodeBlob::_size", 4))
        return NULL;
    struct blob blob = {
        .name = memory_read_string(&space->memory, space->arena,
                                   vm_pointer(&p, vm, at, "CodeBlob::_name"), NAME_LIMIT),
        .address = at,
        .code = vm_has(vm, "CodeBlob::_code_begin")
                    ? vm_pointer(&p, vm, at, "CodeBlob::_code_begin")
                    : at + vm_field(&p, vm, at, "CodeBlob::_code_offset", 4),
        .frame_size = 8 * sign_extend(vm_field(&p, vm, at, "CodeBlob::_frame_size", 4), 4),
        .frame_complete =
            sign_extend(vm_field(&p, vm, at, "CodeBlob::_frame_complete_offset", 2), 2),
    };
    if (text_equal(blob.name, "Interpreter"))
        blob.kind = BLOB_INTERPRETER;
    else if (text_ends_with(blob.name, "nmethod"))
        blob.kind = BLOB_METHOD;
    return p.failed ? NULL : must(arena_copy(space->arena, &blob, sizeof blob));
}

// The tables lay inside the blob until Java 23 began to move them out.
static struct debug_info debug_info_of(struct peek *p, const struct vm *vm, uint64_t blob)
{
    uint64_t calls = vm_field(p, vm, blob, "nmethod::_scopes_pcs_offset", 4);
    if (!vm_has(vm, "nmethod::_immutable_data"))
        return (struct debug_info){
            .calls = blob + calls,
            .calls_end = blob + vm_field(p, vm, blob, "nmethod::_dependencies_offset", 4),
            .scopes = vm_pointer(p, vm, blob, "CompiledMethod::_scopes_data_begin"),
            .metadata = blob + vm_field(p, vm, blob, "nmethod::_metadata_offset", 4),
        };
    uint64_t data = vm_pointer(p, vm, blob, "nmethod::_immutable_data");
    uint64_t scopes = data + vm_field(p, vm, blob, "nmethod::_scopes_data_offset", 4);
    uint64_t metadata = vm_pointer(p, vm, blob, "CodeBlob::_mutable_data") +
                        vm_field(p, vm, blob, "CodeBlob::_relocation_size", 4);
    return (struct debug_info){
        .calls = data + calls, .calls_end = scopes, .scopes = scopes, .metadata = metadata};
}

// A frame that awaits deoptimization returns to a handler, and keeps its true address in a slot.
static uint64_t true_pc(const struct vm *vm, const struct blob *blob, const struct frame *frame)
{
    static const char *const handlers[][2] = {
        {"CompiledMethod::_deopt_handler_begin",
         "nmethod::_deopt_handler_offset|nmethod::_deopt_handler_entry_offset"},
        {"CompiledMethod::_deopt_mh_handler_begin", "nmethod::_deopt_mh_handler_offset"},
    };
    for (size_t i = 0; i < COUNT(handlers); i++) {
        struct peek p = {.space = vm->space};
        uint64_t at = blob->address, sp = frame->registers.value[vm->space->arch->sp];
        uint64_t handler = vm_has(vm, handlers[i][0])
                               ? vm_pointer(&p, vm, at, handlers[i][0])
                               : at + vm_field(&p, vm, at, handlers[i][1], 4);
        if (frame->pc == handler)
            return peek_word(&p, sp + vm_field(&p, vm, at, "nmethod::_orig_pc_offset", 4));
    }
    return frame->pc;
}

// Where the innermost scope at an offset is in `scopes`, or 0.
static uint64_t find_scope(struct peek *p, const struct vm *vm, const struct debug_info *info,
                           uint64_t offset)
{
    uint64_t size = vm_value(p, vm, "PcDesc");
    for (uint64_t low = 0, high = size ? (info->calls_end - info->calls) / size : 0; low < high;) {
        uint64_t middle = low + (high - low) / 2, call = info->calls + middle * size;
        int64_t found = sign_extend(vm_field(p, vm, call, "PcDesc::_pc_offset", 4), 4);
        if (found == (int64_t)offset)
            return vm_field(p, vm, call, "PcDesc::_scope_decode_offset", 4);
        if (found < (int64_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

// False unless the scopes lead out to the blob's own method.
static bool add_scopes(const struct vm *vm, const struct blob *blob, uint64_t pc, uint64_t own,
                       source_frames *out)
{
    struct peek p = {.space = vm->space};
    struct debug_info info = debug_info_of(&p, vm, blob->address);
    uint64_t scope = find_scope(&p, vm, &info, pc - blob->code), method = 0;
    for (int depth = 0; scope && peek_expect(&p, depth < INLINING_LIMIT); depth++) {
        uint64_t stream = info.scopes + scope;
        scope = vm_take_number(&p, vm, &stream);
        method = peek_word(&p, info.metadata + 8 * (vm_take_number(&p, vm, &stream) - UINT64_C(1)));
        int64_t index = vm_take_number(&p, vm, &stream); // one more, so that entry is 0
        struct source_frame call = method_call(vm, method, index ? index - 1 : 0);
        call.inlined = scope != 0;
        call.mode = "compiled";
        peek_expect(&p, call.function != NULL);
        must_push(vm->space->arena, out, call);
    }
    return !p.failed && method && method == own;
}

void blob_add_calls(const struct vm *vm, const struct blob *blob, const struct frame *frame,
                    source_frames *out)
{
    struct peek p = {.space = vm->space};
    uint64_t method = vm_pointer(&p, vm, blob->address, "CompiledMethod::_method|nmethod::_method");
    size_t before = out->count;
    if (add_scopes(vm, blob, true_pc(vm, blob, frame), method, out))
        return;
    out->count = before;
    struct source_frame call = method_call(vm, method, NO_BYTECODE);
    call.mode = "compiled";
    must_push(vm->space->arena, out, call);
    if (call.function && !text_starts_with(blob->name, "native"))
        SPACE_NOTE(
            vm->space, "jvm-no-line",
            "the JVM records neither a line nor inlined calls for where {function:name} stopped",
            call.function);
}
