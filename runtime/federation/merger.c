/* Passes on the sites' records, and works out the figures that are not the sum of theirs. */
#include "runtime/federation/merger.h"

#include "base/error.h"
#include "base/quantity.h"
#include "orca/pe/directory.h"
#include "orca/site/codec.h"
#include "runtime/federation/peers.h"
#include "world/model/provisioning.h"

typedef struct {
    OrcaRecorder recorder; /* for this site's records */
    Assembly *assembly;
    const char *name;
    LogEntry *account;
    GBytes *tally;
    GBytes *backlogs;
    gboolean ended;
    char *failure;

    /* For a site that is killed before its envoy can say. */
    double wan_bytes;
    double refusals;
} Part;

struct Assembly {
    const RunPlan *plan;
    int64_t now_ns;
    GPtrArray *commands; /* of LogEntry */
    uint32_t count;
    Part parts[];
};

/* With its site's name, a figure is stored as that site's part. */
static void record_for_site(OrcaRecorder *recorder, const OrcaRecord *given)
{
    Part *part = (Part *)recorder;
    const RunPlan *plan = part->assembly->plan;
    OrcaRecord record = *given;
    gboolean counts = record.time_ns >= plan->setup->warmup_ns;

    record.site = part->name;
    if (counts && record.kind == ORCA_RECORD_TRAFFIC)
        part->wan_bytes += record.value;
    if (counts && record.kind == ORCA_RECORD_DECISION && record.outcome != ORCA_OUTCOME_DONE)
        part->refusals++;
    plan->recorder->record(plan->recorder, &record);
}

Assembly *assembly_new(const RunPlan *plan)
{
    uint32_t count = plan->setup->sites->len;
    Assembly *assembly = g_malloc0(sizeof *assembly + count * sizeof(Part));

    *assembly = (Assembly){plan, 0, g_ptr_array_new_with_free_func(orca_unpacked_free), count};
    for (uint32_t site = 0; site < count; site++)
        assembly->parts[site] =
            (Part){{record_for_site}, assembly, .name = peers_site_name(plan->setup, site)};
    return assembly;
}

void assembly_free(Assembly *assembly)
{
    for (Part *part = assembly->parts; part < assembly->parts + assembly->count; part++) {
        orca_unpacked_free(part->account);
        g_clear_pointer(&part->tally, g_bytes_unref);
        g_clear_pointer(&part->backlogs, g_bytes_unref);
        g_free(part->failure);
    }
    g_ptr_array_unref(assembly->commands);
    g_free(assembly);
}

/* A copy is aligned. */
static void keep(GBytes **kept, GBytes *given)
{
    if (!given)
        return;
    g_clear_pointer(kept, g_bytes_unref);
    *kept = g_bytes_new(g_bytes_get_data(given, NULL), g_bytes_get_size(given));
}

void assembly_take(Assembly *assembly, uint32_t site, LogEntry *entry)
{
    const RunPlan *plan = assembly->plan;
    Part *part = &assembly->parts[site];

    if (entry->kind == LOG_RECORD) {
        record_for_site(&part->recorder, entry->record);
    } else if (entry->kind == LOG_STEP && plan->journal) {
        plan->journal(plan, entry->name, entry->time_ns, entry->notice);
    } else if (entry->kind == LOG_COMMAND) {
        ((OrcaCommand *)entry->command)->site = site;
        g_ptr_array_add(assembly->commands, g_steal_pointer(&entry));
    } else if (entry->kind == LOG_ACCOUNT) {
        assembly->now_ns = MAX(assembly->now_ns, entry->time_ns);
        keep(&part->tally, entry->tally);
        keep(&part->backlogs, entry->backlogs);
        orca_unpacked_free(part->account);
        part->account = g_steal_pointer(&entry);
    } else if (entry->kind == LOG_END && !part->ended) {
        part->ended = TRUE;
        part->failure = g_strdup(entry->text);
    }
    orca_unpacked_free(entry);
}

int64_t assembly_now_ns(const Assembly *assembly)
{
    return assembly->now_ns;
}

