/* Writes a calibration as XML that a person can read and edit. */
#include "analysis/calibration.h"

#include "base/each.h"
#include "base/quantity.h"

/* Safe in a comment, where a dash is not. */
#define WORD_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "."

static void add_attribute(GString *xml, const char *name, const char *value)
{
    g_autofree char *text = g_markup_printf_escaped(" %s=\"%s\"", name, value);
    g_string_append(xml, text);
}

/* Three digits, in whole nanoseconds. */
static char *format_seconds(double seconds)
{
    double ns = fmax(seconds * (double)NS_PER_S, 0);
    double unit = ns < 1000 ? 1 : pow(10, floor(log10(ns)) - 2);
    return quantity_format_duration(llround(round(ns / unit) * unit));
}

static void add_platform(GString *xml, const GArray *platform)
{
    if (platform->len == 0)
        return;

    g_string_append(xml, "  <!-- Medians of so many measurements:");
    for (guint i = 0; i < platform->len; i++) {
        const PlatformFit *fit = &g_array_index(platform, PlatformFit, i);
        g_string_append_printf(xml, "%s %s %zu", i > 0 ? "," : "", fit->attribute, fit->count);
    }
    g_string_append(xml, ". -->\n  <platform");
    FOR_EACH_VALUE (const PlatformFit, fit, platform) {
        g_autofree char *duration = format_seconds(fit->seconds);
        add_attribute(xml, fit->attribute, duration);
    }
    g_string_append(xml, "/>\n");
}

static void add_evidence(GString *xml, const char *name, const Estimate *estimate)
{
    if (estimate->count == 0)
        return;

    g_string_append_printf(xml, "  <!-- %s: mean %.4g ms", name,
                           distribution_mean_ns(&estimate->distribution) / 1e6);
    if (estimate->count == 1)
        g_string_append(xml, ", from counters; its spread was not measured");
    else if (isnan(estimate->distance))
        g_string_append_printf(xml, " of %zu tuples, which hardly vary", estimate->count);
    else if (estimate->distribution.kind == DISTRIBUTION_EMPIRICAL)
        g_string_append_printf(xml, " of %zu tuples; no family fits, so these are quantiles",
                               estimate->count);
    else
        g_string_append_printf(xml, " of %zu tuples; Kolmogorov-Smirnov distance %.3f",
                               estimate->count, estimate->distance);
    g_string_append(xml, ". -->\n");
}

static void add_estimate(GString *xml, const char *name, const Estimate *estimate)
{
    if (estimate->count == 0)
        return;
    g_autofree char *text = distribution_format(&estimate->distribution);
    g_string_append(xml, "\n           ");
    add_attribute(xml, name, text);
}

static void add_operator(GString *xml, const OperatorFit *fit)
{
    const ObservedRange *range = &fit->range;

    g_string_append_c(xml, '\n');
    add_evidence(xml, "cost", &fit->cost);
    add_evidence(xml, "wait", &fit->wait);
    g_string_append(xml, "  <operator");
    add_attribute(xml, "name", fit->name);
    add_attribute(xml, "application", fit->application);
    if (!isnan(fit->selectivity))
        g_string_append_printf(xml, " selectivity=\"%.10g\"", fit->selectivity);
    if (!isnan(fit->contention) && fit->cost.count > 0)
        g_string_append_printf(xml, " contention=\"%.10g\"", fit->contention);
    add_estimate(xml, "cost", &fit->cost);
    add_estimate(xml, "wait", &fit->wait);

    g_string_append(xml, "\n           ");
    if (range->max_rate_per_s > 0)
        g_string_append_printf(xml, " min-rate=\"%.6g/s\" max-rate=\"%.6g/s\"",
                               range->min_rate_per_s, range->max_rate_per_s);
    g_string_append_printf(xml, " min-parallelism=\"%u\" max-parallelism=\"%u\"/>\n",
                           MAX(range->min_parallelism, 1), range->max_parallelism);
}

static void add_service(GString *xml, const ServiceFit *fit)
{
    if (isnan(fit->capacity)) {
        g_autofree char *name = g_strcanon(g_strdup(fit->name), WORD_CHARACTERS, '_');
        g_string_append_printf(xml,
                               "\n  <!-- The service %s was never saturated, with at most %.3g "
                               "servers in use. -->\n",
                               name, fit->max_in_use);
        return;
    }
    g_string_append(xml, "\n  <service");
    add_attribute(xml, "name", fit->name);
    g_string_append_printf(xml, " capacity=\"%.0f\"/>\n", fit->capacity);
}

char *calibration_format(const Calibration *calibration)
{
    GString *xml = g_string_new("<calibration>\n");

    g_string_append_printf(xml, "  <!-- Fitted to the real runs %s. -->\n", calibration->run_ids);
    if (calibration->speed > 1)
        g_string_append_printf(xml,
                               "  <!-- At speed %g, operators' own code and the transport count as "
                               "many times over:\n       this predicts runs at that speed. -->\n",
                               calibration->speed);
    add_platform(xml, calibration->platform);
    FOR_EACH_VALUE (const OperatorFit, fit, calibration->operators)
        add_operator(xml, fit);
    for (guint i = 0; i < calibration->services->len; i++)
        add_service(xml, &g_array_index(calibration->services, ServiceFit, i));
    return g_string_free(g_string_append(xml, "</calibration>\n"), FALSE);
}
