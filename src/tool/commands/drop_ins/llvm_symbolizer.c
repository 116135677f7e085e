#include "tool/commands/drop_ins/llvm_symbolizer.h"

#include "engine/base/text.h"
#include "engine/module/names.h"
#include "engine/module/variables.h"
#include "tool/commands/drop_ins/requests.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

#include <unistd.h>

struct open_file {
    const char *name;
    struct symbolizer *symbolizer; // NULL if it cannot be read
    const char *error;
    bool warned;
    VECTOR(size_t) pending; // this batch's requests for code
};

struct llvm_session {
    struct arena *arena;
    const struct llvm_options *options;
    struct writer out;
    VECTOR(struct open_file *) files;
    bool lists_replies; // JSON answers to arguments make one array

    struct llvm_question *questions; // of this batch
    struct named_address *answers;
};

struct llvm_question {
    struct llvm_request request;
    struct open_file *file; // NULL if the request failed
    uint64_t address;       // the file's own
    const struct llvm_variable *variable;
};

// A name may end in ":x86_64", which picks a part of a Mach-O file.
static const char *without_architecture(struct arena *arena, const char *name)
{
    const char *colon = strrchr(path_base_name(name), ':');
    return colon && access(name, F_OK) != 0 ? arena_printf(arena, "%.*s", (int)(colon - name), name)
                                            : name;
}

static struct open_file *file_named(struct llvm_session *session, const char *name)
{
    vector_for_each (file, &session->files)
        if (text_equal((*file)->name, name))
            return *file;
    struct arena *arena = session->arena;
    struct open_file *file = must(arena_new(arena, struct open_file));
    struct error err;
    file->name = must(arena_strdup(arena, name));
    file->symbolizer = symbolizer_open(arena, without_architecture(arena, file->name),
                                       &session->options->symbolizer, &err);
    if (!file->symbolizer) {
        file->error = message_text(arena, err.cause);
        say_message(err.cause);
    }
    must_push(arena, &session->files, file);
    return file;
}

// Ends the next word, which may be quoted, and moves past it.
static char *take_word(char **line)
{
    char *word = *line, quote = *word == '"' || *word == '\'' ? *word++ : ' ';
    char *end = strchrnul(word, quote);
    *line = *end ? end + 1 : end;
    *end = '\0';
    while (**line == ' ')
        ++*line;
    return word;
}

static enum llvm_kind take_kind(char **line)
{
    static const char *const kinds[] = {
        [REQUEST_CODE] = "CODE ", [REQUEST_DATA] = "DATA ", [REQUEST_FRAME] = "FRAME "};
    for (size_t kind = 0; kind < COUNT(kinds) && **line != '0'; kind++) {
        if (text_starts_with(*line, kinds[kind])) {
            take_word(line);
            return (enum llvm_kind)kind;
        }
    }
    return REQUEST_CODE;
}

static struct llvm_question parse_request(struct llvm_session *session, char *line)
{
    const struct llvm_options *options = session->options;
    struct llvm_request request = {take_kind(&line), options->file};
    if (!request.module)
        request.module = take_word(&line);
    const char *word = take_word(&line);
    if (!*word || !*request.module) {
        request.error = "a request needs a file and an address";
        return (struct llvm_question){request};
    }
    struct open_file *file = file_named(session, request.module);
    struct module *module = file->symbolizer ? symbolizer_module(file->symbolizer) : NULL;
    bool is_number = request_number(word, 0, &request.address);
    request.error = file->error;
    if (module && !is_number && !request_symbol(module, word, &request.address))
        request.error = "it is neither an address nor the name of a symbol";
    if (!module || request.error)
        return (struct llvm_question){request};
    uint64_t shift = (options->relative ? module->start : 0) - options->adjustment;
    return (struct llvm_question){
        .request = request, .file = file, .address = request.address + (is_number ? shift : 0)};
}

