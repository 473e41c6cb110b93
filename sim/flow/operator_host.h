/* The inside of a FlowModel, shared by the host that it gives its operator and by its callers. */
#pragma once

#include "orca/model/expression.h"
#include "random/stream.h"
#include "sim/flow/model.h"

typedef struct {
    const char *name; /* interned */
    gboolean counter;
    gboolean modelled;
    double value;
} FlowMetric;

struct FlowModel {
    OrcaOperator op;
    FlowModelConfig config;
    OrcaOperatorInfo info;
    OrcaFlow flow;
    double taken;
    DrawStream stream;
    GPtrArray *metrics; /* NULL until the first, as are the next two */
    OrcaConditions conditions;
    OrcaTuple *draft;
    uint32_t port; /* of the tuple in process() */
    char *failure;
    const double *measured; /* what the examples showed in its present state, or NULL */

    /* Where emit(), shed() and save() leave things, when they are expected. */
    GByteArray **outputs;
    double *counts; /* by output port, then shed */
    GByteArray *blob;
    uint32_t tag;
    gboolean writes_file;
    double saved_bytes; /* of keyed state, and of rows for files */
};

extern const OrcaOperatorHost flow_operator_host;
