#include "tool/trial/workers.h"

#include "engine/base/text.h"
#include "tool/support/say.h"

void workers_say_notice(struct workers *workers, const char *notice)
{
    uint64_t hash = hash_text(HASH_START, notice);
    for (size_t i = 0; i < COUNT(workers->notices_said) && workers->notices_said[i] != hash; i++) {
        if (!workers->notices_said[i]) {
            workers->notices_said[i] = hash;
            say("%s", notice);
            return;
        }
    }
}
