/* Numbers with units, from one table of units per kind of quantity. */
#include "base/quantity.h"

#include <math.h>
#include <string.h>

#include "base/error.h"

#define MAX_DURATION_NS (100 * 365.25 * 86400e9)

typedef struct {
    const char *name;
    double factor;
} Unit;

typedef struct {
    const char *what;
    const char *example;
    const Unit *units;
} Measure;

static const Unit time_units[] = {
    {"d", 86400e9}, {"h", 3600e9}, {"m", 60e9}, {"min", 60e9}, {"s", 1e9},
    {"ms", 1e6},    {"us", 1e3},   {"µs", 1e3}, {"ns", 1},     {NULL, 0},
};
static const Unit rate_units[] = {
    {"/s", 1},          {"/m", 1 / 60.0},    {"/min", 1 / 60.0},
    {"/h", 1 / 3600.0}, {"/d", 1 / 86400.0}, {NULL, 0},
};
static const Unit byte_units[] = {
    {"B", 1},        {"kB", 1e3},     {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9}, {"TB", 1e12},
    {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {NULL, 0},
};
static const Unit bandwidth_units[] = {
    {"bit/s", 0.125},  {"kbit/s", 125},   {"Kbit/s", 125},   {"Mbit/s", 125e3}, {"Gbit/s", 125e6},
    {"Tbit/s", 125e9}, {"B/s", 1},        {"kB/s", 1e3},     {"KB/s", 1e3},     {"MB/s", 1e6},
    {"GB/s", 1e9},     {"KiB/s", 0x1p10}, {"MiB/s", 0x1p20}, {"GiB/s", 0x1p30}, {NULL, 0},
};

static const Measure duration = {"duration", "500ms, 10s or 2h (units: ns us ms s m h d)",
                                 time_units};
static const Measure rate = {"rate", "100/s (units: /s /m /h)", rate_units};
static const Measure size = {"size", "100B or 4KiB (units: B kB MB GB KiB MiB GiB)", byte_units};
static const Measure bandwidth = {"bandwidth", "10Gbit/s or 100MB/s", bandwidth_units};

static const char *skip_spaces(const char *text)
{
    while (g_ascii_isspace(*text))
        text++;
    return text;
}

/* Decimal only: strtod() would read the "0x1d" of a typo as hexadecimal. */
static gboolean read_number(const char **cursor, double *value)
{
    const char *start = skip_spaces(*cursor);
    char *end = NULL;

    *value = g_ascii_strtod(start, &end);
    if (end == start || !isfinite(*value) ||
        strspn(start, "0123456789+-.eE") < (size_t)(end - start))
        return FALSE;
    *cursor = skip_spaces(end);
    return TRUE;
}

static const Unit *read_unit(const char **cursor, const Unit *units)
{
    size_t length = strcspn(*cursor, "0123456789. \t\r\n");

    for (const Unit *unit = units; unit->name != NULL; unit++) {
        if (strlen(unit->name) == length && strncmp(*cursor, unit->name, length) == 0) {
            *cursor = skip_spaces(*cursor + length);
            return unit;
        }
    }
    return NULL;
}

/* Only durations may have several terms, as in "1h30m". */
static gboolean parse(const char *text, const Measure *measure, double *total, GError **error)
{
    const char *cursor = text;
    gboolean first = TRUE;

    *total = 0;
    do {
        double value = 0;
        if ((!first && measure != &duration) || !read_number(&cursor, &value))
            return spyhop_bad_input(error, "'%s' is not a %s; write it like %s", text,
                                    measure->what, measure->example);
        if (value < 0)
            return spyhop_bad_input(error, "'%s' is negative; give a %s of zero or more", text,
                                    measure->what);
        if (first && value == 0 && *cursor == '\0')
            return TRUE;

        const Unit *unit = read_unit(&cursor, measure->units);
        if (unit == NULL)
            return spyhop_bad_input(error, "'%s' has %s unit; write a %s like %s", text,
                                    *cursor == '\0' ? "no" : "an unknown", measure->what,
                                    measure->example);
        *total += value * unit->factor;
        first = FALSE;
    } while (*cursor != '\0');

    if (!isfinite(*total))
        return spyhop_bad_input(error, "'%s' is too large; give a smaller %s", text, measure->what);
    return TRUE;
}

gboolean quantity_parse_number(const char *text, double *value, GError **error)
{
    const char *cursor = text;

    if (!read_number(&cursor, value) || *cursor != '\0')
        return spyhop_bad_input(error, "'%s' is not a number; write it like 12, 0.7 or 1e6", text);
    return TRUE;
}

gboolean quantity_parse_duration(const char *text, int64_t *ns, GError **error)
{
    double total = 0;

    if (!parse(text, &duration, &total, error))
        return FALSE;
    if (total > MAX_DURATION_NS)
        return spyhop_bad_input(error, "'%s' is over 100 years; give a shorter duration", text);
    *ns = llround(total);
    return TRUE;
}

gboolean quantity_parse_rate(const char *text, double *per_s, GError **error)
{
    return parse(text, &rate, per_s, error);
}

gboolean quantity_parse_bytes(const char *text, double *bytes, GError **error)
{
    return parse(text, &size, bytes, error);
}

gboolean quantity_parse_bandwidth(const char *text, double *bytes_per_s, GError **error)
{
    return parse(text, &bandwidth, bytes_per_s, error);
}

char *quantity_format_duration(int64_t ns)
{
    const Unit *unit = time_units;

    if (ns == 0)
        return g_strdup("0s");
    while (ns % (int64_t)unit->factor != 0)
        unit++;
    return g_strdup_printf("%" G_GINT64_FORMAT "%s", ns / (int64_t)unit->factor, unit->name);
}

char *quantity_format_roughly(double seconds)
{
    static const struct {
        long long seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};

    long long whole = llround(MIN(seconds, 1e15));
    for (size_t i = 0; i + 1 < G_N_ELEMENTS(units); i++) {
        long long large = whole / units[i].seconds;
        long long small = whole % units[i].seconds / units[i + 1].seconds;
        if (large > 0 && small > 0)
            return g_strdup_printf("%lld%c%lld%c", large, units[i].letter, small,
                                   units[i + 1].letter);
        if (large > 0)
            return g_strdup_printf("%lld%c", large, units[i].letter);
    }
    return g_strdup_printf("%.2gs", seconds);
}

double quantity_parse_kubernetes(const char *text)
{
    static const struct {
        const char *suffix;
        double times;
        double over;
    } units[] = {
        {"", 1, 1},        {"n", 1, 1e9},     {"u", 1, 1e6},     {"m", 1, 1e3},
        {"k", 1e3, 1},     {"M", 1e6, 1},     {"G", 1e9, 1},     {"T", 1e12, 1},
        {"P", 1e15, 1},    {"E", 1e18, 1},    {"Ki", 0x1p10, 1}, {"Mi", 0x1p20, 1},
        {"Gi", 0x1p30, 1}, {"Ti", 0x1p40, 1}, {"Pi", 0x1p50, 1}, {"Ei", 0x1p60, 1},
    };
    char *suffix = NULL;
    double number = g_ascii_strtod(text, &suffix);

    for (size_t i = 0; suffix != text && isfinite(number) && i < G_N_ELEMENTS(units); i++) {
        if (g_str_equal(suffix, units[i].suffix))
            return number * units[i].times / units[i].over;
    }
    return NAN;
}
