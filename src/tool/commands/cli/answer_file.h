/* answer_file.h: the way of an answer to the file that -o names.
 *
 * The file is replaced whole or not at all (destination.h), and never if the command needs it
 * (old_file.h). Its path is looked up when the answer is ready, so the command may remove or
 * replace the folder meanwhile. An answer that the file cannot take goes to standard error, since
 * the crash may not come again. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/writer.h"

struct answer_file;

// Fails now if it can be told that the answer could not go there. With `grows`, a file that does
// not exist yet gets its name at once, for an answer that may never end.
struct answer_file *answer_file_open(struct arena *arena, const char *path, bool grows,
                                     struct error *err);

// That of a pipe, a device or a stream; -1 for a file.
int answer_file_direct_fd(const struct answer_file *file);

// Takes the next part of the answer.
writer_sink answer_file_take;

// Puts an answer so far in the file, before the first part of the last one is taken. A failure is
// left for that one to meet.
void answer_file_preview(struct answer_file *file, struct bytes answer);

// False if the answer is not in the file.
bool answer_file_close(struct answer_file *file, struct error *err);

// Leaves the file as it was found.
void answer_file_abandon(struct answer_file *file);
