/* Keeps the requests that a fault has delayed or doomed, until their time. Private to faults.c. */
#pragma once

#include "world/model/faults.h"

typedef struct Detour Detour;

Detour *detour_new(void);
void detour_free(Detour *detour);

/* Copies `request`. At `at_ns` it goes on or, with `fails`, is answered as failed. */
void detour_add(Detour *detour, uint32_t site, uint32_t orchestrator, const OrcaRequest *request,
                int64_t at_ns, gboolean fails);

int64_t detour_next_ns(const Detour *detour);

/* One failure, or all of an orchestrator's requests that go on at that time. */
FaultEffect detour_pop(Detour *detour);
