/* Windows that close one by one, as the operator's own do.
 *
 * Input is counted in panes of due time. When a window closes, its results go out with the next
 * fraction of a tuple, the trigger, at a selectivity that is zero otherwise. So they are a burst
 * like any other: it fills queues, and holds the operator back until it has left. */
#include "sim/flow/panes.h"

#include <math.h>

#include "orca/model/state_blob.h"
#include "sim/flow/demands.h"
#include "sim/flow/due_times.h"
#include "sim/flow/queues.h"
#include "sim/flow/region.h"
#include "sim/flow/windows.h"

/* In tuples, and as a share of the window's. */
#define MIN_TRIGGER 0.01
#define TRIGGER_SHARE 1e-6

/* Fewer late tuples than this are rounding, as are due times this close. */
#define MIN_LATE_TUPLES 0.1
#define ROUNDING_S 1e-6

/* Longer than rounding, so that a window closes after whatever else is due at its time. */
#define MIN_GAP_S 1e-5

typedef struct {
    int64_t index;
    int64_t first_window; /* the next to which it adds */
    double tuples;
    double min_keys; /* that it had when other keys began to come */
} Pane;

static double period_s(const FlowWindow *window)
{
    return ns_to_seconds(window->period_ns);
}

static int64_t pane_at(const FlowWindow *window, double due_s)
{
    return (int64_t)floor(due_s / period_s(window));
}

static int64_t first_open(const FlowWindow *window, double due_s)
{
    return pane_at(window, due_s - window->lateness_s + ROUNDING_S);
}

/* A window closes only with the next tuple that its replica gets. */
static double gap_s(const FlowVertex *vertex)
{
    const FlowWindow *window = &vertex->window;

    double tuples = MAX(vertex->unit->members, 1) - (window->even ? 1 : 0);

    if (window->behind_windows || window->tuples_per_due_s == 0)
        return 0;
    return CLAMP(tuples / window->tuples_per_due_s, MIN_GAP_S, period_s(window) / 4);
}

static void add_to_pane(FlowWindow *window, int64_t index, double tuples)
{
    Pane added = {index, index, tuples, 0};

    for (guint i = window->panes->len; i-- > 0;) {
        Pane *pane = &g_array_index(window->panes, Pane, i);

        if (pane->index == index && pane->first_window == index) {
            pane->tuples += tuples;
            return;
        }
    }
    g_array_append_val(window->panes, added);
}

/* Tuples that were due evenly between two times. */
static void add_tuples(FlowWindow *window, double from_s, double to_s, double tuples)
{
    double start_s = MIN(from_s, to_s);
    double end_s = MAX(from_s, to_s);

    if (tuples > 0 && end_s - start_s < ROUNDING_S) {
        add_to_pane(window, pane_at(window, start_s), tuples);
        return;
    }
    for (int64_t i = pane_at(window, start_s); tuples > 0 && i <= pane_at(window, end_s); i++) {
        double within_s = MIN(end_s, (double)(i + 1) * period_s(window)) -
                          MAX(start_s, (double)i * period_s(window));

        if (within_s > 0)
            add_to_pane(window, i, tuples * within_s / (end_s - start_s));
    }
}

void flow_panes_integrate(FlowVertex *vertex, FlowSpan span)
{
    FlowWindow *window = &vertex->window;
    const FlowDue *due = window->input;
    double tuples = vertex->rate * span.length_s;

    window->unsent -= MIN(window->unsent, tuples * window->gain);
    if (tuples == 0 || window->is_flushing)
        return;
    if (!window->is_ticking)
        window->ticking_since_s = span.from_s;
    window->is_ticking = TRUE;

    double old_share =
        flow_age_old_share(&(FlowAge){-due[1].oldest_s, -due[1].mean_s, -due[1].newest_s});
    add_tuples(window, due[0].oldest_s, due[1].oldest_s, tuples * old_share);
    add_tuples(window, due[0].newest_s, due[1].newest_s, tuples * (1 - old_share));
    if (due[1].newest_s > due[0].newest_s + ROUNDING_S)
        window->tuples_per_due_s = tuples / (due[1].newest_s - due[0].newest_s);
    window->newest_s = MAX(window->newest_s, due[1].newest_s);
    window->active_s = span.from_s + span.length_s;
}

/* Without input, there is nothing for results to go out with. */
static void add_trigger(FlowVertex *vertex)
{
    FOR_EACH (FlowStage, stage, vertex->job->region->stages) {
        FOR_EACH_VALUE (FlowPart, part, stage->parts) {
            if (part->vertex != vertex || part->visits == 0 || stage->workers->len == 0)
                continue;

            double tuples = vertex->window.trigger / part->visits;
            FOR_EACH_VALUE (FlowWorker, worker, stage->workers)
                *worker->level += tuples * worker->share;
            if (stage->replica == ORCA_NO_INDEX)
                flow_stage_add_up(stage);
            stage->entered += tuples;
            vertex->job->engine->stats->books.created += tuples;
            return;
        }
    }
}

