/* futex.h: the kernel's numbers for futex(2). A musl toolchain may have no kernel headers. */
#pragma once

enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAKE_PRIVATE = 129,
    FUTEX_WAKE_OP_PRIVATE = 133,
    FUTEX_ADD_ZERO = 1 << 28, // FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)
};