gboolean assembly_has_started(const Assembly *assembly, uint32_t site)
{
    return assembly->parts[site].account != NULL;
}

gboolean assembly_has_ended(const Assembly *assembly, uint32_t site)
{
    return assembly->parts[site].ended;
}

void assembly_warn(Assembly *assembly, uint32_t site, const char *name, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_printerr("spyhop: warning: %s\n", text);
    record_for_site(
        &assembly->parts[site].recorder,
        &(OrcaRecord){ORCA_RECORD_WARNING, assembly->now_ns, .name = name, .detail = text});
}

static gboolean is_closed(const Part *part)
{
    return part->account && part->account->closed;
}

/* FALSE past the last. */
static gboolean read_passage(const Part *part, size_t index, Passage *passage)
{
    GBytes *bytes = part->account ? part->account->passages : NULL;

    if (!bytes || index >= g_bytes_get_size(bytes) / sizeof *passage)
        return FALSE;
    memcpy(passage, (const char *)g_bytes_get_data(bytes, NULL) + index * sizeof *passage,
           sizeof *passage);
    return TRUE;
}

/* The other end's count of what `site` has sent; FALSE if it has none. */
static gboolean find_arrived(const Assembly *assembly, uint32_t site, const Passage *sent,
                             uint64_t *tuples)
{
    Passage other;

    for (size_t i = 0; read_passage(&assembly->parts[sent->peer], i, &other); i++) {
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
 * account stays as created. */
static void settle_federated(const Assembly *assembly, uint32_t site, OrcaBooks *books)
{
    const Part *part = &assembly->parts[site];
    Passage sent;

    for (size_t i = 0; read_passage(part, i, &sent); i++) {
        uint64_t arrived = 0;

        if (!sent.outgoing || sent.peer >= assembly->count)
            continue;

        gboolean is_open = find_arrived(assembly, site, &sent, &arrived);
        uint64_t crossed = MIN(arrived, sent.tuples);
        if (sent.is_total) {
            books->filtered -= sent.tuples;
            books->created -= is_closed(part) ? arrived : crossed;
            books->lost += sent.tuples - crossed;
        } else if (is_open && is_closed(&assembly->parts[sent.peer])) {
            books->lost -= sent.tuples - crossed;
            books->pending += sent.tuples - crossed;
        }
    }
}

static uint64_t highest_backlog(const Assembly *assembly)
{
    uint64_t highest = 0;
    gboolean any = TRUE;

    for (size_t second = 0; any; second++) {
        uint64_t sum = 0;

        any = FALSE;
        for (const Part *part = assembly->parts; part < assembly->parts + assembly->count; part++) {
            size_t size = 0;
            const uint64_t *backlogs =
                part->backlogs ? g_bytes_get_data(part->backlogs, &size) : NULL;

            if (backlogs && second < size / sizeof *backlogs) {
                sum += backlogs[second];
                any = TRUE;
            }
        }
        highest = MAX(highest, sum);
    }
    return highest;
}

static gboolean record_tally(const Assembly *assembly, GError **error)
{
    const RunPlan *plan = assembly->plan;
    OrcaBooks books = {0};
    OrcaTally tally;

    orca_tally_init(&tally, plan->setup->warmup_ns, plan->setup->objective_ns);
    for (uint32_t site = 0; site < assembly->count; site++) {
        const Part *part = &assembly->parts[site];

        if (part->tally)
            orca_tally_merge_packed(&tally, part->tally);
        if (part->account)
            orca_books_add(&books, &part->account->books);
        settle_federated(assembly, site, &books);
    }
    tally.books = books;

    uint64_t together = highest_backlog(assembly);
    tally.backlog_peak = MAX(tally.backlog_peak, together);

    gboolean balanced = orca_tally_record(&tally, assembly->now_ns, plan->recorder, error);
    orca_tally_clear(&tally);
    return balanced;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = (*(const LogEntry *const *)left)->time_ns;
    int64_t b = (*(const LogEntry *const *)right)->time_ns;

    return (a > b) - (a < b);
}

/* A second counts once, however many sites were short in it. */
static void record_provisioning(const Assembly *assembly)
{
    Provisioning *provisioning = provisioning_new(assembly->plan);
    g_autoptr(OrcaDirectory) known = orca_directory_new();

    g_ptr_array_sort(assembly->commands, compare_times);
    for (guint i = 0; i < assembly->commands->len; i++) {
        const LogEntry *entry = assembly->commands->pdata[i];
        OrcaCommand command = *entry->command;
        const OrcaJobEntry *job = orca_directory_job(known, command.site, command.job);
        g_autoptr(OrcaGraph) graph = NULL;

        if (command.kind == ORCA_COMMAND_ADD_JOB && command.name && command.submission &&
            command.submission->application)
            graph = orca_graph_build(assembly->plan->setup->catalog, command.submission, NULL);
        command.graph = graph;
        if (command.kind == ORCA_COMMAND_ADD_JOB ? !graph : !job)
            continue;
        if (command.kind == ORCA_COMMAND_ROUTE &&
            (command.unit >= job->graph->unit_count || command.parallelism == 0))
            continue;
        orca_directory_apply(known, &command);
        provisioning_on_command(provisioning, MIN(entry->time_ns, assembly->now_ns), &command);
    }
    provisioning_record(provisioning, assembly->now_ns);
    provisioning_free(provisioning);
}

static void record_mean_checkpoint(const Assembly *assembly)
{
    OrcaRecorder *recorder = assembly->plan->recorder;
    double seconds = 0;
    uint64_t count = 0;

    for (const Part *part = assembly->parts; part < assembly->parts + assembly->count; part++) {
        seconds += part->account ? part->account->figures.saves.seconds : 0;
        count += part->account ? part->account->figures.saves.completed : 0;
    }
    if (count > 0)
        recorder->record(recorder, &(OrcaRecord){ORCA_RECORD_FIGURE, assembly->now_ns,
                                                 .name = "checkpoint_mean_s",
                                                 .value = seconds / (double)count});
}

static void stand_in(Assembly *assembly, uint32_t site)
{
    Part *part = &assembly->parts[site];
    int64_t now_ns = assembly->now_ns;

    if (!part->account) {
        assembly_warn(assembly, site, "site_missing", "The results have nothing of site %s.",
                      part->name);
        return;
    }
    assembly_warn(assembly, site, "books_estimated",
                  "Site %s ended without closing its books. Its counts are those of %.1f s, and "
                  "its suspensions, takeovers and duplicates are left out of the summary.",
                  part->name, ns_to_seconds(part->account->time_ns));
    orca_site_figures_record(&part->account->figures, now_ns, &part->recorder);
    record_for_site(&part->recorder, &(OrcaRecord){ORCA_RECORD_FIGURE, now_ns, .name = "wan_bytes",
                                                   .value = part->wan_bytes});
    record_for_site(
        &part->recorder,
        &(OrcaRecord){ORCA_RECORD_FIGURE, now_ns, .name = "cip_refusals", .value = part->refusals});
}

gboolean assembly_finish(Assembly *assembly, GError **error)
{
    const Part *broken = NULL;
    gboolean any_started = FALSE;

    for (uint32_t site = 0; site < assembly->count; site++) {
        any_started |= assembly_has_started(assembly, site);
        if (assembly->parts[site].failure && !broken)
            broken = &assembly->parts[site];
    }
    for (uint32_t site = 0; any_started && site < assembly->count; site++)
        if (!is_closed(&assembly->parts[site]))
            stand_in(assembly, site);

    gboolean balanced = any_started && record_tally(assembly, broken ? NULL : error);
    if (any_started)
        record_provisioning(assembly);
    record_mean_checkpoint(assembly);
    if (broken)
        return spyhop_run_broke(error, "site %s: %s", broken->name, broken->failure);
    return any_started ? balanced : spyhop_run_broke(error, "no site got as far as its start");
}