/* Takes the panes of the oldest window, if that is to close. Returns their tuples, or -1. */
static double take_window(FlowWindow *window, int64_t *index)
{
    int64_t span = MAX(1, llround((double)window->length_ns / (double)window->period_ns));
    double tuples = 0;

    window->min_keys = 0;
    *index = window->first_open;
    FOR_EACH_VALUE (Pane, pane, window->panes)
        *index = MIN(*index, pane->first_window);
    if (*index == window->first_open)
        return -1;
    for (guint i = window->panes->len; i-- > 0;) {
        Pane *pane = &g_array_index(window->panes, Pane, i);

        if (pane->first_window != *index)
            continue;
        tuples += pane->tuples;
        window->min_keys = MAX(window->min_keys, pane->min_keys);
        if (++pane->first_window == pane->index + span)
            g_array_remove_index(window->panes, i);
    }
    return tuples;
}

/* The tuple that closes a replica's window counts as passed on, in place of the first result. */
static void count_closing_tuples(const FlowVertex *vertex)
{
    FlowBooks *books = &vertex->job->engine->stats->books;
    double replicas = vertex->unit->members;
    double tuples = replicas > 1 ? -replicas * expm1(-vertex->window.unsent / replicas)
                                 : MIN(1, vertex->window.unsent);

    books->created -= tuples;
    books->filtered -= tuples;
}

static void close_next(FlowVertex *vertex)
{
    FlowWindow *window = &vertex->window;
    int64_t index = 0;

    window->unsent = window->gain = 0;
    while (window->unsent == 0) {
        double tuples = take_window(window, &index);

        if (tuples < 0) {
            window->is_ticking &= !window->is_flushing || window->panes->len > 0;
            window->is_closing = window->is_flushing = FALSE;
            return;
        }
        if (tuples < MIN_LATE_TUPLES && index < window->next_window)
            continue;
        window->per_s = tuples / ns_to_seconds(window->length_ns);
        window->unsent = flow_query_results(vertex) * window->per_s * period_s(window);
        window->results += window->unsent;
        window->late_results += index < window->next_window ? window->unsent : 0;
        window->next_window = MAX(window->next_window, index + 1);
        window->trigger = MAX(MIN_TRIGGER, TRIGGER_SHARE * tuples);
    }
    window->gain = window->unsent / window->trigger;
    window->results_due_s = (double)(index + 1) * period_s(window) - 2 * ROUNDING_S;
    if (window->first_open == INT64_MAX)
        window->results_due_s = MIN(window->results_due_s, window->newest_s);
    if (window->is_flushing)
        add_trigger(vertex);
    else
        count_closing_tuples(vertex);
}

/* The first tick after a whole `idle_s` without input; INFINITY if there is none. */
static double idle_at_s(const FlowVertex *vertex)
{
    const FlowWindow *window = &vertex->window;

    if (window->idle_s == 0 || window->panes->len == 0 || vertex->rate > 0)
        return INFINITY;
    for (uint32_t replica = 0; replica < vertex->unit->parallelism; replica++) {
        const FlowPe *pe = flow_slot(vertex->unit, replica)->pe;

        if (pe != NULL ? pe->paused : flow_is_member(vertex->unit, replica))
            return INFINITY;
    }
    if (vertex->unit->members == 0)
        return INFINITY;

    double quiet_s = MAX(0, window->active_s - window->ticking_since_s);
    return window->ticking_since_s + (ceil(quiet_s / window->idle_s) + 1) * window->idle_s;
}

gboolean flow_panes_close(FlowVertex *vertex, double now_s)
{
    FlowWindow *window = &vertex->window;
    double gain = window->gain;

    if (window->unsent > window->gain * window->trigger * 1e-6)
        return FALSE;
    if (gain > 0)
        window->active_s = now_s;
    if (vertex->rate > 0 && !window->is_flushing)
        window->newest_s = MAX(window->newest_s, window->input[FLOW_SPAN_START].newest_s);
    if (!window->is_closing && now_s + ROUNDING_S >= idle_at_s(vertex)) {
        window->first_open = first_open(window, window->newest_s + now_s - window->active_s);
        window->ticking_since_s = now_s;
        window->is_closing = window->is_flushing = TRUE;
    } else if (!window->is_closing &&
               first_open(window, window->newest_s - gap_s(vertex)) > window->first_left_open) {
        window->first_open = window->first_left_open =
            first_open(window, window->newest_s - gap_s(vertex));
        window->is_closing = TRUE;
    }
    if (window->is_closing)
        close_next(vertex);
    return gain > 0 || window->gain > 0;
}

