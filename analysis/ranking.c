/* Turns a sweep's runs into samples, and the samples into ranks. */
#include "analysis/ranking.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_double.h>

#include "analysis/figures.h"
#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/suggest.h"

enum {
    SCORE,
    COST,
    OBJECTIVE,
    LOST,
    SHED,
    REPLAYED,
    FIRST_BOUND,
};

/* A figure that is collected for every run. Those from FIRST_BOUND on have a limit. */
typedef struct {
    const char *figure;
    double sign; /* 1 for <=, -1 for >= */
    double limit;
    const char *share_of; /* the statement that gives the whole, if the limit is a share; or NULL */
} Column;

typedef struct {
    Rank rank;
    GArray *sums;   /* by sample, then by column */
    GArray *counts; /* by sample */
} Entry;

typedef struct {
    GArray *columns;
    GArray *entries;
    GHashTable *candidates; /* these map a name to its position, from 1 */
    GHashTable *samples;
    GHashTable *traces;
    GHashTable *seeds;
    GHashTable *cases;
} Tally;

/* A query with the columns of "sweep_points". */
typedef struct {
    const char *statement;
    const Cell *cells;
} Points;

Interval interval_of(const double *samples, size_t count, size_t tests)
{
    if (count < 2)
        return (Interval){count == 1 ? samples[0] : NAN, NAN};

    double tail = (1 - RANKING_CONFIDENCE) / 2 / (double)MAX(tests, 1);
    double error = gsl_stats_sd(samples, 1, count) / sqrt((double)count);
    double mean = gsl_stats_mean(samples, 1, count);

    /* Samples that differ only in their rounding do not vary. */
    if (error <= fabs(mean) * 1e-12)
        error = 0;
    return (Interval){mean, gsl_cdf_tdist_Qinv(tail, (double)count - 1) * error};
}

static gboolean check_figure(const char *name, GError **error)
{
    return suggest_check("a summary has no figure", name, figure_names(), error);
}

/* The limit is in percent. */
static gboolean read_share(char *limit, Column *column, GError **error)
{
    static const char *const times[] = {"slo_violation_s", "downtime_s", "overprovisioned_s",
                                        "underprovisioned_s", NULL};

    column->share_of = g_strv_contains(times, column->figure)        ? "measured_time"
                       : g_str_has_prefix(column->figure, "tuples_") ? "offered_tuples"
                                                                     : NULL;
    if (column->share_of == NULL)
        return spyhop_bad_input(error,
                                "%s is no share of the time or of the tuples; bound it by a number",
                                column->figure);
    limit[strlen(limit) - 1] = '\0';
    return quantity_parse_number(limit, &column->limit, error);
}

/* A figure in seconds may be bounded by a duration. */
static gboolean read_limit(const char *text, Column *column, GError **error)
{
    g_autofree char *limit = g_strstrip(g_strdup(text));
    int64_t limit_ns = 0;

    if (g_str_has_suffix(limit, "%"))
        return read_share(limit, column, error);
    if (!g_str_has_suffix(column->figure, "_s") || !quantity_parse_duration(limit, &limit_ns, NULL))
        return quantity_parse_number(limit, &column->limit, error);
    column->limit = (double)limit_ns / NS_PER_S;
    return TRUE;
}

static gboolean read_bounds(const char *bounds, GArray *columns, GError **error)
{
    g_auto(GStrv) texts = g_strsplit(bounds, ",", -1);

    for (char **text = texts; *text != NULL; text++) {
        size_t length = strcspn(*text, "<>");
        const char *relation = *text + length;
        g_autofree char *name = g_strstrip(g_strndup(*text, length));
        Column column = {g_intern_string(name), .sign = *relation == '<' ? 1 : -1};

        if (*relation == '\0' || relation[1] != '=')
            return spyhop_bad_input(
                error, "'%s' is not a bound; write it like 'slo_violation_s<=600'", *text);
        if (!check_figure(name, error) || !read_limit(relation + 2, &column, error))
            return FALSE;
        g_array_append_val(columns, column);
    }
    return TRUE;
}

gboolean ranking_check_goal(const char *figure, const char *bounds, GError **error)
{
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Column));

    return (figure == NULL || check_figure(figure, error)) && read_bounds(bounds, columns, error);
}

void ranking_set_goal(Store *store, int64_t sweep_id, const char *figure, const char *bounds)
{
    store_execute(store, "set_sweep_goal",
                  CELLS(cell_int(sweep_id), cell_text(figure), cell_text(bounds)));
}

