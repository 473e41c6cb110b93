/* Passes on the sites' records, and works out the figures that are not the sum of theirs. */
#include "runtime/federation/merger.h"
#include "base/each.h"

#include "base/error.h"
#include "base/format.h"
#include "base/quantity.h"
#include "io/lineage.h"
#include "orca/pe/directory.h"
#include "orca/site/codec.h"
#include "runtime/federation/peers.h"
#include "world/model/provisioning.h"

typedef struct {
    OrcaRecorder recorder; /* for this site's records */
    Merger *merger;
    const char *name;
    LogEntry *snapshot;
    GBytes *stats;
    GBytes *backlogs;
    gboolean ended;
    char *failure;
    uint64_t passed_on; /* records and steps */
    uint64_t repeats;   /* of those, how many are to come again */

    /* For a site that is killed before its federation can say. */
    double wan_bytes;
    double refusals;
} SiteResults;

struct Merger {
    const RunPlan *plan;
    int64_t now_ns;
    GPtrArray *commands; /* of LogEntry */
    GArray *sink_counts;
    uint32_t count;
    SiteResults sites[];
};

/* With its site's name, a figure is stored as that site's part. */
static void record_for_site(OrcaRecorder *recorder, const OrcaRecord *given)
{
    SiteResults *results = (SiteResults *)recorder;
    const RunPlan *plan = results->merger->plan;
    OrcaRecord record = *given;
    gboolean counts = record.time_ns >= plan->setup->warmup_ns;

    record.site = results->name;
    if (counts && record.kind == ORCA_RECORD_TRAFFIC)
        results->wan_bytes += record.value;
    if (counts && record.kind == ORCA_RECORD_DECISION && record.outcome != ORCA_OUTCOME_DONE)
        results->refusals++;
    plan->recorder->record(plan->recorder, &record);
}

Merger *merger_new(const RunPlan *plan)
{
    uint32_t count = plan->setup->sites->len;
    Merger *merger = g_malloc0(sizeof *merger + count * sizeof(SiteResults));

    *merger = (Merger){plan, 0, g_ptr_array_new_with_free_func(orca_unpacked_free),
                       g_array_new(FALSE, FALSE, sizeof(SinkCount)), count};
    for (uint32_t site = 0; site < count; site++)
        merger->sites[site] = (SiteResults){
            {.record = record_for_site}, merger, .name = peers_site_name(plan->setup, site)};
    return merger;
}

void merger_free(Merger *merger)
{
    FOR_EACH_IN (SiteResults, results, merger->sites, merger->count) {
        orca_unpacked_free(results->snapshot);
        g_clear_pointer(&results->stats, g_bytes_unref);
        g_clear_pointer(&results->backlogs, g_bytes_unref);
        g_free(results->failure);
    }
    g_ptr_array_unref(merger->commands);
    g_array_unref(merger->sink_counts);
    g_free(merger);
}

/* A copy is aligned. */
static void keep(GBytes **kept, GBytes *given)
{
    if (!given)
        return;
    g_clear_pointer(kept, g_bytes_unref);
    *kept = g_bytes_new(g_bytes_get_data(given, NULL), g_bytes_get_size(given));
}

void merger_take(Merger *merger, uint32_t site, LogEntry *entry)
{
    const RunPlan *plan = merger->plan;
    SiteResults *results = &merger->sites[site];
    gboolean is_passed_on = entry->kind == LOG_RECORD || entry->kind == LOG_STEP;

    results->passed_on += is_passed_on && results->repeats == 0;
    if (is_passed_on && results->repeats > 0) {
        results->repeats--;
    } else if (entry->kind == LOG_RECORD) {
        record_for_site(&results->recorder, entry->record);
    } else if (entry->kind == LOG_STEP && plan->record_input) {
        plan->record_input(plan, entry->name, entry->time_ns, entry->notice);
    } else if (entry->kind == LOG_COMMAND) {
        ((OrcaCommand *)entry->command)->site = site;
        g_ptr_array_add(merger->commands, g_steal_pointer(&entry));
    } else if (entry->kind == LOG_SINK_COUNT) {
        entry->sink_count.site = site;
        g_array_append_val(merger->sink_counts, entry->sink_count);
    } else if (entry->kind == LOG_SNAPSHOT) {
        merger->now_ns = MAX(merger->now_ns, entry->time_ns);
        keep(&results->stats, entry->stats);
        keep(&results->backlogs, entry->backlogs);
        orca_unpacked_free(results->snapshot);
        results->snapshot = g_steal_pointer(&entry);
    } else if (entry->kind == LOG_END && !results->ended) {
        results->ended = TRUE;
        results->failure = g_strdup(entry->text);
    }
    orca_unpacked_free(entry);
}

