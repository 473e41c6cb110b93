/* Randomness that is a function of a tuple's serial, so that generated content is the same in every
 * world, whichever replica makes it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* In [0, 1). Each `purpose` gives a sequence of its own. This is SplitMix64's output function. */
static inline double scramble(uint64_t number, uint64_t purpose)
{
    uint64_t bits = (number + (purpose << 48) + 1) * UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

#define SCRAMBLE_PICK(array, number, purpose)                                                      \
    ((array)[(size_t)(scramble(number, purpose) * (double)sizeof(array) /                          \
                      (double)sizeof((array)[0]))])
