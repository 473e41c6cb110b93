/* Grows the calendar's tree. */
#include "sim/tuple/calendar.h"

static void rebuild(Calendar *calendar, size_t slots)
{
    AlarmKey *nodes = g_new(AlarmKey, 2 * slots);

    for (size_t slot = 0; slot < slots; slot++)
        nodes[slots + slot] = slot < calendar->taken ? calendar->nodes[calendar->slots + slot]
                                                     : alarm_key(NEVER_NS, slot);
    for (size_t node = slots - 1; node > 0; node--)
        nodes[node] = MIN(nodes[2 * node], nodes[2 * node + 1]);
    calendar->alarms = g_renew(Alarm *, calendar->alarms, slots);
    g_free(calendar->nodes);
    calendar->nodes = nodes;
    calendar->slots = slots;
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

void calendar_add(Calendar *calendar, Alarm *alarm, AlarmFire fire)
{
    if (calendar->taken == calendar->slots)
        rebuild(calendar, 2 * calendar->slots);
    calendar->alarms[calendar->taken] = alarm;
    *alarm = (Alarm){NEVER_NS, fire, calendar, calendar->taken++};
}

void calendar_absorb(Calendar *calendar, Calendar *from)
{
    for (size_t slot = 0; slot < from->taken; slot++) {
        Alarm *alarm = from->alarms[slot];
        int64_t at_ns = alarm->at_ns;

        calendar_add(calendar, alarm, alarm->fire);
        alarm_set(alarm, at_ns);
    }
    calendar_clear(from);
}
