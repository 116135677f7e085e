/* spool.h: the folder that inquest shares with its batch jobs, for its owner alone.
 *
 * Each submission has a name that is never used again, so no cache can hold an old file of it:
 *
 *     NAME.ticket   which try it is, and Slurm's id for it; for a later invocation
 *     NAME.order    the shell command that runs the try. The job ends itself once this is gone
 *     NAME.pulse    made when the job starts; the seconds that it has run so far
 *     NAME.result   the outcome. It appears whole
 *     NAME.log      what inquest itself said on the node
 *
 * The file `queue` holds the format's version, and what the client needs to find the jobs again.
 * The file `lease` holds the seconds for which jobs may go on after it was last touched (lease.h).
 * Functions that take a `stem` take the path of a submission's files, less the ending. */
#pragma once

#include "engine/base/fields.h"
#include "tool/trial/slurm/client.h"

#include <jansson.h>
#include <sys/stat.h>

#define SPOOL_LEASE "/lease"

enum { SPOOL_VERSION = 1, SPOOL_NAME_SIZE = 48 };

struct ticket {
    char name[SPOOL_NAME_SIZE]; // empty if there are no files
    uint64_t tag;
    uint64_t id;      // 0 until sbatch has answered
    double cut_off;   // the longest that an earlier submission of the try ran, in seconds
    const char *note; // the request's
};

// Makes the folder or checks the one that is there, and fills in the client's name and cluster.
bool spool_open(struct arena *arena, const char *folder, struct slurm_client *client,
                struct error *err);
bool spool_load_client(struct arena *arena, const char *folder, struct slurm_client *client,
                       struct error *err);
bool spool_save_client(const char *folder, const struct slurm_client *client, struct error *err);

// The names of the submissions that have a file with this ending, such as ".result".
text_list spool_list(struct arena *arena, const char *folder, const char *ending);

// Makes an NFS client drop what it remembers of the folder.
void spool_refresh(const char *folder);

// Gives the ticket a new name.
void ticket_rename(struct ticket *ticket);
bool ticket_save(const char *stem, const struct ticket *ticket, struct error *err);
bool ticket_load(struct arena *arena, const char *stem, struct ticket *out);

bool spool_write(const char *stem, const char *ending, const char *text, struct error *err);
bool spool_write_json(const char *stem, const char *ending, const struct shape *shape,
                      const void *object, struct error *err);
bool spool_lacks(const char *stem, const char *ending); // false if the folder cannot be read
bool spool_stat(const char *stem, const char *ending, struct stat *out); // as the server has it
void spool_remove(const char *stem, const char *ending);
void spool_remove_all(const char *stem);

// NULL if the file is missing, damaged or over 64 MiB. The caller releases it.
json_t *spool_read_json(const char *stem, const char *ending);

// The last line of the log, or NULL.
const char *spool_last_words(struct arena *arena, const char *stem);

// The first fails with EEXIST if the submission has started before. Both withdraw the order if the
// lease has run out, and the first then fails.
bool pulse_begin(const char *stem, struct error *err);
void pulse_update(const char *stem, double seconds);
// False, and leaves `seconds` alone, if the job has not started.
bool pulse_read(const char *stem, double *seconds);
