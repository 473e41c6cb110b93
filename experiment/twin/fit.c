/* Fits a scenario to what was observed of a job, and names what could not be measured. */
#include "base/each.h"
#include "experiment/twin/nodes.h"
#include "experiment/twin/twin.h"

#define SAME_WITHIN 0.02 /* two counts that only differ by what is in flight */
#define MIN_HOT_SHARE 0.02

/* Replicas whose costs and keys are random hold each other up, and lose a few percent of what they
 * could take in step. Between these, a cost is taken to be exponential. More scatter than that is
 * the clock's, or a drift. */
#define MIN_RANDOM_VARIATION 0.5
#define MAX_RANDOM_VARIATION 3
#define RANDOM_KEYS "uniform(1000000)"

#define MAX_QUEUE 1e9
#define MAX_TASK_MANAGERS 4096
#define TASK_MANAGER_IDLE "30s" /* Flink's resourcemanager.taskmanager-timeout */

/* Sums over an operator's spans. */
typedef struct {
    double in;
    double out;
    double out_in; /* the tuples in the spans whose output is known */
    double bytes_out;
    double busy_s;
    double busy_in; /* the tuples in the spans whose busy time is known */
    double in_per_s;
    double out_per_s;
    double cost_s; /* NaN until it is measured or filled in */
} Sums;

typedef struct {
    Observed *observed;
    const OrcaGraph *graph;
    Sums *sums;
    OrcaNode *application;
} Fit;

static Sums sum_up(const GArray *spans)
{
    Sums sums = {.cost_s = NAN};
    double seconds = 0;
    double out_seconds = 0;

    FOR_EACH_VALUE (const Span, span, spans) {
        sums.in += span->in;
        sums.out += fmax(0, span->out);
        sums.out_in += isnan(span->out) ? 0 : span->in;
        out_seconds += isnan(span->out) ? 0 : (span->to_s - span->from_s) / span->parallelism;
        sums.bytes_out += fmax(0, span->bytes_out);
        sums.busy_s += isnan(span->busy_s) ? 0 : span->busy_s;
        sums.busy_in += isnan(span->busy_s) ? 0 : span->in;
        seconds += (span->to_s - span->from_s) / span->parallelism;
    }
    sums.in_per_s = sums.in / seconds;
    sums.out_per_s = sums.out / out_seconds;
    if (sums.busy_in > 0 && sums.busy_s > 0)
        sums.cost_s = sums.busy_s / sums.busy_in;
    return sums;
}

/* The standard deviation of a record's cost, over its mean: n records scatter by the root of n. The
 * clock's own errors add to it. NaN if no busy time is known. */
static double cost_variation(const GArray *spans, double cost_s)
{
    double squares = 0;
    double records = 0;

    FOR_EACH_VALUE (const Span, span, spans) {
        double residual_s = span->busy_s - span->in * cost_s;

        squares += isnan(residual_s) ? 0 : residual_s * residual_s;
        records += isnan(residual_s) ? 0 : span->in;
    }
    return sqrt(squares / records) / cost_s;
}

/* A replica cannot have spent more on a tuple than the time for which it was not blocked. */
static double highest_cost_s(const GArray *spans)
{
    double bound_s = INFINITY;

    FOR_EACH_VALUE (const Span, span, spans) {
        double length_s = span->to_s - span->from_s;

        if (span->in > 0 && !span_is_held_back(span))
            bound_s = fmin(bound_s, (length_s - fmax(0, span->blocked_s)) / span->in);
    }
    FOR_EACH_VALUE (const Span, span, spans) {
        if (span->in > 0)
            bound_s = fmin(bound_s, (span->to_s - span->from_s) / span->in);
    }
    return bound_s;
}

