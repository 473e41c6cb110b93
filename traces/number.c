/* Reads a cell as a number, with its grouping, magnitude and unit. */
#include "traces/number.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#define MAX_NUMBER_LENGTH 80

typedef struct {
    const char *name;
    double factor;
} Suffix;

static const Suffix magnitudes[] = {
    {"Mil", 1e6}, {"Bil", 1e9}, {"Tri", 1e12}, {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30},
    {"K", 1e3},   {"k", 1e3},   {"M", 1e6},    {"G", 1e9},     {"T", 1e12},    {"", 1},
};

static const char *const nouns[] = {
    "",       "req", "reqs",   "requests", "op",    "ops",     "msg",  "msgs", "messages",
    "events", "evt", "c",      "counts",   "rec",   "records", "rows", "rd",   "wr",
    "io",     "p",   "tuples", "tx",       "calls", "hits",    NULL,
};

static const Suffix periods[] = {
    {"s", 1},    {"sec", 1},   {"second", 1},  {"m", 60},    {"min", 60},    {"minute", 60},
    {"h", 3600}, {"hr", 3600}, {"hour", 3600}, {"d", 86400}, {"day", 86400},
};

static const Suffix rate_words[] = {
    {"rps", 1}, {"reqps", 1}, {"qps", 1}, {"tps", 1},  {"eps", 1},  {"cps", 1},  {"mps", 1},
    {"pps", 1}, {"iops", 1},  {"Hz", 1},  {"rpm", 60}, {"opm", 60}, {"cpm", 60}, {"reqpm", 60},
};

static const char *const missing_words[] = {
    "",        "-",     "--",       "–",         "—",         "?",         "nan",     "-nan",
    "na",      "n/a",   "null",     "none",      "nil",       "undefined", "no data", "inf",
    "+inf",    "-inf",  "infinity", "+infinity", "-infinity", "∞",         "#n/a",    "#div/0!",
    "#value!", "#ref!", "#num!",    "#name?",    "#null!",    NULL,
};

static gboolean is_among(const char *text, size_t length, const char *const *words)
{
    for (; *words != NULL; words++) {
        if (strlen(*words) == length && g_ascii_strncasecmp(text, *words, length) == 0)
            return TRUE;
    }
    return FALSE;
}

static double factor_of(const char *text, const Suffix *suffixes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (g_ascii_strcasecmp(text, suffixes[i].name) == 0)
            return suffixes[i].factor;
    }
    return 0;
}

/* The length of the plain, no-break or thin space that `text` starts with. */
static size_t space_length(const char *text)
{
    if (*text == ' ')
        return 1;
    if (g_str_has_prefix(text, "\u00a0"))
        return 2;
    return g_str_has_prefix(text, "\u202f") || g_str_has_prefix(text, "\u2009") ? 3 : 0;
}

