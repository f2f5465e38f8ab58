// Tests of `real`. True is 1 for a scalar, and all ones in the lane of a vector.

#define TEST(name, parameters, condition)             \
    BUILTIN int name parameters { return condition; } \
    BUILTIN int __clutch_lane_##name parameters { return -(int)(condition); }

TEST(isequal, (real x, real y), x == y)
TEST(isnotequal, (real x, real y), x != y)
TEST(isgreater, (real x, real y), x > y)
TEST(isgreaterequal, (real x, real y), x >= y)
TEST(isless, (real x, real y), x < y)
TEST(islessequal, (real x, real y), x <= y)
TEST(islessgreater, (real x, real y), (x < y) | (x > y))

// These look at the bits, which no driver's assumptions about NaN can fold away.
TEST(isfinite, (real x), magnitude_bits(x) < INFINITY_BITS)
TEST(isinf, (real x), magnitude_bits(x) == INFINITY_BITS)
TEST(isnan, (real x), magnitude_bits(x) > INFINITY_BITS)
TEST(isnormal, (real x), (magnitude_bits(x) >= IMPLICIT_BIT) & isfinite(x))
TEST(signbit, (real x), (sreal)to_bits(x) < 0)
TEST(isordered, (real x, real y), !(isnan(x) | isnan(y)))
TEST(isunordered, (real x, real y), isnan(x) | isnan(y))
