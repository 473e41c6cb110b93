/* Turns a run's records into rows. */
#include "analysis/writer.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "analysis/federation_rows.h"
#include "analysis/job_graphs.h"
#include "analysis/reservoir.h"
#include "analysis/rollup.h"
#include "analysis/thinning.h"
#include "base/error.h"
#include "base/format.h"
#include "base/quantity.h"

#define WRITE_PERIOD_US G_USEC_PER_SEC
#define PRUNE_PERIOD_NS (3600 * NS_PER_S)

/* Consecutive numbers of one orchestrator that have consecutive numbers in the run. */
typedef struct {
    uint64_t own;
    int64_t first;
    uint64_t count;
} NumberRange;

/* Maps each orchestrator's own numbers for its events, or its actions, to numbers for the run. */
typedef struct {
    GHashTable *by_orchestrator; /* "site/name" to a GArray of NumberRange, oldest first */
    int64_t last;
} Numbering;

struct RunWriter {
    OrcaRecorder recorder;
    int64_t run_id;
    Batch *batch;
    Rollup *rollup;
    Rollup *lags; /* of the lags of sources' logs */
    Reservoirs *reservoirs;
    Thinning *thinning;
    GHashTable *graph_rows; /* for job_graphs_add() */
    InputWriter *inputs;
    Numbering events;
    Numbering actions;
    int64_t notes; /* how many rows of holds, faults, warnings, hosts and PEs */
    int64_t federation_seq;
    int64_t warmup_ns;
    gboolean federated;
    gboolean one_site; /* of several, so it cannot tell where the jobs that left it are */
    int64_t now_ns;
    gint64 began_us;
    gint64 written_us;
    gboolean is_real;
    int64_t prune_ns; /* when it next does; NEVER_NS unless the run is endless */
    GError *failure;
};

/* The number that is stored for each kind of note, as sql/tables.sql has them. */
static const int topics[] = {
    [ORCA_RECORD_HOLD] = 1, [ORCA_RECORD_FAULT] = 2, [ORCA_RECORD_WARNING] = 3,
    [ORCA_RECORD_HOST] = 4, [ORCA_RECORD_PE] = 5,
};

static const char *const outcome_names[] = {
    [ORCA_OUTCOME_PENDING] = "pending",         [ORCA_OUTCOME_DONE] = "done",
    [ORCA_OUTCOME_REFUSED] = "refused",         [ORCA_OUTCOME_FAILED] = "failed",
    [ORCA_OUTCOME_UNSUPPORTED] = "unsupported", [ORCA_OUTCOME_UNKNOWN] = "unknown",
};

static GHashTable *new_numbers(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
}

/* With `fresh`, takes a new number even for one that it has seen: an orchestrator that is started
 * again counts from 1. */
static Cell renumber(Numbering *numbering, const OrcaRecord *record, uint64_t own, gboolean fresh)
{
    g_autofree char *key = g_strconcat(or_empty(record->site), "/", record->orchestrator, NULL);
    GArray *ranges = g_hash_table_lookup(numbering->by_orchestrator, key);
    if (ranges == NULL) {
        ranges = g_array_new(FALSE, FALSE, sizeof(NumberRange));
        g_hash_table_insert(numbering->by_orchestrator, g_steal_pointer(&key), ranges);
    }

    NumberRange *newest =
        ranges->len > 0 ? &g_array_index(ranges, NumberRange, ranges->len - 1) : NULL;
    if (fresh) {
        numbering->last++;
        if (newest != NULL && own == newest->own + newest->count &&
            numbering->last == newest->first + (int64_t)newest->count)
            newest->count++;
        else
            g_array_append_vals(ranges, &(NumberRange){own, numbering->last, 1}, 1);
        return cell_int(numbering->last);
    }
    for (guint i = ranges->len; own > 0 && i-- > 0;) {
        const NumberRange *range = &g_array_index(ranges, NumberRange, i);

        if (own >= range->own && own < range->own + range->count)
            return cell_int(range->first + (int64_t)(own - range->own));
    }
    return cell_null();
}

static Cell outcome_cell(const OrcaRecord *record)
{
    gboolean known = (size_t)record->outcome < G_N_ELEMENTS(outcome_names);
    return cell_text(outcome_names[known ? record->outcome : ORCA_OUTCOME_FAILED]);
}

