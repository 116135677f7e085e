// chunks COUNT: builds a list of that many small blocks, frees every third, and overflows the last.
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

struct node {
    struct node *next;
};

struct node *list;
char *volatile culprit, *volatile victim;

int main(int argc, char **argv)
{
    long count = strtol(argv[1], NULL, 10);
    for (long i = 0; i < count; i++) {
        struct node *node = malloc(16 + i % 7 * 32);
        node->next = list;
        list = node;
    }
    culprit = malloc(5000);
    victim = malloc(5000);
    for (struct node *node = list; node && node->next && node->next->next;) {
        struct node *gone = node->next;
        node->next = gone->next;
        free(gone);
        node = node->next->next;
    }
    memset(culprit, 'A', malloc_usable_size(culprit) + sizeof(size_t));
    free(victim);
}
