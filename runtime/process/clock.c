/* Estimates a clock offset from heartbeats, and waits for a time. The method is from Cristian,
 * "Probabilistic clock synchronization" (1989). */
#include "runtime/process/clock.h"

int64_t clock_shift_ns;

void clock_offset_update(ClockOffset *offset, int64_t asked_ns, int64_t other_ns,
                         int64_t answered_ns)
{
    int64_t round_trip_ns = answered_ns - asked_ns;
    int64_t min_ns = other_ns - answered_ns;
    int64_t max_ns = other_ns - asked_ns;
    gboolean contradicted = offset->offset_ns < min_ns || offset->offset_ns > max_ns;

    if (offset->offset_ns == 0 && !contradicted)
        return;
    if (offset->round_trip_ns == 0 || round_trip_ns < offset->round_trip_ns) {
        *offset = (ClockOffset){min_ns + round_trip_ns / 2, round_trip_ns};
    } else if (contradicted) {
        /* The clocks have drifted. The next quick exchange may now take over. */
        offset->offset_ns = CLAMP(offset->offset_ns, min_ns, max_ns);
        offset->round_trip_ns = round_trip_ns;
    }
}

typedef struct {
    GSource source;
    int64_t at_real_ns;
} Alarm;

/* Not a ready time: changing that wakes the context, and the loop would never sleep. */
static gboolean limit_wait(GSource *source, gint *timeout_ms)
{
    int64_t left_ns = ((Alarm *)source)->at_real_ns - clock_real_ns();

    *timeout_ms = (gint)CLAMP((left_ns + NS_PER_MS - 1) / NS_PER_MS, 0, G_MAXINT);
    return FALSE;
}

void clock_iterate_until(int64_t real_ns)
{
    static GSourceFuncs functions = {.prepare = limit_wait};
    static GSource *alarm;

    if (!alarm) {
        alarm = g_source_new(&functions, sizeof(Alarm));
        g_source_attach(alarm, NULL);
    }
    ((Alarm *)alarm)->at_real_ns = real_ns;
    g_main_context_iteration(NULL, TRUE);
}
