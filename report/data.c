/* Chooses what a report shows, and gathers its answers: runs, tunings, rankings and comparisons. */
#include "analysis/figures.h"
#include "analysis/run_group.h"
#include "base/each.h"
#include "experiment/expect.h"
#include "experiment/worlds.h"
#include "report/page.h"

/* The page has eight colours. */
#define MAX_DETAILS 8
#define MAX_LEADERS 3
#define MAX_RUNS 2000
#define MAX_STAGES 10 /* of sweeps: a grid, or the tuning or the check of a search */
#define MAX_COMPARISONS 6

typedef struct {
    Store *store;
    JsonBuilder *builder;
    GPtrArray *runs;
    GPtrArray *standalone; /* those of `runs` that were named, or are not of a sweep */
    GPtrArray *untuned;    /* those of `standalone` that no tuning has judged already */
    GPtrArray *leaders;    /* one of `runs` for each of the newest sweep's best candidates */
} PageData;

static gboolean load_runs(PageData *page, char *const *typed, GError **error)
{
    /* An empty database is refused in the same words as everywhere. */
    if (typed[0] != NULL || store_number(page->store, "run_count", NULL) == 0) {
        g_autoptr(GPtrArray) named = runs_find(page->store, typed, error);
        if (named == NULL)
            return FALSE;
        g_ptr_array_extend_and_steal(page->runs, g_steal_pointer(&named));
        g_ptr_array_extend(page->standalone, page->runs, NULL, NULL);
        return TRUE;
    }

    g_autoptr(Query) row = store_query(page->store, "page_run_ids", CELLS(cell_int(MAX_RUNS)));
    while (query_next(row)) {
        Run *run = run_load(page->store, query_int(row, 0), error);
        if (run == NULL)
            return FALSE;
        g_ptr_array_add(page->runs, run);
        if (query_int(row, 1) == 0)
            g_ptr_array_add(page->standalone, run);
    }
    return TRUE;
}

static void add_run(JsonBuilder *builder, Store *store, const Run *run)
{
    const Cell *cells = CELLS(cell_int(run->id));
    g_autoptr(Query) heading = store_query(store, "page_heading", cells);
    g_autoptr(Query) expectation = store_query(store, "expectations", cells);

    json_add_run(json_builder_begin_object(builder), run);
    json_add_text(builder, "params", run->params);
    if (query_next(heading))
        json_add_row(builder, heading);
    json_add_boolean(builder, "killed", run_was_killed(store, run));
    json_add_rows(builder, "warnings", store, "page_warnings", cells);

    json_open_array(builder, "expectations");
    while (query_next(expectation)) {
        g_autofree char *text = expect_describe(expectation);
        json_add_row(json_builder_begin_object(builder), expectation);
        json_add_text(builder, "text", text);
        json_builder_end_object(builder);
    }
    json_builder_end_object(json_builder_end_array(builder));
}

static void add_descriptions(JsonBuilder *builder)
{
    json_open_object(builder, "figures");
    for (const char *const *name = figure_names(); *name != NULL; name++)
        json_add_text(builder, *name, figure_meaning(*name));
    json_builder_end_object(builder);
    json_open_object(builder, "worlds");
    for (const World *world = worlds; world->name != NULL; world++)
        json_add_text(builder, world->name, world->phrase);
    json_builder_end_object(builder);
}

static Run *find_run(const PageData *page, int64_t id)
{
    FOR_EACH (Run, run, page->runs) {
        if (run->id == id)
            return run;
    }
    return NULL;
}

static void add_tunings(PageData *page)
{
    gboolean has_any = store_number(page->store, "page_has_tunings", NULL) > 0;
    g_autoptr(Query) row = has_any ? store_query(page->store, "page_tunings", NULL) : NULL;

    json_open_array(page->builder, "tunings");
    while (has_any && query_next(row)) {
        Run *today = find_run(page, query_int(row, 0));
        Run *best = find_run(page, query_int(row, 1));

        if (today == NULL || best == NULL)
            continue;
        json_add_row(json_builder_begin_object(page->builder), row);
        json_builder_end_object(page->builder);
        g_ptr_array_remove(page->untuned, today);
        g_ptr_array_remove(page->untuned, best);
    }
    json_builder_end_array(page->builder);
}

static void begin_group(JsonBuilder *builder, const char *scenario, const char *world,
                        double sweep_id, int64_t newest_id)
{
    json_add_text(json_builder_begin_object(builder), "scenario", scenario);
    json_add_text(builder, "world", world);
    json_add_number(builder, "sweep_id", sweep_id);
    json_add_number(builder, "newest_id", (double)newest_id);
    json_open_array(builder, "rankings");
}

static void find_leaders(PageData *page, Query *stage, const Ranking *ranking)
{
    for (guint i = 0; i < MIN(ranking->ranks->len, MAX_LEADERS); i++) {
        const char *candidate = g_array_index(ranking->ranks, Rank, i).candidate;
        double id =
            store_number(page->store, "page_candidate_run",
                         CELLS(query_cell(stage, 0), query_cell(stage, 1), cell_text(candidate)));
        Run *run = isnan(id) ? NULL : find_run(page, (int64_t)id);

        if (run != NULL)
            g_ptr_array_add(page->leaders, run);
    }
}

