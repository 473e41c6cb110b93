/* Fits a scenario to a consumer's history. docs/kubernetes.md has each rule. */
#include "experiment/twin/consumer.h"

#include "base/each.h"
#include "base/error.h"
#include "base/order.h"
#include "experiment/twin/nodes.h"
#include "traces/timestamp.h"

/* A partition that is this far behind has work throughout a step, whatever the commit interval. */
#define BEHIND_S 15
#define MIN_BEHIND_STEPS 3
#define MIN_RATE_SPAN_S 120 /* over which commits' timing changes a rate by little */

#define DEFAULT_START_S 30
#define DEFAULT_REBALANCE_S 5
#define DEFAULT_COMMIT_S 5 /* auto.commit.interval.ms */
#define MAX_CPU_EXCESS 1.1

typedef struct {
    const ConsumerHistory *history;
    OrcaNode *application;

    /* Of each step, per second. */
    double *arrived;
    double *consumed;
    guint steps;
} Fit;

static G_GNUC_PRINTF(2, 3) void note(const Fit *fit, const char *format, ...)
{
    add_node(fit->application, "note", NULL)->text = FORMATTED(format);
}

static double at(const Fit *fit, Series series, guint step)
{
    return fit->history->series[series][step];
}

/* Frees the values. NaN if there are fewer than `least`. */
static double median_of(GArray *values, guint least)
{
    g_array_sort(values, compare_doubles);

    double median = values->len >= least ? g_array_index(values, double, values->len / 2) : NAN;
    g_array_unref(values);
    return median;
}

/* When the sample that a step has was scraped, in steps from the start. */
static double scraped_at(const Fit *fit, guint step)
{
    double scraped_s = at(fit, SERIES_SCRAPED, step);

    return isnan(scraped_s) ? step : (scraped_s - fit->history->from_s) / fit->history->step_s;
}

/* Shares what happened between two scrapes among the steps that they span. */
static void spread(Fit *fit, guint before, guint after, double *covered)
{
    double from = scraped_at(fit, before);
    double to = scraped_at(fit, after);
    double consumed = at(fit, SERIES_COMMITTED, after) - at(fit, SERIES_COMMITTED, before);
    double arrived = fmax(0, consumed + at(fit, SERIES_LAG, after) - at(fit, SERIES_LAG, before));

    /* Someone has moved the offsets back, or a partition has brought its own. */
    if (consumed < 0 || at(fit, SERIES_PARTITIONS, after) > at(fit, SERIES_PARTITIONS, before))
        return;
    for (guint i = (guint)fmax(from, 0); i < fit->steps && i < to; i++) {
        double part = fmin(to, i + 1) - fmax(from, i);

        covered[i] += part;
        fit->arrived[i] += arrived * part / (to - from) / fit->history->step_s;
        fit->consumed[i] += consumed * part / (to - from) / fit->history->step_s;
    }
}

/* The growth of offsets across a gap is known, so only its shape is lost. */
static void find_rates(Fit *fit)
{
    g_autofree double *covered = g_new0(double, fit->steps);
    double partitions = 0;
    guint before = G_MAXUINT;
    guint unseen = 0;

    for (guint i = 0; i <= fit->steps; i++) {
        partitions = fmax(partitions, at(fit, SERIES_PARTITIONS, i));
        if (isnan(at(fit, SERIES_LAG, i) + at(fit, SERIES_COMMITTED, i)) ||
            at(fit, SERIES_PARTITIONS, i) < partitions) {
            unseen++;
        } else if (before == G_MAXUINT || scraped_at(fit, i) > scraped_at(fit, before)) {
            if (before != G_MAXUINT)
                spread(fit, before, i, covered);
            before = i;
        }
    }
    for (guint i = 0; i < fit->steps; i++) {
        fit->consumed[i] = covered[i] > 0 ? fit->consumed[i] / covered[i] : NAN;
        fit->arrived[i] = covered[i] > 0 ? fit->arrived[i] / covered[i]
                          : i > 0        ? fit->arrived[i - 1]
                                         : 0;
    }
    if (unseen > fit->steps / 100)
        note(fit,
             "for %.0f%% of the time the group or some of its partitions had no samples, and the "
             "load is the mean over each gap",
             100.0 * unseen / (fit->steps + 1));
}

/* The pods that had a partition at both ends of a step; NaN if that changed. */
static double working_pods(const Fit *fit, guint step)
{
    Series series = isnan(at(fit, SERIES_READY, step)) ? SERIES_REPLICAS : SERIES_READY;
    double pods = at(fit, series, step);

    if (pods == 0 || pods != at(fit, series, step + 1))
        return NAN;
    return fit->history->partitions > 0 ? fmin(pods, fit->history->partitions) : pods;
}

static gboolean is_behind(const Fit *fit, guint step, guint end)
{
    double least = at(fit, SERIES_LEAST_LAG, end) * fit->history->partitions;

    return (isnan(least) ? at(fit, SERIES_LAG, end) : least) > BEHIND_S * fit->consumed[step];
}

