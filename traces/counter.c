/* Turns the samples of a running counter into steps, through restarts and repeated readings. */
#include "traces/load.h"

#include "base/each.h"
#include "base/order.h"

#include <math.h>

/* An increase is not real load if it is this many times the usual one, and this many tuples more.
 */
#define IMPLAUSIBLE_FACTOR 3
#define IMPLAUSIBLE_EXCESS 100

/* A counter that gains this much on average does not stand still by chance. */
#define BUSY_INCREASE 20

static double quantile(GArray *numbers, double share)
{
    g_array_sort(numbers, compare_doubles);
    return numbers->len > 0 ? g_array_index(numbers, double, (unsigned)(share * (numbers->len - 1)))
                            : 0;
}

/* How many steps a scrape takes, if the counter moves regularly but not at every step; else 0.
 * `changes` are its first sample and those that differ from the one before. */
static double steps_per_scrape(const GArray *changes, int64_t step_ns)
{
    const Sample *change = &g_array_index(changes, Sample, 0);
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(double));
    double increase = 0;
    double sum = 0;
    unsigned regular = 0;

    for (unsigned i = 2; i < changes->len; i++) {
        double wait = round((double)(change[i].time_ns - change[i - 1].time_ns) / (double)step_ns);

        g_array_append_val(waits, wait);
        increase += MAX(0, change[i].value - change[i - 1].value);
    }

    /* Unless the step divides the scrape, the waits have two neighbouring lengths. */
    double shortest = quantile(waits, 0.1);
    FOR_EACH_VALUE (const double, wait, waits) {
        if (*wait == shortest || *wait == shortest + 1) {
            sum += *wait;
            regular++;
        }
    }
    if (regular < 2 || regular < 0.8 * waits->len || sum < 1.1 * regular ||
        sum / regular * (double)step_ns > LOOKBACK_NS ||
        (shortest < 2 && (regular < 6 || increase < BUSY_INCREASE * (double)waits->len)))
        return 0;
    return sum / regular;
}

static GArray *changes_of(const GArray *samples)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Sample));

    FOR_EACH_VALUE (const Sample, sample, samples) {
        if (changes->len == 0 || sample->value != sample[-1].value)
            g_array_append_val(changes, *sample);
    }
    return changes;
}

double counter_steps_per_scrape(const GArray *samples, int64_t step_ns)
{
    g_autoptr(GArray) changes = changes_of(samples);

    return changes->len < 3 ? NAN : fmax(1, steps_per_scrape(changes, step_ns));
}

gboolean counter_drop_repeats(GArray *samples, int64_t step_ns)
{
    g_autoptr(GArray) changes = changes_of(samples);
    Sample last = g_array_index(samples, Sample, samples->len - 1);
    int64_t scrape_ns = llround(steps_per_scrape(changes, step_ns) * (double)step_ns);
    if (scrape_ns == 0 || changes->len == samples->len)
        return FALSE;

    Sample previous = g_array_index(changes, Sample, 0);
    previous.time_ns = MIN(previous.time_ns, g_array_index(changes, Sample, 1).time_ns - scrape_ns);
    g_array_append_val(g_array_set_size(samples, 0), previous);
    for (unsigned i = 1; i < changes->len; i++) {
        Sample change = g_array_index(changes, Sample, i);
        int64_t late_ns = change.time_ns - previous.time_ns - scrape_ns;

        if (ABS(late_ns) < step_ns) {
            change.time_ns -= late_ns;
        } else if (late_ns > 0) {
            previous.time_ns += late_ns;
            g_array_append_val(samples, previous);
        }
        change.time_ns = MAX(change.time_ns, previous.time_ns + 1);
        g_array_append_val(samples, change);
        previous = change;
    }
    if (last.time_ns - previous.time_ns >= scrape_ns + step_ns)
        g_array_append_val(samples, last);
    return TRUE;
}

static double seconds_before(const Sample *sample)
{
    return ns_to_seconds(sample->time_ns - sample[-1].time_ns);
}

static double rate_before_per_s(const Sample *sample)
{
    return (sample->value - sample[-1].value) / seconds_before(sample);
}

static double high_rate_per_s(const GArray *samples, gboolean counts_pauses)
{
    g_autoptr(GArray) rates_per_s = g_array_new(FALSE, FALSE, sizeof(double));

    for (unsigned i = 1; i < samples->len; i++) {
        double rate_per_s = rate_before_per_s(&g_array_index(samples, Sample, i));

        if (rate_per_s > 0 || (rate_per_s == 0 && counts_pauses))
            g_array_append_val(rates_per_s, rate_per_s);
    }
    return quantile(rates_per_s, 0.9);
}

/* A counter that falls has restarted from zero, unless it is left with more than it could have
 * counted since. Then it is a sum of counters, of which one restarted or is away for a while. */
void counter_add_steps(const GArray *samples, gboolean is_exact, GArray *steps,
                       CounterRepairs *repairs)
{
    double high_per_s = NAN;
    double busy_per_s = NAN;
    double before_per_s = NAN;
    double lost = 0; /* by the last such fall */

    for (unsigned i = 1; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        gboolean falls = sample->value < sample[-1].value;
        double increase = sample->value - (falls ? 0 : sample[-1].value);
        double seconds = seconds_before(sample);

        if (falls && isnan(high_per_s)) {
            high_per_s = high_rate_per_s(samples, TRUE);
            busy_per_s = high_rate_per_s(samples, FALSE);
        }

        /* The next rate is evidence too, unless it may be that of a part that comes back. */
        double typical_per_s = fmax(falls ? busy_per_s : high_per_s, before_per_s);
        if (falls && i + 1 < samples->len && sample[1].value < sample[-1].value)
            typical_per_s = fmax(typical_per_s, rate_before_per_s(sample + 1));
        if (!is_exact && (falls || (lost > 0 && increase >= lost)) &&
            increase > IMPLAUSIBLE_FACTOR * typical_per_s * seconds + IMPLAUSIBLE_EXCESS) {
            lost = falls ? sample[-1].value - sample->value : 0;
            increase = (isnan(before_per_s) ? high_per_s : before_per_s) * seconds;
            repairs->jumps++;
        } else {
            repairs->resets += falls ? 1 : 0;
        }
        steps_add(steps, sample[-1].time_ns, sample->time_ns, increase);
        before_per_s = increase / seconds;
    }
}

void counter_note_repairs(const CounterRepairs *repairs, TraceContext *context)
{
    context_note_count(context, repairs->resets, "counter reset was taken as a restart from zero",
                       "counter resets were taken as restarts from zero");
    if (repairs->jumps > 0)
        context_note(context,
                     "the counter jumps as a sum does when one of its parts restarts, so the rate "
                     "before was kept (jumps: %" G_GUINT64_FORMAT "); export the parts, or "
                     "sum(rate(...)), or state exact=\"true\" if it is a single counter",
                     repairs->jumps);
    context_note_count(context, repairs->oversampled,
                       "counter moves only every few rows, so each increase was spread over them; "
                       "exact=\"true\" keeps the bursts",
                       "counters move only every few rows, so each increase was spread over them; "
                       "exact=\"true\" keeps the bursts");
}
