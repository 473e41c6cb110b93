/* Turns the ranges that a policy declares, or that the user types, into lists of round values. */
#include "experiment/tune/ranges.h"

#include <math.h>

#include "base/each.h"
#include "base/error.h"
#include "base/format.h"
#include "base/quantity.h"
#include "base/strv.h"
#include "scenarios/manifest/patch.h"

#define MAX_NUMBER 1e15
#define MAX_SECONDS 3e9
#define MAX_EVEN_STEPS 60
#define WIDE 8     /* a range whose ends are this many times apart goes up by ratios */
#define LOWEST 120 /* a range of durations from 0 goes on from its top divided by this */

static const double round_seconds[] = {
    0.001, 0.002, 0.005, 0.01,  0.02,  0.05,  0.1,    0.2,    0.5,    1,       2,
    3,     5,     10,    15,    20,    30,    45,     60,     90,     120,     180,
    240,   300,   420,   600,   900,   1200,  1800,   2700,   3600,   5400,    7200,
    10800, 14400, 21600, 28800, 43200, 86400, 172800, 259200, 604800, 1209600, 2592000,
};

const OrcaParam *ranges_find_param(const OrcaPolicy *policy, const char *entry)
{
    gboolean is_prefixed =
        policy->param_prefix != NULL && g_str_has_prefix(entry, policy->param_prefix);
    const char *key = entry + (is_prefixed ? strlen(policy->param_prefix) : 0);
    g_autofree char *name = g_strndup(key, strcspn(key, "="));

    return orca_params_declared(policy->params, name);
}

gboolean ranges_is_single(const char *entry)
{
    return strchr(entry, ',') == NULL &&
           !g_regex_match_simple("=[^/]*[^/.]\\.\\.[^/.]", entry, 0, 0);
}

static gboolean is_numeric(const OrcaParam *param)
{
    return param->type == ORCA_PARAM_INTEGER || param->type == ORCA_PARAM_NUMBER ||
           param->type == ORCA_PARAM_DURATION;
}

static gboolean parse(const OrcaParam *param, const char *text, double *number, GError **error)
{
    int64_t ns = 0;

    if (param->type != ORCA_PARAM_DURATION)
        return quantity_parse_number(text, number, error);
    if (!quantity_parse_duration(text, &ns, error))
        return FALSE;
    *number = ns_to_seconds(ns);
    return TRUE;
}

static char *format(const OrcaParam *param, double number)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    if (param->type == ORCA_PARAM_DURATION)
        return quantity_format_duration(llround(number * NS_PER_S));
    return g_strdup(g_ascii_formatd(digits, sizeof digits, "%.12g",
                                    param->type == ORCA_PARAM_INTEGER ? round(number) : number));
}

static gboolean read_end(const RangeSources *sources, const OrcaParam *param, const char *text,
                         double *end, GError **error)
{
    if (g_str_equal(text, "peak")) {
        *end = sources->peak;
        return TRUE;
    }
    if (*text != 'x')
        return parse(param, text, end, error);
    if (!quantity_parse_number(text + 1, end, error))
        return FALSE;
    *end *= orca_params_get(sources->policy->params, param->name)->number;
    return TRUE;
}

static void add_between(GArray *numbers, double number, double low, double high)
{
    if (number >= low - 1e-9 * fabs(low) && number <= high + 1e-9 * fabs(high))
        g_array_append_val(numbers, number);
}

/* Two digits, 5 to 10% apart; or even steps of 1, 2 or 5 times a power of ten. */
static void add_round_numbers(GArray *numbers, const OrcaParam *param, double low, double high)
{
    if (param->type == ORCA_PARAM_DURATION) {
        add_between(numbers, low, low, high);
        for (size_t i = 0; i < G_N_ELEMENTS(round_seconds); i++)
            add_between(numbers, round_seconds[i], low > 0 ? low : high / LOWEST, high);
        add_between(numbers, high, low, high);
    } else if (low > 0 && high >= WIDE * low) {
        for (int power = (int)floor(log10(low)) - 1; pow(10, power) <= high; power++) {
            for (int digits = 10; digits < 100; digits += digits < 20 ? 1 : digits < 50 ? 2 : 5)
                add_between(numbers, digits * pow(10, power), low, high);
        }
    } else if (high > low) {
        double least = (high - low) / MAX_EVEN_STEPS * (1 - 1e-9);
        double power = pow(10, floor(log10(least)));
        double step = power * (least <= power       ? 1
                               : least <= 2 * power ? 2
                               : least <= 5 * power ? 5
                                                    : 10);

        for (int i = 0; i <= MAX_EVEN_STEPS + 1; i++)
            add_between(numbers, (floor(low / step) + i) * step, low, high);
    } else {
        add_between(numbers, low, low, high);
    }
}

