// Fails one of Ceph's assertions, which prints the stack by Ceph's own code.
namespace ceph {
void __ceph_assert_fail(const char *assertion, const char *file, int line, const char *function);
}

#define AT_THE_BOTTOM() (ceph::__ceph_assert_fail("rows", __FILE__, __LINE__, __func__), 1)
#include "chain.h"

int main()
{
    return dispatch(nullptr) + 1;
}