static void add_event(RunWriter *writer, const OrcaRecord *record)
{
    batch_add_digested(
        writer->batch, "add_event",
        CELLS(renumber(&writer->events, record, record->seq, TRUE), cell_int(record->time_ns),
              cell_text(record->site), cell_text(record->orchestrator), cell_text(record->name),
              cell_text(record->subject), cell_int_if(record->epoch > 0, (int64_t)record->epoch),
              cell_text(record->detail)));
}

static void add_action(RunWriter *writer, const OrcaRecord *record)
{
    batch_add_digested(
        writer->batch, "add_action",
        CELLS(renumber(&writer->actions, record, record->seq, TRUE), cell_int(record->time_ns),
              cell_text(record->site), cell_text(record->orchestrator), cell_text(record->name),
              cell_text(record->subject), renumber(&writer->events, record, record->cause, FALSE),
              outcome_cell(record), cell_text(record->detail),
              cell_int_if(record->outcome != ORCA_OUTCOME_PENDING, record->time_ns)));
}

static void end_action(RunWriter *writer, const OrcaRecord *record)
{
    batch_add_digested(writer->batch, "end_action",
                       CELLS(renumber(&writer->actions, record, record->seq, FALSE),
                             cell_int(record->time_ns), outcome_cell(record),
                             cell_text(record->detail)));
}

static void add_note(RunWriter *writer, const OrcaRecord *record)
{
    batch_add(
        writer->batch, "add_note",
        CELLS(cell_int(topics[record->kind]), cell_int(++writer->notes), cell_int(record->time_ns),
              cell_text(record->site), cell_text(record->orchestrator), cell_text(record->name),
              cell_text(record->subject), cell_text(record->job),
              cell_int_if(record->kind == ORCA_RECORD_PE, record->replica), cell_text(record->host),
              cell_real(record->kind == ORCA_RECORD_FAULT ? record->value : NAN),
              cell_text(record->detail)));
}

static void add_figure(RunWriter *writer, const OrcaRecord *record)
{
    /* These follow from the rest, and runs that were stored without them still have to repeat. */
    gboolean derived = g_strv_contains(ORCA_TEXTS("slot_seconds", "alerts"), record->name);

    writer->now_ns = MAX(writer->now_ns, record->time_ns);
    if (isfinite(record->value) && record->site != NULL)
        federation_rows_add_part(writer->batch, record);
    else if (isfinite(record->value))
        (derived ? batch_add : batch_add_digested)(
            writer->batch, "add_figure", CELLS(cell_text(record->name), cell_real(record->value)));
}

static void write_batch(RunWriter *writer)
{
    if (writer->failure != NULL)
        return;

    input_writer_flush(writer->inputs);
    if (writer->is_real)
        batch_add(writer->batch, "check_owner", CELLS(cell_int(getpid())));
    gint64 wall_us = g_get_monotonic_time() - writer->began_us;
    batch_add(writer->batch, "advance_run",
              CELLS(cell_real(ns_to_seconds(writer->now_ns)),
                    cell_real((double)wall_us / G_USEC_PER_SEC),
                    cell_real(ns_to_seconds(rollup_window_ns(writer->rollup)))));
    batch_write(writer->batch, &writer->failure);
    writer->written_us = g_get_monotonic_time();
}

