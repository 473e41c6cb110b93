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
    RunHeading heading; /* change it before ledger_begin() */
} Ledger;

/* Its runs are simulations of 600 s, pushed and stored every 3 s. */
Ledger *ledger_new(void);
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

void ledger_begin(Ledger *ledger);
void ledger_begin_real(Ledger *ledger);
void ledger_end(Ledger *ledger);

/* The site is "main", and the orchestrator "boss" unless the record names one. */
void ledger_record(Ledger *ledger, double time_s, OrcaRecord record);
void ledger_figure(Ledger *ledger, const char *name, double value);

/* With no metric yet. */
OrcaSample ledger_blank_sample(double time_s, uint32_t replica);

/* Of an operator of the job "Shop". */
void ledger_sample(Ledger *ledger, const char *name, const OrcaSample *sample);
