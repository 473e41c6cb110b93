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

/* Unless the record names them, the site is "main" (none for a figure) and the orchestrator "boss".
 */
void ledger_record(Ledger *ledger, double time_s, OrcaRecord record);
void ledger_figure(Ledger *ledger, const char *name, double value);

/* With no metric yet. */
OrcaSample ledger_blank_sample(double time_s, uint32_t replica);

/* Of an operator of the job "Shop". */
void ledger_sample(Ledger *ledger, const char *name, const OrcaSample *sample);