static void take_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    RunWriter *writer = (RunWriter *)recorder;
    if (writer->failure != NULL)
        return;

    switch (record->kind) {
    case ORCA_RECORD_EVENT:
        add_event(writer, record);
        break;
    case ORCA_RECORD_ACTION:
        add_action(writer, record);
        break;
    case ORCA_RECORD_OUTCOME:
        end_action(writer, record);
        break;
    case ORCA_RECORD_METRIC:
        rollup_add_published(record->subject != NULL ? writer->lags : writer->rollup, record);
        break;
    case ORCA_RECORD_SAMPLE:
        rollup_add_sample(writer->rollup, record);
        break;
    case ORCA_RECORD_FIGURE:
        add_figure(writer, record);
        break;
    case ORCA_RECORD_MEASURE:
        reservoirs_add(writer->reservoirs, record);
        break;
    case ORCA_RECORD_PE:
        if (thinning_keeps(writer->thinning, record, recorder))
            add_note(writer, record);
        break;
    case ORCA_RECORD_HOLD:
    case ORCA_RECORD_HOST:
    case ORCA_RECORD_FAULT:
    case ORCA_RECORD_WARNING:
        add_note(writer, record);
        break;
    case ORCA_RECORD_OPERATOR:
    case ORCA_RECORD_EDGE:
    case ORCA_RECORD_OUTLET:
    case ORCA_RECORD_INLET:
        job_graphs_add(writer->batch, writer->graph_rows, record);
        break;
    case ORCA_RECORD_DECISION:
    case ORCA_RECORD_TRAFFIC:
    case ORCA_RECORD_CHARGE:
    case ORCA_RECORD_FEDERATION:
    case ORCA_RECORD_PRESENCE:
        federation_rows_add(writer->batch, ++writer->federation_seq, record);
        break;
    }
    if (batch_is_full(writer->batch))
        write_batch(writer);
}

/* A run whose process was killed is still stored as running. */
static void mark_abandoned_runs(Store *store)
{
    g_autoptr(GArray) abandoned = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(Query) runs =
        store_query(store, "unfinished_runs", CELLS(cell_text(g_get_host_name())));
    while (query_next(runs)) {
        int64_t run_id = query_int(runs, 0);
        pid_t process = (pid_t)query_int(runs, 1);
        if (process > 0 && kill(process, 0) != 0 && errno == ESRCH)
            g_array_append_val(abandoned, run_id);
    }
    for (guint i = 0; i < abandoned->len; i++)
        store_execute(store, "abandon_run", CELLS(cell_int(g_array_index(abandoned, int64_t, i))));
}

static int64_t insert_run(Store *store, const RunHeading *heading)
{
    const OrcaSetup *setup = heading->setup;
    g_autofree char *digits = g_strdup_printf("%" G_GUINT64_FORMAT, setup->seed);
    Cell seed = setup->seed <= INT64_MAX ? cell_int((int64_t)setup->seed) : cell_text(digits);

    g_autoptr(Query) query = store_query(
        store, "begin_run",
        CELLS(cell_text(setup->name), cell_text(heading->world), cell_text(heading->policy), seed,
              cell_text(heading->label), cell_real(ns_to_seconds(setup->warmup_ns)),
              cell_real(heading->speed), cell_text(SPYHOP_VERSION), cell_text(g_get_host_name()),
              cell_int(getpid()), cell_text(heading->path), cell_text(heading->resolved),
              cell_text(heading->site)));
    return query_next(query) ? query_int(query, 0) : 0;
}

/* Gives the seconds since it began. */
static double reopen_run(Store *store, int64_t run_id)
{
    store_execute_each(store, "run_deletes", CELLS(cell_int(run_id)));
    store_execute(store, "reopen_run", CELLS(cell_int(run_id), cell_int(getpid())));

    double age_s = store_number(store, "run_age", CELLS(cell_int(run_id)));
    return age_s > 0 ? age_s : 0;
}

RunWriter *writer_begin(Store *store, const RunHeading *heading, GError **error)
{
    store_begin(store);
    mark_abandoned_runs(store);
    int64_t run_id = heading->resumes != 0 ? heading->resumes : insert_run(store, heading);
    double age_s = heading->resumes != 0 ? reopen_run(store, run_id) : 0;
    if (!store_commit(store, error))
        return NULL;

    RunWriter *writer = g_new0(RunWriter, 1);
    writer->recorder.record = take_record;
    writer->run_id = run_id;
    writer->batch = batch_new(store, run_id);
    writer->rollup = rollup_new(writer->batch, &heading->resolution);
    writer->lags = rollup_new_derived(writer->batch, &heading->resolution);
    writer->reservoirs = reservoirs_new();
    writer->thinning = thinning_new();
    writer->graph_rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    writer->inputs = input_writer_new(writer->batch);
    writer->events.by_orchestrator = new_numbers();
    writer->actions.by_orchestrator = new_numbers();
    writer->warmup_ns = heading->setup->warmup_ns;
    writer->federated = heading->setup->agreements != NULL;
    writer->one_site = heading->site != NULL;
    writer->began_us = g_get_monotonic_time() - (gint64)(age_s * G_USEC_PER_SEC);
    writer->is_real = !isnan(heading->speed);
    writer->prune_ns = orca_setup_is_endless(heading->setup) ? 0 : NEVER_NS;
    if (!writer->is_real && heading->setup->date_ns != 0)
        batch_add(writer->batch, "add_date", CELLS(cell_int(heading->setup->date_ns)));
    return writer;
}

