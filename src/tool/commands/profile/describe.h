/* describe.h: writes this machine's profile. profile.sh writes the same where there is no Inquest.
 */
#pragma once

#include "engine/base/writer.h"

void profile_write(struct writer *out);