static void fill_in_costs(const Fit *fit)
{
    double highest_s = 0;

    for (uint32_t i = 0; i < fit->graph->vertex_count; i++) {
        const char *name = fit->graph->vertices[i].name;
        Sums *sums = &fit->sums[i];

        if (fit->observed->finished[i]) {
            *sums = (Sums){0};
        } else if (isnan(sums->cost_s) && sums->in > 0) {
            /* Flink counts whole milliseconds, so no busy time at all means less than one. */
            gboolean too_short = sums->busy_in > 0;

            sums->cost_s =
                too_short ? 1e-3 / sums->busy_in : highest_cost_s(observed_spans(fit->observed, i));
            observed_note(fit->observed,
                          "the cost of '%s' could not be measured, as %s; it is set to the most "
                          "that it can have been",
                          name, too_short ? "it was never seen busy" : "it reports no busy time");
        }
        highest_s = fmax(highest_s, sums->cost_s);
    }
    for (uint32_t i = 0; i < fit->graph->vertex_count; i++) {
        if (!isnan(fit->sums[i].cost_s))
            continue;
        fit->sums[i].cost_s = highest_s;
        observed_note(
            fit->observed,
            "the cost and selectivity of '%s' could not be measured, as no record was "
            "seen to reach it; it is given the highest cost in the job, and passes all on",
            fit->graph->vertices[i].name);
    }
}

static double or_one(double ratio)
{
    return isfinite(ratio) && fabs(ratio - 1) > SAME_WITHIN / 4 ? ratio : 1;
}

static double selectivity_of(const Fit *fit, uint32_t vertex)
{
    return or_one(fit->sums[vertex].out / fit->sums[vertex].out_in);
}

/* Of its sender's output. A sender with several readers may give each a part, by side outputs; it
 * is what the reader took in, less what its other senders gave it. */
static double share_of(const Fit *fit, const OrcaEdge *edge)
{
    const OrcaGraph *graph = fit->graph;
    double taken_per_s = fit->sums[edge->to].in_per_s;
    double sent_per_s = 0;

    if (graph->vertices[edge->from].edge_count == 1)
        return 1;

    /* One task's own counters are exact, unlike those of two, which are read at different times. */
    double readers = graph->vertices[edge->from].edge_count;
    if (or_one(selectivity_of(fit, edge->from) / readers) == 1)
        return 1 / readers;
    FOR_EACH_IN (const OrcaEdge, other, graph->edges, graph->edge_count) {
        if (other->to == edge->to && graph->vertices[other->from].edge_count == 1)
            taken_per_s -= fit->sums[other->from].out_per_s;
        else if (other->to == edge->to)
            sent_per_s += fit->sums[other->from].out_per_s;
    }

    double share = fmax(0, taken_per_s) / sent_per_s;
    return isfinite(share) && !isnan(taken_per_s) && fabs(share - 1) > SAME_WITHIN ? share : 1;
}

/* The share of one hot key that would load the busiest replica as it was loaded, at the highest
 * parallelism seen. NaN with one replica, which shows no skew. */
static double hot_share_of(const GArray *spans, uint32_t groups, double *imbalance)
{
    uint32_t parallelism = 0;
    double total = 0;
    double hot = 0;

    FOR_EACH_VALUE (const Span, span, spans)
        parallelism = MAX(parallelism, span->parallelism);
    if (parallelism < 2)
        return NAN;

    /* By rates, since replicas need not have been seen for equally long. */
    g_autofree double *tuples = g_new0(double, parallelism);
    g_autofree double *seconds = g_new0(double, parallelism);
    g_autofree double *even = g_new0(double, parallelism);
    FOR_EACH_VALUE (const Span, span, spans) {
        if (span->parallelism == parallelism && span->replica < parallelism) {
            tuples[span->replica] += span->in;
            seconds[span->replica] += span->to_s - span->from_s;
        }
    }
    for (uint32_t group = 0; group < groups; group++)
        even[orca_owner(group, groups, parallelism)] += 1.0 / groups;
    for (uint32_t i = 0; i < parallelism; i++)
        total += tuples[i] / seconds[i];
    for (uint32_t i = 0; i < parallelism; i++) {
        double share = tuples[i] / seconds[i] / total;
        double noise = 3 * share / sqrt(tuples[i]);

        if (share - even[i] > noise)
            *imbalance = fmax(*imbalance, share / even[i]);
        if (share - even[i] > noise && share > ORDINARY_IMBALANCE * even[i])
            hot = fmax(hot, (share - even[i]) / (1 - even[i]));
    }
    return total > 0 ? hot : NAN;
}

