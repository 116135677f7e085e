// A plain crash on a bad member of a live block, among many free ones.     plain_in_heap COUNT
// VALUE
#include <stdlib.h>

struct node {
    struct node *next;
    long weight;
};

__attribute__((noipa)) static long weigh_next(struct node *node)
{
    return node->next->weight;
}

int main(int argc, char **argv)
{
    long count = argc > 2 ? atol(argv[1]) : 0;
    if (count < 1)
        return 2;
    struct node **nodes = malloc(count * sizeof *nodes);
    for (long i = 0; i < count; i++)
        nodes[i] = calloc(1, sizeof **nodes + rand() % 300);
    for (long i = 0; i < count / 2; i++) {
        long chosen = rand() % count;
        if (chosen != count / 2) {
            free(nodes[chosen]);
            nodes[chosen] = NULL;
        }
    }
    nodes[count / 2]->next = (struct node *)strtoul(argv[2], NULL, 0);
    return (int)weigh_next(nodes[count / 2]);
}
