/* Chooses how finely a run's metrics are sampled and stored. */
#include "analysis/resolution.h"

#include "base/quantity.h"

/* More points than a screen has pixels, and about 20 MiB of rows. */
#define MAX_WINDOWS 3000
#define MAX_ROWS 150000
#define MIN_WINDOWS 12

/* Taking a sample costs far less than storing it, but not nothing. */
#define MAX_SAMPLES 5000000
#define MAX_SAMPLES_PER_WINDOW 60
#define ORDINARY_SAMPLING_NS (15 * NS_PER_S)

static int64_t round_up(int64_t push_ns, double wanted_ns)
{
    static const int64_t round_s[] = {1,   2,   3,   5,    10,   15,   30,    60,    120,
                                      300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400};
    if (wanted_ns <= (double)push_ns)
        return push_ns;

    int64_t period_ns = 0;
    for (size_t i = 0; (double)period_ns < wanted_ns && period_ns < NEVER_NS / 2; i++)
        period_ns = i < G_N_ELEMENTS(round_s) ? round_s[i] * NS_PER_S : period_ns * 2;
    return period_ns;
}

int64_t resolution_window_ns(const Resolution *resolution, int64_t now_ns, uint64_t width)
{
    if (resolution->given_ns > 0)
        return resolution->given_ns;

    /* A run of unknown length is taken to be half over. */
    double horizon_ns =
        resolution->duration_ns < NEVER_NS ? (double)resolution->duration_ns : 2 * (double)now_ns;
    if (resolution->is_endless)
        horizon_ns = MIN(horizon_ns, (double)ENDLESS_KEPT_NS);
    double windows = CLAMP(MAX_ROWS / (double)MAX(width, 1), MIN_WINDOWS, MAX_WINDOWS);
    return round_up(resolution->push_ns, horizon_ns / windows);
}

int64_t resolution_sampling_ns(const Resolution *resolution, uint64_t width)
{
    int64_t window_ns = resolution_window_ns(resolution, 0, width);
    double duration_ns = resolution->duration_ns < NEVER_NS ? (double)resolution->duration_ns : 0;

    double wanted_ns = MIN(duration_ns / MAX_WINDOWS, (double)ORDINARY_SAMPLING_NS);
    wanted_ns = MAX(wanted_ns, (double)window_ns / MAX_SAMPLES_PER_WINDOW);
    wanted_ns = MAX(wanted_ns, duration_ns * (double)width / MAX_SAMPLES);
    return MIN(window_ns, round_up(resolution->push_ns, wanted_ns));
}
