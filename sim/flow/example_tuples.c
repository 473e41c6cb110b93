/* Example tuples for an operator: the first that its sources offer in the run, run through the
 * operators that lie between. They show what a condition lets through, and how a field spreads as a
 * key. */
#include "sim/flow/example_tuples.h"

#include <math.h>

#include "io/source_log.h"
#include "orca/pe/tuple_format.h"
#include "sim/flow/engine.h"
#include "sim/flow/job.h"
#include "sim/flow/windows.h"

/* A share of one half is then found to within 0.2%. It divides evenly among most port counts. */
#define EXAMPLE_COUNT 50400

/* Where less than one in so many gets through, so many times as many are made. */
#define SPARSE 10

/* Shares that differ by less than this part of the greater count as equal. */
#define MAX_DIFFERENCE 0.2

#define MAX_REPLICAS 64

/* An operator that multiplies tuples is given no more once it has emitted this much. */
#define MAX_BYTES (64U << 20)

static OrcaTuple *tuple_at(const GByteArray *tuples, guint at)
{
    return (OrcaTuple *)(void *)(tuples->data + at);
}

/* Serial numbers move on in steps that keep their remainders by small numbers. */
static void move_later(const FlowVertex *source, OrcaTuple *tuple, double share)
{
    const uint64_t step = EXAMPLE_COUNT / SPARSE;
    const OrcaFeed *feed = source->spec->feed;
    double all =
        source->spec->rate_per_s * ns_to_seconds(source->job->engine->plan->setup->duration_ns);
    uint64_t later =
        (uint64_t)(share * (feed->counted ? MIN(all, (double)feed->count) : MIN(all, 0x1p62))) /
        step * step;

    tuple->serial += later;
    if (feed->keys.kind == KEYS_SERIAL && feed->column_count == 0)
        tuple->key += later;
}

static void read_log(const FlowVertex *source, double count, GByteArray *tuples)
{
    const RunPlan *plan = source->job->engine->plan;
    FlowSampling sampling = source->job->engine->sampling;
    DrawStream stream = source->job->noise;
    double wanted = count;
    OrcaBooks books = {0};
    uint64_t backlog = 0;
    SourceLog *log = source_log_new(source->spec, source->job->name, plan->setup, plan->traces, 0,
                                    &books, &backlog);
    SourceReader *reader = source_reader_new(log, 0, 1);

    for (int64_t now_ns = 0; now_ns < plan->setup->duration_ns && count > 0;) {
        gboolean more = TRUE;
        gboolean ended = FALSE;

        now_ns = source_reader_advance(reader, now_ns);
        for (const OrcaTuple *tuple;
             count > 0 && (tuple = source_reader_take(reader, &more, &ended)) != NULL; count--) {
            if (sampling == FLOW_SAMPLE_HALF && draw_uniform(&stream) < 0.5)
                continue;
            g_byte_array_append(tuples, (const guint8 *)tuple, tuple->length);
            if (sampling == FLOW_SAMPLE_WHOLE_RUN)
                move_later(source, tuple_at(tuples, tuples->len - tuple->length),
                           1 - count / wanted);
        }
    }
    source_reader_free(reader);
    source_log_free(log);
}

static void free_tuples(void *tuples)
{
    g_byte_array_unref(tuples);
}

static GPtrArray *tuple_arrays(uint32_t count)
{
    GPtrArray *arrays = g_ptr_array_new_full(count, free_tuples);

    for (uint32_t i = 0; i < count; i++)
        g_ptr_array_add(arrays, g_byte_array_new());
    return arrays;
}

/* Adds tuples to an input port, in the order of due times and with the keys that they get there. */
static void deliver(const OrcaVertex *to, uint32_t port, GPtrArray *inputs,
                    const GByteArray *tuples)
{
    g_autoptr(GByteArray) earlier = inputs->pdata[port];
    GByteArray *merged = inputs->pdata[port] = g_byte_array_sized_new(earlier->len + tuples->len);
    const OrcaField *field = orca_schema_find(&to->inputs[port], to->key_field);

    for (guint kept = 0, added = 0; kept < earlier->len || added < tuples->len;) {
        gboolean is_new = kept == earlier->len ||
                          (added < tuples->len &&
                           tuple_at(tuples, added)->due_ns < tuple_at(earlier, kept)->due_ns);
        const OrcaTuple *tuple = is_new ? tuple_at(tuples, added) : tuple_at(earlier, kept);

        g_byte_array_append(merged, (const guint8 *)tuple, tuple->length);
        if (field != NULL)
            tuple_at(merged, merged->len - tuple->length)->key = orca_tuple_hash(tuple, field);
        *(is_new ? &added : &kept) += tuple->length;
    }
}

