/* The site's own timeouts, in order of time and then of setting. */
#include "orca/site/state.h"

static int compare_alarms(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Alarm *a = left;
    const Alarm *b = right;

    if (a->at_ns != b->at_ns)
        return a->at_ns < b->at_ns ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

void alarm_set(OrcaSite *site, Alarm *alarm, int64_t at_ns)
{
    alarm_cancel(alarm);
    alarm->at_ns = at_ns;
    alarm->serial = site->alarm_count++;
    alarm->position = g_sequence_insert_sorted(site->alarms, alarm, compare_alarms, NULL);
}

void alarm_cancel(Alarm *alarm)
{
    g_clear_pointer(&alarm->position, g_sequence_remove);
}

static Alarm *first_alarm(const OrcaSite *site)
{
    if (g_sequence_is_empty(site->alarms))
        return NULL;
    return g_sequence_get(g_sequence_get_begin_iter(site->alarms));
}

int64_t orca_site_wake_ns(const OrcaSite *site)
{
    const Alarm *alarm = first_alarm(site);

    return alarm != NULL ? alarm->at_ns : NEVER_NS;
}

void alarms_fire(OrcaSite *site)
{
    for (Alarm *alarm; (alarm = first_alarm(site)) != NULL && alarm->at_ns <= site->now_ns;) {
        alarm_cancel(alarm);
        alarm->fire(site, alarm->owner);
    }
}
