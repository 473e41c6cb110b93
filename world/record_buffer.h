/* A recorder that holds the records of a policy's step until the step is committed. */
#pragma once

#include "orca/site/record.h"

typedef struct {
    OrcaRecorder recorder;
    GArray *records; /* of OrcaRecord */
    GPtrArray *copies;
} RecordBuffer;

void record_buffer_init(RecordBuffer *buffer);
void record_buffer_empty(RecordBuffer *buffer);
void record_buffer_clear(RecordBuffer *buffer);
