#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum mode { TEXT, NUMBER };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    volatile enum mode mode;
    volatile uintptr_t value;
} cell;

__attribute__((noinline)) static void set_mode(enum mode mode, uintptr_t value)
{
    pthread_mutex_lock(&lock);
    if (mode == NUMBER)
        cell.mode = mode;
    cell.value = value;
    cell.mode = mode;
    pthread_mutex_unlock(&lock);
}

__attribute__((noinline)) static char read_label(void)
{
    if (cell.mode != TEXT)
        return '#';
    uintptr_t value = cell.value;
    if (cell.mode != TEXT)
        return '#';
    return *(const char *)value;
}

static void *edit(void *unused)
{
    usleep(5000);
    set_mode(NUMBER, 42);
    usleep(4000);
    set_mode(TEXT, (uintptr_t) "after");
    return unused;
}

int main(void)
{
    pthread_t editor;
    set_mode(TEXT, (uintptr_t) "before");
    pthread_create(&editor, NULL, edit, NULL);
    usleep(500);
    printf("%c\n", read_label());
    pthread_join(editor, NULL);
}
