/* Estimates a clock offset from heartbeats, by Cristian's method, and waits for a time. */
#include "runtime/process/clock.h"

void clock_offset_update(ClockOffset *offset, int64_t asked_ns, int64_t other_ns,
                         int64_t answered_ns)
{
    int64_t round_trip_ns = answered_ns - asked_ns;
    int64_t least_ns = other_ns - answered_ns;
    int64_t most_ns = other_ns - asked_ns;
    gboolean refuted = offset->offset_ns < least_ns || offset->offset_ns > most_ns;

    if (offset->offset_ns == 0 && !refuted)
        return;
    if (offset->round_trip_ns == 0 || round_trip_ns < offset->round_trip_ns) {
        *offset = (ClockOffset){least_ns + round_trip_ns / 2, round_trip_ns};
    } else if (refuted) {
        /* The clocks have drifted. The next quick exchange may now take over. */
        offset->offset_ns = CLAMP(offset->offset_ns, least_ns, most_ns);
        offset->round_trip_ns = round_trip_ns;
    }
}

static gboolean ring(GSource *source G_GNUC_UNUSED, GSourceFunc callback G_GNUC_UNUSED,
                     void *data G_GNUC_UNUSED)
{
    return G_SOURCE_CONTINUE;
}

void clock_iterate_until(int64_t real_ns)
{
    static GSourceFuncs functions = {.dispatch = ring};
    static GSource *alarm;

    if (!alarm) {
        alarm = g_source_new(&functions, sizeof *alarm);
        g_source_attach(alarm, NULL);
    }
    g_source_set_ready_time(alarm, MAX(real_ns, 0) / NS_PER_US + 1);
    g_main_context_iteration(NULL, TRUE);
}
