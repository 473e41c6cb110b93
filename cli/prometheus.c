/* Reads the dates and the step of a query. */
#include "cli/prometheus.h"

#include "base/quantity.h"
#include "traces/timestamp.h"

PrometheusAccess prometheus_access;

HttpClient *command_connect_prometheus(const char *url, GError **error)
{
    const PrometheusAccess *access = &prometheus_access;

    return prometheus_connect(
        &(HttpOptions){url, access->token_file, access->ca_file, .cert_file = access->cert_file},
        error);
}

static gboolean parse_date(const char *option, const char *text, GTimeZone *zone, int64_t *ns,
                           GError **error)
{
    TimestampRules rules = TIMESTAMP_RULES_INIT;

    rules.zone = zone;
    if (g_strcmp0(text, "now") == 0) {
        *ns = g_get_real_time() / G_USEC_PER_SEC * NS_PER_S;
        return TRUE;
    }
    if (text != NULL && g_regex_match_simple("^(\\d{4}-\\d\\d-|\\d{10}(\\.\\d+)?$)", text, 0, 0) &&
        timestamp_parse(&rules, text, ns) != TIMESTAMP_INVALID)
        return TRUE;
    return spyhop_bad_input(error,
                            "%s: a query needs a date; write it like 2026-01-31, "
                            "2026-01-31T12:00:00Z or now",
                            option);
}

gboolean command_parse_range(RangeSettings typed, PrometheusRange *range, GError **error)
{
    g_autoptr(GTimeZone) zone =
        g_time_zone_new_identifier(typed.timezone != NULL ? typed.timezone : "UTC");

    if (zone == NULL)
        return spyhop_bad_input(error, "--timezone: no zone '%s'; write it like Europe/Paris",
                                typed.timezone);
    if (!parse_date("--from", typed.from, zone, &range->from_ns, error) ||
        !parse_date("--to", typed.to, zone, &range->to_ns, error) ||
        !command_parse_duration("--step", typed.step, &range->step_ns, error))
        return FALSE;
    if (range->step_ns == 0 || range->step_ns % NS_PER_MS != 0)
        return spyhop_bad_input(error,
                                "--step: Prometheus counts in milliseconds; give one like 15s");
    return range->from_ns < range->to_ns ||
           spyhop_bad_input(error, "--from: it is not before --to; correct one of them");
}
