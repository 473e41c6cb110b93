/* The inputs of a run's orchestrators, in order, so that `replay` can feed them again. */
#pragma once

#include "analysis/batch.h"
#include "orca/site/message.h"

typedef struct InputWriter InputWriter;

InputWriter *input_writer_new(Batch *batch);
void input_writer_free(InputWriter *writer);

/* A NULL `notice` is a tick. */
void input_writer_add(InputWriter *writer, const char *orchestrator, int64_t now_ns,
                      const OrcaNotice *notice);

/* Hands the batch what it has not been given yet. */
void input_writer_flush(InputWriter *writer);

typedef struct {
    const char *orchestrator;
    int64_t now_ns;
    OrcaNotice *notice; /* or NULL; the caller frees it with orca_unpacked_free() */
} RecordedInput;

typedef struct InputReader InputReader;

InputReader *input_reader_new(Store *store, int64_t run_id);
void input_reader_free(InputReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InputReader, input_reader_free)

/* FALSE at the end, or with `error` set if what is stored is damaged. The step's name is valid
 * until the next call. */
gboolean input_reader_next(InputReader *reader, RecordedInput *step, GError **error);
