/* A manifest, and the applications of the orchestrator that it is given to. */
#pragma once

#include "orca/model/graph.h"
#include "scenarios/loader/loading.h"
#include "scenarios/manifest/manifest.h"

typedef struct {
    Loading *loading;
    OrcaNode *orchestrator;
    Manifest *manifest;
    GPtrArray *applications;
    GPtrArray *graphs; /* of each of those */
} Binding;

static inline gboolean is_from_command_line(const OrcaAttribute *attribute)
{
    return attribute != NULL && attribute->file != NULL && attribute->line == 0;
}

/* Fills `applications` and `graphs` anew. One that cannot be built is left out: it is refused
 * later, or waits for its params. */
void binding_build_graphs(Binding *binding);

/* Adds the <set>s and hosts for what the manifest says of replicas, requests and slots. */
void binding_apply_sizes(Binding *binding);
