#include "tool/control/replay/tripwire.h"

#include "tool/target/decode/dataflow.h"
#include "tool/target/dump/live_thread.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SITE_BYTES = 24, JUMP = 0xe9, SHORT_JUMP = 0xeb, NEAR_REACH = 32 << 10, CODE_ROOM = PAGE };

// The instructions that the jump would cover.
struct displaced {
    uint8_t code[SITE_BYTES];
    struct dataflow flows[JUMP_SIZE];
    size_t count, size;
};

static bool read_displaced(int tid, uint64_t site, struct displaced *out)
{
    struct bytes code = {out->code, live_read(tid, site, out->code, SITE_BYTES)};
    for (out->count = out->size = 0; out->size < JUMP_SIZE;) {
        struct dataflow *flow = &out->flows[out->count++];
        if (!dataflow_decode(bytes_clip(code, out->size, SITE_BYTES), site + out->size, flow) ||
            !flow->is_movable)
            return false;
        out->size += flow->length;
        if (flow->kind == OP_JUMP || flow->kind == OP_RETURN)
            return out->size >= JUMP_SIZE;
    }
    return true;
}

// Any bytes that could be a jump count as one.
static bool may_be_jumped_to(const uint8_t *code, size_t size, uint64_t start, uint64_t target)
{
    for (size_t i = 1; i + JUMP_SIZE <= size; i++) {
        int32_t far;
        memcpy(&far, code + i + 1, sizeof far);
        bool is_short = code[i] == SHORT_JUMP || code[i] >> 4 == 7;
        bool is_near = code[i] == JUMP || (code[i - 1] == 0x0f && code[i] >> 4 == 8);
        if ((is_short && start + i + 2 + (uint64_t)(int8_t)code[i + 1] == target) ||
            (is_near && start + i + JUMP_SIZE + (uint64_t)far == target))
            return true;
    }
    return false;
}

bool tripwire_fits(int tid, uint64_t site)
{
    struct displaced displaced;
    if (!read_displaced(tid, site, &displaced))
        return false;
    if (displaced.count == 1)
        return true;
    static uint8_t around[2 * NEAR_REACH];
    uint64_t start = align_down(site, PAGE) - NEAR_REACH, at = site;
    while (start < site && !live_read(tid, start, around, 1))
        start += PAGE;
    size_t size = live_read(tid, start, around, sizeof around);
    for (size_t i = 0; i + 1 < displaced.count; i++)
        if (may_be_jumped_to(around, size, start, at += displaced.flows[i].length))
            return false;
    return true;
}

struct emitter {
    uint8_t code[CODE_ROOM];
    size_t size;
    uint64_t start, saved; // rcx and then rax are kept there
    bool is_too_far;
};

static uint64_t here(const struct emitter *e)
{
    return e->start + e->size;
}

static void emit_bytes(struct emitter *e, const void *bytes, size_t size)
{
    memcpy(e->code + e->size, bytes, size);
    e->size += size;
}

#define EMIT(e, ...) emit_bytes(e, (const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void put_distance(struct emitter *e, size_t at, int64_t distance)
{
    int32_t narrow = (int32_t)distance;
    e->is_too_far |= narrow != distance;
    memcpy(e->code + at, &narrow, sizeof narrow);
}

// As the last field of an instruction.
static void emit_target(struct emitter *e, uint64_t target)
{
    e->size += sizeof(int32_t);
    put_distance(e, e->size - sizeof(int32_t), (int64_t)(target - here(e)));
}

#define EMIT_TO(e, target, ...) (EMIT(e, __VA_ARGS__), emit_target(e, target))
#define LOAD_RCX 0x48, 0x8b, 0x0d
#define LOAD_RAX 0x48, 0x8b, 0x05
#define STORE_RCX 0x48, 0x89, 0x0d
#define STORE_RAX 0x48, 0x89, 0x05
#define JUMP_IF_RCX_IS_ZERO 0xe3

static void emit_restore(struct emitter *e)
{
    EMIT_TO(e, e->saved, LOAD_RCX);
    EMIT_TO(e, e->saved + sizeof(uint64_t), LOAD_RAX);
}

static void emit_jump_if(struct emitter *e, bool is_zero, uint64_t target)
{
    if (is_zero)
        EMIT(e, JUMP_IF_RCX_IS_ZERO, 2, SHORT_JUMP, JUMP_SIZE);
    else
        EMIT(e, JUMP_IF_RCX_IS_ZERO, JUMP_SIZE);
    EMIT_TO(e, target, JUMP);
}

// Leaves 0 in rcx if it holds.
static void emit_test(struct emitter *e, const struct tripwire_test *test)
{
    uint64_t negated = -test->value;
    unsigned encoded = 0;
    while (arch_x86_dwarf_number(&arch_x86_64, encoded) != test->number)
        encoded++;
    if (test->address) {
        EMIT(e, 0x48, 0xb9); // movabs rcx
        emit_bytes(e, &test->address, sizeof test->address);
        EMIT(e, 0x48, 0x8b, 0x09); // mov rcx, [rcx]
    } else if (test->number == RCX || test->number == RAX) {
        EMIT_TO(e, e->saved + (test->number == RAX ? sizeof(uint64_t) : 0), LOAD_RCX);
    } else {
        EMIT(e, 0x48 | encoded >> 3, 0x8b, 0xc8 | (encoded & 7)); // mov rcx, the register
    }
    EMIT(e, 0x48, 0xb8); // movabs rax
    emit_bytes(e, &negated, sizeof negated);
    EMIT(e, 0x48, 0x8d, 0x0c, 0x01); // lea rcx, [rcx + rax]
}

