/* The metric store: the newest sample of every replica, with counters carried across restarts. */
#include <math.h>
#include <string.h>

#include "orca/site/state.h"

/* What earlier incarnations of a replica had counted when they last pushed. */
typedef struct {
    uint32_t incarnation;
    gboolean kept;                     /* its newest sample is in the results */
    double in_hand;                    /* as of that sample */
    double values[ORCA_BUILTIN_COUNT]; /* zero for gauges */
    uint32_t reading_count;
    OrcaReading *readings;
} Carry;

/* The sample before the newest answers a poll that the newest push overtook. */
struct VertexStore {
    uint32_t count;
    int64_t newest_ns;
    OrcaSample *newest;
    OrcaSample *before;
    Carry *carries;
};

void metrics_init(Job *job)
{
    job->stores = g_new0(VertexStore, job->graph->vertex_count);
    job->views = g_new0(OrcaVertexSamples, job->graph->vertex_count);
}

void metrics_free(Job *job)
{
    FOR_EACH_IN (VertexStore, store, job->stores, job->graph->vertex_count) {
        for (uint32_t replica = 0; replica < store->count; replica++) {
            g_free(store->newest[replica].readings);
            g_free(store->before[replica].readings);
            g_free(store->carries[replica].readings);
        }
        g_free(store->newest);
        g_free(store->before);
        g_free(store->carries);
    }
    g_free(job->stores);
    g_free(job->views);
}

/* With room for each of its replicas. */
static VertexStore *store_of(const Job *job, uint32_t vertex)
{
    VertexStore *store = &job->stores[vertex];
    uint32_t count = job->units[job->graph->vertices[vertex].unit].parallelism;

    if (count <= store->count)
        return store;
    store->newest = g_renew(OrcaSample, store->newest, count);
    store->before = g_renew(OrcaSample, store->before, count);
    store->carries = g_renew(Carry, store->carries, count);
    for (; store->count < count; store->count++) {
        OrcaSample none = {.vertex = vertex, .replica = store->count, .sampled_ns = -1};
        for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
            none.values[i] = NAN;
        store->newest[store->count] = none;
        store->before[store->count] = none;
        store->carries[store->count] = (Carry){.kept = TRUE};
    }
    return store;
}

static void carry_over(Carry *carry, const OrcaSample *last, uint32_t incarnation)
{
    carry->incarnation = incarnation;
    for (int i = 0; i < ORCA_COUNTER_COUNT; i++)
        carry->values[i] = isnan(last->values[i]) ? 0 : last->values[i];

    carry->readings = g_renew(OrcaReading, carry->readings, last->reading_count);
    carry->reading_count = 0;
    for (uint32_t i = 0; i < last->reading_count; i++) {
        if (last->readings[i].counter)
            carry->readings[carry->reading_count++] = last->readings[i];
    }
}

/* A counter that the new incarnation has not created yet stays where it was. */
static void add_readings(OrcaSample *sum, const OrcaSample *pushed, const Carry *carry)
{
    sum->readings =
        g_renew(OrcaReading, sum->readings, pushed->reading_count + carry->reading_count);
    sum->reading_count = pushed->reading_count;
    for (uint32_t i = 0; i < pushed->reading_count; i++)
        sum->readings[i] = pushed->readings[i];

    FOR_EACH_IN (const OrcaReading, carried, carry->readings, carry->reading_count) {
        uint32_t at = 0;
        while (at < pushed->reading_count &&
               (sum->readings[at].name != carried->name || sum->readings[at].port != carried->port))
            at++;
        if (at < pushed->reading_count)
            sum->readings[at].value += carried->value;
        else
            sum->readings[sum->reading_count++] = *carried;
    }
}

static void keep(OrcaSite *site, const Pe *pe, uint32_t vertex)
{
    VertexStore *store = &pe->job->stores[vertex];

    if (pe->replica >= store->count || store->carries[pe->replica].kept)
        return;
    store->carries[pe->replica].kept = TRUE;
    outbox_record(site, (OrcaRecord){.kind = ORCA_RECORD_SAMPLE,
                                     .job = pe->job->submitted.name,
                                     .subject = pe->job->graph->vertices[vertex].name,
                                     .replica = pe->replica,
                                     .sample = &store->newest[pe->replica]});
}

void metrics_take(const Pe *pe, const OrcaSample *pushed)
{
    VertexStore *store = &pe->job->stores[pushed->vertex];

    if (pe->replica >= store->count)
        store_of(pe->job, pushed->vertex);

    OrcaSample *newest = &store->newest[pe->replica];
    OrcaSample *before = &store->before[pe->replica];
    Carry *carry = &store->carries[pe->replica];
    double values[ORCA_BUILTIN_COUNT];

    if (pushed->sampled_ns < newest->sampled_ns)
        return;
    if (carry->incarnation != pe->incarnation)
        carry_over(carry, newest, pe->incarnation);
    if (pushed->sampled_ns > newest->sampled_ns) {
        OrcaReading *spare = before->readings;
        *before = *newest;
        newest->readings = spare;
        newest->reading_count = 0;
    }

#pragma GCC unroll 16
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        values[i] = pushed->values[i] + carry->values[i];
    memcpy(newest->values, values, sizeof values);
    newest->values[ORCA_PARALLELISM] = pe->job->units[pe->unit].parallelism;
    newest->sampled_ns = pushed->sampled_ns;
    newest->started_ns = pe->started_ns;
    carry->in_hand = pushed->in_hand;
    carry->kept = FALSE;
    store->newest_ns = MAX(store->newest_ns, pushed->sampled_ns);
    if (pushed->reading_count + carry->reading_count + newest->reading_count > 0)
        add_readings(newest, pushed, carry);
}

