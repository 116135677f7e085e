#include "tool/commands/reduce/text/language.h"

#include "engine/base/text.h"

#define COMMON_KEYWORDS                                                                            \
    " if else while for do break continue return case true false class struct enum new in "

static const struct syntax c_family = {
    .extensions = " c h i cc cpp cxx c++ hh hpp hxx ii inc inl def tcc m mm cu cl glsl hlsl ",
    .layout = LAYOUT_SEMICOLONS,
    .traits = SLASH_COMMENTS | PREPROCESSOR | TYPE_FIRST,
    .word_marks = "$",
    .keywords = COMMON_KEYWORDS
    "auto bool char const constexpr consteval decltype default define defined delete double elif "
    "endif explicit extern float friend goto ifdef ifndef include inline int long main mutable "
    "namespace noexcept nullptr operator pragma private protected public register requires concept "
    "short signed sizeof alignof static static_assert static_cast switch template this throw try "
    "catch typedef typename undef union unsigned using virtual void volatile __attribute__ ",
    .import_words = " include import ",
};

static const struct syntax java_family = {
    .extensions = " java cs d dart vala ",
    .layout = LAYOUT_SEMICOLONS,
    .traits = SLASH_COMMENTS | TYPE_FIRST | BINDING_IMPORTS,
    .word_marks = "$",
    .keywords = COMMON_KEYWORDS
    "abstract boolean byte catch char default double extends final finally float implements import "
    "int interface long main namespace null package private protected public static super switch "
    "this throw throws try using var void ",
    .import_words = " import ",
};

const struct syntax language_rust = {
    .extensions = " rs ",
    .layout = LAYOUT_SEMICOLONS,
    .traits = SLASH_COMMENTS | LONG_STRINGS | BINDING_IMPORTS,
    .word_marks = "",
    .keywords = COMMON_KEYWORDS
    "as async await const crate dyn extern fn impl let loop macro_rules main match mod move mut "
    "pub ref self Self static std super todo trait type unsafe use where bool char str u8 u16 u32 "
    "u64 usize i8 i16 i32 i64 isize f32 f64 ",
    .import_words = " use mod ",
    .missing_value = "todo!()",
    .stub = "todo!()",
};

static const struct syntax javascript = {
    .extensions = " js mjs cjs jsx ts mts cts tsx ",
    .layout = LAYOUT_LINES,
    .traits = SLASH_COMMENTS | SINGLE_QUOTES | BACK_QUOTES | REGEX_LITERALS | DECORATORS |
              BINDING_IMPORTS,
    .word_marks = "$",
    .keywords = COMMON_KEYWORDS
    "as async await catch const constructor default delete export exports extends finally from "
    "function import instanceof interface let module null of require static super switch this "
    "throw try type typeof undefined var void yield ",
    .import_words = " import require from ",
};

const struct syntax language_go = {
    .extensions = " go ",
    .layout = LAYOUT_LINES,
    .traits = SLASH_COMMENTS | SINGLE_QUOTES | BACK_QUOTES | BINDING_IMPORTS,
    .word_marks = "",
    .keywords = COMMON_KEYWORDS "bool byte chan const default defer func go import int interface "
                                "main map nil package range select string switch type var ",
    .import_words = " import ",
    .stub = "panic(0)",
};

static const struct syntax braces = {
    .extensions = " swift kt kts scala groovy zig v odin php css scss proto hcl tf ",
    .layout = LAYOUT_LINES,
    .traits = SLASH_COMMENTS | SINGLE_QUOTES | BACK_QUOTES | DECORATORS | BINDING_IMPORTS,
    .word_marks = "",
    .keywords = COMMON_KEYWORDS "const def defer fn fun func function import interface let main "
                                "nil null package pub range self switch this type val var ",
    .import_words = " import require include ",
};

static const struct syntax json = {
    .extensions = " json jsonc json5 jsonl ndjson geojson ipynb ",
    .layout = LAYOUT_LINES,
    .traits = SLASH_COMMENTS | DATA,
    .word_marks = "",
    .keywords = " true false null ",
};

static const struct syntax python = {
    .extensions = " py pyi pyx pxd python python3 ",
    .layout = LAYOUT_INDENTED,
    .traits = HASH_COMMENTS | SINGLE_QUOTES | DECORATORS | BINDING_IMPORTS,
    .word_marks = "",
    .keywords = " and as assert async await break class continue def del elif else except False "
                "finally for from global if import in is lambda None nonlocal not or pass raise "
                "return True try while with yield __init__ ",
    .import_words = " import from ",
    .empty_block = "pass",
};

static const struct syntax ruby_family = {
    .extensions = " cr rb rake gemspec ruby ex exs jl ",
    .layout = LAYOUT_INDENTED,
    .traits = HASH_COMMENTS | SINGLE_QUOTES | LONG_STRINGS | HERE_DOCUMENTS | REGEX_LITERALS |
              CLOSING_WORDS,
    .word_marks = "",
    .keywords = COMMON_KEYWORDS
    "abstract alias and as begin def elsif end ensure extend fun function include initialize "
    "instance_sizeof is_a lib macro module next nil not of or pointerof private protected require "
    "require_relative rescue self sizeof super then typeof uninitialized unless until when yield ",
    .import_words = " require require_relative load include ",
};

