/* The autoscaler's options, and Flink's way of writing durations. */
#include "scenarios/manifest/flink_options.h"

#include <orca/policy.h>

#include "base/quantity.h"

enum {
    NEWEST_RELEASE = 15
};

static const FlinkOption options[] = {
    {"enabled", FLINK_OPTION_PLAIN, 0, NULL},
    {"scaling.enabled", FLINK_OPTION_PLAIN, 0, NULL},
    {"utilization.target", FLINK_OPTION_PLAIN, 11, "target.utilization"},
    {"target.utilization.boundary", FLINK_OPTION_PLAIN, 0, NULL},
    {"utilization.max", FLINK_OPTION_PLAIN, 11, NULL},
    {"utilization.min", FLINK_OPTION_PLAIN, 11, NULL},
    {"metrics.window", FLINK_OPTION_DURATION, 0, NULL},
    {"metrics.busy-time.aggregator", FLINK_OPTION_PLAIN, 0, NULL},
    {"stabilization.interval", FLINK_OPTION_DURATION, 0, NULL},
    {"catch-up.duration", FLINK_OPTION_DURATION, 0, NULL},
    {"restart.time", FLINK_OPTION_DURATION, 0, NULL},
    {"restart.time-tracking.enabled", FLINK_OPTION_PLAIN, 0, NULL},
    {"restart.time-tracking.limit", FLINK_OPTION_DURATION, 0, NULL},
    {"backlog-processing.lag-threshold", FLINK_OPTION_DURATION, 0, NULL},
    {"scale-down.interval", FLINK_OPTION_DURATION, 0, "scale-up.grace-period"},
    {"scale-down.max-factor", FLINK_OPTION_PLAIN, 0, NULL},
    {"scale-up.max-factor", FLINK_OPTION_PLAIN, 0, NULL},
    {"vertex.min-parallelism", FLINK_OPTION_PLAIN, 0, NULL},
    {"vertex.max-parallelism", FLINK_OPTION_PLAIN, 0, NULL},
    {"vertex.exclude.ids", FLINK_OPTION_LIST, 0, NULL},
    {"excluded.periods", FLINK_OPTION_LIST, 0, NULL},
    {"scaling.key-group.partitions.adjust.mode", FLINK_OPTION_PLAIN, 11, NULL},
    {"scaling.effectiveness.detection.enabled", FLINK_OPTION_PLAIN, 0, NULL},
    {"scaling.effectiveness.threshold", FLINK_OPTION_PLAIN, 0, NULL},
    {"observed-true-processing-rate.lag-threshold", FLINK_OPTION_DURATION, 0, NULL},
    {"observed-true-processing-rate.switch-threshold", FLINK_OPTION_PLAIN, 0, NULL},
    {"observed-true-processing-rate.min-observations", FLINK_OPTION_PLAIN, 0, NULL},
    {"observed-scalability.enabled", FLINK_OPTION_PLAIN, 12, NULL},
    {"observed-scalability.min-observations", FLINK_OPTION_PLAIN, 12, NULL},
    {"observed-scalability.coefficient-min", FLINK_OPTION_PLAIN, 12, NULL},
    {"history.max.count", FLINK_OPTION_PLAIN, 0, NULL},
    {"history.max.age", FLINK_OPTION_DURATION, 0, NULL},
    {"memory.gc-pressure.threshold", FLINK_OPTION_UNMODELLED, 0, NULL},
    {"memory.heap-usage.threshold", FLINK_OPTION_UNMODELLED, 0, NULL},
    {"memory.tuning.enabled", FLINK_OPTION_UNMODELLED, 0, NULL},
    {"memory.tuning.scale-down-compensation.enabled", FLINK_OPTION_UNMODELLED, 0, NULL},
    {"memory.tuning.overhead", FLINK_OPTION_UNMODELLED, 0, NULL},
    {"memory.tuning.maximize-managed-memory", FLINK_OPTION_UNMODELLED, 0, NULL},
    {"quota.memory", FLINK_OPTION_UNMODELLED, 0, NULL},
    {"quota.cpu", FLINK_OPTION_UNMODELLED, 0, NULL},
    {"scaling.event.interval", FLINK_OPTION_UNRELATED, 0, NULL},
    {"flink.rest-client.timeout", FLINK_OPTION_UNRELATED, 0, NULL},
};

const FlinkOption *flink_option(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        if (g_str_equal(name, options[i].name) || g_strcmp0(name, options[i].older_name) == 0)
            return &options[i];
    }
    return NULL;
}

int flink_release(const char *version)
{
    guint64 minor = NEWEST_RELEASE;

    if (version != NULL && g_str_has_prefix(version, "1."))
        g_ascii_string_to_unsigned(version + 2, 10, 0, NEWEST_RELEASE, &minor, NULL);
    return (int)minor;
}

/* From the longest, as they are tried when writing. Flink allows a plural `s` on the long names. */
static const struct {
    int64_t ns;
    const char *const *names;
} units[] = {
    {86400 * NS_PER_S, ORCA_TEXTS("d", "day", "days")},
    {3600 * NS_PER_S, ORCA_TEXTS("h", "hour", "hours")},
    {60 * NS_PER_S, ORCA_TEXTS("min", "m", "minute", "minutes")},
    {NS_PER_S, ORCA_TEXTS("s", "sec", "secs", "second", "seconds")},
    {1000000, ORCA_TEXTS("ms", "", "milli", "millis", "millisecond", "milliseconds")},
    {1000, ORCA_TEXTS("µs", "micro", "micros", "microsecond", "microseconds")},
    {1, ORCA_TEXTS("ns", "nano", "nanos", "nanosecond", "nanoseconds")},
};

gboolean flink_parse_duration(const char *text, int64_t *ns)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    char *unit = NULL;

    /* ISO 8601 without its two letters is our own form: P1DT2H is 1d2h. An M before the T
     * would be months, which Flink does not take. */
    if (*lower == 'p')
        return lower[strcspn(lower, "mt")] != 'm' &&
               quantity_parse_duration(g_strdelimit(lower, "pt", ' '), ns, NULL);

    guint64 count = g_ascii_strtoull(lower, &unit, 10);
    for (size_t i = 0; g_ascii_isdigit(*lower) && i < G_N_ELEMENTS(units); i++) {
        if (g_strv_contains(units[i].names, g_strchug(unit)) &&
            count < (guint64)(NEVER_NS / units[i].ns)) {
            *ns = (int64_t)count * units[i].ns;
            return TRUE;
        }
    }
    return FALSE;
}

char *flink_format_duration(int64_t ns)
{
    size_t i = 0;

    while (ns % units[i].ns != 0 || (ns == 0 && units[i].ns > NS_PER_S))
        i++;
    return g_strdup_printf("%" G_GINT64_FORMAT " %s", ns / units[i].ns, units[i].names[0]);
}
