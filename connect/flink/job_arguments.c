/* Describes an application to the Java job in job/, as a list of "name=value". */
#include "base/each.h"
#include "base/format.h"
#include "base/order.h"
#include "connect/flink/state.h"
#include "orca/model/expression_tree.h"
#include "traces/arrivals.h"

enum {
    QUANTILES = 1000,
    DRAWS_PER_QUANTILE = 50,
    MAX_BINS = 50000,
    MAX_KEY_GROUPS = 32768,
    MAX_ZIPF_KEYS = 1000000,
};

#define MIN_CHECKPOINT_NS (10 * NS_PER_MS) /* Flink's */
#define MIN_BIN_NS (100 * NS_PER_MS)

/* A source's arrivals, counted in bins from the job's submission. */
typedef struct {
    int64_t bin_ns;
    GArray *counts; /* of uint64_t */
} ArrivalBins;

static void add_number(GString *text, const char *lead, double number)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append_printf(text, "%s%s%s", text->len > 0 ? " " : "", lead,
                           g_ascii_dtostr(digits, sizeof digits, number));
}

static gboolean add_constant(GString *text, OrcaTerm term)
{
    add_number(text, "#", term.type == ORCA_TERM_REAL ? term.real : (double)term.integer);
    return term.type == ORCA_TERM_REAL || term.type == ORCA_TERM_INTEGER;
}

static const char *const tuple_names[] = {"key", "serial", NULL};

/* In postfix order, with only the binary operations that Condition.java has. */
static gboolean add_step(GString *text, const Step *step)
{
    static const char *const words[] = {
        [STEP_NOT] = "#0 eq",    [STEP_NEGATE] = "#-1 mul", [STEP_OR] = "or",
        [STEP_AND] = "and",      [STEP_EQUAL] = "eq",       [STEP_UNEQUAL] = "ne",
        [STEP_LESS] = "lt",      [STEP_AT_MOST] = "le",     [STEP_GREATER] = "gt",
        [STEP_AT_LEAST] = "ge",  [STEP_ADD] = "add",        [STEP_SUBTRACT] = "sub",
        [STEP_MULTIPLY] = "mul", [STEP_DIVIDE] = "div",     [STEP_REMAINDER] = "mod",
    };
    gboolean fits = TRUE;

    if (step->kind == STEP_CONSTANT)
        return add_constant(text, step->value);
    if (step->kind == STEP_NAME) {
        g_string_append_printf(text, "%s%s", text->len > 0 ? " " : "", tuple_names[step->index]);
        return TRUE;
    }
    if (step->kind == STEP_IN && step->right->kind == STEP_CONSTANT) {
        add_number(text, "#", 0);
        for (uint32_t i = 0; fits && i < step->right->value.count; i++) {
            fits = add_step(text, step->left) && add_constant(text, step->right->value.items[i]);
            g_string_append(text, " eq or");
        }
        return fits && step->right->value.type == ORCA_TERM_LIST;
    }

    fits = words[step->kind] != NULL && add_step(text, step->left) &&
           (step->right == NULL || add_step(text, step->right));
    if (fits)
        g_string_append_printf(text, " %s", words[step->kind]);
    return fits;
}

static gboolean find_name(const char *name, G_GNUC_UNUSED void *data, uint32_t *index,
                          OrcaTermType *type, GError **error)
{
    *index = g_str_equal(name, tuple_names[0]) ? 0 : 1;
    *type = ORCA_TERM_INTEGER;
    return g_strv_contains(tuple_names, name) || spyhop_bad_input(error, "no field '%s'", name);
}

/* NULL if it reads anything but numbers, `key` and `serial`. */
static char *postfix_of(const OrcaVertex *filter)
{
    const char *condition = orca_params_get(filter->params, "condition")->text;
    g_autoptr(OrcaExpression) expression =
        orca_expression_compile(condition, find_name, NULL, NULL);
    g_autoptr(GString) text = g_string_new(NULL);

    return expression != NULL && add_step(text, expression->root) ? g_strdup(text->str) : NULL;
}

static gboolean is_a(const OrcaVertex *vertex, const char *kind)
{
    return g_str_equal(vertex->kind->name, kind);
}