static double highest_rate(const Fit *fit)
{
    guint span = MIN((guint)ceil(MIN_RATE_SPAN_S / fit->history->step_s), fit->steps);
    double highest = NAN;

    for (guint i = 0; i + span <= fit->steps; i++) {
        double sum = 0;

        for (guint k = i; k < i + span; k++)
            sum += fit->consumed[k] / working_pods(fit, k);
        highest = fmax(highest, sum / span);
    }
    return highest;
}

static double fit_message_s(const Fit *fit)
{
    GArray *rates = g_array_new(FALSE, FALSE, sizeof(double));

    for (guint i = 0; i < fit->steps; i++) {
        double rate = fit->consumed[i] / working_pods(fit, i);

        if (rate > 0 && is_behind(fit, i, i) && is_behind(fit, i, i + 1))
            g_array_append_val(rates, rate);
    }

    double capacity = median_of(rates, MIN_BEHIND_STEPS);
    if (!isnan(capacity))
        return 1 / capacity;
    capacity = highest_rate(fit);
    note(
        fit,
        "the consumer was never behind on all partitions for long, so its capacity is not known. "
        "A pod takes %.4g messages a second, the most that one was seen to, and may take far more; "
        "state the time for one with --cost",
        capacity);
    return 1 / capacity;
}

static double fit_cpu_s(const Fit *fit)
{
    double cores = 0;
    double messages = 0;

    for (guint i = 0; i < fit->steps; i++) {
        if (!isnan(at(fit, SERIES_CPU, i + 1) + fit->consumed[i])) {
            cores += at(fit, SERIES_CPU, i + 1);
            messages += fit->consumed[i];
        }
    }
    return messages > 0 ? cores / messages : NAN;
}

static void fit_costs(const Fit *fit, OrcaNode *op, double message_s, const Manifest *manifest)
{
    GArray *requests = g_array_new(FALSE, FALSE, sizeof(double));
    double cpu_s = fit_cpu_s(fit);

    for (guint i = 0; i <= fit->steps; i++) {
        if (at(fit, SERIES_REQUEST, i) > 0)
            g_array_append_vals(requests, &(double){at(fit, SERIES_REQUEST, i)}, 1);
    }

    double request = median_of(requests, 1);
    if (!isnan(request) && manifest->cpu_request == 0)
        set_text(op, "request", "%.0fm", ceil(request * 1000 - 1e-6));
    set_seconds(op, "cost", fmin(cpu_s, message_s));
    if (cpu_s < message_s)
        set_seconds(op, "wait", message_s - cpu_s);
    if (isnan(cpu_s))
        note(fit, "the pods' CPU was not seen, so all of a message's time counts as computing");
    else if (cpu_s > message_s * MAX_CPU_EXCESS)
        note(fit,
             "the pods used %.1f times the CPU that the twin's do, which have one thread and use "
             "none "
             "while idle; do not judge a policy that goes by CPU",
             cpu_s / message_s);
}

/* The pods that were asked for but not ready, over time, for each that was added. Samples far apart
 * miss some waits and overstate others, which evens out. */
static double fit_start_s(const Fit *fit)
{
    double waited_s = 0;
    double added = 0;

    for (guint i = 1; i <= fit->steps; i++) {
        if (isnan(at(fit, SERIES_READY, i)))
            continue;
        waited_s +=
            fmax(0, at(fit, SERIES_REPLICAS, i) - at(fit, SERIES_READY, i)) * fit->history->step_s;
        added += fmax(0, at(fit, SERIES_REPLICAS, i) - at(fit, SERIES_REPLICAS, i - 1));
    }
    if (waited_s > 0 && added > 0)
        return round(waited_s / added);
    note(fit, "no pod was seen to start, so that takes %d s; correct pe-start", DEFAULT_START_S);
    return DEFAULT_START_S;
}

/* While it keeps up, the lag is on average what arrives in half of a commit interval. */
static double fit_commit_s(const Fit *fit)
{
    GArray *intervals = g_array_new(FALSE, FALSE, sizeof(double));

    for (guint i = 0; i < fit->steps; i++) {
        double lag_s = at(fit, SERIES_LAG, i + 1) / fit->arrived[i];

        if (lag_s < BEHIND_S && !isnan(working_pods(fit, i)))
            g_array_append_vals(intervals, &(double){2 * lag_s}, 1);
    }

    double commit_s = median_of(intervals, MIN_BEHIND_STEPS);
    return isnan(commit_s) ? DEFAULT_COMMIT_S : fmax(0.1, round(commit_s * 10) / 10);
}

static void fit_partitions(const Fit *fit, OrcaNode *op, double replicas)
{
    const ConsumerHistory *history = fit->history;
    double imbalance = history->hottest * history->partitions;
    double most = replicas;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    for (guint i = 0; i <= fit->steps; i++)
        most = fmax(most, at(fit, SERIES_REPLICAS, i));
    if (history->partitions == 0)
        note(fit,
             "the partitions are not known, so there are %.0f, as many as there ever were pods; "
             "correct that",
             most);
    else if (most > history->partitions)
        note(fit,
             "there were up to %.0f pods for %u partitions; the twin does not count the idle ones",
             most, history->partitions);
    most = history->partitions > 0 ? history->partitions : most;
    set_number(op, "partitions", most, "");
    set_number(op, "parallelism", fmin(replicas, most), "");
    if (imbalance > ORDINARY_IMBALANCE) {
        orca_node_set(op, "partition-by", "key");
        set_text(op, "keys", HOT_KEYS,
                 g_ascii_formatd(digits, sizeof digits, "%.4f", (imbalance - 1) / (most - 1)));
    } else if (imbalance > NOTED_IMBALANCE) {
        note(fit,
             "one partition got %.0f%% more than its share, which is too little to show a hot key, "
             "so all are even",
             100 * (imbalance - 1));
    }
}