/* `stage` is a row of "page_sweeps". */
static void add_stage(PageData *page, Query *stage)
{
    JsonBuilder *builder = page->builder;
    int64_t sweep_id = query_int(stage, 0);
    const char *name = query_text(stage, 1);
    g_autoptr(Ranking) whole = ranking_new(page->store, sweep_id, name, NULL);
    g_autoptr(Query) traces =
        store_query(page->store, "sweep_traces", CELLS(cell_int(sweep_id), cell_text(name)));

    begin_group(builder, query_text(stage, 4), query_text(stage, 5), (double)sweep_id,
                query_int(stage, 3));
    json_add_ranking(builder, &(RankingTable){name, NULL, whole});
    while (query_int(stage, 2) > 1 && query_next(traces)) {
        const char *trace = query_text(traces, 0);
        g_autoptr(Ranking) part = ranking_new(page->store, sweep_id, name, trace);
        json_add_ranking(builder, &(RankingTable){name, trace, part});
    }
    json_builder_end_object(json_builder_end_array(builder));
    if (page->leaders->len == 0)
        find_leaders(page, stage, whole);
}

static void add_groups(PageData *page, gboolean with_sweeps)
{
    JsonBuilder *builder = page->builder;
    g_autoptr(GArray) groups = run_groups_find(page->store, page->untuned);
    g_autoptr(Query) stage =
        store_query(page->store, "page_sweeps", CELLS(cell_int(with_sweeps ? MAX_STAGES : 0)));

    json_open_array(builder, "groups");
    while (query_next(stage))
        add_stage(page, stage);
    FOR_EACH_VALUE (const RunGroup, group, groups) {
        const Run *newest = group->runs->pdata[group->runs->len - 1];

        begin_group(builder, newest->scenario, newest->world, NAN, newest->id);
        json_add_ranking(builder, &(RankingTable){"runs", NULL, group->ranking});
        json_open_array(json_builder_end_array(builder), "run_ids");
        FOR_EACH (const Run, run, group->runs)
            json_builder_add_int_value(builder, run->id);
        json_builder_end_object(json_builder_end_array(builder));
    }
    json_builder_end_array(builder);
}

/* Newest first. */
static void add_comparisons(PageData *page)
{
    g_autoptr(GPtrArray) comparisons = comparisons_choose(page->store, page->untuned);
    guint count = 0;

    json_open_array(page->builder, "comparisons");
    for (guint i = comparisons->len; i > 0 && count < MAX_COMPARISONS; i--) {
        Comparison *comparison = comparisons->pdata[i - 1];
        const Run *reference = comparison->references->pdata[0];

        if (!g_str_equal(comparison->run->scenario, reference->scenario))
            continue;
        comparison_add_details(comparison, page->store, DECISION_SLACK_S);
        json_add_comparison(page->builder, comparison);
        count++;
    }
    json_builder_end_array(page->builder);
}

static void add_details(PageData *page)
{
    const GPtrArray *standalone = page->standalone;
    guint count = MIN(standalone->len + page->leaders->len, MAX_DETAILS);
    guint first_standalone = standalone->len - (count - page->leaders->len);

    json_open_array(page->builder, "details");
    for (guint i = first_standalone; i < standalone->len; i++)
        page_add_detail(page->builder, page->store, standalone->pdata[i], count);
    for (guint i = 0; i < page->leaders->len; i++)
        page_add_detail(page->builder, page->store, page->leaders->pdata[i], count);
    json_builder_end_array(page->builder);
}

char *page_data(Store *store, char *const *typed, gboolean live, GError **error)
{
    g_autoptr(JsonBuilder) builder = json_builder_new();
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    g_autoptr(GPtrArray) standalone = g_ptr_array_new();
    g_autoptr(GPtrArray) untuned = g_ptr_array_new();
    g_autoptr(GPtrArray) leaders = g_ptr_array_new();
    g_autofree char *database = g_path_get_basename(store_path(store));
    PageData page = {store, builder, runs, standalone, untuned, leaders};

    /* While a query is open, all see one state of a database that a run is still writing. */
    g_autoptr(Query) count = store_query(store, "run_count", NULL);
    double run_count = query_next(count) ? query_real(count, 0) : 0;
    if (!load_runs(&page, typed, error))
        return NULL;
    g_ptr_array_extend(untuned, standalone, NULL, NULL);

    json_add_text(json_builder_begin_object(builder), "version", SPYHOP_VERSION);
    json_add_text(builder, "database", database);
    json_add_number(builder, "run_count", run_count);
    json_add_boolean(builder, "live", live);
    add_descriptions(builder);
    json_open_array(builder, "runs");
    for (guint i = 0; i < runs->len; i++)
        add_run(builder, store, runs->pdata[i]);
    json_builder_end_array(builder);
    add_tunings(&page);
    add_groups(&page, typed[0] == NULL);
    add_comparisons(&page);
    add_details(&page);

    g_autoptr(JsonNode) root = json_builder_get_root(json_builder_end_object(builder));
    return store_check(store, error) ? json_to_string(root, FALSE) : NULL;
}
