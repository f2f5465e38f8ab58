// Vector loads and stores, and copies between local and global memory.

#include "prelude.h"
#include "rounding.h"

// One access moves the whole vector, which is aligned only as its elements are.
#define LOAD_STORE(n, T)                                                                                 \
    typedef T##n __attribute__((aligned(sizeof(T)))) loose_##T##n;                                       \
    BUILTIN T##n vload##n(size_t offset, const T *p) { return *(const loose_##T##n *)(p + n * offset); } \
    BUILTIN void vstore##n(T##n data, size_t offset, T *p) { *(loose_##T##n *)(p + n * offset) = data; }

// An access to a vector of three would touch a fourth element.
#define VECTOR_ACCESS(T)                                   \
    EACH_EVEN_WIDTH(LOAD_STORE, T)                         \
    BUILTIN T##3 vload3(size_t offset, const T *p) {       \
        p += 3 * offset;                                   \
        return (T##3)(p[0], p[1], p[2]);                   \
    }                                                      \
    BUILTIN void vstore3(T##3 data, size_t offset, T *p) { \
        p += 3 * offset;                                   \
        p[0] = data.x, p[1] = data.y, p[2] = data.z;       \
    }
EACH_SCALAR(VECTOR_ACCESS)

// Halves move as integers, so that these work on devices without half arithmetic. The conversions are built-ins so
// that the compiler applies them to each lane, which keeps this file small.
BUILTIN float __clutch_decode_half(ushort bits) { return decode_half(bits); }
#define ENCODE_HALF(T) \
    BUILTIN ushort __clutch_encode_half(T x, int mode) { return encode_half(x, mode); }
ENCODE_HALF(float)
ENCODE_HALF(double)

BUILTIN float vload_half(size_t offset, const half *p) { return __clutch_decode_half(((const ushort *)p)[offset]); }
BUILTIN float vloada_half(size_t offset, const half *p) { return vload_half(offset, p); }

#define STORE_ONE_HALF(suffix, mode, T)                                \
    BUILTIN void vstore_half##suffix(T data, size_t offset, half *p) { \
        ((ushort *)p)[offset] = __clutch_encode_half(data, mode);      \
    }                                                                  \
    BUILTIN void vstorea_half##suffix(T data, size_t offset, half *p) { vstore_half##suffix(data, offset, p); }
EACH_ROUNDING(STORE_ONE_HALF, NEAREST_EVEN, float)
EACH_ROUNDING(STORE_ONE_HALF, NEAREST_EVEN, double)

#define ALIGNED_STORE(n) \
    HELPER void store_aligned(ushort##n bits, ushort##n *p) { *p = bits; }
EACH_EVEN_WIDTH(ALIGNED_STORE)
HELPER void store_aligned(ushort3 bits, ushort3 *p) { vstore3(bits, 0, (ushort *)p); }

#define STORE_HALVES(suffix, mode, n, V)                                          \
    BUILTIN void vstore_half##n##suffix(V data, size_t offset, half *p) {         \
        vstore##n(__clutch_encode_half(data, mode), offset, (ushort *)p);         \
    }                                                                             \
    BUILTIN void vstorea_half##n##suffix(V data, size_t offset, half *p) {        \
        store_aligned(__clutch_encode_half(data, mode), (ushort##n *)p + offset); \
    }

#define HALVES(n)                                                                        \
    BUILTIN float##n __clutch_decode_half(ushort##n bits);                               \
    BUILTIN ushort##n __clutch_encode_half(float##n x, int mode);                        \
    BUILTIN ushort##n __clutch_encode_half(double##n x, int mode);                       \
    BUILTIN float##n vload_half##n(size_t offset, const half *p) {                       \
        return __clutch_decode_half(vload##n(offset, (const ushort *)p));                \
    }                                                                                    \
    BUILTIN float##n vloada_half##n(size_t offset, const half *p) {                      \
        const ushort##n *bits = (const ushort##n *)p + offset;                           \
        return __clutch_decode_half(n == 3 ? vload##n(0, (const ushort *)bits) : *bits); \
    }                                                                                    \
    EACH_ROUNDING(STORE_HALVES, NEAREST_EVEN, n, float##n)                               \
    EACH_ROUNDING(STORE_HALVES, NEAREST_EVEN, n, double##n)
EACH_WIDTH(HALVES)

// The work-items share a copy among them and do it at once, so an event carries nothing and waiting is a barrier.
#define COPY(To, From, T, Unit, to_stride, from_stride)                                                      \
    BUILTIN event_t async_work_group_strided_copy(To T *to, const From T *from, size_t count, size_t stride, \
                                                  event_t event) {                                           \
        /* One side is local memory, so the count is small. */                                               \
        for (uint i = group_rank(); i < (uint)count; i += group_size())                                      \
            ((To Unit *)to)[i * to_stride] = ((const From Unit *)from)[i * from_stride];                     \
        return event;                                                                                        \
    }                                                                                                        \
    BUILTIN event_t async_work_group_copy(To T *to, const From T *from, size_t count, event_t event) {       \
        return async_work_group_strided_copy(to, from, count, 1, event);                                     \
    }

// Vulkan has no way to prefetch, which is only a hint.
#define COPIES_BY(T, Unit)                  \
    COPY(local, global, T, Unit, 1, stride) \
    COPY(global, local, T, Unit, stride, 1) \
    BUILTIN void prefetch(const global T *p, size_t count) {}

// A vector of three is copied as one of four.
#define VECTOR_COPIES(n, T) COPIES_BY(T##n, T##n)
#define COPIES(T) COPIES_BY(T, T) COPIES_BY(T##3, T##4) EACH_EVEN_WIDTH(VECTOR_COPIES, T)
EACH_SCALAR(COPIES)

BUILTIN void wait_group_events(int count, event_t *events) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }
