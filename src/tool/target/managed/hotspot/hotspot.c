#include "tool/target/managed/hotspot/hotspot.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/managed/hotspot/blob.h"
#include "tool/target/managed/hotspot/method.h"
#include "tool/target/managed/runtime.h"

enum {
    WORD = 8,
    BYTECODE_REGISTER = 13,
    // Slots of an interpreted frame, counted on from the last that the tables describe.
    METHOD_SLOT = -1,
    BYTECODE_SLOT = -6,
};

struct hotspot {
    struct code_source source;
    struct vm vm;
    struct map blobs; // by each address that was claimed
};

static bool find(struct code_source *self, uint64_t address)
{
    struct hotspot *jvm = CONTAINER_OF(self, struct hotspot, source);
    struct space *space = jvm->vm.space;
    const struct blob *blob = space_module_at(space, address) ? NULL : blob_at(&jvm->vm, address);
    if (blob)
        must(map_put(space->arena, &jvm->blobs, address, (void *)blob));
    return blob != NULL;
}

static const struct blob *blob_of(const struct hotspot *jvm, const struct frame *frame)
{
    return map_get(&jvm->blobs, frame_lookup_address(frame));
}

static uint64_t read_slot(struct peek *p, const struct vm *vm, const struct frame *frame,
                          const char *base, int slots)
{
    uint64_t fp;
    peek_expect(p, registers_get(&frame->registers, vm->space->arch->fp, &fp));
    return peek_word(p, fp + WORD * (vm_value(p, vm, base) + (uint64_t)slots));
}

// The interpreter grows its caller's frame to make room for locals, and keeps the old sp.
static bool step_interpreted(const struct vm *vm, struct frame *frame, struct frame *caller)
{
    struct peek p = {.space = vm->space};
    uint64_t sp = read_slot(&p, vm, frame, "frame::interpreter_frame_sender_sp_offset", 0);
    if (p.failed || !runtime_step_by_fp(vm->space, frame, caller))
        return false;
    registers_set(&caller->registers, vm->space->arch->sp, sp);
    return true;
}

// The size of a frame at an instruction of its epilogue: pop rbp; cmp rsp, [r15 + n]; ja; ret.
static int64_t size_in_epilogue(struct space *space, uint64_t pc, int64_t otherwise)
{
    uint8_t code[7] = {0};
    space->memory.read(&space->memory, pc, code, sizeof code);
    bool is_poll = code[0] == 0x49 && code[1] == 0x3b && (code[2] & 0x3f) == 0x27;
    bool is_last_jump = code[0] == 0x0f && code[1] == 0x87 && code[6] == 0xc3;
    if (code[0] == 0x5d)
        return WORD + WORD;
    return code[0] == 0xc3 || is_poll || is_last_jump ? WORD : otherwise;
}

// Stopped at any instruction, a frame may be half built, or half taken down.
static bool step_interrupted(struct space *space, const struct blob *blob, struct frame *frame,
                             struct frame *caller)
{
    uint64_t sp = frame->registers.value[space->arch->sp];
    bool is_built =
        blob->frame_size > 0 && frame->pc >= blob->code + (uint64_t)blob->frame_complete;
    int64_t sizes[] = {is_built ? size_in_epilogue(space, frame->pc, blob->frame_size) : 0, WORD,
                       WORD + WORD, blob->frame_size};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        uint64_t cfa = sp + (uint64_t)sizes[i];
        if (sizes[i] > 0 &&
            ((i == 0 && is_built) || runtime_holds_return_address(space, cfa - WORD)) &&
            runtime_step(space, frame, cfa, sizes[i] > WORD, caller))
            return true;
    }
    return runtime_step_by_fp(space, frame, caller);
}

static enum stop_reason step(struct code_source *self, const struct thread_state *thread,
                             struct frame *frame, struct frame *caller)
{
    const struct hotspot *jvm = CONTAINER_OF(self, struct hotspot, source);
    struct space *space = jvm->vm.space;
    const struct blob *blob = blob_of(jvm, frame);
    uint64_t sp = frame->registers.value[space->arch->sp];
    bool stepped;
    if (blob->kind == BLOB_INTERPRETER)
        stepped = step_interpreted(&jvm->vm, frame, caller);
    else if (!frame->is_return_address)
        stepped = step_interrupted(space, blob, frame, caller);
    else if (blob->frame_size > 0)
        stepped = runtime_step(space, frame, sp + (uint64_t)blob->frame_size, true, caller);
    else
        stepped = runtime_step_by_fp(space, frame, caller);
    return stepped ? STOP_NOT_YET : STOP_NO_RULES;
}

