/* Grows the calendar's tree. */
#include "sim/tuple/calendar.h"

static void rebuild(Calendar *calendar, size_t seats)
{
    Match *nodes = g_new(Match, 2 * seats);

    for (size_t seat = 0; seat < seats; seat++)
        nodes[seats + seat] = seat < calendar->taken ? calendar->nodes[calendar->seats + seat]
                                                     : (Match){NEVER_NS, NULL};
    for (size_t node = seats - 1; node > 0; node--)
        nodes[node] = nodes[2 * node + (nodes[2 * node + 1].at_ns < nodes[2 * node].at_ns)];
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
    g_clear_pointer(&calendar->nodes, g_free);
}

void calendar_add(Calendar *calendar, Alarm *alarm, AlarmRing ring)
{
    if (calendar->taken == calendar->seats)
        rebuild(calendar, 2 * calendar->seats);
    *alarm = (Alarm){NEVER_NS, ring, calendar->taken++};
}
