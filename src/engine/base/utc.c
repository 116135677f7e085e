#include "engine/base/utc.h"

#include "engine/base/writer.h"

// gmtime may take a lock. Years are counted from March, which puts the leap day last.
const char *utc_text(struct arena *arena, int64_t time)
{
    enum { DAY = 86400, DAYS_BEFORE_1970 = 719468, DAYS_IN_400_YEARS = 146097 };
    int64_t days = time / DAY + DAYS_BEFORE_1970, seconds = time % DAY;
    int64_t day = days % DAYS_IN_400_YEARS;
    int64_t year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= 365 * year + year / 4 - year / 100;
    int64_t month = (5 * day + 2) / 153;
    day -= (153 * month + 2) / 5;
    year += days / DAYS_IN_400_YEARS * 400 + (month >= 10);
    return arena_printf(arena, "%04ld-%02ld-%02ldT%02ld:%02ld:%02ldZ", year, (month + 2) % 12 + 1,
                        day + 1, seconds / 3600, seconds / 60 % 60, seconds % 60);
}