/* Replicas that pass on every nth tuple pass on other ones than a single replica would. */
static void process_by_replicas(FlowVertex *vertex, uint32_t port, const GByteArray *tuples,
                                GPtrArray *models, GByteArray **outputs)
{
    uint32_t groups = vertex->spec->keyed ? vertex->spec->key_groups : 0;
    uint32_t stride = groups > 0 ? keys_stride(groups) : 0;

    for (guint at = 0, turn = 0; at < tuples->len; turn++) {
        OrcaTuple *tuple = tuple_at(tuples, at);
        uint32_t replica =
            groups > 0 ? orca_owner(keys_group(tuple->key, groups, stride), groups, models->len)
                       : turn % models->len;

        flow_model_process(models->pdata[replica], port,
                           &(GByteArray){(guint8 *)tuple, tuple->length}, outputs);
        at += tuple->length;
    }
}

static void run_operator(FlowVertex *vertex, const GPtrArray *inputs, GPtrArray *const *all_inputs)
{
    const OrcaGraph *graph = vertex->job->graph;
    g_autoptr(GPtrArray) outputs = tuple_arrays(vertex->spec->output_count);
    g_autoptr(GPtrArray) models = g_ptr_array_new_with_free_func((GDestroyNotify)flow_model_free);
    uint32_t count = vertex->aggregates ? 1 : CLAMP(vertex->unit->parallelism, 1, MAX_REPLICAS);

    for (uint32_t replica = 0; replica < count; replica++) {
        FlowModelConfig config = flow_model_config(vertex, replica, count);

        g_ptr_array_add(models, flow_model_open(&config));
        flow_model_restore(models->pdata[replica], 0, vertex->state);
    }
    for (uint32_t port = 0; port < inputs->len; port++) {
        GByteArray *tuples = g_ptr_array_index(inputs, port);
        double max_bytes = MAX_BYTES / MAX(1, vertex->spec->selectivity);
        guint length = 0;

        while (length < tuples->len && length < max_bytes)
            length += tuple_at(tuples, length)->length;
        g_byte_array_set_size(tuples, length);
        process_by_replicas(vertex, port, tuples, models, (GByteArray **)outputs->pdata);
    }

    for (uint32_t index = 0; index < vertex->spec->edge_count; index++) {
        const OrcaEdge *edge = &graph->edges[vertex->spec->first_edge + index];
        const GByteArray *tuples = g_ptr_array_index(outputs, edge->from_port);
        if (all_inputs[edge->to] != NULL && tuples->len > 0)
            deliver(&graph->vertices[edge->to], edge->to_port, all_inputs[edge->to], tuples);
    }
}

static GByteArray *make_examples(FlowVertex *wanted, double count, const FlowVertex *only);

static gboolean exports_to(const FlowVertex *exporter, const FlowVertex *importer)
{
    for (guint i = 0; exporter->connections != NULL && i < exporter->connections->len; i++) {
        if (g_array_index(exporter->connections, FlowConnection, i).importer == importer)
            return TRUE;
    }
    return FALSE;
}

/* Gives an Import what an Export gets, in its own fields. */
static void import_from(FlowVertex *exporter, const FlowVertex *importer, double count,
                        GPtrArray *inputs)
{
    g_autoptr(GByteArray) sent = make_examples(exporter, count, NULL);
    g_autoptr(GByteArray) taken = g_byte_array_new();
    g_autofree OrcaProjection *projection =
        orca_projection_new(exporter->spec->inputs, importer->spec->outputs);

    for (guint at = 0; at < sent->len; at += tuple_at(sent, at)->length) {
        guint end = taken->len;

        g_byte_array_set_size(taken,
                              end + (guint)orca_projection_length(projection, tuple_at(sent, at)));
        orca_project(projection, tuple_at(sent, at), tuple_at(taken, end));
    }
    if (taken->len > 0)
        deliver(importer->spec, 0, inputs, taken);
}

