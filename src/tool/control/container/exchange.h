/* exchange.h: the files through which the inquest outside and the one inside a container talk.
 *
 *     outside              inside
 *     FOLDER/shared/       /.inquest/shared/  read-only: the order, the request, the decoder
 *     FOLDER/N.answer      /.inquest/answer   a line of JSON for each event in container N
 *     FOLDER/N.core        /.inquest/core     if a core is wanted
 *
 * The last two are mounted as single files, so a container can fill them but put nothing else in
 * their place. Whatever it writes is untrusted; no more than ANSWER_LIMIT bytes of it are read. */
#pragma once

#include "tool/control/supervise/supervise.h"
#include "tool/format/resymbolize.h"

#include <jansson.h>
#include <sys/types.h>

#define INSIDE_FOLDER "/.inquest"

// After `inquest run`, these make it the one that starts a container, or the one inside.
#define ROLE_CLIENT "--start-container"
#define ROLE_INSIDE "--in-container"
#define ROLE_PROBE "probe" // after ROLE_INSIDE: only see that the mounts are there

enum { ANSWER_LIMIT = 64 << 20, MOST_CONTAINER_CRASHES = 200 };

// What holds for every container of one supervised command.
struct container_order {
    uint64_t version;
    const char *try_tag; // INQUEST_TRY; NULL if the command is no try
    // Its debug folders are those that the user lends, mounted as /.inquest/debug-0 and so on.
    struct run_settings settings;
    bool is_whole_try; // the try is one engine's line, so nothing of it comes after the container
    const char *guard_library; // the file outside; or NULL
    bool observe, observe_details, observe_values;
    bool wants_core;
    text_list kept_cores; // the base names of those that need not be written again
};

// Returns a descriptor, or -1. The mode is for whichever user the container runs as, so the umask
// does not count.
int exchange_make_file(const char *path, mode_t mode, struct bytes contents, struct error *err);

// `shared` is that folder's path, on either side.
bool order_write(const char *shared, struct container_order order, struct error *err);
bool order_read(struct arena *arena, const char *shared, struct container_order *out);

// FOLDER/N.KIND
const char *exchange_path(struct arena *arena, const char *folder, size_t number, const char *kind);

// A process, and when it was reported by a clock that both sides share.
struct timed_process {
    struct report_process *process;
    double time;
};
typedef VECTOR(struct timed_process) timeline;

void timeline_note(struct arena *arena, timeline *noted, struct report_process *process);
// A result's processes with their times.
timeline timeline_of(struct arena *arena, const timeline *noted,
                     const struct supervise_result *result);

enum container_event {
    CONTAINER_SILENT,
    CONTAINER_SKIPPED,  // the engine was given the user's own line, for the reason in the advice
    CONTAINER_LAUNCHED, // it was given ours
    CONTAINER_STARTED,  // inquest runs inside, and holds a lock on the answer until it has ended
    CONTAINER_CRASHED,  // in case the container is killed before the last event
    CONTAINER_ENDED,    // with all that was found
};

// One line of an answer.
struct container_message {
    unsigned version;
    enum container_event event;
    struct report report;
    VECTOR(int64_t) microseconds; // when each of its processes was reported
    struct pause_log *pauses;     // or NULL
    // More to write in the same object; or NULL.
    const struct shape *more_shape;
    const void *more;
};

// The processes replace those of the message's report.
void answer_append(int fd, struct container_message message, timeline processes);

struct container_answer {
    enum container_event last_event;
    bool is_damaged;
    const char *image; // as the engine's line names it
    timeline processes;
    struct report report;     // but for its processes
    struct pause_log *pauses; // or NULL
    json_t *ending;           // that event, for its `more`; or NULL. The caller releases it
};

// The resymbolizer, which may be NULL, names the frames whose debug info only this machine has.
struct container_answer answer_read(struct arena *arena, const char *path,
                                    struct resymbolizer *resymbolizer);

// For an answer that is still growing: the crashes in its whole lines from `*offset` on, which is
// moved past them. It becomes ANSWER_LIMIT once there is no more to follow.
timeline answer_follow(struct arena *arena, const char *path, uint64_t *offset,
                       struct resymbolizer *resymbolizer);

// For the advice about a container that cannot be looked into. `remedy` may be NULL.
struct report_advice advice_not_watched(struct arena *arena, const struct message *why,
                                        const struct message *remedy);

// For a command of which nothing is known but its status: NULL unless that tells of a crash.
struct report_process *crash_by_status(struct arena *arena, char *const *command, int pid,
                                       int wait_status);
