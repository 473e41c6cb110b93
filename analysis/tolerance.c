/* Reads tolerances, and checks comparisons against them. */
#include "analysis/tolerance.h"

#include "analysis/figures.h"
#include "base/each.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/suggest.h"

typedef struct {
    const char *name; /* NULL for the main figures */
    double share;
} Tolerance;

/* Not the small counts, such as tuples pending at the end, whose relative error is all chance. */
static const char *const main_figures[] = {
    "tuples_offered", "tuples_delivered", "backlog_peak",    "latency_mean_s",
    "latency_p99_s",  "recovery_s",       "slo_violation_s", "replica_seconds",
    "cost",           "wan_bytes",        "takeover_s",      NULL,
};

static gboolean parse_one(const char *typed, Tolerance *tolerance, GError **error)
{
    const char *equals = strchr(typed, '=');
    g_autofree char *number = g_strstrip(g_strdup(equals != NULL ? equals + 1 : typed));
    gboolean percent = g_str_has_suffix(number, "%");
    if (percent)
        number[strlen(number) - 1] = '\0';
    if (!quantity_parse_number(number, &tolerance->share, NULL) || tolerance->share < 0)
        return spyhop_bad_input(
            error, "--tolerance: cannot read '%s'; write 5%%, 0.05 or FIGURE=5%%", typed);
    tolerance->share /= percent ? 100 : 1;
    if (equals == NULL)
        return TRUE;

    g_autofree char *name = g_strndup(typed, (gsize)(equals - typed));
    tolerance->name = g_intern_string(name);
    return suggest_check("--tolerance: no summary figure", name, figure_names(), error);
}

GArray *tolerances_parse(char *const *typed, GError **error)
{
    g_autoptr(GArray) tolerances = g_array_new(FALSE, FALSE, sizeof(Tolerance));
    for (; typed != NULL && *typed != NULL; typed++) {
        Tolerance tolerance = {0};
        if (!parse_one(*typed, &tolerance, error))
            return NULL;
        g_array_append_val(tolerances, tolerance);
    }
    return g_steal_pointer(&tolerances);
}

/* A figure's own bound wins over the general one. NaN if it has neither. */
static double bound_of(const GArray *tolerances, const char *name)
{
    double own = NAN;
    double general = NAN;
    FOR_EACH_VALUE (const Tolerance, tolerance, tolerances) {
        if (tolerance->name == NULL && g_strv_contains(main_figures, name))
            general = tolerance->share;
        else if (g_strcmp0(tolerance->name, name) == 0)
            own = tolerance->share;
    }
    return isnan(own) ? general : own;
}

static void check_figure(const Comparison *comparison, const FigureError *figure, double bound,
                         GString *misses)
{
    if (isnan(bound) || fabs(figure->error) <= bound)
        return;
    g_string_append_printf(misses, "run %" G_GINT64_FORMAT ": %s ", comparison->run->id,
                           figure->name);
    if (isnan(figure->error))
        g_string_append(misses, "is missing on one side, so it is outside the tolerance\n");
    else
        g_string_append_printf(misses, "is %.6g against %.6g, outside the tolerance of %g%%\n",
                               figure->value, figure->reference, 100 * bound);
}

gboolean tolerances_check(const GArray *tolerances, const GPtrArray *comparisons, GString *misses,
                          GError **error)
{
    if (tolerances->len > 0 && comparisons->len == 0)
        return spyhop_bad_input(error, "--tolerance: there is nothing to compare; name at least "
                                       "two complete runs");

    FOR_EACH (const Comparison, comparison, comparisons) {
        FOR_EACH_VALUE (const Tolerance, tolerance, tolerances) {
            if (tolerance->name != NULL && comparison_figure(comparison, tolerance->name) == NULL)
                return spyhop_bad_input(error, "--tolerance: these runs have no %s; leave it out",
                                        tolerance->name);
        }
        FOR_EACH_VALUE (const FigureError, figure, comparison->figures)
            check_figure(comparison, figure, bound_of(tolerances, figure->name), misses);
    }
    return TRUE;
}