/* Without `inputs`, it only adds up the exporters' mean rates, which it returns. */
static double read_imports(FlowVertex *importer, double span_s, GPtrArray *inputs)
{
    double per_s = 0;

    if (importer->spec->imports == NULL || importer->making_examples)
        return 0;
    importer->making_examples = TRUE;
    FOR_EACH (FlowJob, job, importer->job->region->jobs) {
        FOR_EACH_IN (FlowVertex, exporter, job->vertices, job->graph->vertex_count) {
            if (!exports_to(exporter, importer))
                continue;

            /* One that has only imports has no known rate. */
            double own_per_s = exporter->spec->rate_per_s > 0 ? exporter->spec->rate_per_s : 1;
            per_s += own_per_s;
            if (inputs != NULL)
                import_from(exporter, importer, own_per_s * span_s, inputs);
        }
    }
    importer->making_examples = FALSE;
    return per_s;
}

/* From all sources and Imports upstream, unless `only` names one. */
static GByteArray *make_examples(FlowVertex *wanted, double count, const FlowVertex *only)
{
    FlowJob *job = wanted->job;
    const OrcaGraph *graph = job->graph;
    uint32_t last = (uint32_t)(wanted - job->vertices);
    g_autofree GPtrArray **inputs = g_new0(GPtrArray *, graph->vertex_count);
    double all_per_s = 0;

    inputs[last] = tuple_arrays(MAX(1, wanted->spec->input_count));
    for (uint32_t index = graph->edge_count; index-- > 0;) {
        const OrcaEdge *edge = &graph->edges[index];
        if (inputs[edge->to] != NULL && inputs[edge->from] == NULL)
            inputs[edge->from] = tuple_arrays(MAX(1, graph->vertices[edge->from].input_count));
    }
    for (uint32_t index = 0; index <= last; index++) {
        FlowVertex *vertex = &job->vertices[index];

        if (inputs[index] != NULL && (only == NULL || only == vertex))
            all_per_s += vertex->spec->feed != NULL ? vertex->spec->rate_per_s
                                                    : read_imports(vertex, 0, NULL);
    }

    for (uint32_t index = 0; index <= last; index++) {
        FlowVertex *vertex = &job->vertices[index];
        if (inputs[index] == NULL)
            continue;

        gboolean reads = all_per_s > 0 && (only == NULL || only == vertex);
        if (reads)
            read_imports(vertex, count / all_per_s, inputs[index]);
        if (reads && vertex->spec->feed != NULL)
            read_log(vertex, ceil(count * (vertex->spec->rate_per_s / all_per_s)),
                     g_ptr_array_index(inputs[index], 0));
        if (index < last) {
            run_operator(vertex, inputs[index], inputs);
            g_clear_pointer(&inputs[index], g_ptr_array_unref);
        }
    }

    g_autoptr(GPtrArray) found = inputs[last];
    return g_ptr_array_steal_index(found, 0);
}

GByteArray *flow_example_tuples(FlowVertex *wanted)
{
    GByteArray *tuples = make_examples(wanted, EXAMPLE_COUNT, NULL);

    if (flow_count_tuples(tuples) * SPARSE < EXAMPLE_COUNT) {
        g_byte_array_unref(tuples);
        tuples = make_examples(wanted, EXAMPLE_COUNT * SPARSE, NULL);
    }
    if (tuples->len == 0)
        g_clear_pointer(&tuples, g_byte_array_unref);
    return tuples;
}

static void forget_selectivities(FlowVertex *vertex)
{
    vertex->compared_sources = FALSE;
    vertex->compared_replicas = 0;
    vertex->compared_samples = FALSE;
    if (vertex->selectivities != NULL)
        g_hash_table_remove_all(vertex->selectivities);
    for (uint32_t replica = 0; replica < vertex->unit->slots->len; replica++) {
        const FlowPe *pe = flow_slot(vertex->unit, replica)->pe;

        if (pe != NULL && pe->tasks[vertex->task].model != NULL)
            flow_model_forget_selectivity(pe->tasks[vertex->task].model);
    }
}

void flow_examples_forget(FlowJob *job)
{
    flow_forget_keys(job->region);
    FOR_EACH_IN (FlowVertex, vertex, job->vertices, job->graph->vertex_count) {
        if (vertex->behind_import)
            forget_selectivities(vertex);
    }
}

/* One that passes on a share, whatever tuples hold, leaves what examples show as it is. */
void flow_examples_follow(FlowVertex *vertex, FlowModel *model)
{
    FlowJob *job = vertex->job;

    if (!vertex->selects && vertex->spec->output_count < 2)
        return;

    g_autoptr(GBytes) before = vertex->state != NULL ? vertex->state : g_bytes_new(NULL, 0);
    vertex->state = flow_model_state(model);
    if (g_bytes_equal(before, vertex->state))
        return;
    FOR_EACH (FlowJob, other, job->region->jobs)
        flow_examples_forget(other);
    vertex->compared_sources = FALSE;
    vertex->compared_replicas = 0;
    vertex->compared_samples = FALSE;
    while (++vertex < job->vertices + job->graph->vertex_count)
        forget_selectivities(vertex);
}

