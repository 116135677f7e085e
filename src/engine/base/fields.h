/* fields.h: one description of a document, from which it is written, loaded, redacted and given
 * its schema.
 *
 * A shape lists a struct's fields. Most need only a key and a member, whose C type says the rest:
 *
 *     {"line", AT(struct report_frame, line)},
 *
 * By default a field is left out of the JSON when it is zero, NULL or empty. Redaction keeps
 * numbers, flags, choices and the public parts of messages, and drops text and addresses.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/message.h"

enum field_type {
    FIELD_FLAG,
    FIELD_UNSIGNED, // with `choices`, an enum
    FIELD_SIGNED,
    FIELD_INDEX, // an int, which is -1 for none
    FIELD_ADDRESS,
    FIELD_REAL, // NAN for none
    FIELD_TEXT,
    FIELD_MESSAGE,   // its words; beside them, KEY_message has its id and arguments
    FIELD_OBJECT,    // embedded. With no key, its fields are spliced into the outer object
    FIELD_POINTER,   // to an object, or NULL
    FIELD_PREDICATE, // a flag that `when` computes; it is not loaded
    FIELD_FINDINGS,  // the messages of the fields before it that are findings, each with its words
};

enum presence {
    UNLESS_EMPTY,
    ALWAYS,   // written even if it is zero or empty
    REQUIRED, // also by the schema, so redaction must keep it; a text is then never loaded as NULL
};

// What redaction keeps. format/redact/ has a function for each.
enum privacy {
    BY_TYPE,
    PRIVATE,
    KEEP_HEX,        // an offset or a build ID
    KEEP_MATCHING,   // what matches one of `patterns`
    KEEP_NAME,       // of something in the user's code; or whole, if it matches
    KEEP_EXPRESSION, // its names, but not its indices and keys
    KEEP_FILE_NAME,
    KEEP_RELEASE,
    KEEP_SYSTEM_NAME,
    // These look at other fields of their process.
    KEEP_PROCESS,
    KEEP_PROGRAM_NAME,
    KEEP_PROGRAM_COMMAND,
    KEEP_NULL_ADDRESS,
    KEEP_MODULE_BASE,
    KEEP_MODULE_PATH,
    KEEP_FRAME_ADDRESS,
    KEEP_FRAME_FUNCTION,
    KEEP_FRAME_FILE,
    KEEP_FRAME_DETAIL,
    KEEP_LAST_WORDS,
    KEEP_SUMMARY,
};

struct field;
struct json_t;
struct redactor;
typedef struct json_t *keeper(struct redactor *r, const struct json_t *value,
                              const struct field *field);

struct field {
    const char *key;
    size_t offset, size; // of the member; the size is that of one element
    enum field_type type;
    bool is_vector;
    size_t length; // of a member that is an array, or 0
    enum presence presence;
    size_t flag;                      // HAS: a bool that says whether it is there
    bool (*when)(const void *object); // or a function that does
    const struct shape *shape;        // of an object
    const char *const *choices;       // an enum's names, or a text's usual values; ends with NULL
    const char *patterns;             // for fnmatch, with a space between each two
    enum privacy privacy;
    keeper *keep;      // or a command's own function
    bool is_finding;   // its id and arguments go in the object's FIELD_FINDINGS
    bool is_listed;    // no view sets it out, so Markdown and HTML list it as it is
    const char *about; // for the schema
};

struct shape {
    const char *name; // in the schema
    size_t size;
    const struct field *fields; // ends with a zeroed one
    // A document has these, and writes them first.
    const char *format;
    unsigned version;
    // Optional. Makes what was loaded safe to use, above all its indices.
    void (*validate)(void *object);
};

// clang-format off
#define MEMBER_(record, member) (((record *)0)->member)
#define TYPE_OF_(value) _Generic((value),                                                          \
    bool: FIELD_FLAG, double: FIELD_REAL, const char *: FIELD_TEXT,                                \
    const struct message *: FIELD_MESSAGE, int: FIELD_SIGNED, long: FIELD_SIGNED,                  \
    unsigned: FIELD_UNSIGNED, unsigned long: FIELD_UNSIGNED)
#define PLACE_(record, member, element, its_type)                                                  \
    .offset = offsetof(record, member), .size = sizeof(__typeof__(element)), .type = (its_type)

#define AT(record, member) AS(record, member, TYPE_OF_(MEMBER_(record, member)))
#define AS(record, member, type) PLACE_(record, member, MEMBER_(record, member), type)
#define OBJECT(record, member, of) AS(record, member, FIELD_OBJECT), .shape = &(of)
#define POINTER(record, member, of) AS(record, member, FIELD_POINTER), .shape = &(of)
// Of numbers, texts or messages; of objects; and of pointers to them.
#define LIST(record, member) VECTOR_AS_(record, member, TYPE_OF_(*MEMBER_(record, member).items))
#define OBJECTS(record, member, of) VECTOR_AS_(record, member, FIELD_OBJECT), .shape = &(of)
#define POINTERS(record, member, of) VECTOR_AS_(record, member, FIELD_POINTER), .shape = &(of)
#define VECTOR_AS_(record, member, type)                                                           \
    PLACE_(record, member, *MEMBER_(record, member).items, type), .is_vector = true
#define ARRAY(record, member)                                                                      \
    PLACE_(record, member, *MEMBER_(record, member), TYPE_OF_(*MEMBER_(record, member))),          \
    .length = COUNT(MEMBER_(record, member))
// Some of a struct's own members, as an object of their own. R names that struct.
#define GROUP(...) .type = FIELD_OBJECT, .shape = &(const struct shape){.size = sizeof(R), .fields = FIELDS(__VA_ARGS__)}
#define HAS(record, member) .flag = (offsetof(record, member) + 1)

#define FIELDS(...) (const struct field[]){__VA_ARGS__, {0}}
#define CHOICES(...) .choices = (const char *const[]){__VA_ARGS__, NULL}
#define SHAPE(its_name, record, ...) {.name = (its_name), .size = sizeof(record), .fields = FIELDS(__VA_ARGS__)}
// clang-format on

#define shape_for_each(each, of)                                                                   \
    for (const struct field *(each) = (of)->fields; (each)->key || (each)->shape; (each)++)

// Any VECTOR has this layout.
struct field_vector {
    char *items;
    size_t count, capacity;
};

static inline bool field_is_list(const struct field *field)
{
    return field->is_vector || field->length;
}

// Where a message's id and arguments go. The text lasts as long as the result.
struct message_key {
    char text[64];
};
struct message_key field_message_key(const struct field *field);

void fields_put(struct json *json, const char *key, const struct shape *shape, const void *object);

// Into an object that is open: all of a shape's fields, or one.
void fields_put_members(struct json *json, const struct shape *shape, const void *object);
void field_put(struct json *json, const struct shape *shape, const struct field *field,
               const void *object);
