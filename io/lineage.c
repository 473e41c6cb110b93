/* Follows the copies of each job through the sites' commands, and adds up their inputs and commits.
 */
#include "io/lineage.h"

#include "base/each.h"
#include "base/quantity.h"
#include "io/source_log.h"

typedef struct Lineage Lineage;

/* A copy's work from one start or rollback to the next. */
typedef struct {
    int64_t from_ns;
    uint64_t skipped; /* the rows before the checkpoint that it went on from */
    uint64_t committed;
    uint64_t taken; /* by its sinks, as far as is known */
} Attempt;

/* One stay of a job at one site. Times that have not come are NEVER_NS. */
typedef struct {
    Lineage *lineage;
    gboolean at_home;
    gboolean writes_at_once;
    gboolean drops_rows; /* they wait for a checkpoint, but no other copy goes on from that */
    int64_t from_ns;     /* it has counted as offered what came from then, until it was removed */
    int64_t until_ns;
    int64_t writes_ns;    /* from when its output counts */
    int64_t committed_ns; /* when its last checkpoint that counts began */
    int64_t ran_until_ns; /* when all of its PEs last ran */
    gboolean *unit_runs;
    uint64_t committed; /* with that of the copies that it goes on from */
    GArray *attempts;
} Copy;

typedef struct {
    const Copy *writer;
    uint32_t checkpoint;
    int64_t taken_ns;
    uint64_t tuples;
    uint64_t total; /* the writer's `committed` after it */
    gboolean taken_back;
} Commit;

struct Lineage {
    char *name;
    uint32_t home;
    int64_t origin_ns;
    int64_t until_ns; /* when it was cancelled or dropped */
    OrcaGraph *graph;
    GPtrArray *copies;
    GArray *commits;
    double repeated; /* inputs that a second copy ran on and wrote for */
};

struct Lineages {
    const RunPlan *plan;
    GPtrArray *all;
    GPtrArray *sites; /* each an array of Copy, by the site's number for the job */
    double missed;
};

static void free_copy(void *data)
{
    g_free(((Copy *)data)->unit_runs);
    g_array_unref(((Copy *)data)->attempts);
    g_free(data);
}

static void free_lineage(void *data)
{
    Lineage *lineage = data;

    g_free(lineage->name);
    orca_graph_unref(lineage->graph);
    g_ptr_array_unref(lineage->copies);
    g_array_unref(lineage->commits);
    g_free(lineage);
}

