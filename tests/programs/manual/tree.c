// Two functions recurse down a chain of nodes, and run off its end.
#include <stddef.h>

struct node {
    struct node *type;
    int size;
};

static int visit(const struct node *node, int depth);

static int resolve(const struct node *node, int depth)
{
    return visit(node->type, depth + 1);
}

static int visit(const struct node *node, int depth)
{
    int size = node->size;
    return size + resolve(node, depth);
}

int main(void)
{
    static struct node nodes[500];
    for (size_t i = 1; i < 500; i++)
        nodes[i - 1].type = &nodes[i];
    return visit(nodes, 0);
}
