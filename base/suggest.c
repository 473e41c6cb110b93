/* Finds the nearest known name by edit distance. */
#include "base/suggest.h"

#include <glib.h>
#include <string.h>

#include "base/error.h"

enum {
    MAX_COMPARED_LENGTH = 64,
    MAX_LISTED = 16,
};

/* Optimal string alignment: a swap of two neighbours is one edit, and case is ignored. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, MAX_COMPARED_LENGTH);
    size_t b_length = strnlen(b, MAX_COMPARED_LENGTH);
    int cost[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (int)(i + j);
                continue;
            }
            int differ = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return (size_t)cost[a_length][b_length];
}

const char *suggest_nearest(const char *typed, const char *const *names)
{
    const char *nearest = NULL;
    size_t best_distance = strlen(typed) / 3 + 2;

    for (size_t i = 0; names[i] != NULL; i++) {
        size_t distance = edit_distance(typed, names[i]);
        if (distance < best_distance) {
            best_distance = distance;
            nearest = names[i];
        }
    }
    return nearest;
}

char *suggest_fix(const char *typed, const char *const *names)
{
    const char *nearest = suggest_nearest(typed, names);

    if (nearest != NULL)
        return g_strdup_printf("did you mean '%s'?", nearest);
    if (names[0] == NULL)
        return g_strdup("none is defined");

    GString *fix = g_string_new("use one of: ");
    for (size_t i = 0; names[i] != NULL; i++) {
        if (i == MAX_LISTED) {
            g_string_append(fix, ", ...");
            break;
        }
        g_string_append_printf(fix, "%s%s", i > 0 ? ", " : "", names[i]);
    }
    return g_string_free(fix, FALSE);
}

gboolean suggest_check(const char *complaint, const char *typed, const char *const *names,
                       GError **error)
{
    if (g_strv_contains(names, typed))
        return TRUE;

    g_autofree char *fix = suggest_fix(typed, names);
    return spyhop_bad_input(error, "%s '%s'; %s", complaint, typed, fix);
}