static const char *why_unsupported(const OrcaVertex *vertex)
{
    static const char *const kinds[] = {"Source",    "Work", "Filter", "Merge",
                                        "Aggregate", "Sink", NULL};
    const OrcaFeed *feed = vertex->feed;

    if (!g_strv_contains(kinds, vertex->kind->name))
        return "is no Source, Work, Filter, Merge, Aggregate or Sink";
    if (vertex->output_count > 1)
        return "has several outputs";
    if (vertex->service != ORCA_NO_INDEX)
        return "calls a service";
    if (vertex->key_field != NULL || vertex->cost_field != ORCA_NO_INDEX)
        return "takes its key or its cost from a field";
    if (vertex->keyed && vertex->key_groups > MAX_KEY_GROUPS)
        return "has over 32,768 key groups";
    if (feed != NULL && (feed->drops || feed->retention_ns < NEVER_NS))
        return "drops tuples or lets them expire";
    if (feed != NULL && (feed->by_key || feed->commit_ns >= 0))
        return "partitions its tuples by key or commits by the clock";
    if (feed != NULL && feed->keys.kind == KEYS_ZIPF && feed->keys.count > MAX_ZIPF_KEYS)
        return "has over a million Zipf keys";

    g_autofree char *condition = is_a(vertex, "Filter") ? postfix_of(vertex) : g_strdup("");
    return condition == NULL ? "has a condition on more than numbers, `key` and `serial`" : NULL;
}

gboolean flink_check_graph(const OrcaGraph *graph, GError **error)
{
    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        const char *why = why_unsupported(vertex);

        if (why != NULL)
            return orca_node_blame(&(OrcaNode){.file = vertex->file, .line = vertex->line}, NULL,
                                   error,
                                   "'%s' %s, which a scenario on Flink cannot do; change it, or "
                                   "give the application a `jar`",
                                   vertex->name, why);
    }
    return TRUE;
}

static G_GNUC_PRINTF(2, 3) void put(JsonArray *arguments, const char *format, ...)
{
    g_autofree char *line = FORMATTED(format);

    json_array_add_string_element(arguments, line);
}

static void put_integer(JsonArray *arguments, const char *name, int64_t value)
{
    put(arguments, "%s=%" G_GINT64_FORMAT, name, value);
}

static void put_number(JsonArray *arguments, const char *name, double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    put(arguments, "%s=%s", name, g_ascii_dtostr(digits, sizeof digits, value));
}

/* As equally likely values that have its mean, so that Java needs no distributions of its own. */
static void put_distribution(JsonArray *arguments, const char *name,
                             const Distribution *distribution, DrawStream stream)
{
    guint count = distribution->kind == DISTRIBUTION_CONSTANT ? 1 : QUANTILES * DRAWS_PER_QUANTILE;
    guint share = MIN(count, DRAWS_PER_QUANTILE);
    double mean_ns = distribution_mean_ns(distribution);
    Sampler sampler = sampler_of(distribution);
    g_autofree double *draws = g_new(double, count);
    g_autoptr(GString) text = g_string_new(NULL);
    double total = 0;

    for (guint i = 0; mean_ns > 0 && i < count; i++)
        total += draws[i] = (double)sampler_draw_ns(&sampler, &stream);
    if (total == 0)
        return;

    qsort(draws, count, sizeof *draws, compare_doubles);
    for (guint i = 0; i < count; i += share) {
        double sum = 0;

        for (guint k = i; k < i + share; k++)
            sum += draws[k];
        add_number(text, "", round(sum / share * mean_ns * count / total));
    }
    put(arguments, "%s=%s", name, text->str);
}

static void arrival_bins_free(void *bins)
{
    g_array_unref(((ArrivalBins *)bins)->counts);
    g_free(bins);
}

