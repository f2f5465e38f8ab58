// Every function that float and double share.

#include "basic.h"
#include "extended.h"

#include "arithmetic.h"
#include "exact.h"

#include "exponential.h"
#include "logarithm.h"
#include "trigonometric.h"

#include "hyperbolic.h"
#include "inverse_trigonometric.h"
#include "power.h"
#include "special.h"
