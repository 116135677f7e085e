#include "tool/control/container/decoder.h"

#include "engine/base/writer.h"
#include "tool/control/container/exchange.h"
#include "tool/target/decode/borrowed.h"
#include "tool/target/decode/capstone.h"
#include "tool/target/decode/isa_sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

// Whole functions get read, so an answer runs on past the instruction that was asked for.
enum { CODE_SIZE = 512, RUN_LENGTH = 64, SERVER_TIMEOUT = 1, ASKER_TIMEOUT = 10 };

struct decoder_question {
    uint64_t address;
    uint16_t elf_machine, word_size;
    uint32_t size;
    uint8_t code[CODE_SIZE];
};

struct decoder_answer {
    struct decoding run[RUN_LENGTH]; // up to the first that is not valid
};

static void set_timeouts(int socket, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

static void serve_one(int asker)
{
    struct decoder_question question;
    struct decoder_answer answer;
    set_timeouts(asker, SERVER_TIMEOUT);
    if (recv(asker, &question, sizeof question, 0) != sizeof question)
        return;
    const struct arch *arch = arch_for_elf(question.elf_machine, question.word_size);
    memset(&answer, 0, sizeof answer);
    struct bytes code = {question.code, min_u64(question.size, CODE_SIZE)};
    uint64_t at = 0;
    for (size_t i = 0; arch && i < RUN_LENGTH; at += answer.run[i++].instruction.length)
        if (!decoding_make(arch, bytes_clip(code, at, UINT64_MAX), question.address + at,
                           &answer.run[i]))
            break;
    send(asker, &answer, sizeof answer, MSG_NOSIGNAL);
}

static void *serve(void *argument)
{
    const struct decoder_service *service = argument;
    for (;;) {
        int asker = accept4(service->socket, NULL, NULL, SOCK_CLOEXEC);
        if (asker < 0 && errno != EINTR && errno != ECONNABORTED)
            return NULL;
        if (asker >= 0) {
            serve_one(asker);
            close(asker);
        }
    }
}

// By way of a descriptor, since a socket's path must be short.
static bool listen_in(int socket, const char *shared_folder)
{
    int folder = open(shared_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    buffer_printf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/decoder", folder);
    bool listens = bind(socket, (struct sockaddr *)&address, sizeof address) == 0 &&
                   chmod(address.sun_path, 0666) == 0 && listen(socket, 4) == 0;
    close(folder);
    return listens;
}

void decoder_lend(struct decoder_service *service, const char *shared_folder)
{
    bool decodes = isa_can_sweep() || capstone_is_present();
    service->socket = decodes ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) : -1;
    if (service->socket < 0)
        return;
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    if (!listen_in(service->socket, shared_folder) ||
        pthread_create(&service->thread, NULL, serve, service) != 0) {
        close(service->socket);
        service->socket = -1;
    }
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void decoder_stop_lending(struct decoder_service *service)
{
    if (service->socket < 0)
        return;
    shutdown(service->socket, SHUT_RDWR);
    pthread_join(service->thread, NULL);
    close(service->socket);
    service->socket = -1;
}

static struct {
    struct decoder_question question;
    struct decoder_answer answer;
    bool given_up;
} last;

static bool ask(void)
{
    const struct sockaddr_un address = {AF_UNIX, INSIDE_FOLDER "/shared/decoder"};
    int server = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (server < 0)
        return false;
    set_timeouts(server, ASKER_TIMEOUT);
    bool answered = connect(server, (const struct sockaddr *)&address, sizeof address) == 0 &&
                    send(server, &last.question, sizeof last.question, MSG_NOSIGNAL) > 0 &&
                    recv(server, &last.answer, sizeof last.answer, MSG_TRUNC) == sizeof last.answer;
    close(server);
    return answered;
}

static const struct decoding *recall(const struct arch *arch, struct bytes code, uint64_t address)
{
    uint64_t at = 0;
    for (size_t i = 0; i < RUN_LENGTH && last.answer.run[i].is_valid; i++) {
        size_t length = last.answer.run[i].instruction.length;
        if (last.question.address + at == address &&
            last.question.elf_machine == arch->elf_machine && length <= code.size &&
            memcmp(last.question.code + at, code.data, length) == 0)
            return &last.answer.run[i];
        at += length;
    }
    return NULL;
}

static const struct decoding *decode_outside(const struct arch *arch, struct bytes code,
                                             uint64_t address)
{
    if (last.given_up || code.size == 0)
        return NULL;
    const struct decoding *known = recall(arch, code, address);
    if (known)
        return known;
    last.question = (struct decoder_question){.address = address,
                                              .elf_machine = arch->elf_machine,
                                              .word_size = arch->word_size,
                                              .size = (uint32_t)min_u64(code.size, CODE_SIZE)};
    memcpy(last.question.code, code.data, last.question.size);
    last.given_up = !ask();
    return last.given_up ? NULL : recall(arch, code, address);
}

void decoder_borrow(void)
{
    if (access(INSIDE_FOLDER "/shared/decoder", F_OK) == 0)
        decoding_borrow(decode_outside);
}
