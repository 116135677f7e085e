/* message.h: something that Inquest says, as an id with typed arguments.
 *
 * A finding, a piece of advice, a gap and an error are each a message. Its kind is declared where
 * it is said, and it is worded only when it is shown. Redaction blanks arguments by their types.
 *
 *     MESSAGE(arena, "null-access", "{access:word} at {address}: `{pointer:variable}` is NULL",
 *             "read", address, path)
 *
 * In a template, arguments are taken in the order in which their names first appear:
 *
 *     {name:type}        an argument; {type} alone if it is named after its type
 *     {name:type=words}  with words to stand for it when it is absent: NULL, 0 or an empty list
 *     {?...}             a part that is left out if an argument in it is absent
 *     {one|many}         by the last number, as in "byte{|s}"
 *     {{                 a brace
 *
 * Any type of text also takes a text_list *, and `message` a message_list *: "a, b and c".
 * An id is stable and names one template.
 *
 * Memory: a message owns copies of its arguments. Signals: safe. */
#pragma once

#include "engine/base/json.h"
#include "engine/base/vector.h"

#define ARG_TYPES(X)                                                                               \
    X(COUNT, "count")       /* 1,200; public, as are the next four */                              \
    X(NUMBER, "number")     /* a pid, a size, a status */                                          \
    X(REAL, "real")         /* a double */                                                         \
    X(ERRNO, "errno")       /* worded as "permission denied" */                                    \
    X(FLAG, "flag")         /* has no words; it only decides a {?...} */                           \
    X(LINE, "line")         /* of source; as private as a name */                                  \
    X(ADDRESS, "address")   /* in hex; public only near NULL */                                    \
    X(WORD, "word")         /* public: one word from a table of ours, a signal or a version */     \
    X(NAME, "name")         /* of a function, a type or a symbol */                                \
    X(VARIABLE, "variable") /* an expression, whose indices are values */                          \
    X(FILE, "file")         /* a program, library or source file; its folder is private */         \
    X(PACKAGE, "package")   /* of the system */                                                    \
    X(GLIBC, "glibc")       /* its last words; public if they are one of its fixed complaints */   \
    X(TEXT, "text")         /* private: any other text, path, command or value, or a number */     \
    X(MESSAGE, "message")

enum arg_type {
#define X(constant, name) ARG_##constant,
    ARG_TYPES(X)
#undef X
};

enum { MESSAGE_ARG_LIMIT = 8 };
#define HIDDEN "…" // stands for what redaction removed

typedef VECTOR(const struct message *) message_list;

struct message_arg {
    enum { FORM_NUMBER, FORM_REAL, FORM_TEXT, FORM_MESSAGE, FORM_TEXTS, FORM_MESSAGES } form;
    union {
        int64_t number;
        double real;
        const char *text;
        const struct message *message;
        const text_list *texts;
        const message_list *messages;
    };
};

// Kinds lie end to end in one section, with no pointers, so they cost nothing at start-up.
struct message_kind {
    char arity; // as a digit
    char id[];  // and then the template
};

struct message {
    const struct message_kind *kind;
    const struct message_arg *args;
    const char *saved_text; // as it was worded in a document that was loaded; or NULL
    bool uncertain;
};

// Never NULL: short of memory, it is a message that says so. It takes 1 to 8 arguments.
#define MESSAGE(arena, id, template, ...)                                                          \
    message_copy(arena, &MESSAGE_VALUE(id, template, __VA_ARGS__))

// Clang 14 folds an initializer that is all constants, and then leaves a static within it zeroed.
static inline const struct message *message_not_folded(const struct message *message)
{
    return message;
}

// One without arguments. It is static.
#define PHRASE(id, words)                                                                          \
    ({                                                                                             \
        DEFINE_KIND_(phrase_kind_, 0, id, words);                                                  \
        static const struct message phrase_ = {.kind = (const void *)&phrase_kind_};               \
        message_not_folded(&phrase_);                                                              \
    })

const struct message *message_copy(struct arena *arena, const struct message *message);

// The same into `room`, which is aligned as a pointer is. Texts are cut short to fit.
const struct message *message_copy_into(void *room, size_t size, const struct message *message);

