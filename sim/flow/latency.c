/* Quantiles of a stream's latency, with Wilson and Hilferty's form of the gamma distribution. */
#include "sim/flow/latency.h"

#include <math.h>

/* The width is 1 / (9 * shape). The form fails for shapes below about 0.1. */
#define MAX_WIDTH 1.0

static double width_of(const FlowDelay *delay, double above_s)
{
    return MIN(delay->variance / (9 * above_s * above_s), MAX_WIDTH);
}

double flow_delay_at(const FlowDelay *delay, double score)
{
    double above_s = delay->mean_s - delay->floor_s;

    if (above_s <= 1e-12)
        return delay->mean_s;

    double width = width_of(delay, above_s);
    double root = MAX(0, 1 - width + score * sqrt(width));
    return delay->floor_s + above_s * root * root * root;
}

double flow_delay_beyond(const FlowDelay *delay, double limit_s)
{
    double above_s = delay->mean_s - delay->floor_s;

    if (above_s <= 1e-12 || delay->variance == 0 || limit_s < delay->floor_s)
        return delay->mean_s > limit_s;

    double width = width_of(delay, above_s);
    double score = (cbrt((limit_s - delay->floor_s) / above_s) - 1 + width) / sqrt(width);
    return erfc(score / G_SQRT2) / 2;
}

double flow_age_old_share(const FlowAge *age)
{
    double spread_s = age->oldest_s - age->newest_s;

    return spread_s > 1e-6 ? CLAMP((age->mean_s - age->newest_s) / spread_s, 0, 1) : 1;
}

double flow_age_p99_s(const FlowAge *age)
{
    return flow_age_old_share(age) > 0.01 ? age->oldest_s : age->newest_s;
}

double flow_delay_trials(const FlowDelay *delay, double per_s, double length_s)
{
    return per_s * length_s / (1 + per_s * delay->memory_s);
}
