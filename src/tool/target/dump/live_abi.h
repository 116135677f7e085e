/* live_abi.h: TRANSITIONAL names for what struct arch now holds. */
#pragma once

#include "engine/arch/arch.h"

#define live_abi syscall_abi
#define live_abi_for_size(size)                                                                    \
    ({                                                                                             \
        const struct arch *a_ = arch_for_user_regs(size);                                          \
        a_ ? &a_->syscalls : NULL;                                                                 \
    })
#define live_abi_for_arch(arch) (&(arch)->syscalls)
#define live_abi_call_kind(abi, number) arch_call_kind((abi)->arch, number)