/* Keys belong to a source, so it takes the worst skew that its tuples meet. */
static double *find_skew(const Fit *fit)
{
    const OrcaGraph *graph = fit->graph;
    double *hot = g_new0(double, graph->vertex_count);

    for (uint32_t i = graph->vertex_count; i-- > 0;) {
        const OrcaVertex *vertex = &graph->vertices[i];
        double imbalance = 1;

        if (vertex->keyed && !fit->observed->finished[i])
            hot[i] = hot_share_of(observed_spans(fit->observed, i), vertex->key_groups, &imbalance);
        if (hot[i] == 0 && imbalance > NOTED_IMBALANCE)
            observed_note(
                fit->observed,
                "a replica of '%s' got %.0f%% more than its share, which is too little to "
                "show a hot key, so its keys are even",
                vertex->name, 100 * (imbalance - 1));
        if (isnan(hot[i]))
            observed_note(fit->observed,
                          "the skew of the keys of '%s' could not be measured, as it was not seen "
                          "with records on several replicas",
                          vertex->name);
        for (uint32_t k = 0; k < vertex->edge_count; k++)
            hot[i] = fmax(hot[i], hot[graph->edges[vertex->first_edge + k].to]);
    }
    return hot;
}

static char *name_of(const Fit *fit, uint32_t vertex)
{
    return name_in_twin(fit->graph->vertices[vertex].name);
}

/* An operator that costs nothing, fused to its input. */
static OrcaNode *add_fused(const Fit *fit, const char *name, const char *kind, const char *input)
{
    OrcaNode *node = add_node(fit->application, "operator", name);

    orca_node_set(node, "kind", kind);
    orca_node_set(node, "input", input);
    orca_node_set(node, "pe", input);
    orca_node_set(node, "cost", "0");
    return node;
}

/* A source passes on all that it reads, every reader gets every tuple, and only readers have
 * queues. Where that is not so, an operator that is fused to the sender passes on the right share,
 * and holds what waits there. Returns what waits at each reader; 0 if that is not known. */
static double add_input(const Fit *fit, const OrcaEdge *edge, GString *inputs)
{
    g_autofree char *from = name_of(fit, edge->from);
    g_autofree char *to = name_of(fit, edge->to);
    gboolean from_source = fit->graph->vertices[edge->from].feed != NULL;
    double ratio = share_of(fit, edge);
    ratio = from_source ? or_one(ratio * selectivity_of(fit, edge->from)) : ratio;
    Buffers buffers = twin_buffers(fit->observed, edge);
    gboolean is_direct = ratio == 1 && buffers.sender == 0;
    g_autofree char *name = is_direct ? g_strdup(from) : g_strjoin("_to_", from, to, NULL);

    if (!is_direct && orca_node_child(fit->application, "operator", name) == NULL) {
        OrcaNode *node = add_fused(fit, name, "Work", from);

        if (ratio != 1)
            set_number(node, "selectivity", ratio, "");
        if (buffers.sender > 0) {
            orca_node_set(node, "threaded", "true");
            set_text(node, "queue", "%.0f", fmin(ceil(buffers.sender / ratio), MAX_QUEUE));
        }
    }
    g_string_append_printf(inputs, "%s%s", inputs->len > 0 ? "; " : "", name);
    return buffers.reader;
}

static gboolean has_keyed_vertex(const OrcaGraph *graph)
{
    gboolean found = FALSE;

    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count)
        found |= vertex->keyed;
    return found;
}

