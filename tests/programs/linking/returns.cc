// Functions that lack a return statement, and some that only look as if they did.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#define APART __attribute__((noinline))

struct Node {
    Node *next;
    int value;
};
static Node *volatile nowhere;
static volatile long sum;

APART bool add_all(const int *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sum += steps[i];
}

APART int walk(const Node *node)
{
    for (; node; node = node->next) {
        sum += node->value; // no "return" here }
    }
}

APART int announce(const char *text)
{
    puts(text);
    puts("done");
}

APART void follows(const Node *node)
{
    sum = nowhere->value;
}

APART std::string label(int number)
{
    sum = number;
}

APART bool save(const char *path)
{
    std::string copy = std::string(40, '.') + path;
    puts(copy.c_str());
}

APART void *serve(void *)
{
    for (;;)
        sum += nowhere->value;
}

APART int finish(const Node *node)
{
    sum = node->value;
    exit(0);
}

APART int refuse(int code)
{
    if (code == 0)
        return 1;
    __builtin_trap();
}

APART int overrun(const int *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sum += steps[i];
    return sum;
}

APART void spoil()
{
    char junk[512];
    memset(junk, 0x41, sizeof junk);
    asm volatile("" : : "r"(junk) : "memory");
}

APART void use_label(int number)
{
    std::string text = label(number);
}

int main(int argc, char **argv)
{
    const char *way = argv[1];
    int *steps = (int *)calloc(argc, sizeof(int));
    if (!strcmp(way, "add_all"))
        add_all(steps, argc);
    if (!strcmp(way, "walk"))
        walk(new Node{});
    if (!strcmp(way, "announce"))
        announce(way);
    if (!strcmp(way, "save"))
        save(way);
    if (!strcmp(way, "label")) {
        spoil();
        use_label(argc);
    }
    if (!strcmp(way, "follows"))
        follows(nullptr);
    if (!strcmp(way, "serve"))
        serve(argv);
    if (!strcmp(way, "finish"))
        finish(nowhere);
    if (!strcmp(way, "refuse"))
        refuse(argc);
    if (!strcmp(way, "overrun"))
        overrun(steps, -argc);
    return 0;
}
