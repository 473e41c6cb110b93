/* Reads what is typed for a twin, and hands a manifest to the maker of its kind. */
#include "cli/twin_make.h"

#include <math.h>

#include "base/quantity.h"
#include "traces/input.h"

#define DEFAULT_DAYS 7
#define MAX_DAYS 3660
#define DEFAULT_STEP_NS (30 * NS_PER_S)
#define DAY_NS (86400 * NS_PER_S)
#define MAX_MANIFEST_BYTES ((size_t)16 << 20)

gboolean twin_parse_range(const TwinSettings *settings, PrometheusRange *range, GError **error)
{
    RangeSettings typed = {settings->from ? settings->from : "1970-01-01",
                           settings->to ? settings->to : "now", .step = settings->step};
    guint days = DEFAULT_DAYS;

    range->step_ns = DEFAULT_STEP_NS;
    if (settings->from != NULL && settings->days != NULL)
        return spyhop_bad_input(error, "--days: --from says when it begins; leave one out");
    if (!command_parse_uint("--days", settings->days, MAX_DAYS, &days, error) ||
        !command_parse_range(typed, range, error))
        return FALSE;
    if (settings->from == NULL)
        range->from_ns = range->to_ns - days * DAY_NS;
    return TRUE;
}

gboolean twin_parse_seconds(const char *option, const char *text, double *seconds, GError **error)
{
    int64_t ns = 0;

    if (!command_parse_duration(option, text, &ns, error))
        return FALSE;
    *seconds = text != NULL ? ns_to_seconds(ns) : NAN;
    return ns <= DAY_NS ||
           spyhop_bad_input(error, "%s: '%s' is over a day; give a shorter time", option, text);
}

gboolean twin_parse_price(const char *text, double *price, GError **error)
{
    g_autofree char *number = g_strdup(text);

    *price = NAN;
    if (number != NULL && g_str_has_suffix(number, "/h"))
        number[strlen(number) - 2] = '\0';
    return number == NULL || (quantity_parse_number(number, price, NULL) && *price >= 0) ||
           spyhop_bad_input(error, "--price: '%s' is no price; write it like 0.04/h", text);
}

Manifest *twin_read_manifest(const char *typed, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(typed, g_file_test(typed, G_FILE_TEST_EXISTS) ? "\n" : "#", 2);
    g_autoptr(Input) input = input_open(parts[0] != NULL ? parts[0] : "", error);
    g_autofree char *text = input != NULL ? input_rest(input, MAX_MANIFEST_BYTES, error) : NULL;

    return text != NULL ? manifest_read(text, parts[0], parts[1], NULL, error) : NULL;
}

Twin *twin_new(void)
{
    Twin *twin = g_new0(Twin, 1);

    twin->warnings = g_ptr_array_new_with_free_func(g_free);
    return twin;
}

void twin_free(Twin *twin)
{
    g_clear_pointer(&twin->scenario, orca_node_free);
    g_ptr_array_unref(twin->warnings);
    g_free(twin);
}

Twin *twin_of_manifest(const char *typed, const TwinSettings *settings, const char *path,
                       GError **error)
{
    g_autoptr(Manifest) manifest = twin_read_manifest(typed, error);

    if (manifest == NULL)
        return NULL;
    if (!g_str_equal(manifest->policy, "flink-autoscaler"))
        return twin_of_consumer(manifest, typed, settings, path, error);
    if (settings->plan != NULL)
        return twin_of_flink_deployment(manifest, settings, path, error);
    spyhop_bad_input(error,
                     "%s: a Flink job's graph is not in its manifest; save Flink's reply to "
                     "/jobs/ID, and give it with --plan",
                     typed);
    return NULL;
}
