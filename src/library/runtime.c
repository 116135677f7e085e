#include "library/runtime.h"

#include "engine/base/writer.h"
#include "library/code_list.h"
#include "library/host.h"
#include "library/options.h"
#include "library/pool.h"
#include "library/watchdog.h"

enum { DEFAULT_TIMEOUT_MS = 2000, PRINTED_LIMIT = 512 };

_Static_assert(sizeof(struct inquest_tag) == sizeof(struct registry_tag) &&
                   (int)INQUEST_TAG_TEXT == (int)TAG_TEXT,
               "tags are copied");

struct runtime_description {
    struct registry_runtime shared;
    struct inquest_runtime given;
};

static bool is_sound(const struct inquest_runtime *runtime)
{
    if (runtime->tag_count > REGISTRY_MAX_TAGS || (runtime->tag_count && !runtime->tags) ||
        runtime->save_area_id & ~runtime->save_area_mask)
        return false;
    for (size_t i = 0; i < runtime->tag_count; i++)
        if (runtime->tags[i].kind > INQUEST_TAG_TEXT || runtime->tags[i].shift >= 64 ||
            runtime->tags[i].value & ~runtime->tags[i].mask)
            return false;
    return true;
}

static void describe(struct runtime_description *out, const struct inquest_runtime *runtime)
{
    struct registry_runtime *shared = &out->shared;
    out->given = *runtime;
    buffer_printf(shared->name, sizeof shared->name, "%s", runtime->name ? runtime->name : "");
    shared->save_area_id = runtime->save_area_id;
    shared->save_area_mask = runtime->save_area_mask;
    shared->tag_count = runtime->tag_count;
    if (runtime->tag_count)
        memcpy(shared->tags, runtime->tags, runtime->tag_count * sizeof *shared->tags);
    out->given.name = runtime->name ? shared->name : NULL;
}

int inquest_set_runtime(const struct inquest_runtime *runtime)
{
    KEEP_ERRNO;
    struct inquest_runtime copy = {0};
    int error = runtime ? options_copy(&copy, sizeof copy, runtime) : 0;
    if (error || !is_sound(&copy))
        return error ? error : EINVAL;
    code_list_lock();
    struct runtime_description *description = pool_alloc(sizeof *description);
    if (description) {
        describe(description, &copy);
        uint64_t old = __atomic_exchange_n(&inquest_registry_v1.runtime, (uintptr_t)description,
                                           __ATOMIC_SEQ_CST);
        if (old)
            code_list_retire((const void *)old, sizeof *description);
    }
    code_list_unlock();
    return description ? 0 : ENOMEM;
}

bool runtime_is_described(void)
{
    return __atomic_load_n(&inquest_registry_v1.runtime, __ATOMIC_RELAXED) != 0;
}

void hooks_init(struct hooks *hooks, bool is_in_debugger)
{
    const struct runtime_description *description =
        (const struct runtime_description *)__atomic_load_n(&inquest_registry_v1.runtime,
                                                            __ATOMIC_ACQUIRE);
    struct inquest_runtime *runtime = &hooks->runtime;
    *hooks = (struct hooks){0};
    if (description)
        *runtime = description->given;
    if (!runtime->hook_timeout_ms)
        runtime->hook_timeout_ms = DEFAULT_TIMEOUT_MS;
    if (is_in_debugger) {
        runtime->freeze = runtime->thaw = NULL;
        runtime->hold = runtime->release = NULL;
        runtime->print = NULL;
    }
}

bool runtime_has_locking_hooks(void)
{
    struct hooks hooks;
    const struct inquest_runtime *runtime = &hooks.runtime;
    unsigned ticket = code_list_enter();
    hooks_init(&hooks, false);
    code_list_leave(ticket);
    return runtime->freeze || runtime->thaw || runtime->hold || runtime->release || runtime->print;
}

struct hook_call {
    enum hook hook;
    const struct inquest_runtime *runtime;
    uintptr_t *words;
    size_t count; // of words, or of what `print` wrote
    char *buffer;
    const struct inquest_frame *frame;
    struct inquest_expansion *expansion;
};

static void make_call(void *data)
{
    struct hook_call *call = data;
    const struct inquest_runtime *runtime = call->runtime;
    if (call->hook == HOOK_FREEZE || call->hook == HOOK_THAW)
        (call->hook == HOOK_FREEZE ? runtime->freeze : runtime->thaw)(runtime->data);
    else if (call->hook == HOOK_HOLD || call->hook == HOOK_RELEASE)
        (call->hook == HOOK_HOLD ? runtime->hold : runtime->release)(call->words, call->count,
                                                                     runtime->data);
    else if (call->hook == HOOK_EXPAND)
        runtime->expand(call->frame, call->expansion, runtime->data);
    else
        call->count = runtime->print(*call->words, call->buffer, PRINTED_LIMIT, runtime->data);
}

static bool call_hook(struct hooks *hooks, struct hook_call *call)
{
    if (hooks->has_hung[call->hook])
        return false;
    call->runtime = &hooks->runtime;
    enum call_outcome outcome = watchdog_call(make_call, call, hooks->runtime.hook_timeout_ms);
    hooks->has_hung[call->hook] |= outcome == CALL_HUNG;
    hooks->has_faulted[call->hook] |= outcome == CALL_FAULTED;
    return outcome == CALL_RETURNED;
}

bool hooks_freeze(struct hooks *hooks)
{
    return hooks->runtime.freeze && call_hook(hooks, &(struct hook_call){HOOK_FREEZE});
}

bool hooks_thaw(struct hooks *hooks)
{
    return hooks->runtime.thaw && call_hook(hooks, &(struct hook_call){HOOK_THAW});
}

bool hooks_hold(struct hooks *hooks, uintptr_t *words, size_t count)
{
    return hooks->runtime.hold &&
           call_hook(hooks, &(struct hook_call){HOOK_HOLD, .words = words, .count = count});
}

bool hooks_release(struct hooks *hooks, uintptr_t *words, size_t count)
{
    return hooks->runtime.release &&
           call_hook(hooks, &(struct hook_call){HOOK_RELEASE, .words = words, .count = count});
}

bool hooks_expand(struct hooks *hooks, const struct inquest_frame *frame,
                  struct inquest_expansion *out)
{
    return hooks->runtime.expand &&
           call_hook(hooks, &(struct hook_call){HOOK_EXPAND, .frame = frame, .expansion = out});
}

const char *hooks_print(struct hooks *hooks, struct arena *arena, const uintptr_t *word)
{
    char buffer[PRINTED_LIMIT];
    struct hook_call call = {HOOK_PRINT, .words = (uintptr_t *)word, .buffer = buffer};
    if (!hooks->runtime.print || !call_hook(hooks, &call) || !call.count)
        return NULL;
    return arena_strndup(arena, buffer, min_u64(call.count, sizeof buffer));
}

const struct message *hooks_problem(const struct hooks *hooks, struct arena *arena, enum hook hook)
{
    static const char *const names[] = {"freeze", "thaw", "hold", "release", "expand", "print"};
    if (!hooks->has_hung[hook] && !hooks->has_faulted[hook])
        return NULL;
    return MESSAGE(arena, "runtime-hook-failed", "the runtime's {hook:word} hook {how:word}",
                   names[hook], hooks->has_hung[hook] ? "hung" : "faulted");
}
