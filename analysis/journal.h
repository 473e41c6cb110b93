/* Every step of a run's orchestrators, in order, so that `replay` can take them again. */
#pragma once

#include "analysis/batch.h"
#include "orca/site/message.h"

typedef struct JournalWriter JournalWriter;

JournalWriter *journal_writer_new(Batch *batch);
void journal_writer_free(JournalWriter *writer);

/* A NULL `notice` is a tick. */
void journal_write(JournalWriter *writer, const char *orchestrator, int64_t now_ns,
                   const OrcaNotice *notice);

/* Hands the batch what it has not been given yet. */
void journal_flush(JournalWriter *writer);

typedef struct {
    const char *orchestrator;
    int64_t now_ns;
    OrcaNotice *notice; /* or NULL; the caller frees it with orca_unpacked_free() */
} JournalStep;

typedef struct JournalReader JournalReader;

JournalReader *journal_reader_new(Store *store, int64_t run_id);
void journal_reader_free(JournalReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JournalReader, journal_reader_free)

/* FALSE at the end, or with `error` set if the journal is damaged. The step's name is valid until
 * the next call. */
gboolean journal_read(JournalReader *reader, JournalStep *step, GError **error);
