/* Makes one run out of the logbooks of its sites. */
#pragma once

#include "runtime/federation/logbook.h"

typedef struct Merger Merger;

/* All records and recorded inputs go to the plan. Borrows `plan`. */
Merger *merger_new(const RunPlan *plan);
void merger_free(Merger *merger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merger, merger_free)

/* Takes `entry`. Those of one site come in their order. */
void merger_take(Merger *merger, uint32_t site, LogEntry *entry);

/* The site's controller has been replaced by one that sends all of its entries again. */
void merger_restart(Merger *merger, uint32_t site);

/* The latest time that a site has reached. */
int64_t merger_now_ns(const Merger *merger);

gboolean merger_has_started(const Merger *merger, uint32_t site);
gboolean merger_has_ended(const Merger *merger, uint32_t site);

/* On standard error at once, and in the results. */
void merger_warn(Merger *merger, uint32_t site, const char *name, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Records the summary. Fails if a site's run broke, or if the books do not balance. */
gboolean merger_finish(Merger *merger, GError **error);
