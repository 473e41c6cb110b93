/* Times how long a run had too few, or too many, replicas for its load.
 *
 * It needs only a site's commands, the traces and the stated costs, so every world gives the same
 * answer for the same rescales. docs/model.md has the definition. */
#pragma once

#include "orca/site/site.h"
#include "world/model/plan.h"

typedef struct Provisioning Provisioning;

/* Borrows `plan`. */
Provisioning *provisioning_new(const RunPlan *plan);
void provisioning_free(Provisioning *provisioning);

/* Give it every command, in order of time. It applies ADD_JOB, REMOVE_JOB and ROUTE. */
void provisioning_on_command(Provisioning *provisioning, int64_t now_ns,
                             const OrcaCommand *command);

/* The expected input of an operator of job `number`, from its submission to the run's end. */
double provisioning_mean_rate_per_s(const Provisioning *provisioning, uint32_t site,
                                    uint32_t number, uint32_t vertex);

/* Records overprovisioned_s and underprovisioned_s, unless no operator stated a cost. */
void provisioning_record(Provisioning *provisioning, int64_t now_ns);
