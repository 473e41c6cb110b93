/* What `spyhop tune` shows and writes. `answers` is of TuneAnswer, the largest saving first. */
#pragma once

#include "cli/command.h"
#include "experiment/tune/tune.h"

static inline gboolean answer_advises_change(const TuneAnswer *answer)
{
    return answer->verdict == TUNE_SAVES || answer->verdict == TUNE_MENDS;
}

static inline gboolean answer_has_patch(const TuneAnswer *answer)
{
    return answer_advises_change(answer) && answer->manifest != NULL;
}

/* The verdict in a sentence or two. Free it with g_free(). */
char *tune_verdict(const TuneAnswer *answer);

/* `patch_path` is NULL unless one was asked for. */
void tune_print(const GPtrArray *answers, const char *patch_path);
void tune_print_json(const GPtrArray *answers, const char *patch_path);

/* Adds the answer to the database, for the report. `patch` is its text, or NULL. */
void tune_store(const TuneAnswer *answer, const char *patch, Store *store);

/* Stores the answers, and writes their patches to `patch_path` if that is not NULL and one has any.
 * Only once, as it changes their manifests. */
gboolean tune_save(const GPtrArray *answers, const char *patch_path, Store *store, GError **error);
