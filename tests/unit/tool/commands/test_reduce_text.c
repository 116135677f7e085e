#include "reduce_world.h"

#include "tool/commands/reduce/text/needs.h"

// The innermost unit that owns the first token where `text` is found.
static uint32_t unit_with(const struct outline *outline, const char *text)
{
    for (uint32_t file = 0; file < outline->tree->count; file++) {
        const struct source *source = &outline->sources[file];
        const uint8_t *found = memmem(source->text.data, source->text.size, text, strlen(text));
        for (uint32_t i = 0; found && i < source->count; i++)
            if (token_text(source, i).data == found)
                return outline->owners[file][i];
    }
    fail_msg("no token starts %s", text);
    return 0;
}

static void deleting_a_unit_leaves_valid_text(void **state)
{
    static const struct {
        const char *path, *text, *unit, *left;
    } cases[] = {
        {"a.cr", "class A\n  def f\n    1\n  end\n  def g\n  end\nend\n", "def f",
         "class A\n  def g\n  end\nend\n"},
        {"a.rb", "class A\ndef f\nx\nend\nend\ny\n", "def f", "class A\nend\ny\n"},
        {"a.rb", "if a\n  b\nelse\n  c\nend\n", "else", "if a\n  b\nend\n"},
        {"a.rb", "x = <<~TEXT\nend (\nTEXT\ny = 1\n", "x =", "y = 1\n"},
        {"a.cr", "a\r\nb\r\nc\r\n", "b", "a\r\nc\r\n"},
        {"a.py", "def f():\n    g()\nh()\n", "g()", "def f():\n    pass\nh()\n"},
        {"a.py", "def f():\n    g()\n    k()\n", "k()", "def f():\n    g()\n"},
        {"a.py", "@cache\ndef f():\n    '''a\nb'''\nh()\n", "def f", "h()\n"},
        {"a.py", "from m import a, b\n", "b", "from m import a\n"},
        {"a.py", "from m import a\nx = 1\n", "a\n", "x = 1\n"},
        {"a.c", "int a;\nint\nf(void)\n{\n  return '}';\n}\nint b;\n", "f(", "int a;\nint b;\n"},
        {"a.c", "struct s {\n  int x;\n} v;\nint b;\n", "struct", "int b;\n"},
        {"a.c", "#define M(x) \\\n  ({ x; })\nint b;\n", "#define", "int b;\n"},
        {"a.c", "#ifdef A\nint a;\n#endif\nint b;\n", "int a", "int b;\n"},
        {"a.c", "void f() { a(); b(); }\n", "a()", "void f() { b(); }\n"},
        {"a.cc", "template <class A,\n class B>\nstruct S {};\nauto s = R\"(;})\";\n", "struct",
         "auto s = R\"(;})\";\n"},
        {"a.rs", "fn f<'a>(x: &'a u8) -> u8 {\n    *x\n}\n", "*x",
         "fn f<'a>(x: &'a u8) -> u8 {\n    todo!()\n}\n"},
        {"a.rs", "#[derive(Clone)]\nenum E {\n    A,\n    B,\n}\nfn g() {}\n", "enum",
         "fn g() {}\n"},
        {"a.rs", "mod m {\n    trait T {}\n}\n", "trait", "mod m {\n}\n"},
        {"a.js", "const r = /[(]/\nf(() => {\n  a()\n  b(`${{}}`)\n})\n", "a()",
         "const r = /[(]/\nf(() => {\n  b(`${{}}`)\n})\n"},
        {"a.json", "{\"a\":[1,2],\"b\":{\"c\":3}}", "\"b\"", "{\"a\":[1,2]}"},
        {"a.json", "[1,2,3]", "1", "[2,3]"},
        {"a.lisp", "(defun f ()\n  (g #\\()\n  (h))\n", "(g", "(defun f ()\n  (h))\n"},
        {"a.ll", "define i32 @f() {\nb:\n  ret i32 0\n}\n", "ret",
         "define i32 @f() {\nb:\n  unreachable\n}\n"},
        {"a.xml", "<a>\n  <b>\n    x\n  </b>\n  <c/>\n</a>\n", "<b>", "<a>\n  <c/>\n</a>\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCRATCH_ARENA(arena);
        struct file_tree tree = {0};
        add_text_file(&arena, &tree, cases[i].path, cases[i].text);
        struct outline outline = outline_read(&arena, &tree);
        bool *gone = arena_array(&arena, bool, outline.units.count);
        gone[unit_with(&outline, cases[i].unit)] = true;
        struct bytes left = outline_prune(&arena, &outline, gone).items[0].content;
        if (!bytes_equal(left, bytes_of_text(cases[i].left)))
            fail_msg("case %zu left:\n%.*s", i, (int)left.size, left.data);
    }
}

static bool reaches(const struct needs *needs, uint32_t user, uint32_t needed)
{
    SCRATCH_ARENA(arena);
    bool *reached = arena_array(&arena, bool, needs->node_count);
    reached[user] = true;
    for (uint32_t round = 0; round < needs->node_count; round++)
        vector_for_each (need, &needs->edges)
            reached[need->needed] |= reached[need->user] && need->caution <= NEED_HUNCH;
    return reached[needed];
}

static void a_use_needs_its_own_definition(void **state)
{
    static const struct {
        const char *extension, *main, *other, *user, *needed, *not_needed;
    } cases[] = {
        {"cr", "require \"./b\"\nB.new.run\n",
         "class A\n  def run(x)\n  end\nend\n"
         "class B\n  def run\n  end\nend\n",
         "B.new", "def run\n", "def run(x)"},
        {"cr", "def f(n)\n  n + 1\nend\ndef g\n  n = 2\nend\n", "", "n + 1", "def f", "n = 2"},
        {"py", "from b import f\nf(1)\n", "import a\ndef f(x):\n    pass\ndef g():\n    pass\n",
         "f(1)", "def f", "def g"},
        {"py", "class A:\n    def m(self):\n        self.k()\n    def k(self):\n        pass\n",
         "class B:\n    def k(me):\n        pass\n", "self.k", "def k(self)", "def k(me)"},
        {"cc", "void f(int);\nvoid f(char);\nvoid h();\nvoid g() { f(1); }\n", "", "f(1)",
         "void f(char)", "void h"},
        {"c", "typedef struct {\n int n;\n int m;\n} T;\nint g(T *t) { return t->n; }\n", "",
         "return", "int n", "int m"},
        {"c", "enum { A, B };\n#define M A\n#define N 2\nint x = M;\n", "", "int x", "enum",
         "#define N"},
        {"rs", "mod b;\nfn main() {\n    b::S::make();\n}\n",
         "pub struct S;\nimpl S {\n    pub fn make() {}\n    pub fn other() {}\n}\n", "b::S",
         "pub fn make", "pub fn other"},
        {"js", "const {f} = require('./b')\nf(1)\n",
         "function f(x) {}\nfunction g() {}\nmodule.exports = {\n  f,\n  g,\n}\n", "f(1)",
         "function f", "function g"},
        {"js", "const all = {\n  x: require('./b'),\n}\n",
         "const f = (a) => a\nconst g = 1\nmodule.exports = f\n", "x:", "const f", "const g"},
        {"cr", "a = 1\nb = 2\nputs \"b #{a}\"\n", "", "puts", "a =", "b ="},
        {"lisp", "(defun add-one (x) x)\n(defun add (x) x)\n(add-one 1)\n", "", "(add-one 1",
         "(defun add-one", "(defun add "},
        {"ll",
         "@g = global i32 0\n@h = global i32 0\ndefine void @f() {\n  %v = load i32, ptr @g\n"
         "  call void @f(i32 %v)\n  ret void\n}\n",
         "", "call", "@g =", "@h ="},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCRATCH_ARENA(arena);
        struct file_tree tree = {0};
        add_text_file(&arena, &tree, arena_printf(&arena, "a.%s", cases[i].extension),
                      cases[i].main);
        add_text_file(&arena, &tree, arena_printf(&arena, "b.%s", cases[i].extension),
                      cases[i].other);
        struct outline outline = outline_read(&arena, &tree);
        struct imports imports = imports_find(&arena, &outline);
        struct names names = names_find(&arena, &outline);
        struct needs needs = needs_find(&arena, &names, &imports);
        uint32_t user = unit_with(&outline, cases[i].user);
        if (!reaches(&needs, user, unit_with(&outline, cases[i].needed)))
            fail_msg("case %zu misses %s", i, cases[i].needed);
        if (reaches(&needs, user, unit_with(&outline, cases[i].not_needed)))
            fail_msg("case %zu needs %s", i, cases[i].not_needed);
    }
}

struct marker_oracle {
    struct oracle oracle;
    struct tree_attempt *attempt;
    size_t least_size;
};

static void start_marker(struct oracle *oracle, struct tree_attempt *attempt)
{
    CONTAINER_OF(oracle, struct marker_oracle, oracle)->attempt = attempt;
}

// Crashes while the mark is there and the tree is large enough, so that every pass has work.
static struct tree_attempt *finish_marker(struct oracle *oracle)
{
    struct marker_oracle *self = CONTAINER_OF(oracle, struct marker_oracle, oracle);
    struct run *run = &self->attempt->run;
    struct bytes text = self->attempt->tree.items[0].content;
    bool crashes =
        text.size > 0 && memchr(text.data, '~', text.size) && run->size >= self->least_size;
    run->result = crashes ? RUN_CRASHED : RUN_FAILED;
    run->signature = "mark";
    self->attempt->output = "error: 'b' `x` undefined";
    return self->attempt;
}

static const char *random_text(struct arena *arena, uint64_t *seed)
{
    static const char *const pieces[] = {
        "\n",       "\n",       "\n",       "\n  ",   "\n\t",       " ",        " ",
        "\r\n",     "(",        ")",        "{",      "}",          "[",        "]",
        ";",        ",",        ":",        "::",     ".",          "=",        "<",
        ">",        "\"",       "'",        "`",      "\\",         "/",        "//",
        "/*",       "*/",       "#",        "@",      "|",          "x",        "name",
        "12345",    "\"b\"",    "class ",   "def ",   "fn ",        "end",      "else",
        "do",       "impl ",    "for ",     "from ",  "import ",    "require ", "use ",
        "mod ",     "b",        "template", "using ", "namespace ", "\n#if ",   "\n#else",
        "\n#endif", "#define ", "<<EOS",    "EOS",    "R\"(",       "r#\"",     "\"\"\"",
        "%1",       "!dbg !1",  "define ",  "ret ",   "let ",       "\xc3\xa9", "\xff",
        "#\\",      "(def",     "return ",
    };
    struct writer text = writer_to_arena(arena);
    for (size_t count = next_random(seed) % 60; count > 0; count--)
        writer_puts(&text, pieces[next_random(seed) % COUNT(pieces)]);
    return writer_text(&text);
}

static void any_text_is_reduced_safely(void **state)
{
    static const char *const extensions[] = {"cc", "rs",   "js", "json", "py",  "cr",
                                             "ll", "lisp", "sh", "lua",  "txt", "java"};
    for (uint64_t round = 0; round < 120; round++) {
        SCRATCH_ARENA(arena);
        uint64_t seed = round;
        const char *extension = extensions[round % COUNT(extensions)];
        const char *head = random_text(&arena, &seed), *tail = random_text(&arena, &seed);
        struct file_tree tree = {0};
        add_text_file(&arena, &tree, arena_printf(&arena, "a.%s", extension),
                      arena_printf(&arena, "%s~%s", head, tail));
        add_text_file(&arena, &tree, arena_printf(&arena, "b.%s", extension),
                      random_text(&arena, &seed));
        struct marker_oracle oracle = {{1, start_marker, finish_marker}};
        oracle.least_size = round % 5 == 0 ? 0 : file_tree_size(&tree) - round % 20;
        struct reduction reduction = {0};
        reduction_begin(&reduction, &oracle.oracle, &tree);
        if (reduction_calibrate(&reduction, 1)) {
            struct map words = words_of_tree(&arena, &tree);
            plan_carry_out(&(struct plan){&words, 250}, &reduction);
            struct bytes left = reduction_best(&reduction)->tree.items[0].content;
            assert_non_null(memchr(left.data, '~', left.size));
            assert_true(oracle.least_size > 0 || reduction_best(&reduction)->size < 100);
        }
        reduction_end(&reduction);
    }
}

static void deep_nesting_is_read_in_bounded_depth(void **state)
{
    static const char *const paths[] = {"a.json", "a.c", "a.lisp", "a.py"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        SCRATCH_ARENA(arena);
        struct writer text = writer_to_arena(&arena);
        writer_repeat(&text, '{', 20000);
        writer_repeat(&text, '}', 20000);
        struct file_tree tree = {0};
        add_text_file(&arena, &tree, paths[i], writer_text(&text));
        assert_in_range(outline_read(&arena, &tree).units.count, 2, MAX_NESTING + 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deleting_a_unit_leaves_valid_text),
        cmocka_unit_test(a_use_needs_its_own_definition),
        cmocka_unit_test(any_text_is_reduced_safely),
        cmocka_unit_test(deep_nesting_is_read_in_bounded_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
