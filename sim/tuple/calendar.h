/* The tuple engine's calendar: a tournament tree of alarms, each of which is set or not.
 *
 * Setting one costs a climb of the tree with no branch that depends on the times. Of alarms that
 * are due together the one added first wins, so no other alarm can change their order. */
#pragma once

#include "base/quantity.h"

typedef struct Alarm Alarm;

/* A time in the upper half and a slot in the lower, so that one comparison orders both. */
__extension__ typedef unsigned __int128 AlarmKey;

/* Node 1 is the root, and the children of node n are 2n and 2n + 1. */
typedef struct {
    AlarmKey *nodes;
    Alarm **alarms; /* by slot */
    size_t slots;   /* a power of two */
    size_t taken;
} Calendar;

/* It must set the alarm again, if only to NEVER_NS. */
typedef void (*AlarmFire)(Alarm *alarm);

struct Alarm {
    int64_t at_ns;
    AlarmFire fire; /* NULL until it is added */
    Calendar *calendar;
    size_t slot;
};

void calendar_init(Calendar *calendar);
void calendar_clear(Calendar *calendar);

/* The alarm starts unset. It must not move, and may be freed only while it is unset. */
void calendar_add(Calendar *calendar, Alarm *alarm, AlarmFire fire);

/* Moves every alarm of `from`, in order, and leaves it cleared. None may have been freed. */
void calendar_absorb(Calendar *calendar, Calendar *from);

static inline AlarmKey alarm_key(int64_t at_ns, size_t slot)
{
    return (AlarmKey)(uint64_t)at_ns << 64 | slot;
}

static inline int64_t calendar_next_ns(const Calendar *calendar)
{
    return (int64_t)(calendar->nodes[1] >> 64);
}

/* Only if calendar_next_ns() is not NEVER_NS. */
static inline Alarm *calendar_next(const Calendar *calendar)
{
    return calendar->alarms[(size_t)calendar->nodes[1]];
}

static inline void alarm_set(Alarm *alarm, int64_t at_ns)
{
    AlarmKey *nodes = alarm->calendar->nodes;
    size_t node = alarm->calendar->slots + alarm->slot;
    AlarmKey winner = alarm_key(at_ns, alarm->slot);

    alarm->at_ns = at_ns;
    nodes[node] = winner;
    while (node > 1) {
        AlarmKey sibling = nodes[node ^ 1];

        winner = MIN(winner, sibling);
        node /= 2;
        nodes[node] = winner;
    }
}

static inline void alarm_unset(Alarm *alarm)
{
    if (alarm->fire != NULL && alarm->at_ns != NEVER_NS)
        alarm_set(alarm, NEVER_NS);
}
