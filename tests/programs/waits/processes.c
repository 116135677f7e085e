// Ways for processes to wait for each other. With a second argument each has its innocent twin.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int innocent, ends[2], back[2];
static char bytes[1 << 20];

static void rest(void)
{
    for (;;)
        sleep(1000);
}

// The twin has a process that sleeps with every descriptor.
static void share_with_sleeper(void)
{
    if (innocent && !fork())
        rest();
}

static void full_pipe(void)
{
    share_with_sleeper();
    int child = fork();
    if (!child) {
        close(ends[0]);
        write(ends[1], bytes, sizeof bytes);
    }
    waitpid(child, NULL, 0);
}

static void unclosed_pipe(void)
{
    share_with_sleeper();
    int child = fork();
    if (!child) {
        close(ends[1]);
        read(ends[0], bytes, 1);
    }
    waitid(P_PID, child, &(siginfo_t){0}, WEXITED);
}

static void wake(int signal)
{
    write(ends[1], "", 1);
}

static void own_pipe(void)
{
    if (innocent)
        signal(SIGTERM, wake);
    read(ends[0], bytes, 1);
}

static void flocked(void)
{
    flock(open("lock", O_CREAT | O_RDWR, 0600), LOCK_EX);
    share_with_sleeper();
    int child = fork();
    if (!child)
        flock(open("lock", O_RDWR), LOCK_EX);
    waitpid(child, NULL, 0);
}

static void lock_byte(int fd, int at)
{
    fcntl(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_start = at, .l_len = 1});
}

// The parent holds byte 0. The twin's child wants byte 1, which a sleeper holds.
static void range(void)
{
    int fd = open("lock", O_CREAT | O_RDWR, 0600);
    lock_byte(fd, 0);
    if (!fork()) {
        lock_byte(fd, 1);
        write(ends[1], "", 1);
        rest();
    }
    read(ends[0], bytes, 1);
    int child = fork();
    if (!child)
        lock_byte(fd, innocent);
    waitpid(child, NULL, 0);
}

static void shared_mutex(void)
{
    pthread_mutex_t *mutex =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(mutex, &shared);
    pthread_mutex_lock(mutex);
    if (!fork())
        pthread_mutex_lock(mutex);
    share_with_sleeper();
    wait(NULL);
}

// Each is nearly always reading what only the other can write.
static void ping_pong(void)
{
    pipe(back);
    int is_parent = fork() != 0, in = is_parent ? back[0] : ends[0],
        out = is_parent ? ends[1] : back[1];
    close(is_parent ? back[1] : ends[1]);
    if (is_parent)
        write(out, "", 1);
    while (read(in, bytes, 1) == 1)
        write(out, bytes, 1);
}

static void listening(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    (void)bind(server, (struct sockaddr *)&address, sizeof address);
    listen(server, 1);
    close(accept(server, NULL, NULL));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*wait)(void);
    } ways[] = {
        {"full_pipe", full_pipe}, {"unclosed_pipe", unclosed_pipe},
        {"own_pipe", own_pipe},   {"flocked", flocked},
        {"range", range},         {"shared_mutex", shared_mutex},
        {"ping_pong", ping_pong}, {"listening", listening},
    };
    innocent = argc > 2;
    pipe(ends);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].wait();
    return 1;
}
