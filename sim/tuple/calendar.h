/* The tuple engine's calendar: a tournament among alarms, each of which is set or not.
 *
 * Setting one costs a climb of the tree with no branch that depends on the times. Of alarms that
 * are due together the one added first wins, so no other alarm can change their order. */
#pragma once

#include "base/quantity.h"

typedef struct Alarm Alarm;

/* It must set the alarm again, if only to NEVER_NS. */
typedef void (*AlarmRing)(Alarm *alarm);

struct Alarm {
    int64_t at_ns;
    AlarmRing ring; /* NULL until it is added */
    size_t seat;
};

typedef struct {
    int64_t at_ns;
    Alarm *alarm;
} Match;

/* Node 1 is the root, and the children of node n are 2n and 2n + 1. */
typedef struct {
    Match *nodes;
    size_t seats; /* a power of two */
    size_t taken;
} Calendar;

void calendar_init(Calendar *calendar);
void calendar_clear(Calendar *calendar);

/* The alarm starts unset. It must not move, and may be freed only while it is unset. */
void calendar_add(Calendar *calendar, Alarm *alarm, AlarmRing ring);

/* Its alarm means nothing if its time is NEVER_NS. */
static inline const Match *calendar_first(const Calendar *calendar)
{
    return &calendar->nodes[1];
}

static inline void calendar_set(Calendar *calendar, Alarm *alarm, int64_t at_ns)
{
    Match *nodes = calendar->nodes;
    size_t node = calendar->seats + alarm->seat;

    alarm->at_ns = at_ns;
    nodes[node] = (Match){at_ns, alarm};
    while (node > 1) {
        Match rival = nodes[node ^ 1];
        uintptr_t beaten = -(uintptr_t)(rival.at_ns < at_ns + (int64_t)(node & 1));

        /* Masks, because a compiler turns a choice of two values into a branch. */
        at_ns = MIN(at_ns, rival.at_ns);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        alarm =
            (Alarm *)((uintptr_t)alarm ^ (((uintptr_t)alarm ^ (uintptr_t)rival.alarm) & beaten));
        node /= 2;
        nodes[node] = (Match){at_ns, alarm};
    }
}

static inline void calendar_unset(Calendar *calendar, Alarm *alarm)
{
    if (alarm->ring != NULL && alarm->at_ns != NEVER_NS)
        calendar_set(calendar, alarm, NEVER_NS);
}
