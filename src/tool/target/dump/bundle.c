#include "tool/target/dump/bundle.h"

#include <sys/resource.h>
#include <unistd.h>

bool stream_is_bundle(struct stream *stream)
{
    enum { NAME_SIZE = 100, MAGIC_AT = 257, HEADER_SIZE = 512 };
    struct bytes header = stream_peek(stream, HEADER_SIZE);
    return header.size >= HEADER_SIZE && bytes_match(header, MAGIC_AT, "ustar") &&
           bytes_contain(bytes_clip(header, 0, NAME_SIZE), BUNDLE_FOLDER);
}

void bundle_close(struct bundle *bundle)
{
    vector_for_each (file, &bundle->files)
        close(file->fd);
    bundle->files.count = 0;
}

void bundle_allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