void merger_restart(Merger *merger, uint32_t site)
{
    merger->sites[site].repeats = merger->sites[site].passed_on;
    for (guint i = merger->commands->len; i-- > 0;) {
        if (((const LogEntry *)merger->commands->pdata[i])->command->site == site)
            g_ptr_array_remove_index(merger->commands, i);
    }
    for (guint i = merger->sink_counts->len; i-- > 0;) {
        if (g_array_index(merger->sink_counts, SinkCount, i).site == site)
            g_array_remove_index(merger->sink_counts, i);
    }
}

int64_t merger_now_ns(const Merger *merger)
{
    return merger->now_ns;
}

gboolean merger_has_started(const Merger *merger, uint32_t site)
{
    return merger->sites[site].snapshot != NULL;
}

gboolean merger_has_ended(const Merger *merger, uint32_t site)
{
    return merger->sites[site].ended;
}

void merger_warn(Merger *merger, uint32_t site, const char *name, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);
    g_printerr("spyhop: warning: %s\n", text);
    record_for_site(
        &merger->sites[site].recorder,
        &(OrcaRecord){ORCA_RECORD_WARNING, merger->now_ns, .name = name, .detail = text});
}

static gboolean is_closed(const SiteResults *results)
{
    return results->snapshot && results->snapshot->closed;
}

/* FALSE past the last. */
static gboolean read_bridge_count(const SiteResults *results, size_t index,
                                  BridgeCount *bridge_count)
{
    GBytes *bytes = results->snapshot ? results->snapshot->bridge_counts : NULL;

    if (!bytes || index >= g_bytes_get_size(bytes) / sizeof *bridge_count)
        return FALSE;
    memcpy(bridge_count, (const char *)g_bytes_get_data(bytes, NULL) + index * sizeof *bridge_count,
           sizeof *bridge_count);
    return TRUE;
}

/* The other end's count of what `site` has sent; FALSE if it has none. */
static gboolean find_arrived(const Merger *merger, uint32_t site, const BridgeCount *sent,
                             uint64_t *tuples)
{
    BridgeCount other;

    for (size_t i = 0; read_bridge_count(&merger->sites[sent->peer], i, &other); i++) {
        if (!other.outgoing && other.peer == site && other.is_total == sent->is_total &&
            other.number == sent->number) {
            *tuples = other.tuples;
            return TRUE;
        }
    }
    return FALSE;
}

/* A tuple that has crossed was neither filtered nor created. One that left and did not arrive is
 * pending if its bridge is still open, and lost if not. What arrived from a site after its last
 * snapshot stays as created. */
static void correct_for_bridges(const Merger *merger, uint32_t site, OrcaBooks *books)
{
    const SiteResults *results = &merger->sites[site];
    BridgeCount sent;

    for (size_t i = 0; read_bridge_count(results, i, &sent); i++) {
        uint64_t arrived = 0;

        if (!sent.outgoing || sent.peer >= merger->count)
            continue;

        gboolean is_open = find_arrived(merger, site, &sent, &arrived);
        uint64_t crossed = MIN(arrived, sent.tuples);
        if (sent.is_total) {
            books->filtered -= sent.tuples;
            books->created -= is_closed(results) ? arrived : crossed;
            books->lost += sent.tuples - crossed;
        } else if (is_open && is_closed(&merger->sites[sent.peer])) {
            books->lost -= sent.tuples - crossed;
            books->pending += sent.tuples - crossed;
        }
    }
}

static uint64_t highest_backlog(const Merger *merger)
{
    uint64_t highest = 0;
    gboolean any = TRUE;

    for (size_t second = 0; any; second++) {
        uint64_t sum = 0;

        any = FALSE;
        FOR_EACH_IN (const SiteResults, results, merger->sites, merger->count) {
            size_t size = 0;
            const uint64_t *backlogs =
                results->backlogs ? g_bytes_get_data(results->backlogs, &size) : NULL;

            if (backlogs && second < size / sizeof *backlogs) {
                sum += backlogs[second];
                any = TRUE;
            }
        }
        highest = MAX(highest, sum);
    }
    return highest;
}

static gboolean record_stats(const Merger *merger, Lineages *lineages, GError **error)
{
    const RunPlan *plan = merger->plan;
    OrcaBooks books = {0};
    OrcaStats stats;

    orca_stats_init(&stats, plan->setup->warmup_ns, plan->setup->objective_ns);
    for (uint32_t site = 0; site < merger->count; site++) {
        const SiteResults *results = &merger->sites[site];

        if (results->stats)
            orca_stats_merge_packed(&stats, results->stats);
        if (results->snapshot)
            orca_books_add(&books, &results->snapshot->books);
        correct_for_bridges(merger, site, &books);
    }
    lineages_correct_books(lineages, merger->now_ns, &books);
    stats.books = books;

    uint64_t combined = highest_backlog(merger);
    stats.backlog_peak = MAX(stats.backlog_peak, combined);

    gboolean balanced = orca_stats_record(&stats, merger->now_ns, plan->recorder, error);
    orca_stats_clear(&stats);
    return balanced;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = (*(const LogEntry *const *)left)->time_ns;
    int64_t b = (*(const LogEntry *const *)right)->time_ns;

    return (a > b) - (a < b);
}

