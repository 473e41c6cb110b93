/* Draws a progress bar, with the time that is left. */
#include "cli/progress.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#define BAR_WIDTH 30
#define FIRST_DRAW_US 300000
#define REDRAW_US 100000
#define WIPE_LINE "\r\033[K"

char *progress_format_seconds(double seconds)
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

void progress_start(Progress *progress, double total)
{
    gint64 now_us = g_get_monotonic_time();
    *progress = (Progress){
        .wanted = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
        .total = total,
        .began_us = now_us,
        .next_us = now_us + FIRST_DRAW_US,
    };
}

static void draw_bar(double share, double elapsed_s)
{
    g_autofree char *filled = g_strnfill((gsize)(share * BAR_WIDTH), '#');
    fprintf(stderr, WIPE_LINE "[%-*s] %3.0f%%", BAR_WIDTH, filled, floor(100 * share));
    if (share > 0) {
        g_autofree char *left = progress_format_seconds(ceil(elapsed_s * (1 - share) / share));
        fprintf(stderr, "  about %s left", left);
    }
}

void progress_update(Progress *progress, double done)
{
    if (!progress->wanted)
        return;
    gint64 now_us = g_get_monotonic_time();
    if (now_us < progress->next_us)
        return;

    progress->next_us = now_us + REDRAW_US;
    progress->drawn = TRUE;
    if (progress->total > 0) {
        draw_bar(CLAMP(done / progress->total, 0, 1),
                 (double)(now_us - progress->began_us) / G_USEC_PER_SEC);
    } else {
        g_autofree char *time = progress_format_seconds(done / 1e9);
        fprintf(stderr, WIPE_LINE "%s of the scenario so far", time);
    }
}

void progress_stop(Progress *progress)
{
    if (progress->drawn)
        fputs(WIPE_LINE, stderr);
    *progress = (Progress){0};
}
