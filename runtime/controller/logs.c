/* The logs of all sources. A partition is lent to one PE at a time, which takes in its arrivals and
 * counts them. In between it is here, and goes on filling. */
#include "runtime/controller/logs.h"
#include "runtime/controller/books.h"

#include "io/source_log.h"

typedef struct {
    Position position; /* as it was lent */
    OrcaOffsets seen;  /* while it is lent: its end, and how far it has been read */
    const Incarnation *borrower;
} Partition;

typedef struct {
    uint32_t job;
    OrcaGraph *graph;
    const OrcaVertex *vertex;
    int64_t submitted_ns;
    int64_t removed_ns;
    gboolean goes_on; /* at another site, once removed: its job is evicted, or is not ours */
    SourceLog *log;   /* in which a partition that is lent looks empty */
    uint64_t backlog;
    Partition *partitions;
} Log;

static void free_log(void *data)
{
    Log *log = data;

    source_log_free(log->log);
    orca_graph_unref(log->graph);
    g_free(log->partitions);
    g_free(log);
}

GPtrArray *logs_new(void)
{
    return g_ptr_array_new_with_free_func(free_log);
}

void logs_add_job(Controller *controller, const OrcaCommand *command)
{
    const RunPlan *plan = controller->plan;

    for (uint32_t number = 0; number < command->graph->vertex_count; number++) {
        const OrcaVertex *vertex = &command->graph->vertices[number];

        if (!vertex->feed)
            continue;

        Log *log = g_new(Log, 1);
        *log = (Log){command->job, orca_graph_ref(command->graph),
                     vertex,       command->origin_ns,
                     NEVER_NS,     .partitions = g_new(Partition, vertex->feed->partitions)};
        log->goes_on = command->home > 0 && command->home - 1 != controller->number;
        log->log =
            source_log_new(vertex, command->text, plan->setup, plan->traces, command->origin_ns,
                           &books_stats(controller->books)->books, &log->backlog);

        /* A real barrier reaches a source a little after its checkpoint began. Among sites, each
         * copy of a job has to account for all that came since then. */
        uint64_t read_ahead = source_log_resume(log->log, number, command->blob, command->as_of_ns);
        if (controller->federated && command->as_of_ns > command->origin_ns) {
            books_stats(controller->books)->books.offered += read_ahead;
            books_stats(controller->books)->books.lost += read_ahead;
        }
        for (uint32_t i = 0; i < vertex->feed->partitions; i++)
            log->partitions[i] =
                (Partition){.position = {number, i, .reported = source_log_tail(log->log, i)}};
        g_ptr_array_add(controller->logs, log);
    }
}

void logs_remove_job(Controller *controller, const OrcaCommand *command)
{
    FOR_EACH (Log, log, controller->logs) {
        if (log->job != command->job)
            continue;
        log->removed_ns = controller->clock.site_ns;
        log->goes_on |= command->evicted;
    }
}

static gboolean is_gained(const Log *log, uint32_t partition, const Incarnation *borrower,
                          const OrcaCommand *command)
{
    if (log->job != borrower->job || log->vertex->unit != borrower->unit ||
        log->partitions[partition].borrower == borrower)
        return FALSE;
    if (command->kind == ORCA_COMMAND_ASSIGN)
        return command->shards[log->vertex->first_shard + partition].owner == borrower->replica;
    return command->generation == 0 && orca_owner(partition, log->vertex->feed->partitions,
                                                  borrower->parallelism) == borrower->replica;
}

gboolean logs_can_lend(const Controller *controller, const Incarnation *borrower,
                       const OrcaCommand *command)
{
    FOR_EACH (const Log, log, controller->logs) {
        for (uint32_t at = 0; at < log->vertex->feed->partitions; at++)
            if (log->partitions[at].borrower && is_gained(log, at, borrower, command))
                return FALSE;
    }
    return TRUE;
}

GBytes *logs_lend(Controller *controller, const Incarnation *borrower, const OrcaCommand *command,
                  int64_t now_ns, int64_t *submitted_ns)
{
    GByteArray *lent = g_byte_array_new();

    FOR_EACH (Log, log, controller->logs) {
        if (log->job != borrower->job)
            continue;
        *submitted_ns = log->submitted_ns;
        for (uint32_t at = 0; at < log->vertex->feed->partitions; at++)
            if (is_gained(log, at, borrower, command))
                source_log_advance(log->log, at, now_ns - 1);
        source_log_rewind(log->log, log->partitions[0].position.vertex, command->blob);

        for (uint32_t at = 0; at < log->vertex->feed->partitions; at++) {
            Position *position = &log->partitions[at].position;

            if (!is_gained(log, at, borrower, command))
                continue;
            position->head = source_log_head(log->log, at);
            position->tail = source_log_tail(log->log, at);
            source_log_seek(log->log, at, position->tail, position->tail);
            log->partitions[at].borrower = borrower;
            log->partitions[at].seen =
                (OrcaOffsets){(double)position->tail, (double)position->head};
            g_byte_array_append(lent, (const guint8 *)position, sizeof *position);
        }
    }
    return g_byte_array_free_to_bytes(lent);
}

/* NULL unless it is lent to `borrower` and `position` is no older than that. A PE also keeps the
 * last positions of the partitions that it had earlier. */
static Partition *find_lent(const Controller *controller, const Incarnation *borrower,
                            const Position *position, Log **found)
{
    FOR_EACH (Log, log, controller->logs) {
        if (position->partition >= log->vertex->feed->partitions)
            continue;

        Partition *partition = &log->partitions[position->partition];
        *found = log;
        if (partition->borrower == borrower && partition->position.vertex == position->vertex &&
            position->head >= partition->position.head &&
            position->tail >= partition->position.tail)
            return partition;
    }
    return NULL;
}