void writer_free(RunWriter *writer)
{
    g_hash_table_unref(writer->events.by_orchestrator);
    g_hash_table_unref(writer->actions.by_orchestrator);
    input_writer_free(writer->inputs);
    thinning_free(writer->thinning);
    g_hash_table_unref(writer->graph_rows);
    reservoirs_free(writer->reservoirs);
    rollup_free(writer->rollup);
    rollup_free(writer->lags);
    batch_free(writer->batch);
    g_clear_error(&writer->failure);
    g_free(writer);
}

int64_t writer_run_id(const RunWriter *writer)
{
    return writer->run_id;
}

OrcaRecorder *writer_recorder(RunWriter *writer)
{
    return &writer->recorder;
}

InputWriter *writer_inputs(RunWriter *writer)
{
    return writer->inputs;
}

Batch *writer_batch(RunWriter *writer)
{
    return writer->batch;
}

static gboolean check_writer(const RunWriter *writer, GError **error)
{
    return error_pass_on(error, writer->failure != NULL ? g_error_copy(writer->failure) : NULL);
}

/* Of earlier endless runs too, or the database would grow with each restart. */
static void prune(RunWriter *writer)
{
    static const char *const deletes[] = {"prune_events", "prune_actions", "prune_notes",
                                          "prune_samples", "prune_readings"};

    batch_add(
        writer->batch, "mark_pruned",
        CELLS(cell_real(ns_to_seconds(writer->now_ns)), cell_real(ns_to_seconds(ENDLESS_KEPT_NS))));
    for (size_t i = 0; i < G_N_ELEMENTS(deletes); i++)
        batch_add(writer->batch, deletes[i], &(Cell){.type = CELL_END});
    writer->prune_ns = writer->now_ns + PRUNE_PERIOD_NS;
}

gboolean writer_advance(RunWriter *writer, int64_t now_ns, GError **error)
{
    writer->now_ns = MAX(writer->now_ns, now_ns);
    if (writer->now_ns >= writer->prune_ns)
        prune(writer);
    if (batch_is_full(writer->batch) ||
        g_get_monotonic_time() - writer->written_us >= WRITE_PERIOD_US)
        write_batch(writer);
    return check_writer(writer, error);
}

gboolean writer_drain(RunWriter *writer, GError **error)
{
    if (writer->federated)
        batch_add(writer->batch, "add_federation_cost", CELLS(cell_int(writer->warmup_ns)));
    /* These add to downtime_s and the warnings, so they come once, after all figures. */
    if (writer->federated && !writer->one_site) {
        batch_add(writer->batch, "warn_of_missing_rates",
                  CELLS(cell_int(writer->warmup_ns), cell_int(++writer->notes),
                        cell_int(writer->now_ns)));
        batch_add(writer->batch, "add_unplaced_downtime",
                  CELLS(cell_int(writer->warmup_ns), cell_int(writer->now_ns)));
    }
    rollup_finish(writer->rollup);
    rollup_finish(writer->lags);
    reservoirs_write(writer->reservoirs, writer->batch);
    write_batch(writer);
    return check_writer(writer, error);
}

gboolean writer_end(RunWriter *writer, const char *status, const char *cause, const char *folder,
                    GError **error)
{
    gboolean complete = g_str_equal(status, "complete");
    if (complete && !check_writer(writer, error))
        return FALSE;

    /* On a full disk, the status has a better chance in a transaction of its own. */
    if (writer->failure != NULL)
        batch_discard(writer->batch);
    g_autofree char *digest = complete ? batch_digest(writer->batch) : NULL;
    batch_add(writer->batch, "end_run",
              CELLS(cell_text(status), cell_text(digest), cell_text(cause), cell_text(folder)));
    return batch_write(writer->batch, error);
}