gboolean flow_panes_finish(FlowVertex *vertex)
{
    FlowWindow *window = &vertex->window;

    if (window->panes == NULL || (window->panes->len == 0 && !window->is_closing))
        return TRUE;
    if (!window->is_flushing) {
        window->first_open = INT64_MAX;
        window->is_closing = window->is_flushing = TRUE;
        if (window->unsent > 0)
            add_trigger(vertex);
        flow_region_invalidate(vertex->job->region);
    }
    return FALSE;
}

/* Behind a queue, due times pass at a pace that is known only from the tuples before. */
double flow_panes_next_change_s(const FlowVertex *vertex, double now_s)
{
    const FlowWindow *window = &vertex->window;

    if (window->is_closing)
        return vertex->rate > 0 ? window->unsent / window->gain / vertex->rate : INFINITY;
    if (vertex->rate == 0)
        return MAX(0, idle_at_s(vertex) - now_s);

    double newest_s = window->input[FLOW_SPAN_START].newest_s;
    double left_s = (double)(window->first_left_open + 1) * period_s(window) + window->lateness_s +
                    gap_s(vertex) - newest_s;
    if (newest_s >= now_s - ROUNDING_S)
        return MAX(left_s, ROUNDING_S);
    return MAX(left_s * window->tuples_per_due_s, 1) / vertex->rate;
}

double flow_panes_keys(FlowVertex *vertex)
{
    FlowWindow *window = &vertex->window;
    double keys = 0;

    if (window->panes == NULL)
        return (ns_to_seconds(window->length_ns) / period_s(window) - 0.5 +
                window->lateness_s / period_s(window)) *
               flow_window_keys_in_pane(vertex, window->per_s * period_s(window));
    FOR_EACH_VALUE (Pane, pane, window->panes)
        keys += flow_window_keys_in_pane(vertex, pane->tuples);
    return keys;
}

void flow_panes_keep_keys(FlowVertex *vertex)
{
    if (vertex->window.panes == NULL || vertex->window.behind_windows)
        return;
    FOR_EACH_VALUE (Pane, pane, vertex->window.panes)
        pane->min_keys = MAX(pane->min_keys, flow_window_keys_in_pane(vertex, pane->tuples));
}

void flow_panes_lose(FlowVertex *vertex, double share)
{
    FlowWindow *window = &vertex->window;
    FlowBooks *books = &vertex->job->engine->stats->books;

    vertex->job->lost_windows |=
        window->panes->len > 0 && vertex->job->graph->recovery.kind != ORCA_RECOVERY_RESUME;
    books->created += window->unsent * share;
    books->lost += window->unsent * share;
    window->unsent *= 1 - share;
    FOR_EACH_VALUE (Pane, pane, window->panes) {
        pane->tuples *= 1 - share;
        pane->min_keys *= 1 - share;
    }
    if (share < 1)
        return;
    g_array_set_size(window->panes, 0);
    window->is_closing = window->is_flushing = window->is_ticking = FALSE;
    window->gain = window->newest_s = 0;
    window->next_window = window->first_left_open = 0;
}

void flow_panes_open(FlowWindow *window)
{
    window->panes = g_array_new(FALSE, FALSE, sizeof(Pane));
}

/* All replicas' panes go with the first key group. */
void flow_panes_save(const FlowVertex *vertex, uint32_t tag, GByteArray *blob)
{
    const GArray *panes = vertex->window.panes;
    OrcaChunk chunk = {ORCA_CHUNK_OWNED, 0, MAX(1, vertex->spec->key_groups),
                       .size = panes->len * (uint32_t)sizeof(Pane), .tag = tag};

    if (panes->len > 0)
        memcpy(orca_blob_add(blob, &chunk), panes->data, chunk.size);
}

void flow_panes_restore(FlowVertex *vertex, uint32_t tag, GBytes *blob)
{
    size_t at = 0;

    vertex->window.ticking_since_s = ns_to_seconds(vertex->job->engine->now_ns);
    vertex->window.active_s = vertex->window.ticking_since_s + MIN_GAP_S;
    for (const OrcaChunk *chunk; blob != NULL && (chunk = orca_blob_next(blob, &at)) != NULL;) {
        if (chunk->tag == tag && chunk->rule == ORCA_CHUNK_OWNED)
            g_array_append_vals(vertex->window.panes, chunk + 1, chunk->size / sizeof(Pane));
    }
    vertex->window.is_ticking = vertex->window.panes->len > 0;
}
