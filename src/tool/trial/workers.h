/* workers.h: runs tries side by side, here or elsewhere, and hands back each outcome.
 *
 *     while (more to try && workers_have_room(workers))
 *         workers_submit(workers, &request, &err);
 *     switch (workers_next(workers, arena, 0.25, &outcome, &err)) ...
 *
 * Outcomes come in the order in which tries end. Crashes tend to end first, so a caller that stops
 * on the evidence should weigh them in the order of their tags. A try that is lost to anything but
 * its own command is run again, and never counts.
 *
 * While workers are open, Ctrl-C, SIGTERM and SIGHUP only interrupt workers_next. If this process
 * is killed, the tries that run here end with it. */
#pragma once

#include "engine/base/error.h"
#include "tool/trial/try.h"

enum workers_event {
    WORKERS_OUTCOME,     // a try ended
    WORKERS_WAITING,     // none did within the time given
    WORKERS_IDLE,        // none is in flight
    WORKERS_INTERRUPTED, // the user wants to stop, and no ended try is left to hand back
    WORKERS_BROKEN,      // tries cannot be run, and the error says why
};

struct workers;

// What a back end implements. The functions below describe each.
struct workers_backend {
    bool (*submit)(struct workers *workers, const struct try_request *request, struct error *err);
    enum workers_event (*next)(struct workers *workers, struct arena *arena, double timeout,
                               struct try_outcome *out, struct error *err);
    void (*cancel)(struct workers *workers, uint64_t first_tag, uint64_t last_tag);
    void (*close)(struct workers *workers);
    // Of remote workers only.
    double (*seconds_run)(struct workers *workers, uint64_t tag);
    bool (*salvage)(struct workers *workers, struct arena *arena, struct try_outcome *out,
                    const char **note);
};

struct workers {
    const struct workers_backend *backend;
    size_t jobs;      // how many tries may be in flight
    size_t in_flight; // submitted, and neither handed back nor cancelled

    // Tries run on other machines. Those may have cached a folder, and a try may linger in one
    // after it was cancelled or lost, so a request's folder must be a new one. The owner may set
    // `renew_folder`, which makes another for a try that has to run again, or returns NULL.
    bool is_remote;
    const char *(*renew_folder)(void *owner, uint64_t tag, struct error *err);
    void *owner;

    bool withholds_notices;   // the owner may set it
    uint64_t notices_said[4]; // their hashes
};

// Workers on this machine. They borrow the settings, and live in the arena.
struct workers *workers_open_local(struct arena *arena, const struct run_settings *settings,
                                   size_t jobs);

static inline bool workers_have_room(const struct workers *workers)
{
    return workers->in_flight < workers->jobs;
}

// Starts a try; there must be room. The request is copied.
static inline bool workers_submit(struct workers *workers, const struct try_request *request,
                                  struct error *err)
{
    return workers->backend->submit(workers, request, err);
}

// Says an outcome's notice, unless it has been said.
void workers_say_notice(struct workers *workers, const struct message *notice);

// Waits up to `timeout` seconds for a try to end. Its outcome lives in `arena`.
static inline enum workers_event workers_next(struct workers *workers, struct arena *arena,
                                              double timeout, struct try_outcome *out,
                                              struct error *err)
{
    enum workers_event event = workers->backend->next(workers, arena, timeout, out, err);
    if (event == WORKERS_OUTCOME && out->notice && !workers->withholds_notices)
        workers_say_notice(workers, out->notice);
    return event;
}

// Ends the tries whose tags lie in a range, both ends included. They give no outcome, and on
// return their folders are free for other use, unless they are remote.
static inline void workers_cancel(struct workers *workers, uint64_t first_tag, uint64_t last_tag)
{
    workers->backend->cancel(workers, first_tag, last_tag);
}

// How long a remote try has run, not counting its time in a queue.
static inline double workers_seconds_run(struct workers *workers, uint64_t tag)
{
    return workers->backend->seconds_run(workers, tag);
}

// Takes the outcome of a try that an earlier invocation left running, with its request's note.
// False if there is no other. A caller that submits the same tags again has no need of this.
static inline bool workers_salvage(struct workers *workers, struct arena *arena,
                                   struct try_outcome *out, const char **note)
{
    return workers->is_remote && workers->backend->salvage(workers, arena, out, note);
}

// Cancels what is in flight, but keeps what a later invocation should know of it.
static inline void workers_close(struct workers *workers)
{
    workers->backend->close(workers);
}
