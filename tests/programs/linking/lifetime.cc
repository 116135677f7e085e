// One file for three parts: -DUSER, -DOWNER and neither, which has main. WAY picks what happens.
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <pthread.h>
#include <unistd.h>
#include <vector>

struct Table {
    Table();
    ~Table();
    int get(int index) const;
    int get_from(const int *other) const;
    int *cells;
};
extern std::map<int, int> formats;
extern std::vector<int> sizes;
extern Table table, *made;
extern std::unique_ptr<int> set_by_main;
extern int *volatile nowhere;
Table &singleton();
bool is(const char *way);

#if defined(USER)
struct Early {
    Early()
    {
        if (is("early-map"))
            formats[1] = 2;
        if (is("early-object"))
            kept = table.get(1);
        if (is("early-vector"))
            kept = sizes[2];
        if (is("early-pointer"))
            kept = made->get(1);
        if (is("constant-is-null"))
            kept = *set_by_main;
        if (is("own-bug-at-start"))
            kept = *nowhere;
        if (is("bystander-at-start"))
            kept = table.get_from(nowhere);
    }
    ~Early()
    {
        if (is("late-object"))
            kept = table.get(1);
        if (is("late-singleton"))
            kept = singleton().get(1);
        if (is("own-bug-at-exit"))
            *nowhere = 1;
        if (is("bystander-at-exit"))
            kept = table.get_from(nowhere);
    }
    volatile int kept;
} early;

#elif defined(OWNER)
struct First {
    First() { kept = is("same-file") ? table.get(1) : 0; }
    volatile int kept;
} first;
std::map<int, int> formats;
std::vector<int> sizes(5);
Table table, *made = new Table;
std::unique_ptr<int> set_by_main;

#else
int *volatile nowhere;
static std::atomic<bool> may_read;

bool is(const char *way) { return strcmp(getenv("WAY"), way) == 0; }
Table::Table() : cells(is("bug-in-constructor") ? nowhere : new int[4]) { cells[0] = 1; }
int Table::get(int index) const { return cells[index]; }
int Table::get_from(const int *other) const { return *other + !cells; }

Table::~Table()
{
    delete[] cells;
    *(int *volatile *)&cells = nullptr;
    if (is("bug-in-destructor"))
        cells = new int(*nowhere);
    for (may_read = true; is("thread-at-exit");)
        pause();
}

Table &singleton()
{
    static Table only;
    return only;
}

static void *read_on(void *)
{
    while (!may_read)
        usleep(1000);
    return (void *)(long)table.get(1);
}

int main()
{
    pthread_t thread;
    if (is("late-singleton"))
        singleton();
    if (is("thread-at-exit"))
        pthread_create(&thread, nullptr, read_on, nullptr);
    for (int i = 0; is("late-object") && i < 100; i++) // more than the first block of the list holds
        atexit([] {});
}
#endif