static const struct syntax dashed_comments = {
    .extensions = " lua hs elm sql adb ads vhd ",
    .layout = LAYOUT_INDENTED,
    .traits = SINGLE_QUOTES | CLOSING_WORDS | BINDING_IMPORTS,
    .line_comment = "--",
    .word_marks = "",
    .keywords = COMMON_KEYWORDS "and data elseif end function import let local module nil not of "
                                "or repeat require then type until where ",
    .import_words = " require import ",
};

static const struct syntax lisp = {
    .extensions = " lisp lsp asd el scm ss sld rkt clj cljs cljc edn smt2 wat sexp fnl ",
    .layout = LAYOUT_LISTS,
    .traits = LONG_STRINGS,
    .line_comment = ";",
    .word_marks = "-+*/<>=!?%&$.",
    .keywords = " and cond def defclass define defmacro defmethod defn defparameter defun defvar "
                "if lambda let let* load nil not or progn quote require setf setq unless when ",
    .import_words = " load require include ",
};

const struct syntax language_llvm = {
    .extensions = " ll bc ",
    .layout = LAYOUT_INDENTED,
    .traits = SIGILS,
    .line_comment = ";",
    .word_marks = ".$-",
    .keywords = " add align alloca and attributes br call constant declare define double float "
                "getelementptr global i1 i8 i16 i32 i64 icmp inbounds label load mul null or phi "
                "ptr ret store sub switch target to triple type undef unreachable void ",
    .missing_value = "unreachable",
};

static const struct syntax shell = {
    .extensions = " sh bash dash zsh mk mak Makefile makefile GNUmakefile ",
    .layout = LAYOUT_INDENTED,
    .traits =
        HASH_COMMENTS | SINGLE_QUOTES | BACK_QUOTES | HERE_DOCUMENTS | CLOSING_WORDS | COMMANDS,
    .word_marks = "",
    .keywords = " case do done elif else esac fi for function if in then until while ",
    .import_words = " source include ",
};

static const struct syntax other = {
    .layout = LAYOUT_INDENTED,
    .traits = SLASH_COMMENTS | HASH_COMMENTS | CLOSING_WORDS,
    .word_marks = "",
    .keywords = COMMON_KEYWORDS "def end fn function import include let require var ",
    .import_words = " import include require ",
};

static const struct syntax *language_by_extension(struct bytes extension)
{
    static const struct syntax *const known[] = {
        &c_family,      &java_family, &language_rust, &javascript,      &braces,
        &json,          &python,      &ruby_family,   &dashed_comments, &lisp,
        &language_llvm, &shell,       &language_go,
    };
    for (size_t i = 0; i < COUNT(known); i++)
        if (word_is_in(extension, known[i]->extensions))
            return known[i];
    return NULL;
}

static const struct syntax *language_by_interpreter(struct bytes content)
{
    if (content.size < 2 || memcmp(content.data, "#!", 2) != 0)
        return NULL;
    const uint8_t *newline = memchr(content.data, '\n', content.size);
    struct bytes line = {content.data, newline ? (size_t)(newline - content.data) : content.size};
    const struct syntax *found = NULL;
    struct bytes word;
    for (size_t offset = 0; !found && next_plain_word(line, &offset, &word);)
        found = word_is_in(word, " node ") ? &javascript : language_by_extension(word);
    return found;
}

const char *language_clue(const char *path)
{
    const char *name = path_base_name(path), *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool clue_tells_language(const char *clue)
{
    return language_by_extension(bytes_of_text(clue));
}

const struct syntax *language_of(const struct tree_file *file)
{
    if (file->kind == FILE_BITCODE)
        return &language_llvm;
    const struct syntax *found = language_by_extension(bytes_of_text(language_clue(file->path)));
    if (!found)
        found = language_by_interpreter(file->content);
    return found ? found : &other;
}

bool word_is_in(struct bytes word, const char *list)
{
    if (!list || word.size == 0 || word.data[0] <= ' ')
        return false;
    for (const char *at = list; (at = strchr(at, word.data[0])); at++)
        if (at[-1] == ' ' && strnlen(at, word.size + 1) > word.size && at[word.size] == ' ' &&
            memcmp(at, word.data, word.size) == 0)
            return true;
    return false;
}

bool next_plain_word(struct bytes text, size_t *offset, struct bytes *word)
{
    size_t start = *offset;
    while (start < text.size && !is_word_byte(text.data[start]))
        start++;
    size_t end = start;
    while (end < text.size && is_word_byte(text.data[end]))
        end++;
    *offset = end;
    *word = bytes_clip(text, start, end - start);
    return end > start;
}
