/* Takes the metric pushes that someone will see, and skips the rest: a later push would replace
 * them unread. */
#include <math.h>

#include "base/each.h"
#include "sim/world.h"

static int64_t round_up(int64_t ns, int64_t period_ns)
{
    return (ns + period_ns - 1) / period_ns * period_ns;
}

/* The last push before `reader_ns`, if it is still to come. */
static int64_t push_before(const SimWorld *world, const SimSite *site, int64_t reader_ns)
{
    int64_t period_ns = site->spec->platform.push_ns;
    int64_t push_ns = (reader_ns - 1) / period_ns * period_ns;

    if (reader_ns >= NEVER_NS || push_ns <= site->pushed_ns || push_ns < world->loop.now_ns)
        return NEVER_NS;
    return push_ns;
}

static int64_t next_push_ns(const SimWorld *world, const SimSite *site)
{
    int64_t period_ns = site->spec->platform.push_ns;
    int64_t from_ns = MAX(site->pushed_ns + 1, world->loop.now_ns);
    int64_t stored_ns = orca_site_needs_every_push(site->core)
                            ? from_ns
                            : round_up(site->pushed_ns + 1, world->plan->setup->resolution_ns);
    int64_t next_ns = round_up(stored_ns, period_ns);

    /* A fault can make the push before it the last that a PE is known by. */
    int64_t wanted_ns = push_before(world, site, fault_schedule_next_ns(world->loop.faults));
    next_ns = MIN(next_ns, wanted_ns);

    if (site->federation != NULL) {
        wanted_ns = push_before(world, site, orca_federation_next_poll_ns(site->federation));
        next_ns = MIN(next_ns, wanted_ns);
    }
    for (guint i = 0; i < site->spec->orchestrators->len; i++) {
        const Supervisor *supervisor = world->loop.sites[site->number].attached->pdata[i];

        wanted_ns = push_before(world, site, sim_next_poll_ns(supervisor));
        next_ns = MIN(next_ns, wanted_ns);
    }
    return next_ns;
}

gboolean sim_do_due_push(void *data, Due *due)
{
    SimWorld *world = data;

    FOR_EACH_IN (SimSite, site, world->sites, world->site_count) {
        if (is_due(due, next_push_ns(world, site))) {
            sim_push(world, site, orca_site_keeps_push(site->core, world->loop.now_ns));
            return TRUE;
        }
    }
    return FALSE;
}

typedef struct {
    const SimWorld *world;
    uint32_t site;
} SiteLogs;

static double read_log(void *data, uint32_t job, uint32_t vertex, OrcaOffsets *offsets)
{
    const SiteLogs *logs = data;

    return logs->world->kind->read_log(logs->world->engine, logs->site, job, vertex, offsets);
}

void sim_push(SimWorld *world, SimSite *site, gboolean keep)
{
    uint32_t pe_count = orca_site_pe_count(site->core);
    double work_done = 0;

    site->pushed_ns = world->loop.now_ns;
    for (uint32_t pe = 0; pe < pe_count; pe++) {
        const OrcaSample *samples = NULL;
        OrcaPeView view;
        if (!orca_site_view_pe(site->core, pe, &view) ||
            fault_schedule_hides(world->loop.faults, site->number, &view))
            continue;

        uint32_t count = world->kind->sample(world->engine, site->number, pe, &samples);
        orca_site_push(site->core, pe, view.status.incarnation, samples, count, keep);
        if (count > 0 && !isnan(samples->values[ORCA_TUPLES_OUT]))
            work_done += samples->values[ORCA_TUPLES_OUT];
    }

    orca_site_push_logs(site->core, site->pushed_ns, read_log, &(SiteLogs){world, site->number},
                        keep);
    if (work_done != site->work_done) {
        site->work_done = work_done;
        world->worked_ns = world->loop.now_ns;
    }
}
