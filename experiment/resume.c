/* Finds a run whose controller has died, and checks that it can go on. */
#include "experiment/resume.h"

#include "base/each.h"
#include "base/quantity.h"
#include "experiment/provenance.h"

/* For the new controller to start and to replay its journal. */
#define SPARE_GRACE_NS (30 * NS_PER_S)

/* An outage of random length practically never lasts this many times its mean. */
#define MAX_DRAW_FACTOR 20
#define MAX_GRACE_NS (NS_PER_S * 86400 * 365)

int64_t resume_needed_grace_ns(const Scenario *scenario, double speed)
{
    double grace_ns = 0;

    FOR_EACH_VALUE (const OrcaFaultSpec, fault, scenario->setup->faults) {
        double longest = fault->duration.kind == DISTRIBUTION_CONSTANT ? 1 : MAX_DRAW_FACTOR;

        if (fault->kind == ORCA_FAULT_CONTROLLER_CRASH)
            grace_ns = MAX(grace_ns, longest * distribution_mean_ns(&fault->duration) / speed +
                                         (double)SPARE_GRACE_NS);
    }
    return (int64_t)MIN(grace_ns, (double)MAX_GRACE_NS);
}

char *resume_journal_path(const char *database, int64_t run_id)
{
    return g_strdup_printf("%s.runs/%" G_GINT64_FORMAT ".journal", database, run_id);
}

static gboolean has_journal(const char *database, const Run *run)
{
    g_autofree char *journal = resume_journal_path(database, run->id);

    return world_find(run->world)->resumable && !run_is_complete(run) &&
           g_file_test(journal, G_FILE_TEST_EXISTS);
}

Run *resume_find_run(Store *store, const char *database, const char *which, GError **error)
{
    gboolean is_path = which != NULL && g_file_test(which, G_FILE_TEST_IS_REGULAR);
    g_autofree char *path = is_path ? g_canonicalize_filename(which, NULL) : NULL;
    g_autoptr(GPtrArray) runs =
        runs_find(store, (char *[]){is_path ? NULL : (char *)which, NULL}, error);

    for (guint i = runs != NULL ? runs->len : 0; i > 0; i--) {
        const Run *run = g_ptr_array_index(runs, i - 1);

        if (has_journal(database, run) && (path == NULL || g_str_equal(path, run->path)))
            return g_ptr_array_steal_index(runs, i - 1);
    }
    if (runs != NULL)
        spyhop_bad_input(error,
                         "%s: no such run can be resumed; that takes one that was started with "
                         "--grace or --site, and that has not ended",
                         store_path(store));
    return NULL;
}

/* A policy may have changed: that is found out, and handled, when it retakes its steps. */
gboolean resume_check_inputs(Store *store, const Run *run, const Launch *launch, GError **error)
{
    g_autoptr(GPtrArray) changed = provenance_changes(store, run->id, launch);

    for (guint i = 0; i < changed->len; i++)
        if (!g_str_has_prefix(changed->pdata[i], "policy "))
            return spyhop_bad_input(error,
                                    "%s has changed since the run began; put it back, and resume "
                                    "again",
                                    (const char *)changed->pdata[i]);
    return store_check(store, error);
}
