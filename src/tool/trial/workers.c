#include "tool/trial/workers.h"

#include "engine/base/text.h"
#include "tool/support/say.h"

void workers_say_notice(struct workers *workers, const struct message *notice)
{
    uint64_t hash = message_hash(HASH_START, notice);
    for (size_t i = 0; i < COUNT(workers->notices_said) && workers->notices_said[i] != hash; i++) {
        if (!workers->notices_said[i]) {
            workers->notices_said[i] = hash;
            say_message(notice);
            return;
        }
    }
}
