// Functions that choose among the lanes or bits of vectors.

#include "prelude.h"

// A vector's mask is tested by its top bit, and a scalar's as a whole.
#define SELECT_BY(T, Mask, S)                                      \
    BUILTIN T select(T a, T b, Mask mask) { return mask ? b : a; } \
    BUILTIN T __clutch_lane_select(T a, T b, Mask mask) { return (S)mask < 0 ? b : a; }

#define FIRST_PICK(i) x[mask[i] & last]
#define SECOND_PICK(i) (mask[i] & (last + 1) ? y[mask[i] & last] : x[mask[i] & last])

#define SHUFFLE(n, m, T, U)                            \
    BUILTIN T##n shuffle(T##m x, U##n mask) {          \
        const U last = m - 1;                          \
        return (T##n)(LANES_##n(FIRST_PICK));          \
    }                                                  \
    BUILTIN T##n shuffle2(T##m x, T##m y, U##n mask) { \
        const U last = m - 1;                          \
        return (T##n)(LANES_##n((T)SECOND_PICK));      \
    }

// S and U are the integers of T's size.
#define CHOOSE(T, S, U)                                                               \
    SELECT_BY(T, S, S)                                                                \
    SELECT_BY(T, U, S)                                                                \
    BUILTIN T bitselect(T a, T b, T mask) {                                           \
        return as_##T((U)(as_##U(a) ^ ((as_##U(a) ^ as_##U(b)) & as_##U(mask))));     \
    }                                                                                 \
    EACH_EVEN_WIDTH(SHUFFLE, 2, T, U)                                                 \
    EACH_EVEN_WIDTH(SHUFFLE, 4, T, U)                                                 \
    EACH_EVEN_WIDTH(SHUFFLE, 8, T, U)                                                 \
    EACH_EVEN_WIDTH(SHUFFLE, 16, T, U)
CHOOSE(char, char, uchar)
CHOOSE(uchar, char, uchar)
CHOOSE(short, short, ushort)
CHOOSE(ushort, short, ushort)
CHOOSE(half, short, ushort)
CHOOSE(int, int, uint)
CHOOSE(uint, int, uint)
CHOOSE(float, int, uint)
CHOOSE(long, long, ulong)
CHOOSE(ulong, long, ulong)
CHOOSE(double, long, ulong)

#define FOLD_SIGNS(T, name, op)                                  \
    BUILTIN int name(T x) { return x < 0; }                      \
    BUILTIN int name(T##2 x) { return (x.x op x.y) < 0; }        \
    BUILTIN int name(T##3 x) { return (x.x op x.y op x.z) < 0; } \
    BUILTIN int name(T##4 x) { return name(x.lo op x.hi); }      \
    BUILTIN int name(T##8 x) { return name(x.lo op x.hi); }      \
    BUILTIN int name(T##16 x) { return name(x.lo op x.hi); }
EACH_SIGNED(FOLD_SIGNS, any, |)
EACH_SIGNED(FOLD_SIGNS, all, &)
