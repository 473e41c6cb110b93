/* Bounds the record of PEs' states, which in a long run would outgrow all the rest. */
#pragma once

#include "orca/site/record.h"

typedef struct Thinning Thinning;

Thinning *thinning_new(void);
void thinning_free(Thinning *thinning);

/* Whether to store an ORCA_RECORD_PE. At first all are. After very many, the transient states of a
 * start or a rescale are left out, and `recorder` gets one warning of that. */
gboolean thinning_keeps(Thinning *thinning, const OrcaRecord *record, OrcaRecorder *recorder);
