// The functions of double.

#define REAL_BITS 64
#include "real.h"

#include "common.h"
#include "relational.h"

#include "math/fitted_double.h"

#include "math/all.h"

#include "geometric.h"