/* The very arrivals that the other worlds draw. Bins double in length as the run goes on. */
static ArrivalBins *count_arrivals(const RunPlan *plan, const Job *job, const OrcaVertex *source)
{
    const OrcaFeed *feed = source->feed;
    g_autofree char *name = g_strdup_printf("%s/%s", job->core->name, source->name);
    ArrivalPlan arrival = {
        .trace = feed->trace != NULL ? g_hash_table_lookup(plan->traces, feed->trace) : NULL,
        .rate_per_s = feed->rate_per_s,
        .even = feed->even,
        .has_count = feed->counted,
        .count = feed->count,
        .seed = plan->setup->seed,
        .name = name,
    };
    int64_t end_ns = plan->setup->duration_ns - job->core->submitted_ns;
    ArrivalBins *bins = g_new(ArrivalBins, 1);
    GArray *counts = g_array_new(FALSE, TRUE, sizeof(uint64_t));

    *bins = (ArrivalBins){MIN_BIN_NS, counts};
    for (uint32_t partition = 0; partition < feed->partitions; partition++) {
        Arrivals cursor;

        arrivals_init(&cursor, &arrival, partition, feed->partitions);
        for (; cursor.due_ns < end_ns; arrivals_advance(&cursor)) {
            for (; cursor.due_ns / bins->bin_ns >= MAX_BINS; bins->bin_ns *= 2) {
                for (guint i = 1; i < counts->len; i++) {
                    g_array_index(counts, uint64_t, i / 2) += g_array_index(counts, uint64_t, i);
                    g_array_index(counts, uint64_t, i) = 0;
                }
            }

            guint bin = (guint)(cursor.due_ns / bins->bin_ns);
            if (bin >= counts->len)
                g_array_set_size(counts, bin + 1);
            g_array_index(counts, uint64_t, bin)++;
        }
    }
    return bins;
}

static double count_until(const ArrivalBins *bins, int64_t elapsed_ns)
{
    double total = 0;

    for (guint i = 0; i < bins->counts->len && i * bins->bin_ns < elapsed_ns; i++) {
        double share = (double)(elapsed_ns - i * bins->bin_ns) / (double)bins->bin_ns;

        total += floor((double)g_array_index(bins->counts, uint64_t, i) * fmin(1, share));
    }
    return total;
}

double flink_count_offered(const Flink *flink, const Job *job, int64_t now_ns)
{
    gboolean whole = job->finished || now_ns >= flink->attachment->scenario->setup->duration_ns;
    double total = 0;

    for (guint i = 0; i < job->arrivals->len; i++)
        total += count_until(job->arrivals->pdata[i],
                             whole ? NEVER_NS : now_ns - job->core->submitted_ns);
    return total;
}

static void put_source(JsonArray *arguments, const RunPlan *plan, Job *job,
                       const OrcaVertex *source)
{
    static const char *const key_kinds[] = {[KEYS_SERIAL] = "serial",
                                            [KEYS_UNIFORM] = "uniform",
                                            [KEYS_ZIPF] = "zipf",
                                            [KEYS_HOT] = "hot"};
    const OrcaFeed *feed = source->feed;
    ArrivalBins *bins = count_arrivals(plan, job, source);
    g_autoptr(GString) counts = g_string_new(NULL);

    g_ptr_array_add(job->arrivals, bins);
    for (guint i = 0; i < bins->counts->len; i++)
        add_number(counts, "", (double)g_array_index(bins->counts, uint64_t, i));
    put(arguments, "counts=%s", counts->str);
    put_integer(arguments, "bin", bins->bin_ns);
    if (feed->counted && count_until(bins, NEVER_NS) == (double)feed->count)
        put(arguments, "ends=");
    put_integer(arguments, "partitions", feed->partitions);
    put_integer(arguments, "bytes", feed->tuple_bytes);
    put(arguments, "keys=%s", key_kinds[feed->keys.kind]);
    put_integer(arguments, "key-count", (int64_t)MIN(feed->keys.count, G_MAXINT64));
    put_number(arguments, "key-skew", feed->keys.skew);
}

static void put_crashes(JsonArray *arguments, const Flink *flink, const Job *job,
                        const OrcaVertex *vertex)
{
    const GArray *faults = flink->attachment->scenario->setup->faults;

    FOR_EACH_VALUE (const OrcaFaultSpec, fault, faults) {
        if (fault->kind == ORCA_FAULT_CRASH && g_str_equal(fault->operator_name, vertex->name) &&
            (fault->job == NULL || g_str_equal(fault->job, job->core->name)))
            put(arguments, "crashes%u=%" G_GINT64_FORMAT,
                fault->replica != ORCA_NO_INDEX ? fault->replica : 0, fault->at_ns);
    }
}