static void describe_source(const Fit *fit, OrcaNode *node, uint32_t index, double hot)
{
    const Sums *sums = &fit->sums[index];
    uint32_t partitions = fit->observed->partitions[index];
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    orca_node_set(node, "trace", orca_node_get(node, "name"));
    orca_node_set(node, "arrivals", "even");
    if (partitions > 0) {
        set_text(node, "partitions", "%u", partitions);
        set_text(node, "parallelism", "%u",
                 MIN(partitions, observed_first_parallelism(fit->observed, index)));
    } else {
        observed_note(fit->observed,
                      "the partitions of '%s' are not known, so only max-parallelism bounds it",
                      fit->graph->vertices[index].name);
    }
    if (sums->bytes_out > 0 && sums->out > 0)
        set_number(node, "size", fmax(1, round(sums->bytes_out / sums->out)), "B");
    if (hot >= MIN_HOT_SHARE)
        set_text(node, "keys", HOT_KEYS, g_ascii_formatd(digits, sizeof digits, "%.4f", hot));
    else if (has_keyed_vertex(fit->graph))
        orca_node_set(node, "keys", RANDOM_KEYS);
}

static void add_operator(const Fit *fit, uint32_t index, double hot)
{
    const OrcaGraph *graph = fit->graph;
    const OrcaVertex *vertex = &graph->vertices[index];
    const OrcaUnit *unit = &graph->units[vertex->unit];
    const Sums *sums = &fit->sums[index];
    uint32_t parallelism = observed_first_parallelism(fit->observed, index);
    g_autofree char *name = name_of(fit, index);
    g_autoptr(GString) inputs = g_string_new(NULL);
    double variation = cost_variation(observed_spans(fit->observed, index), sums->cost_s);
    double queue = 0;

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i].to == index && !fit->observed->finished[graph->edges[i].from])
            queue += add_input(fit, &graph->edges[i], inputs);
    }

    OrcaNode *node = add_node(fit->application, "operator", name);
    orca_node_set(node, "kind",
                  vertex->feed != NULL     ? "Source"
                  : vertex->edge_count > 0 ? "Work"
                                           : "Sink");
    orca_node_set(node, "input", inputs->len > 0 ? inputs->str : NULL);
    set_seconds(node, "cost", sums->cost_s);
    if (sums->busy_s > 0 && variation > MIN_RANDOM_VARIATION && variation < MAX_RANDOM_VARIATION)
        set_text(node, "cost", "exponential(%s)", orca_node_get(node, "cost"));
    if (vertex->edge_count > 0 && sums->in > 0 && sums->out_in == 0)
        observed_note(fit->observed,
                      "the selectivity of '%s' could not be measured, as its numRecordsOut is "
                      "missing; it passes all on",
                      vertex->name);
    if (vertex->feed == NULL && vertex->edge_count > 0 && selectivity_of(fit, index) != 1)
        set_number(node, "selectivity", selectivity_of(fit, index), "");
    set_text(node, "parallelism", "%u", parallelism);
    if (unit->min_parallelism > 1)
        set_text(node, "min-parallelism", "%u", MIN(parallelism, unit->min_parallelism));
    set_text(node, "max-parallelism", "%u", MAX(parallelism, unit->max_parallelism));
    if (vertex->keyed)
        set_text(node, "key-groups", "%u", MAX(parallelism, vertex->key_groups));
    if (queue >= 1)
        set_text(node, "queue", "%.0f", fmin(queue, MAX_QUEUE));
    if (vertex->feed != NULL)
        describe_source(fit, node, index, hot);
}

/* A job that is one chain has its sink inside its source. */
static void add_chained_sink(const Fit *fit, uint32_t source)
{
    g_autofree char *from = name_of(fit, source);
    g_autofree char *name = g_strconcat(from, "_to_sink", NULL);

    add_fused(fit, name, "Sink", from);
}

