/* Aggregate gives statistics per key over tumbling or sliding windows of tuple time.
 *
 * A window closes when a tuple that is `lateness` past its end arrives, so a backlog delays results
 * and does not change them. Only when input has stopped does the clock move tuple time on. */
#include <math.h>
#include <stdlib.h>

#include "kinds.h"
#include "own_fields.h"
#include "panes.h"

#define MAX_PANES 10000

/* In the order of the kind's `fields`. */
enum {
    START,
    END,
    COUNT,
    SUM,
    MIN,
    MAX,
    MEAN,
    DEVIATION,
    LATE,
    LABEL
};

typedef struct {
    /* What each tuple needs comes first. */
    Pane *current; /* or NULL */
    int64_t current_from_ns;
    int64_t newest_ns;      /* the latest due time seen */
    int64_t next_close_ns;  /* the due time that closes the next window */
    uint64_t key_mask;      /* zero puts all tuples in one group */
    bool active;            /* there was input or output since the last tick */
    bool ticking;           /* the timer that looks for silence is set */
    const OrcaField *value; /* or NULL */
    const OrcaField *label; /* or NULL */

    Panes panes;
    int64_t slide_ns;
    int64_t lateness_ns;
    int64_t idle_ns;
    int64_t quiet_since_ns;
    int64_t quiet_from_ns; /* `newest_ns` at that time */
    int64_t next_window;   /* all before it have had their result */
    double *results;
    double *late_tuples;
    double results_per_tuple; /* in the flow engine */
} Aggregate;

/* Saved per key and pane. The label follows, with its NUL. */
typedef struct {
    int64_t index;
    int64_t first_window;
    int64_t newest_ns;
    Stats stats;
} SavedRow;

static void fail_for_memory(OrcaOperator *op)
{
    orca_fail(op, "its windows do not fit in memory; use fewer keys or more replicas");
}

static const OrcaField *optional_field(OrcaOperator *op, const char *setting, OrcaFieldType type)
{
    const char *name = orca_operator_param(op, setting)->text;

    return name[0] != '\0' ? orca_field(op, ORCA_INPUT, 0, name, type) : NULL;
}

static void open_aggregate(OrcaOperator *op)
{
    Aggregate *self = op->state;
    int64_t window_ns = orca_operator_param(op, "window")->ns;
    const OrcaValue *slide = orca_operator_param(op, "slide");

    check_own_fields(op, &aggregate_kind);
    self->slide_ns = slide->text[0] != '\0' ? slide->ns : window_ns;
    if (window_ns <= 0 || self->slide_ns <= 0 || window_ns % self->slide_ns != 0 ||
        window_ns / self->slide_ns > MAX_PANES) {
        orca_fail(op, "the window is not a whole number of slides; make it from 1 to %d of them",
                  MAX_PANES);
        return;
    }
    self->panes.span = window_ns / self->slide_ns;
    self->lateness_ns = orca_operator_param(op, "lateness")->ns;
    self->idle_ns = orca_operator_param(op, "idle")->ns;
    self->key_mask = strcmp(orca_operator_param(op, "by")->text, "key") == 0 ? UINT64_MAX : 0;
    self->value = optional_field(op, "field", ORCA_FIELD_REAL);
    self->label = optional_field(op, "label", ORCA_FIELD_TEXT);
    self->results = orca_metric(op, "results", ORCA_COUNTER);
    self->late_tuples = orca_metric(op, "late_tuples", ORCA_COUNTER);
    if (self->key_mask == 0 && orca_operator_info(op)->parallelism > 1)
        orca_fail(op, "by=\"all\" cannot be shared among replicas; set max-parallelism=\"1\"");
}

static void emit_row(OrcaOperator *op, int64_t window, const StatsRow *row)
{
    const Aggregate *self = op->state;
    const Stats *stats = &row->stats;
    const OrcaField *out = orca_fields(op, ORCA_OUTPUT, 0);
    OrcaTuple *result = orca_draft(op, 0, NULL);
    int64_t end_ns = (window + 1) * self->slide_ns;
    int64_t start_ns = end_ns - self->panes.span * self->slide_ns;
    double values = (double)stats->values;

    /* A window that the end of input cut short must not be due in the future. */
    result->due_ns = end_ns - 1 < self->newest_ns ? end_ns - 1 : self->newest_ns;
    result->key = stats->key;
    result->serial = (uint64_t)window;
    orca_set_real(result, &out[START], (double)start_ns / ORCA_SECOND);
    orca_set_real(result, &out[END], (double)end_ns / ORCA_SECOND);
    orca_set_int(result, &out[COUNT], (int64_t)stats->count);
    orca_set_real(result, &out[SUM], values > 0 ? stats->sum : NAN);
    orca_set_real(result, &out[MIN], values > 0 ? stats->min : NAN);
    orca_set_real(result, &out[MAX], values > 0 ? stats->max : NAN);
    orca_set_real(result, &out[MEAN], values > 0 ? stats->sum / values : NAN);
    orca_set_real(result, &out[DEVIATION], values > 0 ? sqrt(stats->squares / values) : NAN);
    orca_set_int(result, &out[LATE], window < self->next_window);
    if (row->label != NULL)
        orca_set_text(op, result, &out[LABEL], row->label);
    orca_emit(op, 0, result);
}

