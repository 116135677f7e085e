// GCC 12 gives up on passing a nested function's result on, when it is a struct of variable size.
#include "/usr/share/doc/zlib1g-dev/examples/gzlog.c"

#include <pthread.h>

int append_record(gzlog *log, pthread_mutex_t *lock, const char *text)
{
    size_t length = strlen(text);
    struct record {
        char bytes[length + 1];
    };
    struct record fill(void)
    {
        struct record record;
        memcpy(record.bytes, text, length);
        record.bytes[length] = '\n';
        return record;
    }
    int save(struct record record)
    {
        return gzlog_write(log, &record, sizeof record);
    }
    pthread_mutex_lock(lock);
    int status = save(fill());
    pthread_mutex_unlock(lock);
    return status;
}