Lineages *lineages_new(const RunPlan *plan)
{
    Lineages *lineages = g_new(Lineages, 1);

    *lineages =
        (Lineages){plan, g_ptr_array_new_with_free_func(free_lineage),
                   .sites = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
    for (guint site = 0; site < plan->setup->sites->len; site++)
        g_ptr_array_add(lineages->sites, g_ptr_array_new());
    return lineages;
}

void lineages_free(Lineages *lineages)
{
    g_ptr_array_unref(lineages->all);
    g_ptr_array_unref(lineages->sites);
    g_free(lineages);
}

static Lineage *lineage_of(Lineages *lineages, const OrcaCommand *added)
{
    FOR_EACH (Lineage, known, lineages->all) {
        /* A job that was cancelled may still be started at a site that has not heard so. */
        if (known->home == added->home - 1 && known->origin_ns == added->origin_ns &&
            added->as_of_ns > 0 && g_str_equal(known->name, added->text))
            return known;
    }

    Lineage *lineage = g_new(Lineage, 1);
    *lineage = (Lineage){g_strdup(added->text),
                         added->home - 1,
                         added->origin_ns,
                         NEVER_NS,
                         orca_graph_ref(added->graph),
                         g_ptr_array_new_with_free_func(free_copy),
                         .commits = g_array_new(FALSE, FALSE, sizeof(Commit))};
    g_ptr_array_add(lineages->all, lineage);
    return lineage;
}

static gboolean resumes(const Lineage *lineage)
{
    return lineage->graph->recovery.kind == ORCA_RECOVERY_RESUME;
}

static void begin_attempt(Copy *copy, int64_t now_ns)
{
    if (copy->writes_at_once)
        g_array_append_vals(copy->attempts, &(Attempt){now_ns, .skipped = copy->committed}, 1);
}

/* The second copy of a pair takes checkpoints whatever the job's class, and commits with them. */
static void add_copy(Lineages *lineages, int64_t now_ns, GPtrArray *jobs, const OrcaCommand *added)
{
    gboolean takes_checkpoints = added->graph->recovery.kind == ORCA_RECOVERY_RESUME;
    Lineage *lineage = lineage_of(lineages, added);
    int64_t from_ns = MAX(added->as_of_ns, added->origin_ns);
    Copy *copy = g_new(Copy, 1);

    *copy = (Copy){.lineage = lineage,
                   .at_home = added->site == lineage->home,
                   .writes_at_once = takes_checkpoints && added->graph->recovery.writes_at_once,
                   .drops_rows = takes_checkpoints && !resumes(lineage),
                   .from_ns = from_ns,
                   .until_ns = NEVER_NS,
                   .writes_ns = added->muted ? NEVER_NS : from_ns,
                   .committed_ns = from_ns,
                   .ran_until_ns = from_ns,
                   .unit_runs = g_new0(gboolean, lineage->graph->unit_count),
                   .attempts = g_array_new(FALSE, FALSE, sizeof(Attempt))};
    begin_attempt(copy, now_ns);
    g_ptr_array_add(lineage->copies, copy);
    g_ptr_array_set_size(jobs, (int)MAX(jobs->len, added->job + 1));
    jobs->pdata[added->job] = copy;
}

static void remove_copy(Copy *copy, int64_t now_ns, gboolean ends)
{
    copy->until_ns = MAX(now_ns, copy->from_ns);
    if (ends && copy->at_home)
        copy->lineage->until_ns = MIN(copy->lineage->until_ns, now_ns);
}

static void follow_route(Copy *copy, int64_t now_ns, const OrcaCommand *route)
{
    uint32_t unit_count = copy->lineage->graph->unit_count;
    gboolean runs = TRUE;

    if (route->unit >= unit_count)
        return;
    for (uint32_t replica = 0; replica < route->parallelism; replica++)
        runs &= route->peers[replica].phase == ORCA_PHASE_RUNNING;
    copy->unit_runs[route->unit] = runs;
    for (uint32_t unit = 0; unit < unit_count; unit++)
        runs &= copy->unit_runs[unit];
    copy->ran_until_ns = runs ? NEVER_NS : MIN(copy->ran_until_ns, now_ns);
}

static void commit(Copy *copy, const OrcaCommand *command)
{
    copy->writes_ns = MIN(copy->writes_ns, command->as_of_ns);
    copy->committed_ns = command->as_of_ns;
    copy->committed += command->tuples;
    if (copy->writes_at_once)
        g_array_index(copy->attempts, Attempt, copy->attempts->len - 1).committed +=
            command->tuples;
    g_array_append_vals(copy->lineage->commits,
                        &(Commit){copy, command->checkpoint, command->as_of_ns, command->tuples,
                                  .total = copy->committed},
                        1);
}

/* As the committer does with the files. A twinned copy runs beside another, whose rows stay. */
static void roll_back(Copy *copy, int64_t now_ns, const OrcaCommand *command)
{
    if (!command->twinned)
        copy->writes_ns = MIN(copy->writes_ns, copy->from_ns);
    copy->committed = 0;
    FOR_EACH_VALUE (Commit, done, copy->lineage->commits) {
        if (done->checkpoint == command->checkpoint && done->taken_ns == command->as_of_ns)
            copy->committed = done->total;
        done->taken_back |=
            done->checkpoint > command->checkpoint && (!command->twinned || done->writer == copy);
    }
    begin_attempt(copy, now_ns);
}

gboolean lineages_need(const OrcaCommand *command)
{
    return command->kind == ORCA_COMMAND_ADD_JOB || command->kind == ORCA_COMMAND_REMOVE_JOB ||
           command->kind == ORCA_COMMAND_ROUTE || command->kind == ORCA_COMMAND_COMMIT ||
           command->kind == ORCA_COMMAND_ROLL_BACK ||
           (command->kind == ORCA_COMMAND_NOTIFY && command->notice != NULL &&
            command->notice->kind == ORCA_NOTICE_FORGOTTEN);
}

void lineages_on_command(Lineages *lineages, int64_t now_ns, const OrcaCommand *command)
{
    if (lineages->plan->setup->agreements == NULL || !lineages_need(command))
        return;

    GPtrArray *jobs = lineages->sites->pdata[command->site];
    uint32_t job = command->kind == ORCA_COMMAND_NOTIFY ? command->notice->job : command->job;
    Copy *copy = job < jobs->len ? jobs->pdata[job] : NULL;

    /* The logbooks of 0.1.0 do not tell whose a job is, and their figures stay as they are. */
    if (command->kind == ORCA_COMMAND_ADD_JOB && command->home > 0 && command->graph != NULL &&
        command->text != NULL)
        add_copy(lineages, now_ns, jobs, command);
    else if (copy == NULL)
        return;
    else if (command->kind == ORCA_COMMAND_REMOVE_JOB)
        remove_copy(copy, now_ns, !command->evicted);
    else if (command->kind == ORCA_COMMAND_ROUTE)
        follow_route(copy, now_ns, command);
    else if (command->kind == ORCA_COMMAND_COMMIT)
        commit(copy, command);
    else if (command->kind == ORCA_COMMAND_ROLL_BACK)
        roll_back(copy, now_ns, command);
    else
        copy->lineage->until_ns = MIN(copy->lineage->until_ns, now_ns);
}

void lineages_add_sink_count(Lineages *lineages, SinkCount count)
{
    const GPtrArray *jobs = lineages->sites->pdata[count.site];
    const Copy *copy = count.job < jobs->len ? jobs->pdata[count.job] : NULL;

    for (guint i = copy != NULL ? copy->attempts->len : 0; i-- > 0;) {
        Attempt *attempt = &g_array_index(copy->attempts, Attempt, i);

        if (attempt->from_ns <= count.ran_ns) {
            attempt->taken += count.tuples;
            return;
        }
    }
}

void lineages_lose_site(Lineages *lineages, uint32_t site, int64_t at_ns)
{
    const GPtrArray *jobs = lineages->sites->pdata[site];

    FOR_EACH (Copy, copy, jobs) {
        const OrcaGraph *graph = copy != NULL ? copy->lineage->graph : NULL;

        if (copy != NULL && copy->until_ns == NEVER_NS)
            remove_copy(copy, at_ns,
                        graph->recovery.kind == ORCA_RECOVERY_TERMINATE ||
                            !orca_graph_is_relocatable(graph));
    }
}

static gboolean has_left(const Lineage *lineage)
{
    return lineage->copies->len > 1 ||
           ((const Copy *)lineage->copies->pdata[0])->until_ns < lineage->until_ns;
}

/* The end of the input for which it wrote. */
static int64_t writes_until_ns(const Copy *copy)
{
    return copy->drops_rows && copy->until_ns < copy->lineage->until_ns ? copy->committed_ns
                                                                        : copy->until_ns;
}

static int compare_counts(const void *left, const void *right)
{
    int64_t a = ((const ArrivalCount *)left)->before_ns;
    int64_t b = ((const ArrivalCount *)right)->before_ns;

    return (a > b) - (a < b);
}

/* Every time at which something changed, with the arrivals until then. */
static GArray *count_at_changes(const RunPlan *plan, const Lineage *lineage, int64_t end_ns,
                                CountArrivals count)
{
    GArray *counts = g_array_new(FALSE, FALSE, sizeof(ArrivalCount));

    FOR_EACH (const Copy, copy, lineage->copies) {
        const int64_t times_ns[] = {copy->from_ns,         copy->until_ns,     copy->writes_ns,
                                    writes_until_ns(copy), copy->ran_until_ns, lineage->until_ns};

        for (size_t i = 0; i < G_N_ELEMENTS(times_ns); i++)
            g_array_append_vals(counts, &(ArrivalCount){.before_ns = MIN(times_ns[i], end_ns)}, 1);
    }
    g_array_sort(counts, compare_counts);
    FOR_EACH_IN (const OrcaVertex, vertex, lineage->graph->vertices, lineage->graph->vertex_count) {
        if (vertex->feed != NULL)
            count(plan, vertex, lineage->name, lineage->origin_ns, counts);
    }
    return counts;
}

/* `tuples` came from `at_ns` until the next change. A copy that resumes makes up for earlier gaps.
 */
static void recount_span(Lineage *lineage, int64_t at_ns, double tuples,
                         BooksCorrection *correction)
{
    gboolean exists = at_ns < lineage->until_ns;
    gboolean read = FALSE;
    double counted = 0;
    double writers = 0;

    FOR_EACH (const Copy, copy, lineage->copies) {
        gboolean lives = at_ns < copy->until_ns;
        gboolean writes = copy->writes_ns <= at_ns && at_ns < writes_until_ns(copy);

        counted += lives && copy->from_ns <= at_ns ? 1 : 0;
        writers += writes && at_ns < copy->ran_until_ns ? 1 : 0;
        read |= writes || (lives && resumes(lineage) && copy->writes_ns < NEVER_NS);
    }

    double offered = exists || counted > 0 ? tuples : 0;
    double missed = exists && !read ? tuples : 0;

    correction->offered += offered - counted * tuples;
    correction->replayed += counted * tuples - offered + missed;
    correction->missed += missed;
    if (lineage->graph->backup == ORCA_BACKUP_AVAILABLE)
        lineage->repeated += MAX(writers - 1, 0) * tuples;
}

BooksCorrection lineages_recount(Lineages *lineages, int64_t end_ns, CountArrivals count)
{
    BooksCorrection correction = {0};

    FOR_EACH (Lineage, lineage, lineages->all) {
        if (!has_left(lineage))
            continue;

        g_autoptr(GArray) counts = count_at_changes(lineages->plan, lineage, end_ns, count);
        const ArrivalCount *at = (const ArrivalCount *)counts->data;
        for (guint i = 0; i + 1 < counts->len; i++)
            recount_span(lineage, at[i].before_ns, at[i + 1].tuples - at[i].tuples, &correction);
    }
    lineages->missed = correction.missed;
    return correction;
}

static void count_each_arrival(const RunPlan *plan, const OrcaVertex *source, const char *job,
                               int64_t origin_ns, GArray *counts)
{
    OrcaBooks books = {0};
    uint64_t backlog = 0;
    SourceLog *log =
        source_log_new(source, job, plan->setup, plan->traces, origin_ns, &books, &backlog);

    FOR_EACH_VALUE (ArrivalCount, count, counts) {
        for (uint32_t partition = 0; partition < source->feed->partitions; partition++)
            source_log_advance(log, partition, count->before_ns - 1);
        count->tuples += (double)books.offered;
    }
    source_log_free(log);
}

void lineages_correct_books(Lineages *lineages, int64_t end_ns, OrcaBooks *books)
{
    BooksCorrection correction = lineages_recount(lineages, end_ns, count_each_arrival);

    books->offered += (uint64_t)llround(correction.offered);
    books->created += (uint64_t)llround(correction.replayed);
    books->replayed += (uint64_t)llround(correction.replayed);
    books->lost += (uint64_t)llround(correction.missed);
}

/* Tuples at the sinks for each at the sources, by the stated selectivities. */
static double gain_of(const OrcaGraph *graph)
{
    double in_per_s = 0;
    double out_per_s = 0;

    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        in_per_s += vertex->feed != NULL ? vertex->rate_per_s : 0;
        out_per_s += vertex->output_count == 0 ? vertex->rate_per_s : 0;
    }
    return in_per_s > 0 ? out_per_s / in_per_s : 1;
}

