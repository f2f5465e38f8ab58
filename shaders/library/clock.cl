// cl_khr_kernel_clock.

#include "prelude.h"

#define CLOCK(scope)                                                                        \
    BUILTIN ulong clock_read_##scope(void) { return __clutch_clock(memory_scope_##scope); } \
    BUILTIN uint2 clock_read_hilo_##scope(void) { return as_uint2(clock_read_##scope()); }
CLOCK(device)
CLOCK(work_group)
CLOCK(sub_group)
