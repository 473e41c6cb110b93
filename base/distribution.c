/* Parses, prints and gives the moments of random durations and keys. */
#include "base/distribution.h"

#include "base/error.h"
#include "base/quantity.h"
#include "base/suggest.h"

#include <math.h>
#include <string.h>

#define MAX_KEYS 1e15
#define MAX_ZIPF_SKEW 50

/* Beyond this many keys, Zipf's weights change so slowly that an integral can sum them. */
#define EXACT_ZIPF_KEYS UINT64_C(100000)

typedef struct {
    const char *name;
    const char *example;
    unsigned arguments; /* 0: any number */
    gboolean has_shape; /* the second argument has no unit */
} Form;

static const Form distribution_forms[] = {
    [DISTRIBUTION_CONSTANT] = {"constant", "constant(1ms)", 1, FALSE},
    [DISTRIBUTION_EXPONENTIAL] = {"exponential", "exponential(mean)", 1, FALSE},
    [DISTRIBUTION_UNIFORM] = {"uniform", "uniform(shortest,longest)", 2, FALSE},
    [DISTRIBUTION_LOGNORMAL] = {"lognormal", "lognormal(mean,sd)", 2, FALSE},
    [DISTRIBUTION_GAMMA] = {"gamma", "gamma(mean,sd)", 2, FALSE},
    [DISTRIBUTION_WEIBULL] = {"weibull", "weibull(scale,shape)", 2, TRUE},
    [DISTRIBUTION_PARETO] = {"pareto", "pareto(min,shape)", 2, TRUE},
    [DISTRIBUTION_EMPIRICAL] = {"samples", "samples(1ms,3ms)", 0, FALSE},
};

static const Form key_forms[] = {
    [KEYS_UNIFORM] = {"uniform", "uniform(n)", 1, FALSE},
    [KEYS_ZIPF] = {"zipf", "zipf(n,s)", 2, TRUE},
    [KEYS_HOT] = {"hot", "hot(n,share)", 2, TRUE},
};

/* Finds "name(a,b)" among `forms`, whose first entry is unused, and returns its arguments. */
static char **split_call(const char *text, const Form *forms, unsigned form_count, unsigned *kind,
                         GError **error)
{
    g_autofree char *name = g_strstrip(g_strdup(text));
    g_autofree const char **names = g_new0(const char *, form_count);
    char *open = strchr(name, '(');
    g_auto(GStrv) arguments = NULL;

    if (open == NULL || !g_str_has_suffix(name, ")")) {
        spyhop_bad_input(error, "cannot read '%.60s'; write it like %s", text, forms[2].example);
        return NULL;
    }
    name[strlen(name) - 1] = '\0';
    *open = '\0';
    g_strchomp(name);
    arguments = g_strsplit(open + 1, ",", -1);

    for (*kind = 1; *kind < form_count; (*kind)++) {
        const Form *form = &forms[*kind];
        unsigned count = g_strv_length(arguments);

        names[*kind - 1] = form->name;
        if (g_ascii_strcasecmp(name, form->name) != 0)
            continue;
        if (count > 0 && (form->arguments == 0 || form->arguments == count))
            return g_steal_pointer(&arguments);
        spyhop_bad_input(error, "'%.60s' has the wrong number of arguments; write %s", text,
                         form->example);
        return NULL;
    }

    g_autofree char *fix = suggest_fix(name, names);
    spyhop_bad_input(error, "no distribution '%.60s'; %s", name, fix);
    return NULL;
}

static gboolean parse_ns(const char *text, double *ns, GError **error)
{
    int64_t whole_ns = 0;

    if (!quantity_parse_duration(text, &whole_ns, error))
        return FALSE;
    *ns = (double)whole_ns;
    return TRUE;
}

static gboolean parse_samples(char **arguments, Distribution *distribution, GError **error)
{
    g_autoptr(GArray) samples_ns = g_array_new(FALSE, FALSE, sizeof(double));

    for (char **argument = arguments; *argument != NULL; argument++) {
        double ns;

        if (!parse_ns(*argument, &ns, error))
            return FALSE;
        g_array_append_val(samples_ns, ns);
    }
    distribution->kind = DISTRIBUTION_EMPIRICAL;
    distribution->samples_ns = g_steal_pointer(&samples_ns);
    return TRUE;
}