/* Gives the results of all windows before `limit`. */
static void close_windows(OrcaOperator *op, int64_t limit)
{
    Aggregate *self = op->state;
    int64_t window;

    self->current = NULL;
    while ((window = panes_first_window(&self->panes)) < limit) {
        StatsTable totals = {0};

        if (!panes_take(&self->panes, window, &totals)) {
            stats_clear(&totals);
            fail_for_memory(op);
            return;
        }
        stats_sort(&totals);
        for (uint32_t i = 0; i < totals.count; i++)
            emit_row(op, window, &totals.rows[i]);
        *self->results += totals.count;
        self->active = true;
        self->next_window = window < self->next_window ? self->next_window : window + 1;
        stats_clear(&totals);
    }
}

static int64_t pane_of(const Aggregate *self, int64_t time_ns)
{
    return time_ns / self->slide_ns - (time_ns % self->slide_ns < 0);
}

static void close_due_windows(OrcaOperator *op)
{
    Aggregate *self = op->state;
    int64_t first_open = pane_of(self, self->newest_ns - self->lateness_ns);

    close_windows(op, first_open);
    self->next_close_ns = (first_open + 1) * self->slide_ns + self->lateness_ns;
}

static void keep_ticking(OrcaOperator *op)
{
    Aggregate *self = op->state;

    self->ticking = self->idle_ns > 0 && self->panes.newest != NULL;
    if (self->ticking)
        orca_set_timer(op, 0, orca_operator_now(op) + self->idle_ns);
}

/* The pane of a tuple that does not fall in the current one. */
static Pane *enter_pane(OrcaOperator *op, int64_t due_ns)
{
    Aggregate *self = op->state;
    int64_t index = pane_of(self, due_ns);
    Pane *pane = panes_get(&self->panes, index, index);

    if (index < self->next_window) {
        *self->late_tuples += 1;
    } else {
        self->current = pane;
        self->current_from_ns = index * self->slide_ns;
    }
    if (!self->ticking)
        keep_ticking(op);
    return pane;
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Aggregate *self = op->state;
    uint64_t key = tuple->key & self->key_mask;
    Pane *pane = self->current;

    (void)port;
    if (pane == NULL ||
        (uint64_t)(tuple->due_ns - self->current_from_ns) >= (uint64_t)self->slide_ns)
        pane = enter_pane(op, tuple->due_ns);

    StatsRow *row = pane != NULL ? stats_find(&pane->table, key) : NULL;

    if (row == NULL && pane != NULL) {
        row = stats_insert(&pane->table, key,
                           self->label != NULL ? orca_get_text(tuple, self->label) : NULL);
    }
    if (row == NULL) {
        fail_for_memory(op);
        return;
    }
    row->stats.count++;
    if (self->value != NULL)
        stats_add_value(&row->stats, orca_get_real(tuple, self->value));
    self->active = true;
    self->newest_ns = tuple->due_ns > self->newest_ns ? tuple->due_ns : self->newest_ns;
    if (tuple->due_ns >= self->next_close_ns)
        close_due_windows(op);
}

/* A tick that follows output proves nothing: the replica may have been blocked, with a full queue.
 * After a quiet one, tuple time moves on by as long as it was quiet, so it keeps its lag. */
static void tick(OrcaOperator *op, uint32_t timer)
{
    Aggregate *self = op->state;
    int64_t now_ns = orca_operator_now(op);
    int64_t seen_ns = self->newest_ns;

    (void)timer;
    if (self->active) {
        self->active = false;
        if (self->quiet_since_ns == 0 || self->quiet_from_ns != seen_ns) {
            self->quiet_since_ns = now_ns;
            self->quiet_from_ns = seen_ns;
        }
    } else {
        self->newest_ns += now_ns - self->quiet_since_ns;
        close_windows(op, pane_of(self, self->newest_ns - self->lateness_ns));
        self->newest_ns = seen_ns;
    }
    keep_ticking(op);
}

