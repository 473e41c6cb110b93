/* An operator, opened without I/O or timers so that its flow model can be asked. */
#pragma once

#include "world/model/plan.h"

typedef struct FlowModel FlowModel;

/* What a model cannot find out by itself. */
typedef struct {
    /* Its input tuples, back to back, or NULL if there is no telling what they hold. */
    GByteArray *(*examples)(void *owner);
    /* Without `by_key`, all tuples count as one key. */
    double (*distinct_keys)(void *owner, double tuples, double in_per_s, gboolean by_key);
    /* The operator has treated early examples differently from late ones. */
    void (*drifts)(void *owner);
} FlowModelHooks;

/* Pointers are borrowed for the model's life. */
typedef struct {
    const OrcaVertex *vertex;
    const char *job;
    uint32_t replica;
    uint32_t parallelism;
    uint64_t seed;
    const int64_t *now_ns;
    const FlowModelHooks *hooks;
    void *owner;
    GHashTable
        *selectivities; /* from flow_selectivities_new(); the replicas of an operator share one */
} FlowModelConfig;

gboolean flow_kind_has_model(const OrcaOperatorKind *kind);
gboolean flow_kind_models_metric(const OrcaOperatorKind *kind, const char *name);

double flow_count_tuples(const GByteArray *tuples); /* that lie back to back */
GHashTable *flow_selectivities_new(void);

FlowModel *flow_model_open(const FlowModelConfig *config);
void flow_model_free(FlowModel *model);

/* `taken` is all that this replica has taken. The answer is valid until the next question. */
const OrcaFlow *flow_model_ask(FlowModel *model, double in_per_s, double taken);
const OrcaFlow *flow_model_answer(const FlowModel *model);

/* Call when its `selectivities` have been emptied. */
void flow_model_forget_selectivity(FlowModel *model);

gboolean flow_model_control(FlowModel *model, const char *command, const char *argument);

/* Only shared state is kept: no tuple has gone into any other. `blob` may be NULL. */
void flow_model_save(FlowModel *model, uint32_t tag, GByteArray *blob);
GBytes *flow_model_state(FlowModel *model); /* with the tag 0 */
void flow_model_restore(FlowModel *model, uint32_t tag, GBytes *blob);

/* Those of its own metrics that it has a model of. */
gboolean flow_model_has_metrics(const FlowModel *model);
void flow_model_read(const FlowModel *model, GArray *readings);

/* Runs the operator itself on `tuples`. What it emits is added to `outputs`, by port, unless that
 * is NULL. */
void flow_model_process(FlowModel *model, uint32_t port, const GByteArray *tuples,
                        GByteArray **outputs);

/* What the operator, in a shared state or NULL, passes on of `examples`: shares by output port,
 * then the share shed. The first is NaN if `examples` is NULL. Free it with g_free(). */
double *flow_model_measure(const FlowModelConfig *config, GBytes *state,
                           const GByteArray *examples);

/* The keyed state that one tuple leaves, or the mean length of the rows that it adds to files. */
double flow_model_saved_bytes(const FlowModelConfig *config);

/* Why it called orca_fail(), or NULL. */
const char *flow_model_failure(const FlowModel *model);
