/* The highest of the values that an autoscaler has seen lately. For the lowest, negate them. */
#ifndef POLICIES_RECENT_H
#define POLICIES_RECENT_H

#include <orca/policy.h>

enum {
    RECENT_CAPACITY = 256
};

typedef struct {
    int64_t at_ns;
    double value;
    bool flag; /* the caller's own */
} RecentValue;

/* Only values that no later one matches are kept, so they fall from first to last. Zero is empty.
 */
typedef struct {
    uint32_t count;
    RecentValue values[RECENT_CAPACITY];
} Recent;

/* Adds a value, forgets those from `cutoff_ns` or before, and returns the highest that is left. */
static inline RecentValue recent_highest(Recent *recent, RecentValue latest, int64_t cutoff_ns)
{
    uint32_t expired = 0;

    while (recent->count > 0 && recent->values[recent->count - 1].value <= latest.value)
        recent->count--;
    while (expired < recent->count && recent->values[expired].at_ns <= cutoff_ns)
        expired++;
    recent->count -= expired;
    memmove(recent->values, recent->values + expired, recent->count * sizeof(RecentValue));

    /* With no room, the value before stands in for it, which errs on the high side. */
    if (recent->count == RECENT_CAPACITY)
        recent->values[recent->count - 1].at_ns = latest.at_ns;
    else
        recent->values[recent->count++] = latest;
    return recent->values[0];
}

#endif
