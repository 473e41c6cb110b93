/* Example tuples for an operator: the first of its sources' logs, run through the operators that
 * lie between. They show what a condition lets through, and how a field spreads as a key. */
#include <math.h>

#include "io/source_log.h"
#include "sim/flow/state.h"

/* A share of one half is then found to within 0.2%. It divides evenly among most port counts. */
#define EXAMPLE_COUNT 50400

/* An operator that multiplies tuples is given no more once it has emitted this much. */
#define MOST_BYTES (64U << 20)

static void read_log(const FlowVertex *source, double count, GByteArray *tuples)
{
    const RunPlan *plan = source->job->engine->plan;
    OrcaBooks books = {0};
    uint64_t backlog = 0;
    SourceLog *log = source_log_new(source->spec, source->job->name, plan->setup, plan->traces, 0,
                                    &books, &backlog);
    SourceReader *reader = source_reader_new(log, 0, 1);

    for (int64_t now_ns = 0; now_ns < NEVER_NS && count > 0;) {
        gboolean more = TRUE;
        gboolean ended = FALSE;

        now_ns = source_reader_advance(reader, now_ns);
        for (const OrcaTuple *tuple;
             count > 0 && (tuple = source_reader_take(reader, &more, &ended)) != NULL; count--)
            g_byte_array_append(tuples, (const guint8 *)tuple, tuple->length);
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

static void run_operator(FlowVertex *vertex, const GPtrArray *inputs, GPtrArray *const *all_inputs)
{
    const OrcaGraph *graph = vertex->job->graph;
    g_autoptr(GPtrArray) outputs = tuple_arrays(vertex->spec->output_count);
    FlowModelConfig config = flow_model_config(vertex, 0, 1);
    FlowModel *model = flow_model_open(&config);

    for (uint32_t port = 0; port < inputs->len; port++) {
        GByteArray *tuples = g_ptr_array_index(inputs, port);
        double most_bytes = MOST_BYTES / MAX(1, vertex->spec->selectivity);
        guint length = 0;

        while (length < tuples->len && length < most_bytes)
            length += ((const OrcaTuple *)(const void *)(tuples->data + length))->length;
        g_byte_array_set_size(tuples, length);
        flow_model_process(model, port, tuples, (GByteArray **)outputs->pdata);
    }
    flow_model_free(model);

    for (uint32_t index = 0; index < vertex->spec->edge_count; index++) {
        const OrcaEdge *edge = &graph->edges[vertex->spec->first_edge + index];
        const GByteArray *tuples = g_ptr_array_index(outputs, edge->from_port);
        if (all_inputs[edge->to] != NULL && tuples->len > 0)
            g_byte_array_append(g_ptr_array_index(all_inputs[edge->to], edge->to_port),
                                tuples->data, tuples->len);
    }
}

GByteArray *flow_examples(FlowVertex *wanted)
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
            inputs[edge->from] = tuple_arrays(graph->vertices[edge->from].input_count);
    }
    for (uint32_t index = 0; index <= last; index++) {
        if (inputs[index] != NULL && graph->vertices[index].feed != NULL)
            all_per_s += graph->vertices[index].rate_per_s;
    }

    for (uint32_t index = 0; index <= last; index++) {
        FlowVertex *vertex = &job->vertices[index];
        if (inputs[index] == NULL)
            continue;
        if (vertex->spec->feed != NULL && all_per_s > 0)
            read_log(vertex, ceil(EXAMPLE_COUNT * (vertex->spec->rate_per_s / all_per_s)),
                     g_ptr_array_index(inputs[index], 0));
        if (index < last) {
            run_operator(vertex, inputs[index], inputs);
            g_clear_pointer(&inputs[index], g_ptr_array_unref);
        }
    }

    g_autoptr(GPtrArray) found = inputs[last];
    GByteArray *tuples = g_ptr_array_index(found, 0);
    return tuples->len > 0 ? g_ptr_array_steal_index(found, 0) : NULL;
}

static GByteArray *examples_for_model(void *owner)
{
    FlowVertex *vertex = owner;
    GByteArray *tuples = flow_examples(vertex);

    if (tuples == NULL)
        flow_warn(vertex->job->engine, "flow_no_examples",
                  "The flow engine cannot tell what the tuples hold that reach '%s', so it took "
                  "the declared selectivity. Use the tuple engine if that is not right.",
                  vertex->spec->name);
    return tuples;
}

static double distinct_keys(void *owner, double tuples)
{
    FlowVertex *vertex = owner;

    vertex->asked_tuples = tuples;
    return flow_keys_distinct(&vertex->keys, tuples);
}

FlowModelConfig flow_model_config(FlowVertex *vertex, uint32_t replica, uint32_t parallelism)
{
    static const FlowModelHooks hooks = {examples_for_model, distinct_keys};
    const FlowEngine *engine = vertex->job->engine;

    if (vertex->trials == NULL)
        vertex->trials = flow_trials_new();
    return (FlowModelConfig){
        .vertex = vertex->spec,
        .job = vertex->job->name,
        .replica = replica,
        .parallelism = parallelism,
        .seed = engine->plan->setup->seed,
        .now_ns = &engine->now_ns,
        .hooks = &hooks,
        .owner = vertex,
        .trials = vertex->trials,
    };
}