static NumberKind apply_suffix(const char *suffix, double *value)
{
    suffix += space_length(suffix);
    for (size_t i = 0; i < G_N_ELEMENTS(magnitudes); i++) {
        if (!g_str_has_prefix(suffix, magnitudes[i].name))
            continue;

        const char *unit = suffix + strlen(magnitudes[i].name);
        unit += space_length(unit);

        size_t noun_length = strcspn(unit, "/");
        double period_s = factor_of(unit, rate_words, G_N_ELEMENTS(rate_words));
        gboolean has_noun = is_among(unit, noun_length, nouns);

        if (has_noun && unit[noun_length] == '/')
            period_s = factor_of(unit + noun_length + 1, periods, G_N_ELEMENTS(periods));
        if (period_s > 0) {
            *value = *value * magnitudes[i].factor / period_s;
            return NUMBER_RATE;
        }
        if (has_noun && unit[noun_length] == '\0') {
            *value *= magnitudes[i].factor;
            return NUMBER_VALUE;
        }
    }
    return NUMBER_TEXT;
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* Copies the digits before the decimal mark, without the marks between thousands. */
static const char *copy_whole_part(const char *text, char decimal_mark, char **out)
{
    size_t digits = count_digits(text);
    gboolean may_group = digits >= 1 && digits <= 3 && *text != '0';

    for (;;) {
        *out = mempcpy(*out, text, digits);
        text += digits;

        gboolean is_mark = *text == (decimal_mark == '.' ? ',' : '.') || *text == '\'';
        size_t mark_length = is_mark ? 1 : space_length(text);
        if (!may_group || mark_length == 0 || count_digits(text + mark_length) != 3)
            return text;
        text += mark_length;
        digits = 3;
    }
}

static NumberKind parse_slowly(const char *text, char decimal_mark, double *value)
{
    char plain[MAX_NUMBER_LENGTH + 1];
    char *out = plain;
    size_t length = strnlen(text, MAX_NUMBER_LENGTH + 1);

    if (length > MAX_NUMBER_LENGTH)
        return NUMBER_TEXT;
    if (!g_ascii_isdigit(*text) && is_among(text, length, missing_words))
        return NUMBER_MISSING;

    if (*text == '-' || *text == '+')
        *out++ = *text++;
    if (!g_ascii_isdigit(text[*text == decimal_mark]))
        return NUMBER_TEXT;
    text = copy_whole_part(text, decimal_mark, &out);
    if (*text == decimal_mark) {
        *out++ = '.';
        out = mempcpy(out, text + 1, count_digits(text + 1));
        text += 1 + count_digits(text + 1);
    }
    if (*text == 'e' || *text == 'E') {
        size_t lead = text[1] == '+' || text[1] == '-' ? 2 : 1;
        size_t exponent = count_digits(text + lead) > 0 ? lead + count_digits(text + lead) : 0;

        out = mempcpy(out, text, exponent);
        text += exponent;
    }
    *out = '\0';
    *value = g_ascii_strtod(plain, NULL);

    NumberKind kind = *text == '\0' ? NUMBER_VALUE : apply_suffix(text, value);
    return kind == NUMBER_TEXT || isfinite(*value) ? kind : NUMBER_MISSING;
}

NumberKind number_parse(const char *text, char decimal_mark, double *value)
{
    static const double tens[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                  1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};
    const char *cursor = text;
    size_t decimals = 0;
    uint64_t digits = 0;

    if (*text == '\0')
        return NUMBER_MISSING;
    for (; *cursor >= '0' && *cursor <= '9'; cursor++)
        digits = digits * 10 + (uint64_t)(*cursor - '0');
    if (cursor > text && *cursor == decimal_mark) {
        for (cursor++; *cursor >= '0' && *cursor <= '9'; cursor++, decimals++)
            digits = digits * 10 + (uint64_t)(*cursor - '0');
    }
    if (*cursor != '\0' || cursor - text >= (ptrdiff_t)G_N_ELEMENTS(tens))
        return parse_slowly(text, decimal_mark, value);

    /* Correctly rounded up to 15 digits, and within one unit of the last place beyond. */
    *value = (double)(int64_t)digits / tens[decimals];
    return NUMBER_VALUE;
}

unsigned number_mark_evidence(const char *text)
{
    double value;

    if (strpbrk(text, ".,") == NULL)
        return 0;

    gboolean with_point = number_parse(text, '.', &value) != NUMBER_TEXT;
    gboolean with_comma = number_parse(text, ',', &value) != NUMBER_TEXT;

    if (with_point && with_comma)
        return strchr(text, '.') != NULL ? MARK_LONE_POINT : MARK_LONE_COMMA;
    if (with_point)
        return MARK_IS_POINT;
    return with_comma ? MARK_IS_COMMA : 0;
}

gboolean number_is_plausible(const char *text)
{
    double value;

    return number_parse(text, '.', &value) <= NUMBER_RATE ||
           number_parse(text, ',', &value) <= NUMBER_RATE;
}
