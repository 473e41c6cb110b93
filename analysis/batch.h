/* Rows of one run that wait in memory, so that the database is locked only to write many at once.
 * It also keeps the run's digest. */
#pragma once

#include "analysis/store.h"

typedef struct Batch Batch;

Batch *batch_new(Store *store, int64_t run_id);
void batch_free(Batch *batch);

/* Copies `cells`. `statement` is a literal name in sql/write.sql; its first value is the run. */
void batch_add(Batch *batch, const char *statement, const Cell *cells);

/* The same, for a row that the digest covers. */
void batch_add_digested(Batch *batch, const char *statement, const Cell *cells);

/* Whether enough is waiting to be worth a transaction. */
gboolean batch_is_full(const Batch *batch);

/* Writes all or nothing, and is empty afterwards either way. */
gboolean batch_write(Batch *batch, GError **error);
void batch_discard(Batch *batch);

/* SHA-256 of the digested rows so far. Free it with g_free(). */
char *batch_digest(const Batch *batch);
