// Each line has a NULL or a name that is not the one at fault. The argument picks the line.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline)) int
#define HEAD (find())

struct node {
    int value;
    struct node *next;
};

void *volatile nothing;
volatile int sink;

__attribute__((noinline)) struct node *find(void)
{
    return nothing;
}
__attribute__((noinline)) int *slot(void)
{
    return nothing;
}
__attribute__((noinline)) char *text(void)
{
    return nothing;
}

APART star(struct node *p, int use)
{
    return !use ? p->value : *slot();
}
APART element(struct node *p, int use)
{
    return !use ? p->value : slot()[0];
}
APART macro(struct node *p)
{
    return p ? p->value : HEAD->value;
}
APART other_call(char *label)
{
    return printf("%p", (void *)label) + (int)strlen(text());
}
APART result(char **end)
{
    return (int)strtol(text(), end, 10) + 1;
}
APART tested(int *a, long i, int *b)
{
    return a ? a[i] : b[i + 1];
}

APART second_line(char *to, char *from)
{
    strcpy(to, // spare[0]
           from);
    return *to;
}

APART shadow(struct node *p, struct node *list)
{
    int sum = 0;
    for (struct node *p = list; sum < 100; p = p->next)
        sum += p->value;
    return sum + p->value;
}

APART unborn(int count, struct node *p)
{
    sink = count;
    {
        int count = p->value;
        sink = count;
    }
    return count;
}

int main(int count, char **words)
{
    struct node last = {2, NULL}, first = {1, &last};
    char room[8];
#define WAY(name, ...)                                                                             \
    if (strcmp(words[1], #name) == 0)                                                              \
    return name(__VA_ARGS__) + 1
    WAY(star, nothing, count);
    WAY(element, nothing, count);
    WAY(macro, nothing);
    WAY(other_call, nothing);
    WAY(result, nothing);
    WAY(tested, nothing, count, nothing);
    WAY(second_line, room, nothing);
    WAY(shadow, &last, &first);
    WAY(unborn, count, nothing);
}
