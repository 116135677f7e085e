/* poison.h: shows ASan the gaps in memory that came from mmap. Without ASan it does nothing. */
#pragma once

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define POISON_IS_SEEN
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(POISON_IS_SEEN)
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 16 }; // lets ASan see an overrun from one allocation into the next
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
enum { RED_ZONE = 0 };
#endif
