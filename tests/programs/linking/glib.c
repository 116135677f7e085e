// The prototypes are by hand, so that only the library is needed.
#include <stdlib.h>

void g_assertion_message_cmpstr(const char *domain, const char *file, int line,
                                const char *function, const char *check, const char *a,
                                const char *how, const char *b);
void g_assertion_message_expr(const char *domain, const char *file, int line, const char *function,
                              const char *check);
void g_log(const char *domain, int level, const char *format, ...);

int main(int argc, char **argv)
{
    if (*argv[1] == 'c')
        g_assertion_message_cmpstr("app", "app.c", 8, "tick", "state == open", "shut",
                                   "==", "open");
    if (*argv[1] == 'x')
        g_assertion_message_expr("app", "app.c", 9, "tick", "count > 0");
    if (*argv[1] == 'e')
        g_log("app", 4, "cannot open %s", "/etc/app.conf");
    abort();
}
