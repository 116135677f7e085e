// Crashes inside a packaged library that has no debug info.
#include <zlib.h>

int main(void)
{
    return (int)adler32(1, (const Bytef *)8, 100) + 1;
}
