#include "tool/target/dump/bundle.h"

#include <sys/resource.h>
#include <unistd.h>

bool stream_is_bundle(struct stream *stream)
{
    enum { NAME_SIZE = 100, MAGIC_AT = 257, HEADER_SIZE = 512 };
    struct bytes header = stream_peek(stream, HEADER_SIZE);
    return header.size >= HEADER_SIZE && memcmp(header.data + MAGIC_AT, "ustar", 5) == 0 &&
           memmem(header.data, NAME_SIZE, BUNDLE_FOLDER, strlen(BUNDLE_FOLDER));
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
