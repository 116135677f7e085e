// usage: inquest-replay TARGET INPUT...
// Runs inputs, plain or gzipped, without libFuzzer. One whose name begins with "seed" must also
// reach the target's deepest answer, which shows that the target still tests something.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "fuzz/target.h"

#include <stdio.h>
#include <zlib.h>

static struct bytes read_input(struct arena *arena, const char *path)
{
    gzFile file = gzopen(path, "rb");
    require(file, "cannot open the input");
    struct writer whole = writer_to_arena(arena);
    char part[8192];
    for (int size; (size = gzread(file, part, sizeof part)) > 0;)
        writer_put(&whole, part, (size_t)size);
    require(gzclose(file) == Z_OK && !whole.error, "cannot read the input");
    return (struct bytes){(const uint8_t *)whole.data, whole.length};
}

int main(int argc, char **argv)
{
    fuzz_target *target = argc > 2 ? target_named(argv[1]) : NULL;
    if (!target) {
        fputs("usage: inquest-replay TARGET INPUT...\n", stderr);
        return 2;
    }
    int status = 0;
    for (int i = 2; i < argc; i++) {
        SCRATCH_ARENA(arena);
        fprintf(stderr, "replaying %s\n", argv[i]);
        if (!target_run(target, read_input(&arena, argv[i])) &&
            text_starts_with(path_base_name(argv[i]), "seed")) {
            fprintf(stderr, "too shallow: %s\n", argv[i]);
            status = 1;
        }
    }
    return status;
}