/* The twin's pods start during `lead` steps. In the last of them comes the backlog that there was.
 */
static char *format_load(const Fit *fit, guint lead, double capacity)
{
    const ConsumerHistory *history = fit->history;
    GString *text = g_string_new("time,per_second\n");
    double backlog = at(fit, SERIES_LAG, 0);
    double last_rate = backlog > BEHIND_S * fit->arrived[0] ? capacity + backlog / history->step_s
                                                            : fit->arrived[0];

    for (guint i = 0; i < lead + fit->steps; i++) {
        double time_s = history->from_s + ((double)i - lead) * history->step_s;
        g_autofree char *date = timestamp_format(llround(time_s * 1000) * NS_PER_MS);

        g_string_append_printf(text, "%s,%.6g\n", date,
                               i >= lead       ? fit->arrived[i - lead]
                               : i + 1 == lead ? last_rate
                                               : 0);
    }
    return g_string_free(text, FALSE);
}

/* Each host stands for one pod, so that `cost` is in money. */
static void add_priced_pods(OrcaNode *scenario, const OrcaNode *op, double price)
{
    OrcaNode *pods = add_node(scenario, "hosts", "pod");

    orca_node_set(pods, "count", orca_node_get(op, "partitions"));
    orca_node_set(pods, "cores", "256");
    orca_node_set(pods, "slots", "1");
    orca_node_set(pods, "boot", "0s");
    set_number(pods, "price", price, "/h");
}

static OrcaNode *fit_scenario(Fit *fit, const Manifest *manifest, ConsumerFacts stated,
                              const char *load_file, char **load, GError **error)
{
    const ConsumerHistory *history = fit->history;
    g_autoptr(OrcaNode) scenario = orca_node_new("scenario", "", 1);
    OrcaNode *platform = add_node(scenario, "platform", NULL);
    OrcaNode *trace = add_node(scenario, "trace", "load");

    fit->application = add_node(scenario, "application", history->name);

    OrcaNode *op = add_node(fit->application, "operator", history->name);
    OrcaNode *sink = add_node(fit->application, "operator", "Done");
    find_rates(fit);

    double message_s = isnan(stated.message_s) ? fit_message_s(fit) : stated.message_s;
    if (!(message_s > 0 && isfinite(message_s))) {
        spyhop_bad_input(
            error, "twin: the consumer was not seen to handle a message; choose another time, or "
                   "state the time for one with --cost");
        return NULL;
    }

    double start_s = fit_start_s(fit);
    double replicas = fmax(1, at(fit, SERIES_REPLICAS, 0));
    double rebalance_s = isnan(stated.rebalance_s) ? DEFAULT_REBALANCE_S : stated.rebalance_s;
    guint lead = (guint)ceil((start_s + rebalance_s) / history->step_s) + 1;
    if (isnan(stated.rebalance_s))
        note(fit,
             "history does not show rebalances, so each stops all consumers for %d s; state that "
             "with "
             "--restart, and write pause=\"moved\" if they are cooperative",
             DEFAULT_REBALANCE_S);

    set_seconds(scenario, "warmup", lead * history->step_s);
    orca_node_set(platform, "pause", "group");
    set_seconds(platform, "rescale", rebalance_s);
    set_seconds(platform, "pe-start", start_s);
    orca_node_set(trace, "file", load_file);
    orca_node_set(trace, "values", "rate");
    orca_node_set(op, "kind", "Source");
    orca_node_set(op, "trace", "load");
    fit_partitions(fit, op, replicas);
    set_seconds(op, "commit", fit_commit_s(fit));
    fit_costs(fit, op, message_s, manifest);
    orca_node_set(sink, "kind", "Sink");
    orca_node_set(sink, "input", history->name);
    orca_node_set(sink, "pe", history->name);
    if (!isnan(stated.price))
        add_priced_pods(scenario, op, stated.price);
    add_node(scenario, "orchestrator", NULL);
    *load = format_load(fit, lead,
                        (history->partitions > 0 ? fmin(replicas, history->partitions) : replicas) /
                            message_s);
    return g_steal_pointer(&scenario);
}

OrcaNode *consumer_fit(const ConsumerHistory *history, const Manifest *manifest,
                       ConsumerFacts stated, const char *load_file, char **load, GError **error)
{
    g_autofree double *arrived = g_new0(double, history->count);
    g_autofree double *consumed = g_new0(double, history->count);
    Fit fit = {history, NULL, arrived, consumed, history->count - 1};

    return fit_scenario(&fit, manifest, stated, load_file, load, error);
}