/* A copy, so that they are aligned. */
static GArray *read_positions(GBytes *bytes)
{
    size_t size = 0;
    const void *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(Position)), data,
                               (guint)(size / sizeof(Position)));
}

void logs_note_push(Controller *controller, const Incarnation *borrower, GBytes *positions)
{
    g_autoptr(GArray) all = read_positions(positions);
    Log *log = NULL;

    FOR_EACH_VALUE (const Position, pushed, all) {
        Partition *partition = find_lent(controller, borrower, pushed, &log);

        if (partition)
            partition->position.reported = pushed->reported;
    }
}

void logs_note_positions(Controller *controller, const Incarnation *borrower, GBytes *positions)
{
    g_autoptr(GArray) all = read_positions(positions);
    Log *log = NULL;

    FOR_EACH_VALUE (const Position, pushed, all) {
        Partition *partition = find_lent(controller, borrower, pushed, &log);

        if (partition)
            partition->seen = (OrcaOffsets){(double)pushed->tail, (double)pushed->head};
    }
}

static double read_log(void *data, uint32_t job, uint32_t vertex, OrcaOffsets *offsets)
{
    const Controller *controller = data;

    FOR_EACH (const Log, log, controller->logs) {
        if (log->job != job || log->partitions[0].position.vertex != vertex)
            continue;
        for (uint32_t at = 0; at < log->vertex->feed->partitions; at++) {
            if (log->partitions[at].borrower) {
                offsets[at] = log->partitions[at].seen;
                continue;
            }
            source_log_advance(log->log, at, controller->logs_pushed_ns - 1);
            offsets[at] = (OrcaOffsets){(double)source_log_tail(log->log, at),
                                        (double)source_log_head(log->log, at)};
        }
    }
    return 0;
}

void logs_push(Controller *controller, int64_t now_ns)
{
    int64_t period_ns = controller->spec->platform.push_ns;
    int64_t resolution_ns = controller->plan->setup->resolution_ns;
    int64_t last_ns = controller->logs_pushed_ns;
    int64_t push_ns = (now_ns - 1) / period_ns * period_ns;

    if (push_ns <= last_ns)
        return;
    controller->logs_pushed_ns = push_ns;
    orca_site_push_logs(controller->site, push_ns, read_log, controller,
                        push_ns / resolution_ns > last_ns / resolution_ns);
}

static void put_back(Log *log, Partition *partition)
{
    partition->borrower = NULL;
    source_log_seek(log->log, partition->position.partition, partition->position.head,
                    partition->position.tail);
}

/* A PE stops a little after its job has left. What it took in meanwhile is offered to the next copy
 * of the job, so here it counts as read again. */
static void recount_late_arrivals(Controller *controller, const Log *log, const Position *last)
{
    OrcaBooks *books = &books_stats(controller->books)->books;
    uint64_t due = source_log_tail_at(log->log, last->partition, log->removed_ns);
    uint64_t late = last->tail - MIN(last->tail, due);

    books->offered -= late;
    books->created += late;
    books->replayed += late;
}

/* Gives how far they have been read since they were lent. */
static uint64_t take_back_at(Controller *controller, const Incarnation *borrower,
                             const Position *positions, size_t count)
{
    uint64_t passed = 0;
    Log *log = NULL;

    FOR_EACH_IN (const Position, now, positions, count) {
        Partition *partition = find_lent(controller, borrower, now, &log);

        if (!partition)
            continue;
        if (log->goes_on && log->removed_ns < NEVER_NS)
            recount_late_arrivals(controller, log, now);
        passed += now->head - partition->position.head;
        partition->position.head = now->head;
        partition->position.tail = now->tail;
        put_back(log, partition);
    }
    return passed;
}

void logs_take_revoked(Controller *controller, Incarnation *borrower, GBytes *positions)
{
    g_autoptr(GArray) all = read_positions(positions);

    borrower->passed +=
        take_back_at(controller, borrower, (const Position *)(void *)all->data, all->len);
}

uint64_t logs_take_back(Controller *controller, const Incarnation *borrower,
                        const Position *positions, size_t count)
{
    uint64_t passed = borrower->passed + take_back_at(controller, borrower, positions, count);

    FOR_EACH (Log, log, controller->logs) {
        FOR_EACH_IN (Partition, partition, log->partitions, log->vertex->feed->partitions) {
            if (partition->borrower == borrower)
                put_back(log, partition);
        }
    }
    return passed;
}

/* FALSE if any partition is lent. After a stall, `now_ns` can be long before a job's removal. */
static gboolean advance(Log *log, int64_t now_ns)
{
    gboolean all_here = TRUE;

    for (uint32_t at = 0; at < log->vertex->feed->partitions; at++) {
        if (log->partitions[at].borrower)
            all_here = FALSE;
        else
            source_log_advance(log->log, at,
                               log->removed_ns < NEVER_NS ? log->removed_ns - 1 : now_ns);
    }
    return all_here;
}

uint64_t logs_advance(Controller *controller, int64_t now_ns, int64_t *oldest_ns)
{
    uint64_t backlog = 0;

    *oldest_ns = NEVER_NS;
    for (guint i = controller->logs->len; i > 0; i--) {
        Log *log = g_ptr_array_index(controller->logs, i - 1);
        gboolean all_here = advance(log, now_ns);

        if (log->removed_ns == NEVER_NS) {
            int64_t due_ns = source_log_oldest_ns(log->log);

            backlog += source_log_backlog(log->log);
            *oldest_ns = MIN(*oldest_ns, due_ns);
        } else if (all_here) {
            books_stats(controller->books)->books.lost += source_log_backlog(log->log);
            g_ptr_array_remove_index(controller->logs, i - 1);
        }
    }
    return backlog;
}
