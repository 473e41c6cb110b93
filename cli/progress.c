/* Draws a progress bar, with the time that is left. */
#include "cli/progress.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/quantity.h"

#define BAR_WIDTH 30
#define FIRST_DRAW_US 300000
#define REDRAW_US 100000
#define LOG_US 10000000
#define WIPE_LINE "\r\033[K"

static struct {
    gboolean wanted;
    gboolean drawn;
    gint64 began_us;
    gint64 next_us;
} bar;

int progress_has_terminal(void)
{
    return isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static void draw_bar(double share, double elapsed_s)
{
    g_autofree char *filled = g_strnfill((gsize)(share * BAR_WIDTH), '#');
    fprintf(stderr, WIPE_LINE "[%-*s] %3.0f%%", BAR_WIDTH, filled, floor(100 * share));
    if (share > 0) {
        g_autofree char *left = quantity_format_roughly(ceil(elapsed_s * (1 - share) / share));
        fprintf(stderr, "  about %s left", left);
    }
}

void progress_show(double done, double total)
{
    if (done == 0) {
        progress_stop();
        bar.wanted = progress_has_terminal();
        bar.began_us = g_get_monotonic_time();
        bar.next_us = bar.began_us + FIRST_DRAW_US;
    }

    gint64 now_us = bar.wanted ? g_get_monotonic_time() : 0;
    if (now_us < bar.next_us || !bar.wanted)
        return;
    bar.next_us = now_us + REDRAW_US;
    bar.drawn = TRUE;
    if (total > 0) {
        draw_bar(CLAMP(done / total, 0, 1), (double)(now_us - bar.began_us) / G_USEC_PER_SEC);
    } else {
        g_autofree char *time = quantity_format_roughly(done / 1e9);
        fprintf(stderr, WIPE_LINE "%s of the scenario so far", time);
    }
}

void progress_say(const char *text)
{
    static gint64 logged_us;
    gint64 now_us = g_get_monotonic_time();

    if (progress_has_terminal()) {
        /* A line that wrapped could not be wiped. */
        fprintf(stderr, WIPE_LINE "\033[?7l%s\033[?7h", text);
        bar.drawn = TRUE;
    } else if (logged_us == 0 || now_us - logged_us >= LOG_US) {
        if (logged_us != 0)
            fprintf(stderr, "%s\n", text);
        logged_us = now_us;
    }
}

void progress_stop(void)
{
    if (bar.drawn)
        fputs(WIPE_LINE, stderr);
    bar.drawn = FALSE;
}
