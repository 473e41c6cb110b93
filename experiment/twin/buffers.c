/* Works out how many records Flink's network buffers hold on an edge. They hide that much of a
 * backlog from an autoscaler, and most of them belong to the senders, so they do not grow with the
 * readers as a queue does. */
#include "base/each.h"
#include "base/order.h"
#include "experiment/twin/twin.h"

/* Each output and each input of a task has a pool of these. */
#define BUFFERS_PER_CHANNEL 2
#define FLOATING_BUFFERS 8

/* A reader on its sender's TaskManager takes from the sender's pool, and leaves its own empty. */
static Buffers count_buffers(const Observed *observed, double senders, double readers)
{
    double task_managers = ceil(fmax(senders, readers) / fmax(observed->task_manager.slots, 1));
    double remote = 1 - 1 / task_managers;

    return (Buffers){FLOATING_BUFFERS,
                     BUFFERS_PER_CHANNEL * senders * (1 + remote) + FLOATING_BUFFERS * remote};
}

static guint count_inputs(const Observed *observed, uint32_t vertex)
{
    guint count = 0;

    FOR_EACH_IN (const OrcaEdge, edge, observed->graph->edges, observed->graph->edge_count)
        count += edge->to == vertex && !observed->finished[edge->from];
    return count;
}

/* The records in a full buffer, from the sender's spans `first` to `end`; NaN if that is not known.
 * `*at` is a place in the reader's spans that only moves on. */
static double measure_period(const Observed *observed, const OrcaEdge *edge, guint first, guint end,
                             guint *at)
{
    const GArray *read = observed_spans(observed, edge->to);
    g_autoptr(GArray) sizes = g_array_new(FALSE, FALSE, sizeof(double));
    double inputs = count_inputs(observed, edge->to);

    for (guint i = first; i < end && read->len > 0; i++) {
        const Span *sender = &g_array_index(observed_spans(observed, edge->from), Span, i);

        while (*at + 1 < read->len &&
               g_array_index(read, Span, *at).to_s < (sender->from_s + sender->to_s) / 2)
            ++*at;

        const Span *reader = &g_array_index(read, Span, *at);
        Buffers each = count_buffers(observed, sender->parallelism, reader->parallelism);
        double size = reader->queue_size * reader->parallelism / inputs /
                      (each.sender * sender->parallelism + each.reader * reader->parallelism);
        if (span_is_held_back(sender) && size > 0)
            g_array_append_val(sizes, size);
    }
    g_array_sort(sizes, compare_doubles);
    return sizes->len > 0 ? g_array_index(sizes, double, sizes->len / 2) : NAN;
}

/* What an unaligned checkpoint restores is read without having been sent, so after a restart too
 * little seems to wait. The period with the most is the truest. */
static double measure_buffer(const Observed *observed, const OrcaEdge *edge)
{
    const GArray *spans = observed_spans(observed, edge->from);
    double records = NAN;

    for (guint next = 0, at = 0; next < spans->len;) {
        guint first = next;

        observed_period(spans, &next);
        records = fmax(records, measure_period(observed, edge, first, next, &at));
    }
    return records;
}

/* A buffer's size in bytes is only a bound: flushes and barriers send some of them part empty. */
Buffers twin_buffers(const Observed *observed, const OrcaEdge *edge)
{
    double records = measure_buffer(observed, edge);
    double senders = 1;
    double readers = 1;

    if (isnan(records))
        return (Buffers){0};
    FOR_EACH_VALUE (const Span, span, observed_spans(observed, edge->from))
        senders = fmax(senders, span_is_held_back(span) ? span->parallelism : 1);
    FOR_EACH_VALUE (const Span, span, observed_spans(observed, edge->to))
        readers = fmax(readers, span->parallelism);

    Buffers each = count_buffers(observed, senders, readers);
    return (Buffers){ceil(each.sender * records), ceil(each.reader * records)};
}