/* An HPA grows only while the utilization is over its target by the tolerance. A higher target than
 * a replica can reach would so switch it off. INFINITY for a param that is no such target. */
static double highest_target(const RangeSources *sources, const OrcaParam *param)
{
    static const struct {
        const char *name;
        const char *metric; /* these two are params, if it has them */
        const char *type;
        double per_share;
    } targets[] = {
        {"target", "metric", "type", 1},
        {"target2", "metric2", "type2", 1},
        {"target3", "metric3", "type3", 1},
        {"target4", "metric4", "type4", 1},
        {"averageUtilization", "metric", "type", 100},
        {"cpu.value", "", "cpu.metricType", 100},
    };
    const OrcaParams *params = sources->policy->params;
    const OrcaValue *tolerance = orca_params_get(params, "tolerance");

    for (size_t i = 0; tolerance != NULL && i < G_N_ELEMENTS(targets); i++) {
        const OrcaValue *metric = orca_params_get(params, targets[i].metric);
        const OrcaValue *type = orca_params_get(params, targets[i].type);

        if (g_str_equal(param->name, targets[i].name) && type != NULL &&
            (metric == NULL || g_str_equal(metric->text, "cpu_s")) &&
            (*type->text == '\0' || g_str_equal(type->text, "Utilization")))
            return targets[i].per_share * sources->utilization / (1.005 + tolerance->number);
    }
    return INFINITY;
}

static gboolean read_range(const RangeSources *sources, const OrcaParam *param, char **ends,
                           GPtrArray *values, GError **error)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(double));
    double low = 0;
    double high = 0;

    if (!read_end(sources, param, ends[0], &low, error) ||
        !read_end(sources, param, ends[1], &high, error))
        return FALSE;
    if (low > high && g_ascii_isdigit(*ends[1]))
        return spyhop_bad_input(error, "it falls; write the lower end first");
    if (isnan(low) || isnan(high))
        return TRUE;
    if (*ends[1] == 'x')
        high = fmin(high, highest_target(sources, param));
    if (param->min != 0 || param->max != 0) {
        low = fmax(low, param->min);
        high = fmin(high, param->max);
    }
    if (fmax(fabs(low), fabs(high)) >
        (param->type == ORCA_PARAM_DURATION ? MAX_SECONDS : MAX_NUMBER))
        return spyhop_bad_input(error, "an end is too large; narrow it");
    add_round_numbers(numbers, param, low, high);
    FOR_EACH_VALUE (const double, number, numbers)
        g_ptr_array_add(values, format(param, *number));
    return TRUE;
}

/* LOW..HIGH, or else values as a sweep takes them. */
static gboolean read_values(const RangeSources *sources, const OrcaParam *param, const char *entry,
                            GPtrArray *values, GError **error)
{
    const char *text = entry + strcspn(entry, "=") + (strchr(entry, '=') != NULL);
    g_auto(GStrv) ends = g_strsplit(text, "..", -1);
    g_autoptr(GArray) axes = axes_new();

    if (is_numeric(param) && g_strv_length(ends) == 2 && strpbrk(text, ",/") == NULL)
        return read_range(sources, param, ends, values, error);
    if (!axis_add(axes, "--param", entry, error))
        return FALSE;
    for (char **value = g_array_index(axes, Axis, 0).values; *value != NULL; value++)
        g_ptr_array_add(values, g_strdup(*value));
    return TRUE;
}

/* Keeps each value once, in the form that the manifest can hold. */
static gboolean sift_values(const RangeSources *sources, const OrcaParam *param,
                            const GPtrArray *listed, GPtrArray *values, GError **error)
{
    OrcaParam alone[] = {*param, {0}};

    FOR_EACH (const char, text, listed) {
        g_autofree char *given = g_strconcat(param->name, "=", text, NULL);
        g_autoptr(OrcaParams) checked =
            orca_params_new(alone, (const char *[]){given, NULL}, "the policy", error);

        if (checked == NULL)
            return FALSE;

        g_autofree char *value = sources->manifest != NULL
                                     ? patch_nearest(sources->manifest, param->name, text)
                                     : g_strdup(text);
        if (value != NULL)
            strv_add_once(values, value);
    }
    return TRUE;
}

