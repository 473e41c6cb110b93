/* Real clocks, and the offset between two machines' clocks. */
#pragma once

#include "base/quantity.h"

#include <time.h>

#define NS_PER_US INT64_C(1000)

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* 0, unless this process goes on with the clock that its machine had before it last booted. Set it
 * before any thread starts. */
extern int64_t clock_shift_ns;

static inline int64_t clock_real_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC) + clock_shift_ns;
}

static inline int64_t clock_cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* `origin_ns` is the real clock at the scenario's time 0. */
static inline int64_t clock_to_scenario_ns(int64_t real_ns, int64_t origin_ns, double speed)
{
    return (int64_t)((double)(real_ns - origin_ns) * speed);
}

static inline int64_t clock_to_real_ns(int64_t scenario_ns, int64_t origin_ns, double speed)
{
    return origin_ns + (int64_t)MIN((double)scenario_ns / speed + 1, (double)NEVER_NS);
}

/* The other clock less ours. Start from a zeroed one. */
typedef struct {
    int64_t offset_ns;
    int64_t round_trip_ns; /* of the exchange that it rests on */
} ClockOffset;

/* Takes one exchange: asked and answered by our clock, and the other's reading in between. The
 * error is at most half of the quickest round trip, and none for two processes on one machine. */
void clock_offset_update(ClockOffset *offset, int64_t asked_ns, int64_t other_ns,
                         int64_t answered_ns);

/* Runs the default main context once, waiting no longer than until the real time. */
void clock_iterate_until(int64_t real_ns);
