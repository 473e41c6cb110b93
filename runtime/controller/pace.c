/* Says so when the machine, and not the scenario, is shaping the results. */
#include "runtime/controller/pes.h"

/* Judged over this much real time, so that one hiccup is not taken for a trend. */
#define WINDOW_REAL_NS NS_PER_S

#define MAX_OVERHEAD 0.4
#define MAX_LATE_REAL_NS (250 * NS_PER_MS)
#define MAX_STRETCH 1.25   /* wall time over CPU time, while spinning for stated costs */
#define MIN_BURN_SHARE 0.1 /* of the time spent so spinning, for that ratio to count */

typedef struct {
    double load_cores; /* at the run's mean rates */
    uint32_t costly_pes;
} Demand;

static Demand demand_on(const Controller *controller, const Host *host)
{
    Demand demand = {0};
    OrcaPeView view;

    FOR_EACH_IN_TABLE (const Incarnation, incarnation, controller->incarnations) {
        double load = 0;
        gboolean costly = FALSE;

        if (incarnation->host != host || incarnation->given_up ||
            !orca_site_view_pe(controller->site, incarnation->pe, &view))
            continue;

        const OrcaUnit *unit = &view.graph->units[view.unit];
        for (uint32_t i = 0; i < unit->vertex_count; i++) {
            const OrcaVertex *vertex = &view.graph->vertices[unit->vertices[i]];
            double rate_per_s = provisioning_mean_rate_per_s(
                controller->provisioning, controller->number, incarnation->job, unit->vertices[i]);
            double cores = rate_per_s * distribution_mean_ns(&vertex->cost) / (double)NS_PER_S;

            load += cores / incarnation->parallelism / host->spec.speed;
            costly |= vertex->cost.kind != DISTRIBUTION_NONE;
        }
        demand.load_cores += MIN(load, unit->lane_count);
        demand.costly_pes += costly ? unit->lane_count : 0;
    }
    return demand;
}

void pace_check_cores(Controller *controller)
{
    guint cores = g_get_num_processors();
    double needed = 0;

    FOR_EACH (const Host, host, controller->hosts.all) {
        Demand demand = demand_on(controller, host);
        double used = MIN(demand.load_cores, host->spec.cores);

        needed += host->local ? used : 0;
        if (!host->local && used > host->real_cores)
            controller_warn(controller, "too_few_cores", TRUE,
                            "The scenario uses %.1f cores of host %s, whose machine has %u. Its "
                            "figures will be worse than the scenario's.",
                            used, host->spec.name, host->real_cores);
        if (!host->pinned && demand.load_cores > host->spec.cores &&
            host->real_cores > host->spec.cores)
            controller_warn(
                controller, "too_many_cores", TRUE,
                "Host %s needs more than its %u cores, and is not held to them here. Its "
                "figures may be better than the scenario's.",
                host->spec.name, host->spec.cores);
    }
    if (needed > cores)
        controller_warn(
            controller, "too_few_cores", TRUE,
            "The scenario uses %.1f cores, and this machine has %u. Its figures will be "
            "worse than the scenario's; use more machines, or less load.",
            needed, cores);
}

/* At full speed a slow start is the truth about this machine. Sped up, it is magnified. */
void pace_check_start(Controller *controller, const Incarnation *incarnation)
{
    const OrcaPlatform *platform = &controller->spec->platform;
    int64_t took_ns = controller_now_ns(controller) - incarnation->requested_ns;

    if (controller->options->speed > 1 && took_ns > platform->pe_start_ns + platform->push_ns)
        controller_warn(controller, "cannot_keep_pace", TRUE,
                        "The machine cannot keep pace: a PE took %.1f s of scenario time to start, "
                        "where the scenario states %.1f s; lower --speed.",
                        ns_to_seconds(took_ns), ns_to_seconds(platform->pe_start_ns));
}

static void warn_if_behind(Controller *controller, const Incarnation *incarnation,
                           const OrcaPeView *view)
{
    const Pace *pace = &incarnation->pace;
    const char *name = view->graph->units[view->unit].name;
    const char *advice = controller->options->speed > 1 ? "lower --speed" : "use a quieter machine";
    double period_ns = (double)pace->period_ns;

    if (pace->late_ns > MAX_LATE_REAL_NS)
        controller_warn(controller, "cannot_keep_pace", TRUE,
                        "The machine cannot keep pace: %s fell %.2f s behind the clock; %s.", name,
                        ns_to_seconds(pace->late_ns), advice);
    else if ((double)pace->overhead_ns > MAX_OVERHEAD * period_ns)
        controller_warn(
            controller, "cannot_keep_pace", TRUE,
            "The machine cannot keep pace: %s spent %.0f%% of its time on work that the "
            "scenario does not state; %s.",
            name, 100 * (double)pace->overhead_ns / period_ns, advice);
    else if ((double)pace->burn_ns > MIN_BURN_SHARE * period_ns &&
             (double)pace->burn_ns > MAX_STRETCH * (double)pace->burn_cpu_ns &&
             demand_on(controller, incarnation->host).costly_pes <= incarnation->host->spec.cores)
        controller_warn(controller, "cannot_keep_pace", TRUE,
                        "The machine cannot keep pace: %s got %.0f%% of a core where the scenario "
                        "gives it a whole one; use more cores, or a quieter machine.",
                        name, 100 * (double)pace->burn_cpu_ns / (double)pace->burn_ns);
}

void pace_take_report(Controller *controller, Incarnation *incarnation, const Message *report)
{
    Pace *pace = &incarnation->pace;
    OrcaPeView view;

    pace->period_ns += report->pace.period_ns;
    pace->overhead_ns += report->pace.overhead_ns;
    pace->burn_ns += report->pace.burn_ns;
    pace->burn_cpu_ns += report->pace.burn_cpu_ns;
    pace->late_ns = MAX(pace->late_ns, report->pace.late_ns);
    if (pace->period_ns < (report->flag ? WINDOW_REAL_NS / 4 : WINDOW_REAL_NS))
        return;
    if (orca_site_view_pe(controller->site, incarnation->pe, &view))
        warn_if_behind(controller, incarnation, &view);
    *pace = (Pace){0};
}
