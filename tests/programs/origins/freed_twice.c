// An error path frees a buffer that its owner frees later.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct request {
    int id;
    char *body;
};

__attribute__((noinline)) int validate(struct request *request)
{
    if (strchr(request->body, '='))
        return 1;
    free(request->body); // origin
    return 0;
}

__attribute__((noinline)) void finish(struct request *request)
{
    free(request->body);
    free(request);
}

int main(void)
{
    const char *bodies[] = {"a=1", "b=2", "broken", "c=3"};
    for (int i = 0; i < 4; i++) {
        struct request *request = malloc(sizeof *request);
        *request = (struct request){.id = i, .body = strdup(bodies[i])};
        printf("%d\n", validate(request));
        finish(request);
    }
}
