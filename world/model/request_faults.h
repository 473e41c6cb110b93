/* Keeps the requests that a fault has delayed, or will fail, until their time. Private to
 * faults.c. */
#pragma once

#include "world/model/faults.h"

typedef struct RequestFaults RequestFaults;

RequestFaults *request_faults_new(void);
void request_faults_free(RequestFaults *delayed);

/* Copies `request`. At `at_ns` it goes on or, with `fails`, is answered as failed. */
void request_faults_add(RequestFaults *delayed, uint32_t site, uint32_t orchestrator,
                        const OrcaRequest *request, int64_t at_ns, gboolean fails);

int64_t request_faults_next_ns(const RequestFaults *delayed);

/* One failure, or all of an orchestrator's requests that go on at that time. */
FaultEffect request_faults_pop(RequestFaults *delayed);
