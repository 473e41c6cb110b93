/* The report's page, and the data that its script draws. page/types.d.ts describes that data. */
#pragma once

#include "analysis/json.h"
#include "base/error.h"

/* The internal command that prints the data of a live page. */
#define PAGE_PROCESS "page-process"

/* data.c: JSON about the runs that are named, or with none, about the whole database. `live` makes
 * the page ask for it again. Free it with g_free(). */
char *page_data(Store *store, char *const *typed, gboolean live, GError **error);

/* detail.c: adds one run's time series and events to an open array. It is one of `run_count` runs
 * that divide the page's room among them. */
void page_add_detail(JsonBuilder *builder, Store *store, const Run *run, guint run_count);

/* layout.c: adds the member "graph", with every job that the run had, to an open object. */
void page_add_graph(JsonBuilder *builder, Store *store, int64_t run_id);

/* page.c: one HTML file that needs no other. Free it with g_free(). */
char *page_html(const char *data);
