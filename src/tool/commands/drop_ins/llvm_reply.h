/* llvm_reply.h: llvm-symbolizer's answers, in each of its styles. */
#pragma once

#include "engine/base/json.h"
#include "tool/commands/drop_ins/reply.h"

struct llvm_style {
    enum llvm_format { LLVM_TEXT, LLVM_GNU, LLVM_JSON } format;
    bool addresses, functions, inlines, pretty, base_names, verbose;
};

struct llvm_request {
    enum llvm_kind { REQUEST_CODE, REQUEST_DATA, REQUEST_FRAME } kind;
    const char *module;
    uint64_t address;
    const char *error; // why it has no answer, or NULL
};

// What is not known is NULL or 0.
struct llvm_variable {
    const char *name, *file;
    uint64_t start, size;
    unsigned line;
};

struct llvm_output {
    struct llvm_style style;
    struct writer *out;
    struct json *json; // on the same writer
};

void llvm_reply_code(struct llvm_output *output, const struct llvm_request *request,
                     const struct named_address *answer);
void llvm_reply_data(struct llvm_output *output, const struct llvm_request *request,
                     const struct llvm_variable *variable);
// Always says that nothing is known, which clients accept.
void llvm_reply_frame(struct llvm_output *output, const struct llvm_request *request);
