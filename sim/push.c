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
    const SimSite *site;
    gboolean may_hide; /* a fault may keep a PE from pushing */
    double work_done;
} Push;

static gboolean is_hidden(const Push *push, uint32_t pe)
{
    OrcaPeView view;

    return orca_site_view_pe(push->site->core, pe, &view) &&
           fault_schedule_hides(push->world->loop.faults, push->site->number, &view);
}

static uint32_t sample(void *data, uint32_t pe, const OrcaSample **samples)
{
    Push *push = data;

    if (push->may_hide && is_hidden(push, pe))
        return 0;

    uint32_t count =
        push->world->kind->sample(push->world->engine, push->site->number, pe, samples);
    if (count > 0 && !isnan((*samples)->values[ORCA_TUPLES_OUT]))
        push->work_done += (*samples)->values[ORCA_TUPLES_OUT];
    return count;
}

static double read_log(void *data, uint32_t job, uint32_t vertex, OrcaOffsets *offsets)
{
    const Push *push = data;

    return push->world->kind->read_log(push->world->engine, push->site->number, job, vertex,
                                       offsets);
}

void sim_push(SimWorld *world, SimSite *site, gboolean keep)
{
    Push push = {world, site, .may_hide = fault_schedule_may_hide(world->loop.faults)};

    site->pushed_ns = world->loop.now_ns;
    orca_site_push_all(site->core, sample, &push, keep);
    orca_site_push_logs(site->core, site->pushed_ns, read_log, &push, keep);
    if (push.work_done != site->work_done) {
        site->work_done = push.work_done;
        world->worked_ns = world->loop.now_ns;
    }
}