static void name_pending(struct arena *arena, struct open_file *file,
                         const struct llvm_question *questions, struct named_address *answers)
{
    size_t count = file->pending.count;
    uint64_t *addresses = must(arena_array(arena, uint64_t, count));
    for (size_t i = 0; i < count; i++)
        addresses[i] = questions[file->pending.items[i]].address;
    const struct named_address *named =
        symbolizer_name_all(file->symbolizer, arena, addresses, count);
    for (size_t i = 0; i < count; i++)
        answers[file->pending.items[i]] = named[i];
    file->pending.count = 0;
    reply_warn_once(file->symbolizer, &file->warned);
}

static struct llvm_variable find_variable(struct llvm_session *session, struct arena *arena,
                                          const struct llvm_question *question)
{
    struct open_file *file = question->file;
    struct module *module = file ? symbolizer_module(file->symbolizer) : NULL;
    struct symbol symbol;
    if (!module || !module_symbol_at(module, question->address, &symbol))
        return (struct llvm_variable){0};
    struct llvm_variable variable = {
        .name = symbol.name, .file = NULL, .start = symbol.address, .size = symbol.size};
    if (session->options->symbolizer.names != NAMES_LINKAGE)
        variable.name = name_with_parameters(arena, symbol.name);
    if (session->options->style.format != LLVM_JSON) {
        struct source_position declared = variable_declared_at(module, symbol.address);
        variable.file = declared.file;
        variable.line = declared.line;
    }
    return variable;
}

static struct json json_on(const struct llvm_session *session, struct writer *out)
{
    enum { EVERY_LEVEL = 8 };
    return (struct json){out, session->options->style.pretty ? EVERY_LEVEL : 0};
}

static void write_reply(const struct llvm_session *session, size_t index, struct json *json)
{
    struct llvm_output output = {.style = session->options->style, .out = json->out, .json = json};
    const struct llvm_question *question = &session->questions[index];
    if (question->request.kind == REQUEST_CODE)
        llvm_reply_code(&output, &question->request, &session->answers[index]);
    else if (question->request.kind == REQUEST_DATA)
        llvm_reply_data(&output, &question->request, question->variable);
    else
        llvm_reply_frame(&output, &question->request);
}

static void write_lone_reply(const void *session, size_t index, struct writer *out)
{
    struct json json = json_on(session, out);
    write_reply(session, index, &json);
}

static void write_reply_list(struct llvm_session *session, size_t count)
{
    struct json json = json_on(session, &session->out);
    json_begin_array(&json, NULL);
    for (size_t i = 0; i < count; i++)
        write_reply(session, i, &json);
    json_end_array(&json);
    reply_flush(&session->out);
}

static void answer_batch(void *context, struct request_batch batch)
{
    static const struct source_call unknown;
    struct llvm_session *session = context;
    struct llvm_question *questions =
        must(arena_array(batch.arena, struct llvm_question, batch.count));
    struct named_address *answers =
        must(arena_array(batch.arena, struct named_address, batch.count));
    for (size_t i = 0; i < batch.count; i++) {
        questions[i] = parse_request(session, batch.lines[i]);
        answers[i] = (struct named_address){&unknown, 1};
        if (questions[i].file && questions[i].request.kind == REQUEST_CODE)
            must_push(session->arena, &questions[i].file->pending, i);
        if (questions[i].request.kind == REQUEST_DATA) {
            struct llvm_variable variable = find_variable(session, batch.arena, &questions[i]);
            questions[i].variable = must(arena_copy(batch.arena, &variable, sizeof variable));
        }
    }
    vector_for_each (file, &session->files)
        if ((*file)->pending.count)
            name_pending(batch.arena, *file, questions, answers);

    session->questions = questions;
    session->answers = answers;
    if (session->lists_replies)
        write_reply_list(session, batch.count);
    else
        reply_to_all(&session->out, answers, batch.count, write_lone_reply, session);
}

void llvm_symbolizer_serve(struct arena *arena, const struct llvm_options *options,
                           char **arguments, size_t count)
{
    struct llvm_session session = {.arena = arena, .options = options, .out = reply_writer(arena)};
    session.lists_replies = count && options->style.format == LLVM_JSON;
    requests_serve(arguments, count, answer_batch, &session);
    vector_for_each (file, &session.files)
        symbolizer_keep_answers((*file)->symbolizer);
}
