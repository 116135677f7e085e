// What an optimiser hides: constants that it carries to later lines, and slots of the stack that it
// gives to one local after another. The argument picks one.
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline, weak))
#define clear(pointer) ((pointer) = 0)

struct node {
    long key;
    struct node *next;
    const char *name;
};
enum { OFF, ON };

struct node *head, *kept;
static struct node *fallback;
volatile long sink;
int mode = ON;

APART void use(long extra, struct node *node)
{
    sink = node->key + extra;
}

APART void keep(void *local)
{
    kept = local;
}

APART int divide(int a, int b)
{
    return a / b;
}

static struct node *look_up(int key)
{
    return key > 5 ? NULL : head;
}

APART void folded_local(void)
{
    struct node *node = NULL;
    keep(head);
    use(0, node); // origin: folded_local
}

APART void folded_member(void)
{
    struct node first = {1, NULL, "first"};
    keep(head);
    use(1, first.next); // origin: folded_member
}

APART void folded_global(void)
{
    use(1, fallback); // origin: folded_global
}

APART void folded_call(void)
{
    use(1, look_up(7)); // origin: folded_call
}

APART void folded_divisor(void)
{
    int width = 4, step = width - 4;
    keep(head);
    sink = divide(9, step); // origin: folded_divisor
}

APART void literal(void)
{
    long zero = 0;
    use(zero, NULL); // origin: literal
}

APART void enumerator(void)
{
    mode = OFF; // origin: enumerator
    keep(head);
    sink = divide(9, mode);
}

APART void macro(void)
{
    struct node *node = head;
    clear(node->next); // origin: macro
    keep(node);
    use(1, node->next);
}

static struct node make(void)
{
    struct node made = {1, NULL, "made"}; // origin: elided
    keep(&made);
    return made;
}

APART void elided(void)
{
    struct node node = make();
    keep(&node);
    use(1, node.next);
}

APART void unset(void)
{
    {
        struct node before = {1, NULL, "before"};
        keep(&before);
    }
    {
        struct node node; // origin: unset
        keep(&node);
        use(1, node.next);
    }
    keep(head);
}

APART void fill(long *counts)
{
    counts[0] = counts[1] = counts[2] = 0x1234;
}

APART void out_of_scope(void)
{
    {
        struct node node = {1, head, "node"};
        keep(&node); // origin: out_of_scope
    }
    {
        long counts[3];
        fill(counts);
        use(1, kept->next);
    }
    keep(head);
}

#define WAY(name) (strcmp(argv[1], #name) == 0 ? name() : (void)0)

int main(int argc, char **argv)
{
    head = calloc(1, sizeof *head);
    WAY(folded_local), WAY(folded_member), WAY(folded_global), WAY(folded_call);
    WAY(folded_divisor), WAY(literal), WAY(enumerator), WAY(macro), WAY(elided);
    WAY(unset), WAY(out_of_scope);
}
