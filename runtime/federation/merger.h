/* Makes one run out of the logbooks of its sites. */
#pragma once

#include "runtime/federation/logbook.h"

typedef struct Assembly Assembly;

/* Everything goes to the plan's recorder and journal. Borrows `plan`. */
Assembly *assembly_new(const RunPlan *plan);
void assembly_free(Assembly *assembly);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Assembly, assembly_free)

/* Takes `entry`. Those of one site come in their order. */
void assembly_take(Assembly *assembly, uint32_t site, LogEntry *entry);

/* The latest time that a site has reached. */
int64_t assembly_now_ns(const Assembly *assembly);

gboolean assembly_has_started(const Assembly *assembly, uint32_t site);
gboolean assembly_has_ended(const Assembly *assembly, uint32_t site);

/* On standard error at once, and in the results. */
void assembly_warn(Assembly *assembly, uint32_t site, const char *name, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Records the summary. Fails if a site's run broke, or if the books do not balance. */
gboolean assembly_finish(Assembly *assembly, GError **error);