/* Records provisioning, in which a second counts once, however many sites lacked capacity in it. */
static void replay_commands(const Merger *merger, Lineages *lineages)
{
    Provisioning *provisioning = provisioning_new(merger->plan);
    g_autoptr(OrcaDirectory) known = orca_directory_new();

    g_ptr_array_sort(merger->commands, compare_times);
    FOR_EACH (const LogEntry, entry, merger->commands) {
        OrcaCommand command = *entry->command;
        const OrcaJobEntry *job = orca_directory_job(known, command.site, command.job);
        g_autoptr(OrcaGraph) graph = NULL;

        if (command.kind == ORCA_COMMAND_ADD_JOB && command.name && command.submission &&
            command.submission->application)
            graph = orca_graph_build(merger->plan->setup->catalog, command.submission, NULL);
        command.graph = graph;
        lineages_on_command(lineages, MIN(entry->time_ns, merger->now_ns), &command);
        if (command.kind == ORCA_COMMAND_ADD_JOB ? !graph : !job)
            continue;
        if (command.kind == ORCA_COMMAND_ROUTE &&
            (command.unit >= job->graph->unit_count || command.parallelism == 0))
            continue;
        orca_directory_apply(known, &command);
        provisioning_on_command(provisioning, MIN(entry->time_ns, merger->now_ns), &command);
    }
    provisioning_record(provisioning, merger->now_ns);
    provisioning_free(provisioning);
    FOR_EACH_VALUE (const SinkCount, count, merger->sink_counts)
        lineages_add_sink_count(lineages, *count);
    for (uint32_t site = 0; site < merger->count; site++) {
        const SiteResults *results = &merger->sites[site];

        if (results->snapshot && !is_closed(results))
            lineages_lose_site(lineages, site, results->snapshot->time_ns);
    }
}

/* It takes the place of the sum of the sites' parts. A site that was killed may have committed
 * after its last snapshot, so the lineages' own count is used. */
static void record_committed(const Merger *merger, const Lineages *lineages)
{
    uint64_t committed = lineages_record(lineages, merger->now_ns);
    gboolean any = FALSE;

    FOR_EACH_IN (const SiteResults, results, merger->sites, merger->count)
        any |= results->snapshot && results->snapshot->figures.checkpoints.any;
    if (any && lineages_are_known(lineages))
        orca_record_figure(merger->plan->recorder, merger->now_ns,
                           (OrcaFigure){"tuples_committed", (double)committed});
}

static void record_mean_checkpoint(const Merger *merger)
{
    OrcaRecorder *recorder = merger->plan->recorder;
    double seconds = 0;
    uint64_t count = 0;

    FOR_EACH_IN (const SiteResults, results, merger->sites, merger->count) {
        seconds += results->snapshot ? results->snapshot->figures.checkpoints.seconds : 0;
        count += results->snapshot ? results->snapshot->figures.checkpoints.completed : 0;
    }
    if (count > 0)
        orca_record_figure(recorder, merger->now_ns,
                           (OrcaFigure){"checkpoint_mean_s", seconds / (double)count});
}

static void estimate_missing(Merger *merger, uint32_t site)
{
    SiteResults *results = &merger->sites[site];
    int64_t now_ns = merger->now_ns;

    if (!results->snapshot) {
        merger_warn(merger, site, "site_missing", "The results have nothing of site %s.",
                    results->name);
        return;
    }
    merger_warn(merger, site, "books_estimated",
                "Site %s ended without closing its books. Its counts are those of %.1f s, and "
                "its suspensions and takeovers are left out of the summary.",
                results->name, ns_to_seconds(results->snapshot->time_ns));
    orca_site_figures_record(&results->snapshot->figures, now_ns, &results->recorder);
    orca_record_figure(&results->recorder, now_ns, (OrcaFigure){"wan_bytes", results->wan_bytes});
    orca_record_figure(&results->recorder, now_ns, (OrcaFigure){"cip_refusals", results->refusals});
}

gboolean merger_finish(Merger *merger, GError **error)
{
    const SiteResults *broken = NULL;
    gboolean any_started = FALSE;

    for (uint32_t site = 0; site < merger->count; site++) {
        any_started |= merger_has_started(merger, site);
        if (merger->sites[site].failure && !broken)
            broken = &merger->sites[site];
    }
    for (uint32_t site = 0; any_started && site < merger->count; site++)
        if (!is_closed(&merger->sites[site]))
            estimate_missing(merger, site);

    Lineages *lineages = lineages_new(merger->plan);
    gboolean balanced = FALSE;
    if (any_started) {
        replay_commands(merger, lineages);
        balanced = record_stats(merger, lineages, broken ? NULL : error);
        record_committed(merger, lineages);
    }
    lineages_free(lineages);
    record_mean_checkpoint(merger);
    if (broken)
        return spyhop_run_broke(error, "site %s: %s", broken->name, broken->failure);
    return any_started ? balanced : spyhop_run_broke(error, "no site got as far as its start");
}
