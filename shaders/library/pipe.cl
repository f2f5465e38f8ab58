// Pipes. clang turns the pipe built-ins into calls of these functions, and adds the packet's size and alignment.
//
// A kernel either reads or writes a pipe, and OpenCL makes its changes visible only when it ends. So a reservation
// takes effect at once, and committing it has nothing left to do.

#include "prelude.h"

// The runtime fills in the first two members and zeroes the rest.
typedef struct {
    uint packet_bytes;
    uint capacity;
    // Claims that are being refused push this out of range for a moment.
    int stored;
    // The next packet to read, and to write, modulo the capacity.
    uint cursors[2];
    uint padding[11];
    uchar packets[];
} pipe_memory;

typedef enum { READING, WRITING } direction;

// A reservation is the index of its first packet.
#define REFUSED ULONG_MAX

BUILTIN ulong __clutch_handle(reserve_id_t reservation);
BUILTIN bool is_valid_reserve_id(reserve_id_t reservation) { return __clutch_handle(reservation) != REFUSED; }

HELPER global pipe_memory *memory_of(ulong handle) { return (global pipe_memory *)handle; }

HELPER uint stored_packets(ulong handle) {
    return clamp(atomic_or(&memory_of(handle)->stored, 0), 0, (int)memory_of(handle)->capacity);
}

// No step retries, so thousands of work-items can claim at once.
HELPER ulong reserve(ulong handle, direction way, uint count) {
    global pipe_memory *memory = memory_of(handle);
    uint capacity = memory->capacity, stored = stored_packets(handle);
    if (count == 0 || count > (way == READING ? stored : capacity - stored))
        return REFUSED;
    int change = way == READING ? -count : count;
    if ((uint)atomic_add(&memory->stored, change) + change > capacity) {
        atomic_sub(&memory->stored, change);
        return REFUSED;
    }
    uint first = atomic_add(&memory->cursors[way], count) % capacity;
    // Whoever passes the end winds the cursor back, so that it never wraps.
    if (first + count >= capacity)
        atomic_sub(&memory->cursors[way], capacity);
    return first;
}

HELPER int transfer(ulong handle, direction way, ulong reservation, uint index, void *packet, uint size, uint align) {
    if (reservation == REFUSED)
        return -1;
    global pipe_memory *memory = memory_of(handle);
    void *slot = memory->packets + (size_t)(((uint)reservation + index) % memory->capacity) * size;
    void *to = way == READING ? packet : slot, *from = way == READING ? slot : packet;
    if (align % 4 == 0)
        __builtin_memcpy((uint *)to, (uint *)from, size);
    else
        __builtin_memcpy(to, from, size);
    return 0;
}

#define PIPE_END(verb, access, way)                                                                              \
    int __##verb##_pipe_2(ulong handle, void *packet, uint size, uint align) {                                   \
        return transfer(handle, way, reserve(handle, way, 1), 0, packet, size, align);                           \
    }                                                                                                            \
    int __##verb##_pipe_4(ulong handle, ulong reservation, uint index, void *packet, uint size, uint align) {    \
        return transfer(handle, way, reservation, index, packet, size, align);                                   \
    }                                                                                                            \
    ulong __reserve_##verb##_pipe(ulong handle, uint count, uint size, uint align) {                             \
        return reserve(handle, way, count);                                                                      \
    }                                                                                                            \
    ulong __work_group_reserve_##verb##_pipe(ulong handle, uint count, uint size, uint align) {                  \
        return work_group_broadcast(group_rank() == 0 ? reserve(handle, way, count) : 0, 0);                     \
    }                                                                                                            \
    ulong __sub_group_reserve_##verb##_pipe(ulong handle, uint count, uint size, uint align) {                   \
        return sub_group_broadcast(get_sub_group_local_id() == 0 ? reserve(handle, way, count) : 0, 0);          \
    }                                                                                                            \
    void __commit_##verb##_pipe(ulong handle, ulong reservation, uint size, uint align) {}                       \
    void __work_group_commit_##verb##_pipe(ulong handle, ulong reservation, uint size, uint align) {}            \
    void __sub_group_commit_##verb##_pipe(ulong handle, ulong reservation, uint size, uint align) {}             \
    uint __get_pipe_num_packets_##access(ulong handle, uint size, uint align) { return stored_packets(handle); } \
    uint __get_pipe_max_packets_##access(ulong handle, uint size, uint align) { return memory_of(handle)->capacity; }
PIPE_END(read, ro, READING)
PIPE_END(write, wo, WRITING)
