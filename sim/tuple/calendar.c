/* Grows the calendar's tree. */
#include "sim/tuple/calendar.h"

static void rebuild(Calendar *calendar, size_t seats)
{
    Match *nodes = g_new(Match, 2 * seats);

    for (size_t seat = 0; seat < seats; seat++)
        nodes[seats + seat] = seat < calendar->taken ? calendar->nodes[calendar->seats + seat]
                                                     : match_of(NEVER_NS, seat);
    for (size_t node = seats - 1; node > 0; node--)
        nodes[node] = MIN(nodes[2 * node], nodes[2 * node + 1]);
    calendar->alarms = g_renew(Alarm *, calendar->alarms, seats);
    g_free(calendar->nodes);
    calendar->nodes = nodes;
    calendar->seats = seats;
}

void calendar_init(Calendar *calendar)
{
    *calendar = (Calendar){0};
    rebuild(calendar, 1);
}

void calendar_clear(Calendar *calendar)
{
    g_free(calendar->nodes);
    g_free(calendar->alarms);
    *calendar = (Calendar){0};
}

void calendar_add(Calendar *calendar, Alarm *alarm, AlarmRing ring)
{
    if (calendar->taken == calendar->seats)
        rebuild(calendar, 2 * calendar->seats);
    calendar->alarms[calendar->taken] = alarm;
    *alarm = (Alarm){NEVER_NS, ring, calendar, calendar->taken++};
}

void calendar_absorb(Calendar *calendar, Calendar *from)
{
    for (size_t seat = 0; seat < from->taken; seat++) {
        Alarm *alarm = from->alarms[seat];
        int64_t at_ns = alarm->at_ns;

        calendar_add(calendar, alarm, alarm->ring);
        alarm_set(alarm, at_ns);
    }
    calendar_clear(from);
}
