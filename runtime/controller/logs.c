/* The logs of all sources. A partition is lent to one PE at a time, which takes in its arrivals and
 * counts them. In between it is here, and goes on filling. */
#include "runtime/controller/logs.h"
#include "runtime/controller/books.h"

#include "io/source_log.h"

typedef struct {
    Position position;
    const Incarnation *borrower;
} Partition;

typedef struct {
    uint32_t job;
    OrcaGraph *graph;
    const OrcaVertex *vertex;
    int64_t submitted_ns;
    int64_t removed_ns;
    SourceLog *log; /* in which a partition that is lent looks empty */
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
        log->log =
            source_log_new(vertex, command->text, plan->setup, plan->traces, command->origin_ns,
                           &books_stats(controller->books)->books, &log->backlog);
        source_log_resume(log->log, number, command->blob, command->as_of_ns);
        for (uint32_t i = 0; i < vertex->feed->partitions; i++)
            log->partitions[i] =
                (Partition){.position = {number, i, .reported = source_log_tail(log->log, i)}};
        g_ptr_array_add(controller->logs, log);
    }
}

void logs_remove_job(Controller *controller, uint32_t job, int64_t now_ns)
{
    FOR_EACH (Log, log, controller->logs) {
        if (log->job == job)
            log->removed_ns = now_ns;
    }
}

static gboolean is_for(const Log *log, uint32_t partition, const Incarnation *borrower)
{
    return log->job == borrower->job && log->vertex->unit == borrower->unit &&
           orca_owner(partition, log->vertex->feed->partitions, borrower->parallelism) ==
               borrower->replica;
}

gboolean logs_can_lend(const Controller *controller, const Incarnation *borrower)
{
    FOR_EACH (const Log, log, controller->logs) {
        for (uint32_t at = 0; at < log->vertex->feed->partitions; at++)
            if (log->partitions[at].borrower && is_for(log, at, borrower))
                return FALSE;
    }
    return TRUE;
}

GBytes *logs_lend(Controller *controller, const Incarnation *borrower, GBytes *blob, int64_t now_ns,
                  int64_t *submitted_ns)
{
    GByteArray *lent = g_byte_array_new();

    FOR_EACH (Log, log, controller->logs) {
        if (log->job != borrower->job)
            continue;
        for (uint32_t at = 0; at < log->vertex->feed->partitions; at++)
            if (is_for(log, at, borrower))
                source_log_advance(log->log, at, now_ns - 1);
        source_log_rewind(log->log, log->partitions[0].position.vertex, blob);
        for (uint32_t at = 0; at < log->vertex->feed->partitions; at++) {
            Position *position = &log->partitions[at].position;

            if (!is_for(log, at, borrower))
                continue;
            position->head = source_log_head(log->log, at);
            position->tail = source_log_tail(log->log, at);
            source_log_seek(log->log, at, position->tail, position->tail);
            log->partitions[at].borrower = borrower;
            g_byte_array_append(lent, (const guint8 *)position, sizeof *position);
            *submitted_ns = log->submitted_ns;
        }
    }
    return g_byte_array_free_to_bytes(lent);
}

void logs_note_push(Controller *controller, const Incarnation *borrower, GBytes *positions)
{
    size_t size = 0;
    const guint8 *bytes = g_bytes_get_data(positions, &size);

    for (size_t at = 0; at + sizeof(Position) <= size; at += sizeof(Position)) {
        Position pushed;

        memcpy(&pushed, bytes + at, sizeof pushed);
        FOR_EACH (Log, log, controller->logs) {
            Partition *partition =
                &log->partitions[MIN(pushed.partition, log->vertex->feed->partitions - 1)];

            if (partition->borrower == borrower && partition->position.vertex == pushed.vertex)
                partition->position.reported = pushed.tail;
        }
    }
}

uint64_t logs_take_back(Controller *controller, const Incarnation *borrower,
                        const Position *positions, size_t count)
{
    uint64_t passed = 0;

    FOR_EACH (Log, log, controller->logs) {
        uint32_t partitions = log->vertex->feed->partitions;

        for (const Position *now = positions; now && now < positions + count; now++) {
            Partition *partition = &log->partitions[MIN(now->partition, partitions - 1)];

            if (partition->borrower == borrower && partition->position.vertex == now->vertex) {
                uint64_t reported = partition->position.reported;

                passed += now->head - partition->position.head;
                partition->position = *now;
                partition->position.reported = reported;
            }
        }
        for (uint32_t at = 0; at < partitions; at++) {
            Partition *partition = &log->partitions[at];

            if (partition->borrower != borrower)
                continue;
            partition->borrower = NULL;
            source_log_seek(log->log, at, partition->position.head, partition->position.tail);
        }
    }
    return passed;
}

/* FALSE if any partition is lent. */
static gboolean advance(Log *log, int64_t now_ns)
{
    gboolean all_here = TRUE;

    for (uint32_t at = 0; at < log->vertex->feed->partitions; at++) {
        if (log->partitions[at].borrower)
            all_here = FALSE;
        else
            source_log_advance(log->log, at, MIN(now_ns, log->removed_ns - 1));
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
