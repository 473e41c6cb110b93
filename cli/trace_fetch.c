/* Saves a range of Prometheus's samples as a trace file. */
#include "cli/trace_fetch.h"

#include "base/each.h"
#include "base/quantity.h"
#include "cli/output.h"
#include "cli/prometheus.h"
#include "traces/timestamp.h"

#define DEFAULT_OUTPUT "trace.csv"
#define DEFAULT_STEP_NS (15 * NS_PER_S)

/* A rate, perhaps summed, and nothing else. */
#define RATE_PATTERN                                                                               \
    "^\\s*(sum\\s*((by|without)\\s*\\([^)]*\\)\\s*)?\\(\\s*)?i?rate\\s*\\(.*\\][\\s)]*"            \
    "((by|without)\\s*\\([^)]*\\))?\\s*$"

static char *query;
static char *output;

const GOptionEntry trace_fetch_options[] = {
    TEXT_OPTION("query", &query, "With Prometheus's URL: what to fetch, at each --step (15s)",
                "PROMQL"),
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Save it here, as JSON if the name ends so (" DEFAULT_OUTPUT ")", "FILE"},
    PROMETHEUS_OPTIONS,
    {0},
};

/* The last value of that name, for g_free(); or NULL. */
static char *take(GPtrArray *pairs, const char *name)
{
    char *value = NULL;

    for (guint i = 0; i < pairs->len;) {
        if (!g_str_equal(pairs->pdata[i], name)) {
            i += 2;
            continue;
        }
        g_free(value);
        value = g_ptr_array_steal_index(pairs, i + 1);
        g_ptr_array_remove_index(pairs, i);
    }
    return value;
}

static void add(GPtrArray *pairs, const char *name, const char *value)
{
    g_ptr_array_add(pairs, g_strdup(name));
    g_ptr_array_add(pairs, g_strdup(value));
}

static gboolean take_range(GPtrArray *pairs, PrometheusRange *range, GError **error)
{
    g_autofree char *from = take(pairs, "from");
    g_autofree char *to = take(pairs, "to");
    g_autofree char *step = take(pairs, "step");
    g_autofree char *zone = take(pairs, "timezone");

    range->step_ns = DEFAULT_STEP_NS;
    if (!command_parse_range((RangeSettings){from, to, step, zone}, range, error))
        return FALSE;

    /* A row stands for the step that begins with it. */
    range->to_ns--;
    return TRUE;
}

/* Prometheus says nothing of what is past its retention. */
static void warn_of_missing_ends(const GPtrArray *histories, PrometheusRange range)
{
    int64_t first_ns = range.to_ns;
    int64_t last_ns = range.from_ns;

    FOR_EACH (const PrometheusHistory, history, histories) {
        FOR_EACH_VALUE (const PrometheusSample, sample, history->samples) {
            first_ns = MIN(first_ns, (int64_t)sample->time_s * NS_PER_S);
            last_ns = MAX(last_ns, (int64_t)sample->time_s * NS_PER_S);
        }
    }

    g_autofree char *first = timestamp_format(first_ns);
    g_autofree char *last = timestamp_format(last_ns);
    int64_t slack_ns = 2 * range.step_ns + NS_PER_S;
    if (first_ns > range.from_ns + slack_ns || last_ns < range.to_ns - slack_ns)
        g_printerr("Warning: Prometheus has samples only from %s to %s.\n", first, last);
}

static gboolean fetch(const char *url, const char *path, GPtrArray *pairs, GError **error)
{
    PrometheusRange range = {0};
    gboolean is_rate = g_regex_match_simple(RATE_PATTERN, query, G_REGEX_DOTALL, 0) &&
                       !g_regex_match_simple("\\].*\\]", query, G_REGEX_DOTALL, 0);

    if (!take_range(pairs, &range, error) || !output_check(path, OUTPUT_NEW, NULL, error))
        return FALSE;

    HttpClient *http = command_connect_prometheus(url, error);
    g_autoptr(GPtrArray) histories =
        http != NULL ? prometheus_fetch(http, query, range, error) : NULL;
    g_clear_pointer(&http, http_free);
    if (histories == NULL)
        return FALSE;
    if (histories->len == 0)
        return spyhop_bad_input(error,
                                "--query: it gives no series in that range; check its names, "
                                "and how long Prometheus keeps samples");
    warn_of_missing_ends(histories, range);
    if (is_rate && !g_ptr_array_find_with_equal_func(pairs, "values", g_str_equal, NULL))
        add(pairs, "values", "rate");

    g_autofree char *text =
        g_str_has_suffix(path, ".json")
            ? prometheus_format_json(histories)
            : prometheus_format_csv(histories, is_rate ? "per_second" : "value");
    if (!output_save(path, OUTPUT_NEW, NULL, text, error))
        return FALSE;
    g_printerr("Saved %u series in %s.\n", histories->len, path);
    return TRUE;
}

const char *trace_fetch(const char *source, GPtrArray *pairs, GError **error)
{
    gboolean is_url = g_str_has_prefix(source, "http://") || g_str_has_prefix(source, "https://");
    const char *path = output != NULL ? output : DEFAULT_OUTPUT;

    if (!is_url && !query && !output && !prometheus_access.token_file &&
        !prometheus_access.ca_file && !prometheus_access.cert_file)
        return source;
    if (!is_url)
        spyhop_bad_input(error,
                         "--query, --output and credentials are for Prometheus; give its URL, "
                         "like http://localhost:9090");
    else if (query == NULL)
        spyhop_bad_input(error,
                         "--query: it is missing; give one like 'sum(rate(orders_total[1m]))'");
    else if (fetch(source, path, pairs, error))
        return path;
    return NULL;
}