static void put_windows(JsonArray *arguments, const OrcaParams *params)
{
    const OrcaValue *window = orca_params_get(params, "window");
    const OrcaValue *slide = orca_params_get(params, "slide");

    put_integer(arguments, "window", MAX(window->ns, NS_PER_MS));
    put_integer(arguments, "slide", MAX(slide->given ? slide->ns : window->ns, NS_PER_MS));
    put_integer(arguments, "lateness", orca_params_get(params, "lateness")->ns);
    if (g_str_equal(orca_params_get(params, "by")->text, "all"))
        put(arguments, "one-key=");
}

static void put_operator(JsonArray *arguments, const Flink *flink, Job *job, uint32_t index)
{
    const OrcaGraph *graph = job->graph;
    const OrcaVertex *vertex = &graph->vertices[index];
    const OrcaUnit *unit = &graph->units[vertex->unit];
    gboolean keyed = vertex->keyed || is_a(vertex, "Aggregate");
    uint32_t groups =
        MIN(vertex->keyed ? vertex->key_groups : unit->max_parallelism, MAX_KEY_GROUPS);
    DrawStream stream =
        draw_stream(flink->attachment->scenario->setup->seed, vertex->name, "flink");
    g_autoptr(GString) inputs = g_string_new(NULL);
    g_autofree char *condition = is_a(vertex, "Filter") ? postfix_of(vertex) : g_strdup("");

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i].to == index)
            add_number(inputs, "", graph->edges[i].from);
    }
    put(arguments, "operator=%s", vertex->name);
    put(arguments, "kind=%s", vertex->kind->name);
    put(arguments, "inputs=%s", inputs->str);
    put_integer(arguments, "seed", (int64_t)(draw_uniform(&stream) * 0x1p53));
    put_integer(arguments, "parallelism", unit->parallelism);
    put_integer(arguments, "max-parallelism", groups);
    if (keyed)
        put_integer(arguments, "stride", keys_stride(groups));
    put_distribution(arguments, "cost", &vertex->cost, draw_fork(stream, 0));
    put_distribution(arguments, "wait", &vertex->wait, draw_fork(stream, 1));
    put_number(arguments, "contention", vertex->contention);
    put_number(arguments, "selectivity", is_a(vertex, "Work") ? vertex->selectivity : 1);
    put(arguments, "condition=%s", condition);
    put_crashes(arguments, flink, job, vertex);
    if (vertex->feed != NULL)
        put_source(arguments, flink->attachment->loop.plan, job, vertex);
    if (is_a(vertex, "Aggregate"))
        put_windows(arguments, vertex->params);
}

/* Flink can only restart or rescale from a checkpoint, so every job has them. */
static int64_t checkpoint_ns(const OrcaRecovery *recovery)
{
    gboolean stated = recovery->kind == ORCA_RECOVERY_RESUME && recovery->interval_ns < NEVER_NS;

    return stated ? MAX(recovery->interval_ns, MIN_CHECKPOINT_NS) : NS_PER_S;
}

JsonArray *flink_job_arguments(const Flink *flink, Job *job)
{
    const OrcaSetup *setup = flink->attachment->scenario->setup;
    JsonArray *arguments = json_array_new();

    job->arrivals = g_ptr_array_new_with_free_func(arrival_bins_free);
    put(arguments, "job=%s", job->core->name);
    put_integer(arguments, "origin", flink->attachment->unix_origin_ns);
    put_integer(arguments, "submitted", job->core->submitted_ns);
    put_integer(arguments, "checkpoint", checkpoint_ns(&job->graph->recovery));
    put_integer(arguments, "warmup", setup->warmup_ns);
    put_integer(arguments, "end", setup->duration_ns);
    put_integer(arguments, "push", site_of(flink)->platform.push_ns);
    for (uint32_t i = 0; i < job->graph->vertex_count; i++)
        put_operator(arguments, flink, job, i);
    return arguments;
}
