// Dies in the way that argv[1] names, with a secret in every place that a report looks at.
// What begins with "Zq" is a value, and what begins with "Xj" is a name.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

struct XjAccount {
    long XjBalance;
    XjAccount *XjNext;
};

struct XjRefusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

pthread_mutex_t XjLock = PTHREAD_MUTEX_INITIALIZER;

static void *XjWait(void *text)
{
    prctl(PR_SET_NAME, "ZqThread");
    pthread_mutex_lock(&XjLock);
    return text;
}

[[gnu::always_inline]] static inline long XjPeek(XjAccount *XjWho)
{
    return XjWho->XjBalance; // ZqSource
}

[[gnu::noinline]] static long XjAudit(XjAccount *XjWho, const char *XjPassword, long XjPin)
{
    char XjCopy[32] = "ZqLocal";
    return XjPeek(XjWho) + XjPin + XjCopy[XjPassword[0] & 7];
}

[[gnu::always_inline]] static inline long XjAgain(long XjDepth);

[[gnu::noinline]] static long XjDescend(long XjDepth)
{
    return XjAgain(XjDepth + 1) + 1;
}

static inline long XjAgain(long XjDepth)
{
    return XjDescend(XjDepth) + 1;
}

[[gnu::noinline]] static void XjCheck(int XjWhich, const char *XjPassword)
{
    assert(XjWhich != 1 && "ZqAssertion");
    assert(XjWhich != 2 && "ZqOtherAssertion");
}

int main(int argc, char **argv)
{
    auto is = [&](const char *way) { return strcmp(argv[1], way) == 0; };
    const char *password = argc > 2 ? argv[2] : "ZqDefault";
    pthread_t waiter;
    prctl(PR_SET_NAME, "ZqProcess");
    printf("ZqOutput %s\n", getenv("ZqVariable"));
    fflush(stdout);
    pthread_mutex_lock(&XjLock);
    pthread_create(&waiter, nullptr, XjWait, (void *)password);
    while (__atomic_load_n(&XjLock.__data.__lock, __ATOMIC_RELAXED) != 2) // until it waits
        usleep(1000);

    XjAccount *wild = nullptr;
    memcpy(&wild, "ZqWild", 6);
    if (is("null"))
        return XjAudit(nullptr, password, 987654321);
    if (is("wild"))
        return XjAudit(wild, password, 987654321);
    if (is("jump"))
        ((void (*)())wild)();
    if (is("deep"))
        return XjDescend(0);
    if (is("assert") || is("assert-other"))
        XjCheck(is("assert") ? 1 : 2, password);
    if (is("throw"))
        throw XjRefusal("ZqException");
    if (is("bus")) {
        int empty = open("ZqMapped", O_RDWR | O_CREAT, 0600);
        return *(char *)mmap(nullptr, 4096, PROT_READ, MAP_SHARED, empty, 0);
    }
    if (is("freed")) {
        wild = new XjAccount{987654321};
        delete wild;
        return XjAudit(wild, password, 987654321);
    }
    if (is("overflow")) {
        char *XjName = (char *)malloc(24), *XjOther = (char *)malloc(24);
        for (int i = 0; i < 32; i++)
            XjName[i] = "ZqWild\0"[i % 8];
        free(XjOther);
    }
    if (is("hang"))
        pthread_join(waiter, nullptr);
    return is("fail");
}
