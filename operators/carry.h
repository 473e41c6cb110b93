/* Turns a ratio such as 0.29 per tuple into whole tuples, with no drift and no randomness. */
#pragma once

#include <stdint.h>

/* Integers keep a decimal ratio exact: in doubles, 100 x 0.29 is less than 29. */
#define CARRY_ONE UINT64_C(1000000000000)
#define CARRY_MAX_RATIO 1e6

typedef struct {
    uint64_t step; /* the ratio, times CARRY_ONE */
    uint64_t rest; /* the fraction of a tuple that is carried over, likewise */
} Carry;

static inline void carry_set(Carry *carry, double ratio)
{
    carry->step = (uint64_t)(ratio * (double)(2 * CARRY_ONE) + 1) / 2;
}

/* How many this tuple is worth. */
static inline uint64_t carry_take(Carry *carry)
{
    uint64_t sum = carry->rest + carry->step;

    carry->rest = sum % CARRY_ONE;
    return sum / CARRY_ONE;
}