static gboolean check_arguments(const char *text, const Distribution *parsed, GError **error)
{
    DistributionKind kind = parsed->kind;

    if (kind == DISTRIBUTION_UNIFORM && parsed->a > parsed->b)
        return spyhop_bad_input(error, "'%s' ends before it starts; put the shorter first", text);
    if ((kind == DISTRIBUTION_LOGNORMAL || kind == DISTRIBUTION_GAMMA) && parsed->a == 0 &&
        parsed->b > 0)
        return spyhop_bad_input(error, "'%s' cannot vary around zero; raise its mean", text);
    if (kind == DISTRIBUTION_WEIBULL && parsed->b < 0.05)
        return spyhop_bad_input(error, "the shape of '%s' is too small; use 0.05 or more", text);
    if (kind == DISTRIBUTION_PARETO && parsed->b <= 1)
        return spyhop_bad_input(error, "'%s' has no finite mean; use a shape above 1", text);
    return TRUE;
}

gboolean distribution_parse(const char *text, Distribution *distribution, GError **error)
{
    Distribution parsed = {.kind = DISTRIBUTION_CONSTANT};
    g_auto(GStrv) arguments = NULL;
    unsigned kind = 0;

    *distribution = (Distribution){0};
    if (strchr(text, '(') == NULL) {
        if (!parse_ns(text, &parsed.a, error))
            return FALSE;
        *distribution = parsed;
        return TRUE;
    }

    arguments =
        split_call(text, distribution_forms, G_N_ELEMENTS(distribution_forms), &kind, error);
    if (arguments == NULL)
        return FALSE;
    if (kind == DISTRIBUTION_EMPIRICAL)
        return parse_samples(arguments, distribution, error);

    parsed.kind = (DistributionKind)kind;
    if (!parse_ns(arguments[0], &parsed.a, error))
        return FALSE;
    if (arguments[1] != NULL) {
        gboolean read = distribution_forms[kind].has_shape
                            ? quantity_parse_number(arguments[1], &parsed.b, error)
                            : parse_ns(arguments[1], &parsed.b, error);
        if (!read)
            return FALSE;
    }
    if (!check_arguments(text, &parsed, error))
        return FALSE;
    *distribution = parsed;
    return TRUE;
}

void distribution_clear(Distribution *distribution)
{
    if (distribution->samples_ns != NULL)
        g_array_unref(distribution->samples_ns);
    *distribution = (Distribution){0};
}

static void append_duration(GString *text, double ns)
{
    g_autofree char *duration = quantity_format_duration(llround(ns));

    g_string_append(text, duration);
}

char *distribution_format(const Distribution *distribution)
{
    const Form *form = &distribution_forms[distribution->kind];
    char shape[G_ASCII_DTOSTR_BUF_SIZE];
    GString *text;

    if (distribution->kind <= DISTRIBUTION_CONSTANT)
        return quantity_format_duration(llround(distribution->a));

    text = g_string_new(form->name);
    g_string_append_c(text, '(');
    if (distribution->kind == DISTRIBUTION_EMPIRICAL) {
        for (unsigned i = 0; i < distribution->samples_ns->len; i++) {
            g_string_append(text, i > 0 ? "," : "");
            append_duration(text, g_array_index(distribution->samples_ns, double, i));
        }
    } else {
        append_duration(text, distribution->a);
    }

    if (form->arguments == 2)
        g_string_append_c(text, ',');
    if (form->has_shape)
        g_string_append(text, g_ascii_formatd(shape, sizeof shape, "%.15g", distribution->b));
    else if (form->arguments == 2)
        append_duration(text, distribution->b);
    g_string_append_c(text, ')');
    return g_string_free(text, FALSE);
}

/* The mean of (sample - centre) to the `power`. */
static double sample_moment(const GArray *samples_ns, double centre, double power)
{
    double sum = 0;

    for (unsigned i = 0; i < samples_ns->len; i++)
        sum += pow(g_array_index(samples_ns, double, i) - centre, power);
    return sum / samples_ns->len;
}

double distribution_mean_ns(const Distribution *distribution)
{
    double a = distribution->a;
    double b = distribution->b;

    switch (distribution->kind) {
    case DISTRIBUTION_NONE:
        return 0;
    case DISTRIBUTION_UNIFORM:
        return (a + b) / 2;
    case DISTRIBUTION_WEIBULL:
        return a * tgamma(1 + 1 / b);
    case DISTRIBUTION_PARETO:
        return b > 1 ? a * b / (b - 1) : INFINITY;
    case DISTRIBUTION_EMPIRICAL:
        return sample_moment(distribution->samples_ns, 0, 1);
    default:
        return a;
    }
}