static void finish(OrcaOperator *op)
{
    close_windows(op, PANES_NO_WINDOW);
    orca_set_timer(op, 0, -1);
}

static void save_row(OrcaOperator *op, const Pane *pane, const StatsRow *row)
{
    const Aggregate *self = op->state;
    SavedRow saved = {pane->index, pane->first_window, self->newest_ns, row->stats};
    size_t label_size = row->label != NULL ? strlen(row->label) + 1 : 0;
    char *bytes = malloc(sizeof saved + label_size);

    if (bytes == NULL) {
        fail_for_memory(op);
        return;
    }
    memcpy(bytes, &saved, sizeof saved);
    if (label_size > 0)
        memcpy(bytes + sizeof saved, row->label, label_size);
    orca_save(op, row->stats.key, bytes, sizeof saved + label_size);
    free(bytes);
}

static void save(OrcaOperator *op)
{
    const Aggregate *self = op->state;

    for (const Pane *pane = self->panes.newest; pane != NULL; pane = pane->next)
        for (uint32_t i = 0; i < pane->table.count; i++)
            save_row(op, pane, &pane->table.rows[i]);
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Aggregate *self = op->state;
    SavedRow saved;

    if (key == NULL || size < sizeof saved)
        return;
    memcpy(&saved, data, sizeof saved);

    const char *label = size > sizeof saved ? (const char *)data + sizeof saved : NULL;
    Pane *pane = panes_get(&self->panes, saved.index, saved.first_window);

    if (pane == NULL || !stats_merge(&pane->table, &saved.stats, label)) {
        fail_for_memory(op);
        return;
    }

    /* Follow the replica that was furthest behind: its queued tuples may come here too. */
    if (!self->active || saved.newest_ns < self->newest_ns)
        self->newest_ns = saved.newest_ns;
    self->active = true;
    if (!self->ticking)
        keep_ticking(op);
}

static void close_aggregate(OrcaOperator *op)
{
    Aggregate *self = op->state;

    panes_clear(&self->panes);
}

/* Each slide gives one result for every key that its window has seen. */
static void model_flow(OrcaOperator *op, OrcaFlow *flow)
{
    Aggregate *self = op->state;
    double slide_s = (double)self->slide_ns / ORCA_SECOND;
    double tuples = flow->in_per_s * slide_s * (double)self->panes.span;
    double keys =
        self->key_mask != 0 ? flow->distinct_keys(op, tuples) : flow->any_input(op, tuples);

    *self->results += flow->taken * self->results_per_tuple;
    self->results_per_tuple = tuples > 0 ? keys / slide_s / flow->in_per_s : 0;
    flow->selectivity[0] = self->results_per_tuple;
    flow->delay_s = (double)self->lateness_ns / ORCA_SECOND;
    flow->aggregates = true;
    flow->period_ns = self->slide_ns;
    flow->idle_s = (double)self->idle_ns / ORCA_SECOND;
}

static const OrcaParam params[] = {
    {"window", ORCA_PARAM_DURATION, NULL, .help = "the length of a window"},
    {"slide", ORCA_PARAM_DURATION, "", .help = "from one window to the next; else they tumble"},
    {"field", ORCA_PARAM_TEXT, "", .help = "the number to describe; else tuples are only counted"},
    {"label", ORCA_PARAM_TEXT, "", .help = "a text field that names the key in results"},
    {"by", ORCA_PARAM_CHOICE, "key", "a result per key, or one for all", .choices = "key,all"},
    {"lateness", ORCA_PARAM_DURATION, "1s", .help = "how far out of order tuples may come"},
    {"idle", ORCA_PARAM_DURATION, "30s", .help = "the silence that moves time on; 0 for never"},
    {0},
};

const OrcaOperatorKind aggregate_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Aggregate",
    .summary = "Counts and describes each key over tumbling or sliding windows of tuple time",
    .params = params,
    .flags = ORCA_KEYED,
    .fields = "start:real,end:real,count:int,sum:real,min:real,max:real,mean:real,"
              "deviation:real,late:int,label:text",
    .state_size = sizeof(Aggregate),
    .open = open_aggregate,
    .process = process,
    .timer = tick,
    .finish = finish,
    .save = save,
    .restore = restore,
    .close = close_aggregate,
    .flow = model_flow,
    .flow_metrics = "results",
};
