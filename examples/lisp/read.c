#include "lisp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *source_path;
static FILE *source;
static unsigned line = 1;

static void *allocate_for_good(size_t size)
{
    void *block = calloc(1, size);
    if (!block)
        fail("out of memory in", source_path);
    return block;
}

struct symbol *intern(const char *name)
{
    static struct symbol *symbols;
    for (struct symbol *known = symbols; known; known = known->next)
        if (strcmp(known->name, name) == 0)
            return known;
    struct symbol *symbol = allocate_for_good(sizeof *symbol);
    snprintf(symbol->name, sizeof symbol->name, "%s", name);
    symbol->next = symbols;
    return symbols = symbol;
}

static int next_character(void)
{
    bool in_comment = false;
    for (int c; (c = getc(source)) != EOF;) {
        line += c == '\n';
        in_comment = c == ';' || (in_comment && c != '\n');
        if (!in_comment && c > ' ')
            return c;
    }
    return EOF;
}

static value read_atom(void)
{
    char word[32] = "", *end;
    if (fscanf(source, "%31[^() \t\r\n]", word) != 1)
        fail("unbalanced parentheses in", source_path);
    long number = strtol(word, &end, 10);
    if (!*end)
        return (value)number << TAG_BITS;
    return strcmp(word, "nil") == 0 ? NIL : (value)intern(word) | TAG_SYMBOL;
}

static value read_list(int closer)
{
    int c = next_character();
    if (c == closer)
        return NIL;
    struct form *form = allocate_for_good(sizeof *form);
    form->line = line;
    if (c != '(')
        ungetc(c, source);
    form->cons.car = c == '(' ? read_list(')') : read_atom();
    form->cons.cdr = read_list(closer);
    return (value)form | TAG_CONS;
}

value read_program(const char *path)
{
    source_path = path;
    if (!(source = fopen(path, "r")))
        fail("cannot open", path);
    value forms = read_list(EOF);
    fclose(source);
    return forms;
}
