/* Asks an operator's flow model, and tries the operator on example tuples if the model says so. */
#include <math.h>

#include "orca/model/state_blob.h"
#include "orca/pe/tuple_format.h"
#include "sim/flow/operator_host.h"

/* A share drifts if the two halves of the examples differ by more than both of these. */
#define DEVIATIONS 4
#define MAX_DRIFT 0.1

gboolean flow_kind_has_model(const OrcaOperatorKind *kind)
{
    return kind->size >= offsetof(OrcaOperatorKind, flow_metrics) + sizeof kind->flow_metrics &&
           kind->flow != NULL;
}

gboolean flow_kind_models_metric(const OrcaOperatorKind *kind, const char *name)
{
    if (!flow_kind_has_model(kind) || kind->flow_metrics == NULL)
        return FALSE;

    g_auto(GStrv) names = g_strsplit_set(kind->flow_metrics, ", ", -1);
    return g_strv_contains((const char *const *)names, name);
}

GHashTable *flow_selectivities_new(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                 g_free);
}

static void process_some(FlowModel *model, uint32_t port, const GByteArray *tuples, guint *at,
                         guint most)
{
    const OrcaOperatorKind *kind = model->config.vertex->kind;

    model->port = port;
    for (; most > 0 && *at < tuples->len && kind->process != NULL && model->failure == NULL;
         most--) {
        const OrcaTuple *tuple = (const OrcaTuple *)(const void *)(tuples->data + *at);
        kind->process(&model->op, port, tuple);
        *at += tuple->length;
    }
}

void flow_model_process(FlowModel *model, uint32_t port, const GByteArray *tuples,
                        GByteArray **outputs)
{
    guint at = 0;

    model->outputs = outputs;
    process_some(model, port, tuples, &at, G_MAXUINT);
    model->outputs = NULL;
}

double flow_count_tuples(const GByteArray *tuples)
{
    double count = 0;

    for (guint at = 0; at < tuples->len; count++)
        at += ((const OrcaTuple *)(const void *)(tuples->data + at))->length;
    return count;
}

/* A copy in the same state is tried, so that the examples leave no mark on the operator's metrics.
 */
double *flow_model_measure(const FlowModelConfig *config, GBytes *state, const GByteArray *examples)
{
    uint32_t outputs = config->vertex->output_count;
    double *shares = g_new0(double, outputs + 1);

    if (examples == NULL) {
        shares[0] = NAN;
        return shares;
    }

    FlowModel *copy = flow_model_open(config);
    double count = flow_count_tuples(examples);
    guint at = 0;

    flow_model_restore(copy, 0, state);
    copy->counts = shares;
    process_some(copy, 0, examples, &at, (guint)(count / 2));

    g_autofree double *early = g_memdup2(shares, (outputs + 1) * sizeof *shares);
    process_some(copy, 0, examples, &at, G_MAXUINT);
    flow_model_free(copy);
    for (uint32_t i = 0; i <= outputs; i++) {
        double change = fabs(shares[i] - 2 * early[i]);

        if (change > MAX(DEVIATIONS * sqrt(shares[i]), MAX_DRIFT * shares[i]))
            config->hooks->drifts(config->owner);
        shares[i] /= count;
    }
    return shares;
}

double flow_model_saved_bytes(const FlowModelConfig *config)
{
    FlowModel *model = flow_model_open(config);
    g_autoptr(GByteArray) tuples =
        model->writes_file ? config->hooks->examples(config->owner) : NULL;

    if (tuples == NULL) {
        tuples = g_byte_array_new();
        g_byte_array_set_size(tuples, orca_schema_length(config->vertex->inputs));
        memset(tuples->data, 0, tuples->len);
        orca_tuple_empty((OrcaTuple *)(void *)tuples->data, config->vertex->inputs);
    }
    model->saved_bytes = 0;
    flow_model_process(model, 0, tuples, NULL);
    g_bytes_unref(flow_model_state(model));

    double bytes = model->saved_bytes / flow_count_tuples(tuples);
    flow_model_free(model);
    return bytes;
}

static bool try_examples(OrcaOperator *op, OrcaFlow *flow)
{
    FlowModel *model = (FlowModel *)op;
    uint32_t outputs = model->info.outputs;

    if (model->measured == NULL) {
        g_autoptr(GBytes) state = flow_model_state(model);

        if (!g_hash_table_contains(model->config.selectivities, state)) {
            g_autoptr(GByteArray) examples = model->config.hooks->examples(model->config.owner);

            g_hash_table_insert(model->config.selectivities, g_bytes_ref(state),
                                flow_model_measure(&model->config, state, examples));
        }
        model->measured = g_hash_table_lookup(model->config.selectivities, state);
    }
    if (isnan(model->measured[0]))
        return false;
    memcpy(flow->selectivity, model->measured, outputs * sizeof(double));
    flow->shed_share = model->measured[outputs];
    return true;
}

static double distinct_keys(OrcaOperator *op, double tuples)
{
    const FlowModel *model = (FlowModel *)op;

    return model->config.hooks->distinct_keys(model->config.owner, tuples, model->flow.in_per_s,
                                              TRUE);
}