double distribution_variance(const Distribution *distribution)
{
    double a = distribution->a;
    double b = distribution->b;
    double mean = distribution_mean_ns(distribution);

    switch (distribution->kind) {
    case DISTRIBUTION_EXPONENTIAL:
        return a * a;
    case DISTRIBUTION_UNIFORM:
        return (b - a) * (b - a) / 12;
    case DISTRIBUTION_LOGNORMAL:
    case DISTRIBUTION_GAMMA:
        return b * b;
    case DISTRIBUTION_WEIBULL:
        return a * a * tgamma(1 + 2 / b) - mean * mean;
    case DISTRIBUTION_PARETO:
        return b > 2 ? mean * mean / (b * (b - 2)) : INFINITY;
    case DISTRIBUTION_EMPIRICAL:
        return sample_moment(distribution->samples_ns, mean, 2);
    default:
        return 0;
    }
}

gboolean keys_parse(const char *text, Keys *keys, GError **error)
{
    unsigned kind = 0;
    g_auto(GStrv) arguments = split_call(text, key_forms, G_N_ELEMENTS(key_forms), &kind, error);
    double count = 0;
    double skew = 0;

    if (arguments == NULL || !quantity_parse_number(arguments[0], &count, error))
        return FALSE;
    if (arguments[1] != NULL && !quantity_parse_number(arguments[1], &skew, error))
        return FALSE;

    if (count < 1 || count > MAX_KEYS || count != floor(count))
        return spyhop_bad_input(
            error, "bad number of keys in '%s'; use a whole number from 1 to 1e15", text);
    if (kind == KEYS_ZIPF && (skew < 0 || skew > MAX_ZIPF_SKEW))
        return spyhop_bad_input(error, "bad exponent in '%s'; use 0 to %d", text, MAX_ZIPF_SKEW);
    if (kind == KEYS_HOT && (skew < 0 || skew > 1))
        return spyhop_bad_input(error, "bad share in '%s'; use 0 to 1", text);

    *keys = (Keys){.kind = (KeysKind)kind, .count = (uint64_t)count, .skew = skew};
    return TRUE;
}

static uint32_t greatest_common_divisor(uint32_t a, uint32_t b)
{
    while (b != 0) {
        uint32_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

uint32_t keys_stride(uint32_t groups)
{
    const double golden_share = 0.6180339887498949;
    uint32_t stride = (uint32_t)lround(golden_share * groups);

    while (greatest_common_divisor(stride, groups) > 1)
        stride++;
    return stride;
}

/* How many of the keys below `count` leave this remainder. */
static uint64_t keys_in_group(uint64_t count, uint32_t groups, uint32_t remainder)
{
    return count / groups + (remainder < count % groups ? 1 : 0);
}

static double zipf_weight(const Keys *keys, uint32_t groups, uint32_t remainder)
{
    uint64_t members = keys_in_group(keys->count, groups, remainder);
    uint64_t exact = MIN(members, EXACT_ZIPF_KEYS / groups + 64);
    double power = 1 - keys->skew;
    double weight = 0;

    for (uint64_t i = 0; i < exact; i++)
        weight += pow((double)(i * groups + remainder + 1), -keys->skew);

    if (members > exact) {
        double from = ((double)exact - 0.5) * groups + remainder + 1;
        double span = log((((double)members - 0.5) * groups + remainder + 1) / from);

        weight += (power == 0 ? span : pow(from, power) * expm1(power * span) / power) / groups;
    }
    return weight;
}

static double group_weight(const Keys *keys, uint32_t groups, uint32_t remainder)
{
    double members = (double)keys_in_group(keys->count, groups, remainder);

    if (keys->kind == KEYS_SERIAL)
        return 1;
    if (keys->kind == KEYS_ZIPF)
        return zipf_weight(keys, groups, remainder);
    if (keys->kind == KEYS_UNIFORM || keys->count == 1)
        return members;

    double cold = (1 - keys->skew) / (double)(keys->count - 1);
    return remainder == 0 ? keys->skew + (members - 1) * cold : members * cold;
}

void keys_shares(const Keys *keys, uint32_t groups, double *share_of_group)
{
    uint32_t stride = keys_stride(groups);
    double sum = 0;

    for (uint32_t remainder = 0; remainder < groups; remainder++) {
        uint32_t group = keys_group(remainder, groups, stride);

        share_of_group[group] = group_weight(keys, groups, remainder);
        sum += share_of_group[group];
    }
    for (uint32_t group = 0; group < groups; group++)
        share_of_group[group] /= sum;
}