static gboolean has_figure(Store *store, const Points *points, const char *name, gboolean nonzero)
{
    g_autoptr(Query) point = store_query(store, points->statement, points->cells);

    while (query_next(point)) {
        double value = store_number(store, "sweep_figure",
                                    CELLS(cell_int(query_int(point, 4)), cell_text(name)));
        if (!isnan(value) && (value != 0 || !nonzero))
            return TRUE;
    }
    return FALSE;
}

static void choose_figures(Ranking *ranking, Store *store, int64_t sweep_id, const Points *points)
{
    g_autoptr(Query) goal = store_query(store, "sweep_goal", CELLS(cell_int(sweep_id)));
    gboolean found = query_next(goal);
    const char *figure = found ? query_text(goal, 0) : NULL;

    ranking->bounds =
        g_intern_string(found && query_text(goal, 1) != NULL ? query_text(goal, 1) : "");
    ranking->cost_figure = has_figure(store, points, "cost", TRUE)              ? "cost"
                           : has_figure(store, points, "federation_cost", TRUE) ? "federation_cost"
                                                                                : "replica_seconds";
    ranking->objective_figure =
        has_figure(store, points, "slo_violation_s", FALSE) ? "slo_violation_s" : "latency_p99_s";
    if (figure == NULL)
        figure = *ranking->bounds != '\0' ? ranking->cost_figure : ranking->objective_figure;
    /* Without prices every cost is zero, which would rank nothing. */
    if (g_str_equal(figure, "cost"))
        figure = ranking->cost_figure;
    ranking->figure = g_intern_string(figure);
}

static guint position_in(GHashTable *names, const char *name)
{
    if (!g_hash_table_contains(names, name))
        g_hash_table_insert(names, g_strdup(name), GUINT_TO_POINTER(g_hash_table_size(names) + 1));
    return GPOINTER_TO_UINT(g_hash_table_lookup(names, name)) - 1;
}

static char *case_of(Query *point)
{
    return g_strjoin("\n", query_text(point, 1), query_text(point, 2), NULL);
}

static Entry *entry_of(Tally *tally, const char *candidate)
{
    guint position = position_in(tally->candidates, candidate);

    if (position == tally->entries->len) {
        Entry entry = {{.candidate = g_intern_string(candidate)},
                       g_array_new(FALSE, TRUE, sizeof(double)),
                       g_array_new(FALSE, TRUE, sizeof(guint))};
        g_array_append_val(tally->entries, entry);
    }
    return &g_array_index(tally->entries, Entry, position);
}

static void add_run(Tally *tally, Store *store, Query *point)
{
    g_autofree char *case_key = case_of(point);
    gboolean by_seed = g_hash_table_size(tally->cases) == 1;
    guint sample = position_in(tally->samples, by_seed ? query_text(point, 3) : case_key);
    guint width = tally->columns->len;
    Entry *entry = entry_of(tally, query_text(point, 0));
    g_autofree double *values = g_new(double, width);
    gboolean whole = !query_int(point, 5);

    for (guint i = 0; whole && i < width; i++) {
        const Column *column = &g_array_index(tally->columns, Column, i);
        Cell run = cell_int(query_int(point, 4));

        values[i] = store_number(store, "sweep_figure", CELLS(run, cell_text(column->figure)));
        if (column->share_of != NULL && values[i] != 0)
            values[i] *= 100 / store_number(store, column->share_of, CELLS(run));
        if (i == REPLAYED && isnan(values[i]))
            values[i] = 0;
        whole = !isnan(values[i]) || (i != SCORE && i < FIRST_BOUND);
    }
    entry->rank.runs++;
    entry->rank.unmet += query_int(point, 6) ? 1 : 0;
    entry->rank.missing += query_int(point, 7) ? 1 : 0;
    entry->rank.failed += whole ? 0 : 1;
    if (!whole)
        return;

    g_array_set_size(entry->counts, MAX(entry->counts->len, sample + 1));
    g_array_set_size(entry->sums, entry->counts->len * width);
    g_array_index(entry->counts, guint, sample)++;
    for (guint i = 0; i < width; i++)
        g_array_index(entry->sums, double, sample *width + i) += values[i];
}

/* NaN where it has no run. */
static double sample_of(const Tally *tally, const Entry *entry, guint sample, guint column)
{
    if (sample >= entry->counts->len || g_array_index(entry->counts, guint, sample) == 0)
        return NAN;
    return g_array_index(entry->sums, double, sample * tally->columns->len + column) /
           g_array_index(entry->counts, guint, sample);
}