struct activation {
    uint64_t method, bytecode;
};

static struct activation activation_of(const struct vm *vm, const struct frame *frame)
{
    static const char last[] = "frame::interpreter_frame_last_sp_offset";
    struct peek p = {.space = vm->space};
    struct activation found = {read_slot(&p, vm, frame, last, METHOD_SLOT),
                               read_slot(&p, vm, frame, last, BYTECODE_SLOT)};
    if (!frame->is_return_address) // the slot is brought up to date only for a call
        registers_get(&frame->registers, BYTECODE_REGISTER, &found.bytecode);
    return found;
}

static struct source_frame interpreted_call(const struct vm *vm, const struct frame *frame)
{
    struct activation at = activation_of(vm, frame);
    struct source_frame call =
        method_call(vm, at.method, method_bytecode_index(vm, at.method, at.bytecode));
    call.mode = "interpreted";
    return call;
}

static struct source_frame stub_call(const struct vm *vm, const struct blob *blob, uint64_t pc)
{
    struct peek p = {.space = vm->space};
    bool is_entry = pc == vm_pointer(&p, vm, 0, "StubRoutines::_call_stub_return_address");
    const char *name = is_entry ? "call_stub" : blob->name;
    return (struct source_frame){
        .function = name ? arena_printf(vm->space->arena, "<%s>", name) : NULL, .runtime = "jvm"};
}

static void name(struct code_source *self, const struct thread_state *thread,
                 const struct frame *frame, source_frames *out)
{
    const struct hotspot *jvm = CONTAINER_OF(self, struct hotspot, source);
    const struct vm *vm = &jvm->vm;
    const struct blob *blob = blob_of(jvm, frame);
    if (blob->kind == BLOB_METHOD)
        blob_add_calls(vm, blob, frame, out);
    else
        must_push(vm->space->arena, out,
                  blob->kind == BLOB_STUB ? stub_call(vm, blob, frame->pc)
                                          : interpreted_call(vm, frame));
    if (!out->items[out->count - 1].function)
        SPACE_NOTE(vm->space, "jvm-method-unreadable",
                   "a Java frame of thread {thread:number} has no name: its method cannot be read",
                   thread->id);
}

static uint64_t identify(struct code_source *self, const struct thread_state *thread,
                         const struct frame *frame)
{
    const struct hotspot *jvm = CONTAINER_OF(self, struct hotspot, source);
    if (frame->source != self || blob_of(jvm, frame)->kind != BLOB_INTERPRETER)
        return 0;
    struct activation at = activation_of(&jvm->vm, frame);
    return hash_bytes(HASH_START, &at, sizeof at);
}

void hotspot_add_source(struct space *space, const struct managed_options *options)
{
    struct module *libjvm = runtime_find(space, "libjvm.so", "gHotSpotVMStructs");
    if (!libjvm)
        return;
    struct hotspot *jvm = must(arena_new(space->arena, struct hotspot));
    jvm->source =
        (struct code_source){.find = find, .step = step, .name = name, .identify = identify};
    if (space->arch != &arch_x86_64)
        space_note(space, PHRASE("jvm-architecture",
                                 "Java frames have no names: HotSpot is read only on x86-64"));
    else if (!vm_open(&jvm->vm, space, libjvm))
        space_note(space,
                   PHRASE("jvm-structs-damaged",
                          "Java frames have no names: HotSpot's description of itself is damaged"));
    else if (!blob_layout_is_known(&jvm->vm))
        SPACE_NOTE(space, "jvm-version",
                   "Java frames have no names: HotSpot {version:number} is not a version that "
                   "inquest knows",
                   jvm->vm.version);
    else
        must_push(space->arena, &space->sources, &jvm->source);
}