/* Where the param's present value is among these, or would go. */
static guint locate(const OrcaParam *param, const OrcaValue *present, const GPtrArray *values,
                    gboolean *is_there)
{
    guint place = 0;

    *is_there = FALSE;
    for (guint i = 0; *present->text != '\0' && i < values->len; i++) {
        double number = NAN;

        if (is_numeric(param))
            parse(param, values->pdata[i], &number, NULL);
        *is_there =
            number == present->number || g_ascii_strcasecmp(values->pdata[i], present->text) == 0;
        if (*is_there)
            return i;
        place += number < present->number;
    }
    return place;
}

/* A declared range always has the present value too, so that nothing has to change. */
static gboolean add_axis(Ranges *ranges, const RangeSources *sources, const OrcaParam *param,
                         const char *entry, gboolean is_typed, GError **error)
{
    const OrcaValue *present = orca_params_get(sources->policy->params, param->name);
    g_autoptr(GPtrArray) listed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    gboolean is_there = FALSE;

    /* An optional number that is left out belongs to something that is switched off. */
    if (!is_typed && *present->text == '\0' && is_numeric(param))
        return TRUE;
    if (!read_values(sources, param, entry, listed, error) ||
        !sift_values(sources, param, listed, values, error))
        return FALSE;
    if (is_typed && values->len == 0)
        return spyhop_bad_input(error, "%s; leave it out",
                                listed->len > 0 ? "the manifest has no field for it"
                                                : "the policy takes none of these values");

    guint current = locate(param, present, values, &is_there);
    if (!is_there && !is_typed)
        g_ptr_array_insert(values, (gint)current, g_strdup(present->text));
    else if (!is_there)
        current = NO_POSITION;
    if (is_typed || values->len > 1) {
        g_array_append_vals(
            ranges->axes, &(Axis){"--param", g_strdup(param->name), strv_copy(values), values->len},
            1);
        g_array_append_val(ranges->current, current);
    }
    return TRUE;
}

static const char *find_entry(const OrcaPolicy *policy, char **entries, const OrcaParam *param)
{
    const char *found = NULL;

    for (; entries != NULL && *entries != NULL; entries++)
        found = ranges_find_param(policy, *entries) == param ? *entries : found;
    return found;
}

static gboolean add_axes(Ranges *ranges, const RangeSources *sources, GError **error)
{
    const OrcaPolicy *policy = sources->policy->policy;
    g_auto(GStrv) declared = g_strsplit_set(or_empty(policy->ranges), " \t\n", -1);

    for (char **entry = declared; *entry != NULL; entry++) {
        if (**entry != '\0' && ranges_find_param(policy, *entry) == NULL)
            return spyhop_bad_input(
                error, "policy '%s': its range '%s' is of none of its params; correct it",
                policy->name, *entry);
    }
    for (const OrcaParam *param = policy->params; param != NULL && param->name != NULL; param++) {
        const char *typed = find_entry(policy, sources->typed, param);
        const char *entry = typed != NULL ? typed : find_entry(policy, declared, param);

        if (entry == NULL || (sources->manifest != NULL && patch_describes_job(param->name)))
            continue;
        if (!add_axis(ranges, sources, param, entry, typed != NULL, error)) {
            g_prefix_error(
                error,
                typed != NULL ? "--param %s, for '%s': " : "the range %s of policy '%s': ", entry,
                policy->name);
            return FALSE;
        }
    }
    return TRUE;
}

Ranges *ranges_new(const RangeSources *sources, GError **error)
{
    Ranges *ranges = g_new(Ranges, 1);

    *ranges = (Ranges){axes_new(), g_array_new(FALSE, FALSE, sizeof(guint))};
    if (!add_axes(ranges, sources, error))
        g_clear_pointer(&ranges, ranges_free);
    return ranges;
}

void ranges_free(Ranges *ranges)
{
    g_array_unref(ranges->axes);
    g_array_unref(ranges->current);
    g_free(ranges);
}