static void warn_of_rows(const Lineages *lineages, const Lineage *lineage, int64_t end_ns,
                         uint64_t rows, uint64_t distinct)
{
    g_autofree char *text = g_strdup_printf("The copies of job %s left %" G_GUINT64_FORMAT
                                            " committed rows where %" G_GUINT64_FORMAT " were due.",
                                            lineage->name, rows, distinct);
    OrcaRecord warning = {ORCA_RECORD_WARNING, end_ns,
                          .name = rows > distinct ? "output_repeated" : "output_missing",
                          .detail = text};

    lineages->plan->recorder->record(lineages->plan->recorder, &warning);
}

/* No rollback takes back a row that was written at once. Only a pair's second copy commits its. */
static uint64_t count_duplicates_at_once(const Lineage *lineage)
{
    uint64_t rows = 0;
    uint64_t distinct = 0;

    FOR_EACH (const Copy, copy, lineage->copies) {
        FOR_EACH_VALUE (const Attempt, attempt, copy->attempts) {
            uint64_t written = MAX(attempt->taken, attempt->committed);

            rows += written;
            distinct = MAX(distinct, attempt->skipped + written);
        }
    }
    FOR_EACH_VALUE (const Commit, done, lineage->commits) {
        if (done->writer->writes_at_once || done->taken_back)
            continue;
        rows += done->tuples;
        distinct = MAX(distinct, done->total);
    }
    return rows - MIN(distinct, rows);
}

