// A copy runs over a caller's canary.
#include <stdio.h>
#include <string.h>

__attribute__((noinline)) int take_field(char *out, const char *line)
{
    size_t length = strcspn(line, ",");
    memcpy(out, line, length); // origin
    return (int)length;
}

__attribute__((noinline)) void show(const char *line)
{
    char field[24];
    printf("%.*s\n", take_field(field, line), field);
}

int main(void)
{
    show("short,1");
    show("a field that is far too long for it,2");
}