/* Whether it passes on another share of one source's tuples than of another's. */
static gboolean treats_sources_differently(FlowVertex *vertex)
{
    FlowModelConfig config = flow_model_config(vertex, 0, 1);
    double low = INFINITY;
    double high = 0;

    for (FlowVertex *source = vertex->job->vertices; source < vertex; source++) {
        if (source->spec->feed == NULL && source->spec->imports == NULL)
            continue;

        g_autoptr(GByteArray) examples =
            make_examples(vertex, (double)EXAMPLE_COUNT / SPARSE, source);
        if (examples->len == 0)
            continue;

        g_autofree double *shares = flow_model_measure(&config, vertex->state, examples);
        low = MIN(low, shares[0]);
        high = MAX(high, shares[0]);
    }
    return high - low > MAX_DIFFERENCE * high;
}

gboolean flow_examples_differ_by_replica(FlowVertex *vertex)
{
    uint32_t count = MAX(vertex->unit->members, 1);

    if (vertex->spec->keyed || count > MAX_REPLICAS)
        return FALSE;
    if (vertex->compared_replicas == count)
        return vertex->replicas_differ;

    FlowModelConfig config = flow_model_config(vertex, 0, 1);
    g_autoptr(GByteArray) examples = make_examples(vertex, (double)EXAMPLE_COUNT / SPARSE, NULL);
    g_autoptr(GPtrArray) dealt = tuple_arrays(count);
    double low = INFINITY;
    double high = 0;

    for (guint at = 0, turn = 0; at < examples->len; at += tuple_at(examples, at)->length)
        g_byte_array_append(dealt->pdata[turn++ % count], examples->data + at,
                            tuple_at(examples, at)->length);
    FOR_EACH (GByteArray, own, dealt) {
        g_autofree double *shares =
            flow_model_measure(&config, vertex->state, own->len > 0 ? own : NULL);

        low = fmin(low, shares[0]);
        high = fmax(high, shares[0]);
    }
    vertex->compared_replicas = count;
    return vertex->replicas_differ = high - low > MAX_DIFFERENCE;
}

/* The share that leaves its first port; NaN if none reaches it. */
static double share_of_sample(FlowVertex *vertex, FlowSampling sampling, double *count)
{
    FlowModelConfig config = flow_model_config(vertex, 0, 1);
    gboolean drifts = vertex->drifts;

    vertex->job->engine->sampling = sampling;

    g_autoptr(GByteArray) examples = make_examples(
        vertex, (double)EXAMPLE_COUNT / (vertex->window.behind_windows ? 1 : SPARSE), NULL);
    g_autofree double *shares =
        flow_model_measure(&config, vertex->state, examples->len > 0 ? examples : NULL);

    vertex->job->engine->sampling = FLOW_SAMPLE_FIRST;
    vertex->drifts = drifts;
    *count = MIN(*count, flow_count_tuples(examples));
    return shares[0];
}

/* Whether it passes on another share of these examples than of the first tuples. */
static gboolean differs_on(FlowVertex *vertex, FlowSampling sampling)
{
    const double deviations = 4;

    if (!vertex->compared_samples) {
        double count = INFINITY;
        double first = share_of_sample(vertex, FLOW_SAMPLE_FIRST, &count);
        double other = share_of_sample(vertex, sampling, &count);
        double most = fmax(first, other);

        vertex->samples_differ =
            fabs(first - other) > MAX(MAX_DIFFERENCE / 2 * most, deviations * sqrt(most / count));
    }
    vertex->compared_samples = TRUE;
    return vertex->samples_differ;
}

/* Why its examples may not stand for all of its input; NULL if they do. */
static const char *why_unrepresentative(FlowVertex *vertex)
{
    if (vertex->drifts ||
        (!vertex->window.behind_windows && differs_on(vertex, FLOW_SAMPLE_WHOLE_RUN)))
        return "what it passes on changes with time";
    if (vertex->window.behind_windows &&
        (vertex->job->lost_windows || !flow_job_is_steady(vertex->job)) &&
        differs_on(vertex, FLOW_SAMPLE_HALF))
        return "what it passes on depends on how full windows are, and that changes";
    if (!vertex->selects || !vertex->behind_sources ||
        (!vertex->behind_import && flow_job_is_steady(vertex->job)))
        return NULL;
    if (!vertex->compared_sources)
        vertex->sources_differ = treats_sources_differently(vertex);
    vertex->compared_sources = TRUE;
    return vertex->sources_differ ? "it treats its sources differently, and their mix changes"
                                  : NULL;
}

