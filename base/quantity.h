/* Reads and writes numbers with units, whatever the locale.
 *
 * Parsers allow spaces around the number and the unit. Their errors read "cause; fix"; the caller
 * puts the file and line in front. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Later than any run ends. Adding a valid duration to it cannot overflow. */
#define NEVER_NS (INT64_MAX / 2)

static inline double ns_to_seconds(int64_t ns)
{
    return (double)ns / (double)NS_PER_S;
}

/* A finite number without a unit. */
gboolean quantity_parse_number(const char *text, double *value, GError **error);

/* "200us", "1.5h", "1h30m" or "0": ns, us, ms, s, m, h, d. From zero to 100 years. */
gboolean quantity_parse_duration(const char *text, int64_t *ns, GError **error);

/* "100/s", "5/m", "2/h" or "0". */
gboolean quantity_parse_rate(const char *text, double *per_s, GError **error);

/* "100B", "4KiB", "2MB" or "0". */
gboolean quantity_parse_bytes(const char *text, double *bytes, GError **error);

/* "10Gbit/s" or "100MB/s". */
gboolean quantity_parse_bandwidth(const char *text, double *bytes_per_s, GError **error);

/* A quantity of Kubernetes: "2", "250m", "10k" or "1Gi". NaN for anything else. */
double quantity_parse_kubernetes(const char *text);

/* Exact, in the largest unit that divides it; quantity_parse_duration() reads it back. Free the
 * result with g_free(). */
char *quantity_format_duration(int64_t ns);

/* For a reader: "0.42s", "3m20s", "87d2h". Free it with g_free(). */
char *quantity_format_roughly(double seconds);