static inline void take_push(OrcaSite *site, const Pe *pe, const OrcaSample *samples,
                             uint32_t count, gboolean kept)
{
    const OrcaGraph *graph = pe->job->graph;

    for (const OrcaSample *sample = samples; count > 0; sample++, count--) {
        if (sample->vertex >= graph->vertex_count ||
            graph->vertices[sample->vertex].unit != pe->unit)
            continue;
        metrics_take(pe, sample);
        if (kept)
            keep(site, pe, sample->vertex);
    }
}

gboolean orca_site_push(OrcaSite *site, uint32_t number, uint32_t incarnation,
                        const OrcaSample *samples, uint32_t count, gboolean kept)
{
    const Pe *pe = pe_find(site, number, incarnation);

    if (pe == NULL || !pe_works(pe))
        return FALSE;
    take_push(site, pe, samples, count, kept);
    return TRUE;
}

void orca_site_push_all(OrcaSite *site, OrcaSampler sampler, void *world, gboolean kept)
{
    FOR_EACH (const Pe, pe, site->pes) {
        const OrcaSample *samples = NULL;
        uint32_t count = pe != NULL && pe->member ? sampler(world, pe->number, &samples) : 0;

        if (count > 0 && pe_works(pe))
            take_push(site, pe, samples, count, kept);
    }
}

gboolean orca_site_keeps_push(const OrcaSite *site, int64_t push_ns)
{
    return push_ns % site->setup->resolution_ns < site->spec->platform.push_ns;
}

/* The counters of a job that returns go on. No incarnation has the number 0. */
void metrics_hand_over(Job *from, Job *to)
{
    VertexStore *unused = to->stores;

    to->stores = from->stores;
    from->stores = unused;
    FOR_EACH_IN (VertexStore, store, to->stores, to->graph->vertex_count) {
        FOR_EACH_IN (Carry, carry, store->carries, store->count)
            carry->incarnation = 0;
    }
}

/* A replica that is going for good leaves its totals in the results. */
void metrics_keep_last(OrcaSite *site, const Pe *pe)
{
    for (uint32_t i = 0; i < pe_unit(pe)->vertex_count; i++)
        keep(site, pe, pe_unit(pe)->vertices[i]);
}

double metrics_waiting(const Job *job, uint32_t vertex)
{
    const VertexStore *store = &job->stores[vertex];
    double tuples = 0;

    FOR_EACH (const Pe, pe, job->units[job->graph->vertices[vertex].unit].pes) {
        if (!pe_works(pe) || pe->replica >= store->count ||
            store->carries[pe->replica].incarnation != pe->incarnation)
            continue;

        double queued = store->newest[pe->replica].values[ORCA_QUEUE_SIZE];
        tuples += store->carries[pe->replica].in_hand + (queued > 0 ? queued : 0);
    }
    return tuples;
}

static const OrcaSample *samples_before(OrcaSite *site, const VertexStore *store, int64_t as_of_ns)
{
    if (store->newest_ns < as_of_ns)
        return store->newest;

    OrcaSample *mixed = outbox_keep(site, g_new(OrcaSample, store->count), g_free);
    for (uint32_t replica = 0; replica < store->count; replica++) {
        gboolean in_time = store->newest[replica].sampled_ns < as_of_ns;
        mixed[replica] = in_time ? store->newest[replica] : store->before[replica];
    }
    return mixed;
}

static OrcaJobSamples show_job(OrcaSite *site, const Job *job, int64_t as_of_ns)
{
    for (uint32_t vertex = 0; vertex < job->graph->vertex_count; vertex++) {
        const VertexStore *store = store_of(job, vertex);

        job->views[vertex] = (OrcaVertexSamples){
            .parallelism = job->units[job->graph->vertices[vertex].unit].parallelism,
            .count = store->count,
            .samples = samples_before(site, store, as_of_ns),
        };
        if (job->held == NULL)
            site_logs_show(job, vertex, as_of_ns, &job->views[vertex]);
    }
    return (OrcaJobSamples){job->handle, job->graph->vertex_count, job->views};
}

void metrics_poll(OrcaSite *site, uint32_t orchestrator, int64_t as_of_ns)
{
    const GPtrArray *live = g_array_index(site->orchestrators, Orchestrator, orchestrator).live;
    OrcaJobSamples *jobs =
        outbox_keep(site, g_new(OrcaJobSamples, live->len + site->evicted_jobs->len), g_free);
    uint32_t count = 0;

    FOR_EACH (const Job, job, live)
        jobs[count++] = show_job(site, job, as_of_ns);
    FOR_EACH (const Job, evicted, site->evicted_jobs) {
        if (evicted->orchestrator == orchestrator)
            jobs[count++] = show_job(site, evicted, as_of_ns);
    }
    outbox_notify(site, orchestrator,
                  (OrcaNotice){.kind = ORCA_NOTICE_METRICS, .metrics = {count, jobs}});
}
