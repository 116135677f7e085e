/* wrapper.h: stands in for a function that CMakeLists.txt gives to the linker's --wrap. */
#pragma once

// Opens the definition. In it, real_NAME is the function itself.
#define WRAPPER(result, name, ...)                                                                 \
    __typeof__(name) real_##name __asm__("__real_" #name);                                         \
    __typeof__(name) wrapped_##name __asm__("__wrap_" #name);                                      \
    result wrapped_##name(__VA_ARGS__)
