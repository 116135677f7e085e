/* decoder.h: lends this build's instruction decoder to the inquest-static inside a container.
 *
 * That one has the process and its debug info but no Zydis, so it sends the bytes out through a
 * socket. A question has a fixed size and is answered from its own bytes alone. */
#pragma once

#include <pthread.h>

struct decoder_service {
    int socket; // -1 if there is none
    pthread_t thread;
};

// Serves in a thread that takes no signals. On failure, reports merely lack their instruction.
void decoder_lend(struct decoder_service *service, const char *shared_folder);
void decoder_stop_lending(struct decoder_service *service);

// For the inside.
void decoder_borrow(void);
