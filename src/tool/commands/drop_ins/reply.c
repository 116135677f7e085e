#include "tool/commands/drop_ins/reply.h"

#include "tool/support/must.h"
#include "tool/support/parallel.h"
#include "tool/support/say.h"
#include "tool/target/symbols/unit_scan.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { BUFFER_SIZE = 64 << 10, CHUNK = 16, REPLIES_PER_TURN = 1024 };
typedef uint8_t chunk __attribute__((vector_size(CHUNK)));

struct writer reply_writer(struct arena *arena)
{
    return writer_to_fd(STDOUT_FILENO, must(arena_alloc(arena, BUFFER_SIZE)), BUFFER_SIZE);
}

void reply_flush(struct writer *out)
{
    struct error err;
    if (writer_flush(out))
        return;
    FAIL_ERRNO(&err, out->error, "reply-not-written", "cannot write the answer");
    say_message(err.cause);
    exit(EXIT_FAILURE);
}

static bool is_printable_ascii(const char *text, size_t size)
{
    chunk others = {0}, bytes;
    for (size_t i = 0; i < size && size < CHUNK; i++)
        if ((uint8_t)(text[i] - ' ') > '~' - ' ')
            return false;
    for (size_t i = 0; i < size && size >= CHUNK; i += CHUNK) {
        memcpy(&bytes, text + min_u64(i, size - CHUNK), CHUNK);
        others |= (chunk)(bytes - ' ' > '~' - ' ');
    }
    uint64_t halves[2];
    memcpy(halves, &others, CHUNK);
    return !(halves[0] | halves[1]);
}

void reply_name(struct writer *out, const char *name)
{
    name = name ? name : "??";
    size_t size = strlen(name);
    if (is_printable_ascii(name, size))
        reply_bytes(out, name, size);
    else
        writer_printf(out, "%s", name);
}

void reply_decimal(struct writer *out, uint64_t value)
{
    char digits[20], *end = digits + sizeof digits, *start = end;
    do
        *--start = (char)('0' + value % 10);
    while (value /= 10);
    reply_bytes(out, start, (size_t)(end - start));
}

void reply_address(struct writer *out, uint64_t address, unsigned least_digits)
{
    char digits[16];
    size_t count = max_u64(least_digits, 16 - (unsigned)__builtin_clzll(address | 1) / 4);
    memset(digits, '0', sizeof digits);
    for (char *digit = digits + sizeof digits; address; address >>= 4)
        *--digit = "0123456789abcdef"[address & 15];
    reply_put(out, "0x");
    reply_bytes(out, digits + sizeof digits - count, count);
}

struct reply_job {
    struct writer *out;
    const struct named_address *answers;
    size_t count;
    reply_function *reply;
    const void *context;

    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    size_t taken, sent;
};

static void format_replies(const struct reply_job *job, size_t first, size_t end,
                           struct writer *out)
{
    enum { CALLS_AHEAD = 12, NAMES_AHEAD = 4 }; // both lie scattered in memory
    for (size_t i = first; i < end; i++) {
        const struct named_address *far = &job->answers[min_u64(i + CALLS_AHEAD, end - 1)];
        const struct named_address *near = &job->answers[min_u64(i + NAMES_AHEAD, end - 1)];
        for (size_t k = 0; k <= far->call_count; k++)
            __builtin_prefetch(far->calls + k);
        for (size_t k = 0; k < near->call_count; k++)
            __builtin_prefetch(near->calls[k].function);
        job->reply(job->context, i, out);
    }
}

static void *reply_in_turns(void *context)
{
    struct reply_job *job = context;
    SCRATCH_ARENA(arena);
    struct writer text = writer_to_arena(&arena);
    text.escapes = true;
    pthread_mutex_lock(&job->lock);
    while (job->taken < job->count) {
        size_t first = job->taken, end = job->taken = min_u64(first + REPLIES_PER_TURN, job->count);
        pthread_mutex_unlock(&job->lock);
        text.length = 0;
        format_replies(job, first, end, &text);
        must(!text.error);
        pthread_mutex_lock(&job->lock);
        while (job->sent != first)
            pthread_cond_wait(&job->turn_ended, &job->lock);
        struct writer whole = writer_to_fd(job->out->fd, text.data, text.length);
        whole.length = text.length;
        reply_flush(&whole);
        job->sent = end;
        pthread_cond_broadcast(&job->turn_ended);
    }
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

void reply_to_all(struct writer *out, const struct named_address *answers, size_t count,
                  reply_function *reply, const void *context)
{
    struct reply_job job = {
        .out = out,
        .answers = answers,
        .count = count,
        .reply = reply,
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_ended = PTHREAD_COND_INITIALIZER,
    };
    if (count <= REPLIES_PER_TURN)
        format_replies(&job, 0, count, out);
    reply_flush(out);
    if (count > REPLIES_PER_TURN)
        parallel_run(unit_scan_thread_count(0), reply_in_turns, &job);
}

void reply_warn_once(struct symbolizer *symbolizer, bool *warned)
{
    const struct message *problem = *warned ? NULL : symbolizer_problem(symbolizer);
    if (problem)
        say_message(problem);
    *warned |= problem != NULL;
}