static double any_input(OrcaOperator *op, double tuples)
{
    const FlowModel *model = (FlowModel *)op;

    return model->config.hooks->distinct_keys(model->config.owner, tuples, model->flow.in_per_s,
                                              FALSE);
}

FlowModel *flow_model_open(const FlowModelConfig *config)
{
    const OrcaVertex *vertex = config->vertex;
    FlowModel *model = g_new0(FlowModel, 1);

    model->op = (OrcaOperator){&flow_operator_host, g_malloc0(vertex->kind->state_size)};
    model->config = *config;
    model->info = (OrcaOperatorInfo){
        .job = config->job,
        .name = vertex->name,
        .replica = config->replica,
        .parallelism = config->parallelism,
        .inputs = vertex->input_count,
        .outputs = vertex->output_count,
    };
    model->flow = (OrcaFlow){
        .size = sizeof(OrcaFlow),
        .try_examples = try_examples,
        .distinct_keys = distinct_keys,
        .any_input = any_input,
        .selectivity = g_new0(double, vertex->output_count + 1),
    };
    model->stream = draw_fork(draw_stream(config->seed, vertex->name, "own"), config->replica);
    if (vertex->kind->open != NULL)
        vertex->kind->open(&model->op);
    return model;
}

void flow_model_free(FlowModel *model)
{
    if (model->config.vertex->kind->close != NULL)
        model->config.vertex->kind->close(&model->op);
    g_clear_pointer(&model->metrics, g_ptr_array_unref);
    orca_conditions_clear(&model->conditions);
    g_free(model->draft);
    g_free(model->op.state);
    g_free(model->flow.selectivity);
    g_free(model->failure);
    g_free(model);
}

static void check_answer(FlowModel *model)
{
    OrcaFlow *flow = &model->flow;
    gboolean sane = flow->shed_share >= 0 && flow->shed_share <= 1 && flow->delay_s >= 0 &&
                    isfinite(flow->delay_s);

    for (uint32_t port = 0; port < model->info.outputs; port++)
        sane = sane && flow->selectivity[port] >= 0 && isfinite(flow->selectivity[port]);
    if (sane)
        return;
    orca_fail(&model->op, "its flow model gave a figure that is negative or not a number, or shed "
                          "more than all; correct its flow()");
    memset(flow->selectivity, 0, model->info.outputs * sizeof(double));
    flow->shed_share = 0;
    flow->delay_s = 0;
}

const OrcaFlow *flow_model_ask(FlowModel *model, double in_per_s, double taken)
{
    OrcaFlow *flow = &model->flow;

    flow->in_per_s = in_per_s;
    flow->taken = MAX(0, taken - model->taken);
    model->taken += flow->taken;
    for (uint32_t port = 0; port < model->info.outputs; port++)
        flow->selectivity[port] = model->config.vertex->selectivity / model->info.outputs;
    flow->shed_share = 0;
    flow->delay_s = 0;
    flow->aggregates = false;
    flow->period_ns = 0;
    flow->idle_s = 0;
    if (model->failure == NULL)
        model->config.vertex->kind->flow(&model->op, flow);
    check_answer(model);
    return flow;
}

const OrcaFlow *flow_model_answer(const FlowModel *model)
{
    return &model->flow;
}

void flow_model_forget_selectivity(FlowModel *model)
{
    model->measured = NULL;
}

gboolean flow_model_control(FlowModel *model, const char *command, const char *argument)
{
    const OrcaOperatorKind *kind = model->config.vertex->kind;

    model->measured = NULL;
    return kind->control != NULL && kind->control(&model->op, command, argument);
}

void flow_model_save(FlowModel *model, uint32_t tag, GByteArray *blob)
{
    if (model->config.vertex->kind->save == NULL)
        return;
    model->blob = blob;
    model->tag = tag;
    model->config.vertex->kind->save(&model->op);
    model->blob = NULL;
}

GBytes *flow_model_state(FlowModel *model)
{
    GByteArray *saved = g_byte_array_new();

    flow_model_save(model, 0, saved);
    return g_byte_array_free_to_bytes(saved);
}

void flow_model_restore(FlowModel *model, uint32_t tag, GBytes *blob)
{
    const OrcaOperatorKind *kind = model->config.vertex->kind;
    size_t offset = 0;

    if (blob == NULL || kind->restore == NULL || model->failure != NULL)
        return;
    for (const OrcaChunk *chunk; (chunk = orca_blob_next(blob, &offset)) != NULL;) {
        if (chunk->tag == tag && chunk->rule == ORCA_CHUNK_SHARED)
            kind->restore(&model->op, NULL, chunk + 1, chunk->size);
    }
}

gboolean flow_model_has_metrics(const FlowModel *model)
{
    return model->config.vertex->kind->flow_metrics != NULL;
}

void flow_model_read(const FlowModel *model, GArray *readings)
{
    for (guint i = 0; model->metrics != NULL && i < model->metrics->len; i++) {
        const FlowMetric *metric = g_ptr_array_index(model->metrics, i);
        OrcaReading reading = {metric->name, -1, metric->counter, metric->value};

        if (metric->modelled && !isnan(metric->value))
            g_array_append_val(readings, reading);
    }
}

const char *flow_model_failure(const FlowModel *model)
{
    return model->failure;
}