void flow_examples_warn(FlowJob *job)
{
    for (uint32_t index = 0; index < job->graph->vertex_count; index++) {
        FlowVertex *vertex = &job->vertices[index];

        if (!vertex->selects || vertex->rate == 0)
            continue;
        if (vertex->lacks_examples)
            flow_warn(
                job->engine, "flow_no_examples",
                "The flow engine cannot tell what the tuples hold that reach '%s', so it took "
                "the declared selectivity. Use the tuple engine if that is not right.",
                vertex->spec->name);
        else if (why_unrepresentative(vertex) != NULL)
            flow_warn(job->engine, "flow_no_examples",
                      "The flow engine took one sample of tuples for all that reach '%s', but %s. "
                      "Check with the tuple engine.",
                      vertex->spec->name, why_unrepresentative(vertex));
    }
}

static GByteArray *examples_for_model(void *owner)
{
    FlowVertex *vertex = owner;
    GByteArray *tuples = flow_example_tuples(vertex);

    vertex->selects = TRUE;
    vertex->lacks_examples = tuples == NULL;
    return tuples;
}

static GByteArray *example_tuples(void *owner)
{
    return flow_example_tuples(owner);
}

static double distinct_keys(void *owner, double tuples, double in_per_s, gboolean by_key)
{
    return flow_window_keys(owner, tuples, in_per_s, by_key);
}

static void note_drift(void *owner)
{
    ((FlowVertex *)owner)->drifts = TRUE;
}

static GByteArray *note_selection(void *owner)
{
    ((FlowVertex *)owner)->selects = TRUE;
    return NULL;
}

static double note_window(void *owner, double tuples, double in_per_s, gboolean by_key)
{
    FlowWindow *window = &((FlowVertex *)owner)->window;

    window->by_key = by_key;
    window->mean_tuples = by_key ? tuples : 0;
    window->length_ns = llround(MIN(tuples / in_per_s * NS_PER_S, (double)NEVER_NS / 4));
    return MIN(tuples, 1);
}

/* Asks a model of its own, at the mean rate or, where that is not known, at a high one. */
void flow_probe_model(FlowVertex *vertex)
{
    static const FlowModelHooks hooks = {note_selection, note_window, note_drift};
    const double high_per_s = 1e6;

    if (!flow_kind_has_model(vertex->spec->kind))
        return;

    FlowModelConfig config = flow_model_config(vertex, 0, 1);
    config.hooks = &hooks;

    FlowModel *model = flow_model_open(&config);
    const OrcaFlow *answer = flow_model_ask(
        model, vertex->spec->rate_per_s > 0 ? vertex->spec->rate_per_s : high_per_s, 0);

    vertex->window.lateness_s = MIN(answer->delay_s, ns_to_seconds(NEVER_NS / 4));
    vertex->window.idle_s = answer->idle_s;
    vertex->aggregates = answer->aggregates;
    vertex->window.period_ns = answer->aggregates ? CLAMP(answer->period_ns, 0, NEVER_NS / 4) : 0;
    flow_model_free(model);
    g_hash_table_remove_all(vertex->selectivities);
}

double flow_saved_bytes(FlowVertex *vertex)
{
    static const FlowModelHooks hooks = {example_tuples, distinct_keys, note_drift};

    if (vertex->saved_bytes < 0) {
        FlowModelConfig config = flow_model_config(vertex, 0, 1);

        config.hooks = &hooks;
        vertex->saved_bytes = flow_model_saved_bytes(&config);
    }
    return vertex->saved_bytes;
}

FlowModelConfig flow_model_config(FlowVertex *vertex, uint32_t replica, uint32_t parallelism)
{
    static const FlowModelHooks hooks = {examples_for_model, distinct_keys, note_drift};
    const FlowEngine *engine = vertex->job->engine;

    if (vertex->selectivities == NULL)
        vertex->selectivities = flow_selectivities_new();
    return (FlowModelConfig){
        .vertex = vertex->spec,
        .job = vertex->job->name,
        .replica = replica,
        .parallelism = parallelism,
        .seed = engine->plan->setup->seed,
        .now_ns = &engine->now_ns,
        .hooks = &hooks,
        .owner = vertex,
        .selectivities = vertex->selectivities,
    };
}