static void emit_displaced(struct emitter *e, struct tripwire *wire, const struct displaced *moved)
{
    size_t at = 0;
    for (const struct dataflow *flow = moved->flows;; at += flow++->length) {
        wire->moved[wire->moved_count].original = wire->site + at;
        wire->moved[wire->moved_count++].copy = here(e);
        if (at == moved->size)
            break;
        if (flow->kind == OP_BRANCH) {
            EMIT_TO(e, flow->target, 0x0f, 0x80 | flow->condition);
        } else if (flow->target) {
            EMIT_TO(e, flow->target, JUMP);
        } else {
            int32_t distance;
            int64_t shift = (int64_t)(wire->site + at - here(e));
            emit_bytes(e, moved->code + at, flow->length);
            memcpy(&distance, moved->code + at + flow->displacement_at, sizeof distance);
            if (flow->displacement_at)
                put_distance(e, e->size - flow->length + flow->displacement_at, distance + shift);
        }
    }
    EMIT_TO(e, wire->site + at, JUMP);
}

static void emit_all(struct emitter *e, struct tripwire *wire, const struct displaced *moved,
                     const struct tripwire_tests *tests)
{
    EMIT_TO(e, e->start, JUMP); // on to the counting, once its place is known
    uint64_t hit = here(e);
    emit_restore(e);
    EMIT(e, TRAP_INSTRUCTION);
    uint64_t miss = wire->trap = here(e);
    emit_restore(e);
    emit_displaced(e, wire, moved);
    put_distance(e, 1, (int64_t)e->size - JUMP_SIZE);
    EMIT_TO(e, e->saved, STORE_RCX);
    EMIT_TO(e, e->saved + sizeof(uint64_t), STORE_RAX);
    EMIT_TO(e, wire->counter, LOAD_RCX);
    EMIT(e, 0x48, 0x8d, 0x49, 0x01); // lea rcx, [rcx + 1]
    EMIT_TO(e, wire->counter, STORE_RCX);
    emit_jump_if(e, true, hit);
    for (size_t i = 0; tests && i < tests->count; i++) {
        emit_test(e, &tests->all[i]);
        emit_jump_if(e, tests->needs_any, tests->needs_any ? hit : miss);
    }
    EMIT_TO(e, tests && !tests->needs_any ? hit : miss, JUMP);
}

bool tripwire_set(struct tripwire *wire, struct replica replica, int memory_fd, uint64_t site,
                  const struct tripwire_tests *tests)
{
    // int3, and opcodes that 64-bit code does not have.
    static const uint8_t traps[] = {0xcc, 0xce, 0xd4, 0xd6, 0xea, 0x27, 0x2f, 0x37, 0x3f, 0x1e};
    struct displaced displaced;
    if (!read_displaced(replica.pid, site, &displaced))
        return false;
    for (size_t i = 0; i < COUNT(traps); i++) {
        const uint8_t jump[] = {JUMP, TRAP_INSTRUCTION, TRAP_INSTRUCTION, TRAP_INSTRUCTION,
                                traps[i]};
        int32_t distance;
        memcpy(&distance, jump + 1, sizeof distance);
        struct emitter e = {.start = site + JUMP_SIZE + (uint64_t)distance};
        *wire = (struct tripwire){.site = site, .pages = align_down(e.start, PAGE)};
        wire->counter = wire->pages + TRIPWIRE_SIZE - PAGE; // a write beside code would be slow
        e.saved = wire->counter + sizeof(uint64_t);
        emit_all(&e, wire, &displaced, tests);
        if (e.is_too_far || REPLICA_CALL(replica, SYS_mmap, wire->pages, TRIPWIRE_SIZE,
                                         PROT_READ | PROT_WRITE | PROT_EXEC,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
                                         UINT64_MAX) != (int64_t)wire->pages)
            continue;
        memcpy(wire->code, displaced.code, JUMP_SIZE);
        return pwrite(memory_fd, e.code, e.size, (off_t)e.start) == (ssize_t)e.size &&
               pwrite(memory_fd, jump, JUMP_SIZE, (off_t)site) == JUMP_SIZE;
    }
    return false;
}

void tripwire_remove(const struct tripwire *wire, struct replica replica, int memory_fd)
{
    (void)!pwrite(memory_fd, wire->code, JUMP_SIZE, (off_t)wire->site);
    REPLICA_CALL(replica, SYS_munmap, wire->pages, TRIPWIRE_SIZE);
}

bool tripwire_tests_hold(const struct tripwire_tests *tests, int tid, const struct cpu_state *cpu)
{
    for (const struct tripwire_test *test = tests->all; test < tests->all + tests->count; test++) {
        uint64_t value = cpu_register(cpu, test->number);
        if (test->address)
            live_read(tid, test->address, &value, sizeof value);
        if ((value == test->value) == tests->needs_any)
            return tests->needs_any;
    }
    return !tests->needs_any;
}

uint64_t tripwire_copy_of(const struct tripwire *wire, uint64_t original)
{
    for (size_t i = 0; i + 1 < wire->moved_count; i++)
        if (wire->moved[i].original == original)
            return wire->moved[i].copy;
    return 0;
}

uint64_t tripwire_original_of(const struct tripwire *wire, uint64_t copy)
{
    for (size_t i = 0; i < wire->moved_count; i++)
        if (wire->moved[i].copy == copy)
            return wire->moved[i].original;
    return 0;
}