/* Busy time holds the waits for a core already, so a TaskManager has all the cores it can use. */
static void add_task_managers(Observed *observed, OrcaNode *scenario)
{
    TaskManager known = observed->task_manager;
    double widest = 1;

    if (isnan(known.slots) && isnan(known.boot_s) && isnan(known.price)) {
        observed_note(observed, "its TaskManagers are not known, so there is always room, for "
                                "nothing; state them with --slots, --boot and --price");
        return;
    }
    if (isnan(known.slots))
        observed_note(observed, "a TaskManager's slots are not known, so it has one, as in Flink "
                                "by default; state them with --slots");
    if (isnan(known.boot_s))
        observed_note(observed, "the time to get a new TaskManager is not known, so it takes none; "
                                "state it with --boot");
    FOR_EACH_IN (const OrcaUnit, unit, observed->graph->units, observed->graph->unit_count)
        widest = fmax(widest, unit->max_parallelism);

    OrcaNode *hosts = add_node(scenario, "hosts", "taskmanager");
    double slots = fmax(known.slots, 1);
    set_text(hosts, "count", "%.0f", fmin(ceil(widest / slots), MAX_TASK_MANAGERS));
    orca_node_set(hosts, "cores", "1024");
    set_text(hosts, "slots", "%.0f", slots);
    orca_node_set(hosts, "boot", "0s");
    if (known.boot_s > 0)
        set_seconds(hosts, "boot", known.boot_s);
    orca_node_set(hosts, "idle", TASK_MANAGER_IDLE);
    if (!isnan(known.price))
        set_number(hosts, "price", known.price, "/h");
}

static void add_platform(const Observed *observed, OrcaNode *scenario)
{
    OrcaNode *platform = add_node(scenario, "platform", NULL);

    set_text(scenario, "warmup", "%.0fs", observed->lead_s);
    orca_node_set(platform, "pause", "job");
    orca_node_set(platform, "restart", "job");
    orca_node_set(platform, "metric-push", "1s");
    set_seconds(platform, "rescale", observed->restart_s);
    set_seconds(platform, "pe-start", observed->restart_s);
}

/* What the plan said of recovery, and what its reader left out. */
static void copy_from_plan(Observed *observed, OrcaNode *application)
{
    static const char *const copied[] = {"recovery", "checkpoint", "rescale-from"};
    const OrcaNode *watched =
        orca_node_child(observed->scenario->root, "application", observed->graph->application);

    for (size_t i = 0; i < G_N_ELEMENTS(copied); i++)
        orca_node_set(application, copied[i], orca_node_get(watched, copied[i]));
    FOR_EACH_CHILD (note, watched, "note") {
        if (note->text != NULL)
            observed_note(observed, "%s", note->text);
    }
    if (orca_node_get(application, "recovery") == NULL)
        observed_note(observed, "no checkpoints are known, so a crash loses tuples; if the job has "
                                "them, add recovery=\"resume\" and their interval");
}

OrcaNode *twin_fit(Observed *observed, char *const *files)
{
    const OrcaGraph *graph = observed->graph;
    g_autofree Sums *sums = g_new(Sums, graph->vertex_count);
    OrcaNode *scenario = orca_node_new("scenario", "", 1);

    add_task_managers(observed, scenario);
    add_platform(observed, scenario);
    for (uint32_t i = 0; i < graph->vertex_count; i++)
        sums[i] = sum_up(observed_spans(observed, i));

    Fit fit = {observed, graph, sums, NULL};
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        g_autofree char *name = name_of(&fit, i);
        OrcaNode *trace = files[i] != NULL ? add_node(scenario, "trace", name) : NULL;

        if (trace != NULL) {
            orca_node_set(trace, "file", files[i]);
            orca_node_set(trace, "values", "rate");
        }
    }

    fit.application = add_node(scenario, "application", graph->application);
    copy_from_plan(observed, fit.application);
    fill_in_costs(&fit);

    g_autofree double *hot = find_skew(&fit);
    for (uint32_t i = 0; i < graph->vertex_count; i++) {
        if (observed->finished[i])
            continue;
        add_operator(&fit, i, hot[i]);
        if (graph->vertices[i].feed != NULL && graph->vertices[i].edge_count == 0)
            add_chained_sink(&fit, i);
    }
    for (guint i = 0; i < observed->gaps->len; i++)
        add_node(fit.application, "note", NULL)->text = g_strdup(observed->gaps->pdata[i]);
    return scenario;
}