/* Of a column or, with `base`, of its differences from that entry's. */
static Interval estimate(const Tally *tally, const Entry *entry, guint column, const Entry *base)
{
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(double));

    for (guint sample = 0; sample < entry->counts->len; sample++) {
        double value = sample_of(tally, entry, sample, column) -
                       (base != NULL ? sample_of(tally, base, sample, column) : 0);
        if (g_array_index(entry->counts, guint, sample) > 0)
            g_array_append_val(samples, value);
    }
    return interval_of((const double *)samples->data, samples->len,
                       base != NULL ? tally->entries->len - 1 : 1);
}

static void assess(const Tally *tally, Entry *entry)
{
    Rank *rank = &entry->rank;

    rank->score = estimate(tally, entry, SCORE, NULL);
    rank->cost = estimate(tally, entry, COST, NULL);
    rank->objective = estimate(tally, entry, OBJECTIVE, NULL);
    rank->lost = estimate(tally, entry, LOST, NULL).mean;
    rank->shed = estimate(tally, entry, SHED, NULL).mean;
    rank->replayed = estimate(tally, entry, REPLAYED, NULL).mean;
    for (guint i = FIRST_BOUND; i < tally->columns->len; i++) {
        const Column *bound = &g_array_index(tally->columns, Column, i);
        double over = bound->sign * (estimate(tally, entry, i, NULL).mean - bound->limit);
        rank->excess += fmax(over, 0) / (bound->limit != 0 ? fabs(bound->limit) : 1);
    }
}

static int compare_entries(const void *left, const void *right)
{
    const Rank *a = left;
    const Rank *b = right;
    const double keys[][2] = {{a->failed, b->failed},
                              {a->excess, b->excess},
                              {a->score.mean, b->score.mean},
                              {a->cost.mean, b->cost.mean}};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (keys[i][0] < keys[i][1] || keys[i][0] > keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    }
    return 0;
}

static gboolean is_on_front(const Tally *tally, const Rank *rank)
{
    double cost = rank->cost.mean;
    double objective = rank->objective.mean;

    FOR_EACH_VALUE (const Entry, entry, tally->entries) {
        const Rank *other = &entry->rank;
        if (other->failed == 0 && other->cost.mean <= cost && other->objective.mean <= objective &&
            (other->cost.mean < cost || other->objective.mean < objective))
            return FALSE;
    }
    return rank->failed == 0 && !isnan(cost + objective);
}

static char *describe_samples(const Tally *tally)
{
    guint traces = g_hash_table_size(tally->traces);
    guint cases = g_hash_table_size(tally->cases);
    guint seeds = g_hash_table_size(tally->seeds);
    g_autofree char *each =
        seeds > 1 ? g_strdup_printf(", each the mean of %u seeds", seeds) : g_strdup("");

    if (cases <= 1)
        return g_strdup_printf("%u seed%s of one load", seeds, seeds == 1 ? "" : "s");
    if (cases == traces)
        return g_strdup_printf("%u traces%s", traces, each);
    if (traces == 1)
        return g_strdup_printf("%u windows of one trace%s", cases, each);
    return g_strdup_printf("%u windows of %u traces%s", cases, traces, each);
}

static void collect(Tally *tally, Store *store, const Points *points)
{
    g_autoptr(Query) counted = store_query(store, points->statement, points->cells);
    while (query_next(counted)) {
        g_autofree char *case_key = case_of(counted);
        position_in(tally->cases, case_key);
        position_in(tally->traces, query_text(counted, 1));
        position_in(tally->seeds, query_text(counted, 3));
    }

    g_autoptr(Query) point = store_query(store, points->statement, points->cells);
    while (query_next(point))
        add_run(tally, store, point);
}