gboolean lineages_are_known(const Lineages *lineages)
{
    return lineages->all->len > 0;
}

/* Each copy has committed a beginning of the same output, so the longest has every distinct row. */
uint64_t lineages_record(const Lineages *lineages, int64_t end_ns)
{
    uint64_t committed = 0;
    double duplicated = 0;
    gboolean any = FALSE;

    FOR_EACH (const Lineage, lineage, lineages->all) {
        uint64_t rows = 0;
        uint64_t distinct = 0;

        any |= has_left(lineage) || lineage->graph->backup != ORCA_BACKUP_NONE;
        if (!resumes(lineage)) {
            duplicated += lineage->repeated * gain_of(lineage->graph);
            continue;
        }
        FOR_EACH_VALUE (const Commit, done, lineage->commits) {
            rows += done->taken_back ? 0 : done->tuples;
            distinct = done->taken_back ? distinct : MAX(distinct, done->total);
        }
        if (rows < distinct || (rows > distinct && lineage->graph->backup != ORCA_BACKUP_AVAILABLE))
            warn_of_rows(lineages, lineage, end_ns, rows, distinct);
        distinct = MIN(distinct, rows);
        duplicated +=
            (double)(lineage->graph->recovery.writes_at_once ? count_duplicates_at_once(lineage)
                                                             : rows - distinct);
        committed += distinct;
    }
    if (any || duplicated > 0) {
        OrcaRecorder *recorder = lineages->plan->recorder;

        orca_record_figure(recorder, end_ns,
                           (OrcaFigure){"tuples_missed", round(lineages->missed)});
        orca_record_figure(recorder, end_ns, (OrcaFigure){"tuples_duplicated", round(duplicated)});
    }
    return committed;
}
