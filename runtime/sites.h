/* Real runs of a scenario that has <site>s. docs/sites-for-real.md is the guide. */
#pragma once

#include "runtime/runtime.h"

/* Every site on this machine, each with a controller process of its own, as one run. */
gboolean sites_check_all(const Scenario *scenario, const RuntimeOptions *options, GError **error);
gboolean sites_run_all(const RunPlan *plan, const Scenario *scenario, const RuntimeOptions *options,
                       GError **error);

/* One of those processes. */
gboolean sites_serve(const char *endpoint, uint32_t site, GError **error);

/* One site, whose peers others start. It leaves SITE.logbook in the run's folder. */
typedef struct SingleSite SingleSite;

/* Refuses what cannot work, before anything is written. Borrows `scenario` and `options`. */
SingleSite *single_site_new(const Scenario *scenario, const RuntimeOptions *options,
                            GError **error);
void single_site_free(SingleSite *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SingleSite, single_site_free)

/* `options` are those that it was made with, and may now have a journal. */
gboolean single_site_run(const RunPlan *plan, SingleSite *site, const RuntimeOptions *options,
                         GError **error);

/* The logbooks of such sites, on their way into one run. */
typedef struct Logbooks Logbooks;

/* Reads them through, to refuse any that is damaged. Borrows both. */
Logbooks *logbooks_open(const Scenario *scenario, char *const *paths, GError **error);
void logbooks_free(Logbooks *logbooks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Logbooks, logbooks_free)

double logbooks_speed(const Logbooks *logbooks);

/* A WorldRun; `data` is the Logbooks. */
gboolean logbooks_merge(const RunPlan *plan, void *data, GError **error);