static void rank_entries(Ranking *ranking, const Tally *tally)
{
    Entry *entries = (Entry *)tally->entries->data;

    for (guint i = 0; i < tally->entries->len; i++)
        assess(tally, &entries[i]);
    g_array_sort(tally->entries, compare_entries);

    const Entry *baseline = NULL;
    for (guint i = 0; i < tally->entries->len; i++)
        baseline =
            g_str_has_prefix(entries[i].rank.candidate, RANKING_BASELINE) ? &entries[i] : baseline;
    for (guint i = 0; i < tally->entries->len; i++) {
        Rank *rank = &entries[i].rank;
        rank->gap = i > 0 && rank->failed == 0 ? estimate(tally, &entries[i], SCORE, entries)
                                               : (Interval){NAN, NAN};
        rank->change = baseline != NULL && baseline != &entries[i] && rank->failed == 0
                           ? estimate(tally, &entries[i], SCORE, baseline)
                           : (Interval){NAN, NAN};
        rank->on_front = is_on_front(tally, rank);
        ranking->runs += rank->runs;
        ranking->missing += rank->missing;
        g_array_append_vals(ranking->ranks, rank, 1);
    }
    if (baseline != NULL)
        ranking->baseline = &g_array_index(ranking->ranks, Rank, baseline - entries);
    for (guint i = 0; i < tally->entries->len; i++) {
        g_array_unref(entries[i].sums);
        g_array_unref(entries[i].counts);
    }
}

static GHashTable *new_names(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* The figures are chosen from `all`, so that the rankings of one sweep agree on them. */
static Ranking *rank_points(Store *store, int64_t sweep_id, const Points *all, const Points *ranked)
{
    Ranking *ranking = g_new0(Ranking, 1);
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Column));
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GHashTable) candidates = new_names();
    g_autoptr(GHashTable) samples = new_names();
    g_autoptr(GHashTable) traces = new_names();
    g_autoptr(GHashTable) seeds = new_names();
    g_autoptr(GHashTable) cases = new_names();
    Tally tally = {columns, entries, candidates, samples, traces, seeds, cases};

    choose_figures(ranking, store, sweep_id, all);
    const Column fixed[FIRST_BOUND] = {{.figure = ranking->figure},
                                       {.figure = ranking->cost_figure},
                                       {.figure = ranking->objective_figure},
                                       {.figure = "tuples_lost"},
                                       {.figure = "tuples_shed"},
                                       {.figure = "tuples_replayed"}};
    g_array_append_vals(columns, fixed, FIRST_BOUND);
    read_bounds(ranking->bounds, columns, NULL);

    collect(&tally, store, ranked);
    ranking->varies_over = describe_samples(&tally);
    ranking->ranks = g_array_new(FALSE, FALSE, sizeof(Rank));
    rank_entries(ranking, &tally);
    return ranking;
}

Ranking *ranking_new(Store *store, int64_t sweep_id, const char *stage, const char *trace)
{
    Points all = {"sweep_points", CELLS(cell_int(sweep_id), cell_null(), cell_null())};
    Points ranked = {"sweep_points", CELLS(cell_int(sweep_id), cell_text(stage), cell_text(trace))};

    Ranking *ranking = rank_points(store, sweep_id, &all, &ranked);
    ranking->is_of_search = g_strcmp0(stage, "grid") != 0;
    return ranking;
}

Ranking *ranking_of_runs(Store *store, const char *candidates)
{
    Points points = {"run_points", CELLS(cell_text(candidates))};

    return rank_points(store, 0, &points, &points);
}

void ranking_free(Ranking *ranking)
{
    g_array_unref(ranking->ranks);
    g_free(ranking->varies_over);
    g_free(ranking);
}

const char *const ranking_number_names[] = {
    "rank",        "mean",      "margin",           "gap",         "gap_margin",  "cost",
    "cost_margin", "objective", "objective_margin", "tuples_lost", "tuples_shed", "runs",
    "failed",      "unmet",     "within_bounds",    "pareto",
};

double ranking_number(const Ranking *ranking, guint row, size_t column)
{
    const Rank *s = &g_array_index(ranking->ranks, Rank, row);
    const double numbers[RANKING_NUMBER_COUNT] = {
        row + 1,        s->score.mean,     s->score.margin,
        s->gap.mean,    s->gap.margin,     s->cost.mean,
        s->cost.margin, s->objective.mean, s->objective.margin,
        s->lost,        s->shed,           s->runs,
        s->failed,      s->unmet,          s->excess == 0,
        s->on_front,
    };

    return numbers[column];
}

const char *const ranking_text_names[] = {
    "stage", "trace", "figure", "cost_figure", "objective_figure", "varies_over"};

const char *ranking_text(const RankingTable *table, size_t column)
{
    const Ranking *r = table->ranking;
    const char *texts[RANKING_TEXT_COUNT] = {table->stage,   table->trace,        r->figure,
                                             r->cost_figure, r->objective_figure, r->varies_over};

    return texts[column];
}
