/* Turns load spikes, which may overlap, into stretches of one factor each. */
#include "world/model/spikes.h"

#include "base/each.h"
#include "base/quantity.h"
#include "orca/model/faults.h"

static Spike stretch_from(const GArray *stated, int64_t start_ns)
{
    Spike stretch = {start_ns, NEVER_NS, 1};

    FOR_EACH_VALUE (const Spike, spike, stated) {
        if (spike->start_ns > start_ns) {
            stretch.end_ns = MIN(stretch.end_ns, spike->start_ns);
        } else if (spike->end_ns > start_ns) {
            stretch.end_ns = MIN(stretch.end_ns, spike->end_ns);
            stretch.factor *= spike->factor;
        }
    }
    return stretch;
}

Spike *spikes_of_source(const OrcaSetup *setup, const char *job, const char *source,
                        int64_t origin_ns)
{
    g_autoptr(GArray) stated = g_array_new(FALSE, FALSE, sizeof(Spike));

    for (guint i = 0; setup->faults != NULL && i < setup->faults->len; i++) {
        const OrcaFaultSpec *fault = &g_array_index(setup->faults, OrcaFaultSpec, i);
        Spike spike = {fault->at_ns - origin_ns, NEVER_NS, fault->factor};

        if (!orca_spike_reaches(fault, job, source))
            continue;
        if (fault->duration.kind != DISTRIBUTION_NONE)
            spike.end_ns = MIN(spike.start_ns + (int64_t)fault->duration.a, NEVER_NS);
        g_array_append_val(stated, spike);
    }
    if (stated->len == 0)
        return NULL;

    GArray *stretches = g_array_new(FALSE, FALSE, sizeof(Spike));
    Spike last = {NEVER_NS, NEVER_NS, 1};
    for (Spike stretch = {0}; stretch.end_ns < NEVER_NS;) {
        stretch = stretch_from(stated, stretch.end_ns);
        if (stretch.factor > 1)
            g_array_append_val(stretches, stretch);
    }
    g_array_append_val(stretches, last);
    return (Spike *)(void *)g_array_free(stretches, FALSE);
}

double spikes_factor(const Spike *spikes, int64_t age_ns, int64_t *until_ns)
{
    *until_ns = NEVER_NS;
    if (spikes == NULL || age_ns >= NEVER_NS)
        return 1;
    while (spikes->end_ns <= age_ns)
        spikes++;
    *until_ns = age_ns < spikes->start_ns ? spikes->start_ns : spikes->end_ns;
    return age_ns < spikes->start_ns ? 1 : spikes->factor;
}
