/* What a steerer knows now, as Prometheus metrics, and whether it is healthy. */
#include <math.h>

#include "connect/steering.h"
#include "orca/service/service.h"

#define PERIOD_NS NS_PER_S

/* It is unhealthy once no job has been read for the time of this many readings. */
#define UNHEALTHY_READINGS 8

typedef double (*Gauge)(const Attachment *attachment, const OrcaAttachedJob *job, uint32_t vertex);

static double reading_age(const Attachment *attachment, const OrcaAttachedJob *job,
                          G_GNUC_UNUSED uint32_t vertex)
{
    return ns_to_seconds(attachment_now_ns(attachment) - MAX(job->read_ns, job->submitted_ns));
}

static double steering(const Attachment *attachment, const OrcaAttachedJob *job,
                       G_GNUC_UNUSED uint32_t vertex)
{
    return running_job(attachment, job)->has_claimed &&
           orca_attached_obstacle(attachment->core, job) == NULL;
}

static double rescales_left(const Attachment *attachment, const OrcaAttachedJob *job,
                            G_GNUC_UNUSED uint32_t vertex)
{
    double left = attachment->options.limits.rescales_per_hour;

    FOR_EACH_VALUE (const int64_t, spent_ns, job->spent_ns)
        left -= *spent_ns > attachment_now_ns(attachment) - ORCA_BUDGET_PERIOD_NS;
    return fmax(left, 0);
}

static double backlog(const Attachment *attachment, const OrcaAttachedJob *job,
                      G_GNUC_UNUSED uint32_t vertex)
{
    return orca_attached_is_fresh(attachment->core, job) ? attached_backlog(job) : NAN;
}

static double replicas(G_GNUC_UNUSED const Attachment *attachment, const OrcaAttachedJob *job,
                       uint32_t vertex)
{
    return job->vertices[vertex].parallelism;
}

static double advice(G_GNUC_UNUSED const Attachment *attachment, const OrcaAttachedJob *job,
                     uint32_t vertex)
{
    uint32_t advised = job->vertices[vertex].advised;

    return advised != ORCA_NO_INDEX ? (double)advised : NAN;
}

static const struct {
    const char *name;
    Gauge read;
    gboolean by_operator;
} gauges[] = {
    {"spyhop_job_reading_age_seconds", reading_age, FALSE},
    {"spyhop_job_steering", steering, FALSE},
    {"spyhop_job_rescales_left", rescales_left, FALSE},
    {"spyhop_job_backlog", backlog, FALSE},
    {"spyhop_operator_replicas", replicas, TRUE},
    {"spyhop_operator_advised_replicas", advice, TRUE},
};

/* The names of applications and operators have no character that would need escaping. */
static void put_gauge(GString *text, const Attachment *attachment, size_t row)
{
    const OrcaAttachedJob *job = NULL;

    g_string_append_printf(text, "# TYPE %s gauge\n", gauges[row].name);
    while ((job = orca_attached_next_job(attachment->core, job)) != NULL) {
        for (uint32_t i = 0; i < (gauges[row].by_operator ? job->graph->vertex_count : 1); i++) {
            double value = gauges[row].read(attachment, job, i);

            if (isnan(value))
                continue;
            g_string_append_printf(text, "%s{job_name=\"%s\"", gauges[row].name,
                                   job->graph->application);
            if (gauges[row].by_operator)
                g_string_append_printf(text, ",operator=\"%s\"", job->graph->vertices[i].name);
            g_string_append_printf(text, "} %.15g\n", value);
        }
    }
}

static gboolean reads_some_job(const Attachment *attachment)
{
    const OrcaSiteSpec *site = attachment->loop.sites[0].spec;
    int64_t oldest_ns = attachment_now_ns(attachment) - UNHEALTHY_READINGS * site->platform.push_ns;
    const OrcaAttachedJob *job = NULL;
    gboolean reads = oldest_ns < 0;

    while ((job = orca_attached_next_job(attachment->core, job)) != NULL)
        reads |= orca_attached_known_ns(attachment->core, job) >= oldest_ns;
    return reads;
}

void status_show(Attachment *attachment)
{
    const RunPlan *plan = attachment->loop.plan;

    if (plan->show_status == NULL || attachment->running->len == 0 ||
        attachment_now_ns(attachment) < attachment->shown_ns + PERIOD_NS)
        return;

    g_autoptr(GString) text = g_string_new("# TYPE spyhop_outcomes_total counter\n");
    for (OrcaOutcome outcome = 0; outcome <= ORCA_OUTCOME_UNKNOWN; outcome++) {
        if (outcome != ORCA_OUTCOME_PENDING)
            g_string_append_printf(text,
                                   "spyhop_outcomes_total{outcome=\"%s\"} %" G_GUINT64_FORMAT "\n",
                                   orca_outcome_name(outcome), attachment->log->outcomes[outcome]);
    }
    for (size_t row = 0; row < G_N_ELEMENTS(gauges); row++)
        put_gauge(text, attachment, row);
    attachment->shown_ns = attachment_now_ns(attachment);
    plan->show_status(plan->viewer, text->str,
                      reads_some_job(attachment) ? NULL : "no job has been read lately");
}
