/* Reads lists and ranges of values, and numbers the ways to choose among them. */
#include "experiment/sweep/grid.h"

#include <math.h>
#include <string.h>

#include "analysis/ranking.h"
#include "base/each.h"
#include "base/error.h"
#include "base/owned.h"
#include "base/strv.h"

enum {
    RANGE_VALUES = 9,    /* in a range without a step */
    MAX_UNIT_STEPS = 32, /* a shorter range of integers takes every one */
    MAX_VALUES = 10000,
};

static void clear_axis(void *data)
{
    g_free(((Axis *)data)->key);
    g_strfreev(((Axis *)data)->values);
}

GArray *axes_new(void)
{
    GArray *axes = ARRAY_OF(Axis, clear_axis);

    return axes;
}

static void add_quantity(GPtrArray *values, double number, const char *unit)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *text =
        g_strconcat(g_ascii_formatd(digits, sizeof digits, "%.12g", number), unit, NULL);

    strv_add_once(values, text);
}

/* "30s..5m" is refused: both ends and the step need the same unit. */
static gboolean add_range(GPtrArray *values, const GMatchInfo *match, GError **error)
{
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    gboolean stepped = g_strv_length(parts) > 5;
    double low = g_ascii_strtod(parts[1], NULL);
    double high = g_ascii_strtod(parts[3], NULL);
    double step = stepped ? g_ascii_strtod(parts[5], NULL) : (high - low) / (RANGE_VALUES - 1);
    const char *unit = parts[2];

    if (!g_str_equal(unit, parts[4]) || (stepped && !g_str_equal(unit, parts[6])) || high <= low ||
        step <= 0 || (high - low) / step > MAX_VALUES)
        return spyhop_bad_input(error,
                                "'%s' is not a range; write it like 0.5..0.9/0.1 or "
                                "30s..90s, rising, in one unit, with at most %d values",
                                parts[0], MAX_VALUES);
    /* Integer ends mean an integer setting. */
    if (!stepped && strchr(parts[1], '.') == NULL && strchr(parts[3], '.') == NULL)
        step = *unit == '\0' && high - low < MAX_UNIT_STEPS ? 1 : ceil(step);

    for (int i = 0; low + i * step <= high + step * 1e-9; i++)
        add_quantity(values, low + i * step, unit);
    if (!stepped)
        add_quantity(values, high, unit);
    return TRUE;
}

static gboolean add_values(GPtrArray *values, const char *text, GError **error)
{
#define QUANTITY "(-?[0-9]+(?:\\.[0-9]+)?)((?:[A-Za-z]*(?:/[a-z])?))"
    g_autoptr(GRegex) range =
        g_regex_new("^" QUANTITY "\\.\\." QUANTITY "(?:/" QUANTITY ")?$", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (g_regex_match(range, text, 0, &match))
        return add_range(values, match, error);
    strv_add_once(values, text);
    return TRUE;
}

static gboolean has_axis(const GArray *axes, const char *option, const char *key)
{
    FOR_EACH_VALUE (const Axis, axis, axes) {
        if (g_str_equal(axis->option, option) && g_str_equal(axis->key, key))
            return TRUE;
    }
    return FALSE;
}

gboolean axis_add(GArray *axes, const char *option, const char *text, GError **error)
{
    const char *equals = strchr(text, '=');

    if (equals == NULL || equals == text)
        return spyhop_bad_input(error, "%s: '%s' has no key; write it like KEY=A,B", option, text);

    g_autofree char *key = g_strndup(text, (gsize)(equals - text));
    if (has_axis(axes, option, key))
        return spyhop_bad_input(error, "%s: '%s' is given twice; list its values once, like %s=A,B",
                                option, key, key);

    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) value = g_string_new("");
    int depth = 0;

    /* A comma in brackets, as in uniform(1ms,3ms), or after a backslash, is part of the value. */
    for (const char *c = equals + 1;; c++) {
        depth += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
        if (*c == '\\' && c[1] == ',') {
            g_string_append_c(value, *++c);
        } else if (*c != '\0' && (*c != ',' || depth > 0)) {
            g_string_append_c(value, *c);
        } else if (!add_values(values, g_strstrip(value->str), error)) {
            g_prefix_error(error, "%s: ", option);
            return FALSE;
        } else if (*c == '\0') {
            break;
        } else {
            g_string_truncate(value, 0);
        }
    }

    Axis axis = {option, g_steal_pointer(&key), strv_copy(values), values->len};
    g_array_append_val(axes, axis);
    return TRUE;
}

guint axes_size(const GArray *axes)
{
    guint64 size = 1;

    FOR_EACH_VALUE (const Axis, axis, axes)
        size = MIN(size * axis->count, G_MAXINT);
    return (guint)size;
}

void axes_locate(const GArray *axes, guint index, guint *positions)
{
    for (guint i = axes->len; i-- > 0; index /= g_array_index(axes, Axis, i).count)
        positions[i] = index % g_array_index(axes, Axis, i).count;
}

guint axes_index(const GArray *axes, const guint *positions)
{
    guint index = 0;

    for (guint i = 0; i < axes->len; i++)
        index = index * g_array_index(axes, Axis, i).count + positions[i];
    return index;
}

Choice *choice_new(void)
{
    Choice choice = {g_string_new(""), g_ptr_array_new_with_free_func(g_free)};

    return g_memdup2(&choice, sizeof choice);
}

void choice_free(Choice *choice)
{
    g_string_free(choice->name, TRUE);
    g_ptr_array_unref(choice->arguments);
    g_free(choice);
}

void choice_add(Choice *choice, const char *option, const char *value)
{
    if (value != NULL)
        g_ptr_array_add(choice->arguments, g_strconcat(option, "=", value, NULL));
}

static void choice_name(Choice *choice, const char *word)
{
    g_string_append_printf(choice->name, "%s%s", choice->name->len > 0 ? " " : "", word);
}

/* A trace goes by its file's name, unless another has that too. */
static char *trace_word(const Axis *axis, guint position)
{
    g_autofree char *name = g_path_get_basename(axis->values[position]);

    for (guint i = 0; i < axis->count; i++) {
        g_autofree char *other = g_path_get_basename(axis->values[i]);
        if (i != position && g_str_equal(name, other))
            return g_strdup(axis->values[position]);
    }
    return g_steal_pointer(&name);
}

void choice_add_axes(Choice *choice, const GArray *axes, guint index)
{
    g_autofree guint *positions = g_new(guint, axes->len);

    axes_locate(axes, index, positions);
    for (guint i = 0; i < axes->len; i++) {
        const Axis *axis = &g_array_index(axes, Axis, i);
        g_autofree char *setting = g_strconcat(axis->key, "=", axis->values[positions[i]], NULL);
        g_autofree char *trace =
            g_str_equal(axis->option, "--trace") ? trace_word(axis, positions[i]) : NULL;

        choice_add(choice, axis->option, setting);
        if (axis->count > 1 || !g_str_equal(axis->option, "--set"))
            choice_name(choice, trace != NULL ? trace : setting);
    }
}

Choice *space_candidate(const Space *space, guint index)
{
    Choice *choice = choice_new();

    if (space->is_baseline)
        choice_name(choice, RANKING_BASELINE);
    if (space->scenario_named)
        choice_name(choice, space->scenario);
    choice_name(choice, space->policy != NULL ? space->policy : space->own_policy);
    choice_add(choice, "--policy", space->policy);
    choice_add_axes(choice, space->axes, index);
    return choice;
}