// A copy that is marked as a guess, if `uncertain`. Its template should say so too.
const struct message *message_uncertain_if(struct arena *arena, const struct message *message,
                                           bool uncertain);

// Words that were saved without a kind that we know. Nothing else may be made from a sentence.
const struct message *message_of_saved_text(struct arena *arena, const char *text);
bool message_is_saved_text(const struct message *message);

// Each is false, or NULL, for a NULL message.
bool message_is(const struct message *message, const char *id);
bool message_equal(const struct message *a, const struct message *b);
const char *message_text(struct arena *arena, const struct message *message);

// Adds its id and arguments to a hash. It may be NULL.
uint64_t message_hash(uint64_t hash, const struct message *message);

void message_write(struct writer *out, const struct message *message);

// Puts "id" and "args" in the open object.
void message_put_members(struct json *json, const struct message *message);

struct message_parameter {
    char name[32];
    enum arg_type type;
};

// Returns how many the template has, or -1 if it is ill-formed.
int message_parameters(const struct message_kind *kind,
                       struct message_parameter out[MESSAGE_ARG_LIMIT]);

// It is absent, as 0 or NULL, if the template has none of that name.
struct message_arg message_arg_named(const struct message *message, const char *name);
const char *message_template(const struct message_kind *kind);

// The rest is for the macros.

#define MESSAGE_VALUE(id, template, ...)                                                           \
    ((struct message){.kind = ({                                                                   \
                          DEFINE_KIND_(kind_, ARITY_(__VA_ARGS__), id, template);                  \
                          (const struct message_kind *)&kind_;                                     \
                      }),                                                                          \
                      .args = (const struct message_arg[]){EACH_ARG_(__VA_ARGS__)}})

// clang-format off
#define DEFINE_KIND_(name, arity, id, template)                                                    \
    static const struct { char digit, text[sizeof(id "\0" template)]; } (name)                     \
        __attribute__((section("inquest_messages"), aligned(1))) = {'0' + (arity), id "\0" template}
#define NINTH_(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define ARITY_(...) NINTH_(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define EACH_ARG_(...)                                                                             \
    NINTH_(__VA_ARGS__, ARGS_8_, ARGS_7_, ARGS_6_, ARGS_5_, ARGS_4_, ARGS_3_, ARGS_2_, ARG_, 0)    \
    (__VA_ARGS__)
#define ARGS_2_(x, ...) ARG_(x), ARG_(__VA_ARGS__)
#define ARGS_3_(x, ...) ARG_(x), ARGS_2_(__VA_ARGS__)
#define ARGS_4_(x, ...) ARG_(x), ARGS_3_(__VA_ARGS__)
#define ARGS_5_(x, ...) ARG_(x), ARGS_4_(__VA_ARGS__)
#define ARGS_6_(x, ...) ARG_(x), ARGS_5_(__VA_ARGS__)
#define ARGS_7_(x, ...) ARG_(x), ARGS_6_(__VA_ARGS__)
#define ARGS_8_(x, ...) ARG_(x), ARGS_7_(__VA_ARGS__)
#define ARG_(x) _Generic((x),                                                                      \
    double: arg_real, char *: arg_text, const char *: arg_text, void *: arg_text,                  \
    const struct message *: arg_message, text_list *: arg_texts, const text_list *: arg_texts,     \
    message_list *: arg_messages, const message_list *: arg_messages, default: arg_number)(x)
#define ARG_MAKER_(name, type, its_form, member)                                                   \
    static inline struct message_arg name(type value)                                              \
    { return (struct message_arg){.form = (its_form), .member = value}; }
// clang-format on

ARG_MAKER_(arg_number, int64_t, FORM_NUMBER, number)
ARG_MAKER_(arg_real, double, FORM_REAL, real)
ARG_MAKER_(arg_text, const char *, FORM_TEXT, text)
ARG_MAKER_(arg_message, const struct message *, FORM_MESSAGE, message)
ARG_MAKER_(arg_texts, const text_list *, FORM_TEXTS, texts)
ARG_MAKER_(arg_messages, const message_list *, FORM_MESSAGES, messages)
