/* Keeps a fair, bounded sample of a real run's measurements, for `calibrate`. */
#pragma once

#include "analysis/batch.h"
#include "orca/site/record.h"

typedef struct Reservoirs Reservoirs;

Reservoirs *reservoirs_new(void);
void reservoirs_free(Reservoirs *reservoirs);

/* There is one reservoir for each quantity of each operator. */
void reservoirs_add(Reservoirs *reservoirs, const OrcaRecord *record);
void reservoirs_write(const Reservoirs *reservoirs, Batch *batch);
