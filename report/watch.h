/* A read-only server for the report of a run, and its metrics, while the run goes on. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Watch Watch;

/* Takes the address, so that a bad one is refused before anything is written. NULL is any free
 * port of 127.0.0.1. */
Watch *watch_new(const char *address, gboolean is_endless, GError **error);

/* A RunPlan's `show_status`, on a Watch. */
void watch_show_status(void *data, const char *metrics, const char *problem);

/* Starts answering. Returns "ADDRESS:PORT", for g_free(). The page's data comes from running this
 * program again with the command PAGE_PROCESS. */
char *watch_serve(Watch *watch, const char *database, int64_t run_id, GError **error);

/* Waits a few seconds at most, for an open page to fetch the end of the run. */
void watch_free(Watch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watch, watch_free)
