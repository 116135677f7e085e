#include "tool/target/dump/live_abi.h"

#include <errno.h>

// clang-format off
#define CODE(text) {(const uint8_t *)(text), sizeof(text) - 1}
// clang-format on

static const struct call_number x86_64_calls[] = {
    {3, CALL_CLOSE},        {15, CALL_SIGRETURN},     {56, CALL_CLONE},
    {59, CALL_EXEC},        {60, CALL_EXIT},          {61, CALL_WAIT},
    {62, CALL_KILL},        {101, CALL_PTRACE},       {128, CALL_SIGTIMEDWAIT},
    {200, CALL_KILL},       {202, CALL_FUTEX},        {208, CALL_IO_GETEVENTS},
    {220, CALL_SEMTIMEDOP}, {231, CALL_EXIT_GROUP},   {232, CALL_EPOLL_WAIT},
    {234, CALL_KILL},       {247, CALL_WAIT},         {281, CALL_EPOLL_WAIT},
    {322, CALL_EXEC},       {441, CALL_EPOLL_PWAIT2}, {42, CALL_CONNECT},
    {0, CALL_NONE},
};

static const struct call_number i386_calls[] = {
    {1, CALL_EXIT},         {6, CALL_CLOSE},           {7, CALL_WAIT},
    {11, CALL_EXEC},        {26, CALL_PTRACE},         {37, CALL_KILL},
    {114, CALL_WAIT},       {119, CALL_OLD_SIGRETURN}, {120, CALL_CLONE},
    {173, CALL_SIGRETURN},  {177, CALL_SIGTIMEDWAIT},  {238, CALL_KILL},
    {240, CALL_FUTEX},      {247, CALL_IO_GETEVENTS},  {252, CALL_EXIT_GROUP},
    {256, CALL_EPOLL_WAIT}, {270, CALL_KILL},          {284, CALL_WAIT},
    {319, CALL_EPOLL_WAIT}, {358, CALL_EXEC},          {422, CALL_FUTEX},
    {362, CALL_CONNECT},    {441, CALL_EPOLL_PWAIT2},  {0, CALL_NONE},
};

static const struct call_number aarch64_calls[] = {
    {57, CALL_CLOSE}, {93, CALL_EXIT},       {94, CALL_EXIT_GROUP}, {95, CALL_WAIT},
    {98, CALL_FUTEX}, {117, CALL_PTRACE},    {129, CALL_KILL},      {130, CALL_KILL},
    {131, CALL_KILL}, {139, CALL_SIGRETURN}, {220, CALL_CLONE},     {221, CALL_EXEC},
    {260, CALL_WAIT}, {281, CALL_EXEC},      {0, CALL_NONE},
};

static const struct live_abi abis[] = {
    {
        .arch = &arch_x86_64,
        .user_regs_size = 216,
        .number_slot = 15,
        .result_slot = 10,
        .argument_slots = {14, 13, 12, 7, 9, 8},
        .entry_slot = 10,
        .entry_mark = -ENOSYS,
        .call_instruction = CODE("\x0f\x05"),
        .can_restart = true,
        .tls_selector_slot = NO_SLOT,
        .alternate_stack_offset = 24,
        .calls = x86_64_calls,
        .exec_code = CODE("\x4c\x89\xd7"           // mov %r10, %rdi
                          "\xb8\x3b\0\0\0\x0f\x05" // execve
                          "\xbf\x7e\0\0\0"         // mov $126, %edi
                          "\xb8\x3c\0\0\0\x0f\x05" /* exit */),
    },
    {
        .arch = &arch_i386,
        .user_regs_size = 68,
        .number_slot = 11,
        .result_slot = 6,
        .argument_slots = {0, 1, 2, 3, 4, 5},
        .entry_slot = 6,
        .entry_mark = -ENOSYS,
        .call_instruction = CODE("\xcd\x80"),
        .can_restart = true,
        .tls_selector_slot = 10,
        .alternate_stack_offset = 152,
        .calls = i386_calls,
        .exec_code = CODE("\x89\xf3"               // mov %esi, %ebx
                          "\xb8\x0b\0\0\0\xcd\x80" // execve
                          "\xbb\x7e\0\0\0"         // mov $126, %ebx
                          "\xb8\x01\0\0\0\xcd\x80" /* exit */),
    },
    {
        .arch = &arch_aarch64,
        .user_regs_size = 272,
        .number_slot = 8,
        .result_slot = 0,
        .argument_slots = {0, 1, 2, 3, 4, 5},
        .entry_slot = 7,
        .entry_mark = 0,
        .call_instruction = CODE("\x01\0\0\xd4"),
        .can_restart = false, // the result has overwritten the first argument
        .tls_selector_slot = NO_SLOT,
        .alternate_stack_offset = 144,
        .calls = aarch64_calls,
        .exec_code = CODE("\xe0\x03\x03\xaa"             // mov x0, x3
                          "\xa8\x1b\x80\xd2\x01\0\0\xd4" // execve
                          "\xc0\x0f\x80\xd2"             // mov x0, #126
                          "\xa8\x0b\x80\xd2\x01\0\0\xd4" /* exit */),
    },
};

const struct live_abi *live_abi_for_size(size_t user_regs_size)
{
    for (size_t i = 0; i < COUNT(abis); i++)
        if (abis[i].user_regs_size == user_regs_size)
            return &abis[i];
    return NULL;
}

const struct live_abi *live_abi_for_arch(const struct arch *arch)
{
    for (size_t i = 0; i < COUNT(abis); i++)
        if (abis[i].arch == arch)
            return &abis[i];
    return NULL;
}

enum call_kind live_abi_call_kind(const struct live_abi *abi, uint64_t number)
{
    for (const struct call_number *call = abi->calls; call->kind != CALL_NONE; call++)
        if (call->number == number)
            return call->kind;
    return CALL_OTHER;
}
