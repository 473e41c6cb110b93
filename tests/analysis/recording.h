/* Stores made-up runs, in a trial's results.db, without any world. */
#pragma once

#include "analysis/writer.h"
#include "base/quantity.h"
#include "tests/support/trial.h"

typedef struct {
    Trial *trial;
    Store *store;
    RunWriter *writer;
    OrcaSetup setup;
    RunHeading heading; /* change it before recording_begin() */
} Recording;

/* Its runs are simulations of 600 s, pushed and stored every 3 s. */
Recording *recording_new(void);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

void recording_begin(Recording *recording);
void recording_begin_real(Recording *recording);
void recording_end(Recording *recording);

/* Unless the record names them, the site is "main" (none for a figure) and the orchestrator "boss".
 */
void recording_record(Recording *recording, double time_s, OrcaRecord record);
void recording_figure(Recording *recording, const char *name, double value);

/* With no metric yet. */
OrcaSample recording_blank_sample(double time_s, uint32_t replica);

/* Of an operator of the job "Shop". */
void recording_sample(Recording *recording, const char *name, const OrcaSample *sample);
