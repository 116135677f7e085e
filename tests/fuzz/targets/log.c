// A log in any encoding, beside the program that wrote it.
#include "engine/base/file.h"
#include "fuzz/target.h"
#include "tool/commands/symbolize/annotate.h"

#include <unistd.h>

bool fuzz_log(const struct input *input, const char *subject)
{
    struct log_binaries binaries = {input->arena, {.no_cache = true, .threads = 1}};
    struct writer out = writer_to_arena(input->arena);
    struct log_tally tally = {0};
    struct error err;
    if (input_choice(input, 0, 4) != 1 && binaries_add_given(&binaries, "printer", &err))
        binaries_add_needed(&binaries);
    int fd = file_open(NULL, subject, NULL);
    if (fd < 0)
        return false;
    log_annotate(fd, subject, &binaries, input_choice(input, 1, 2), &out, &tally, &err);
    log_tally_say(&tally, input->arena, binaries.given.count > 0);
    close(fd);
    return out.length && memmem(out.data, out.length, "  => ", 5);
}
