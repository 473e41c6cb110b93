/* Holds every job that ran at another site, and every stream and copy of data that crossed a link,
 * against the agreements. */
#include <math.h>

#include "experiment/invariants/history.h"

/* The time that a site may take to stop what is no longer allowed. */
#define GRACE_S 1.0

/* A longer span is judged at this many times. */
#define MAX_CHECKS 32

static double step_s(double from_s, double until_s)
{
    return fmax(GRACE_S, (until_s - from_s) / MAX_CHECKS);
}

/* While a site's controller is down, what it has started goes on. */
static double last_in_control_s(const History *history, uint32_t site, double at_s)
{
    const GArray *faults = history->facts[FACTS_FAULTS];

    at_s -= GRACE_S;
    for (guint i = faults->len; i-- > 0;) {
        const Fact *fault = &g_array_index(faults, Fact, i);

        if (fault->site == site && fact_is(fault, "controller_crash") &&
            fact_overlaps(fault, at_s, at_s + GRACE_S))
            at_s = fault->from_s - GRACE_S;
    }
    return at_s;
}

static gboolean may_host(const History *history, const Fact *submission, uint32_t site, double at_s)
{
    double cores = 0;

    return history_may_run(history, submission, site, ORCA_ASK_BACKUP, at_s, &cores) ||
           history_may_run(history, submission, site, ORCA_ASK_OFFLOAD, at_s, &cores);
}

static void check_hosted(const History *history, const Fact *submission, const Fact *pe,
                         GStrvBuilder *broken)
{
    double until_s = fmin(pe->until_s, history->duration_s);
    double each_s = step_s(pe->from_s, until_s);

    for (int step = 0; pe->from_s + step * each_s < until_s; step++) {
        double at_s = pe->from_s + step * each_s;

        if (may_host(history, submission, pe->site, at_s) ||
            may_host(history, submission, pe->site, last_in_control_s(history, pe->site, at_s)))
            continue;

        g_autofree char *text = g_strdup_printf("%s ran at %s at %.0f s", pe->subject,
                                                history_site(history, pe->site), at_s);
        g_strv_builder_add(broken, text);
        return;
    }
}

/* A stream is named after its source, as in "roads", or after a copy of one, as in "roads@depot".
 */
static gboolean is_stream_of(const History *history, const Fact *traffic, const OrcaOrigin *origin)
{
    g_autofree char *copied =
        g_strjoin("@", origin->name, history_site(history, origin->site), NULL);

    return (origin->site == traffic->site && g_str_equal(traffic->subject, origin->name) &&
            (origin->stored || fact_is(traffic, "stream"))) ||
           g_str_equal(traffic->subject, copied);
}

/* A job is named for what it computes, as in "tally(depot.stock+lab.count)". */
static gboolean is_input_of(const History *history, const char *job, const OrcaOrigin *origin)
{
    const char *owner = history_site(history, origin->site);
    g_auto(GStrv) words = g_strsplit_set(job, "()+", -1);
    g_autofree char *own = g_strjoin(".", owner, origin->name, NULL);
    g_autofree char *copied = g_strconcat(".", origin->name, "@", owner, NULL);

    for (char **word = words; *word != NULL; word++) {
        if (g_str_equal(*word, own) || g_str_has_suffix(*word, copied))
            return TRUE;
    }
    return FALSE;
}

/* A row of traffic sums up a period, and a copy is counted when its last byte has left. A site that
 * passes on another's tuples hears of a withdrawal a lease late. */
static gboolean may_cross(const History *history, const Fact *traffic, const OrcaOrigin *origin)
{
    OrcaQuestion question = {ORCA_ASK_DISCOVER, origin->site, traffic->peer, .origin = origin};
    double from_s =
        fact_is(traffic, "copy") || traffic->site != origin->site
            ? 0
            : last_in_control_s(history, traffic->site, traffic->from_s - history->resolution_s);
    double each_s = step_s(from_s, traffic->from_s);

    for (int step = 0; traffic->from_s - step * each_s > from_s; step++) {
        if (history_decide(history, question, traffic->from_s - step * each_s).allowed)
            return TRUE;
    }
    return history_decide(history, question, from_s).allowed;
}

/* Of the sources that the traffic is named after or, if `job` is not NULL, of that job's. */
static gboolean sources_may_cross(const History *history, const Fact *traffic, const char *job)
{
    for (uint32_t site = 0; site < history->inventories->len; site++) {
        const OrcaOrigin *origin = NULL;

        for (uint32_t i = 0; (origin = orca_agreements_origin(history->agreements, site, i)); i++) {
            if ((job != NULL ? is_input_of(history, job, origin)
                             : is_stream_of(history, traffic, origin)) &&
                !may_cross(history, traffic, origin))
                return FALSE;
        }
    }
    return TRUE;
}

/* A stream that is named after a processor comes from one of the sender's jobs of that processor.
 */
static void check_traffic(const History *history, const Fact *traffic, GStrvBuilder *broken)
{
    g_autofree char *computed = g_strconcat(traffic->subject, "(", NULL);
    gboolean is_computed = FALSE;
    gboolean allowed = FALSE;

    FOR_EACH_VALUE (const Fact, pe, history->facts[FACTS_PES]) {
        if (allowed || pe->site != traffic->site || pe->from_s > traffic->from_s ||
            !g_str_has_prefix(pe->subject, computed))
            continue;
        is_computed = TRUE;
        allowed = sources_may_cross(history, traffic, pe->subject);
    }
    if (is_computed ? allowed : sources_may_cross(history, traffic, NULL))
        return;

    g_autofree char *text = g_strdup_printf("%s reached %s at %.0f s", traffic->subject,
                                            history_site(history, traffic->peer), traffic->from_s);
    g_strv_builder_add(broken, text);
}

void find_breaches(const History *history, GStrvBuilder *broken)
{
    FOR_EACH_VALUE (const Fact, action, history->facts[FACTS_ACTIONS]) {
        if (!fact_is(action, "submit") || history_graph(history, action) == NULL)
            continue;
        FOR_EACH_VALUE (const Fact, pe, history->facts[FACTS_PES]) {
            if (pe->site != action->site && fact_is(pe, "running") &&
                history_is_of_job(history, pe, action))
                check_hosted(history, action, pe, broken);
        }
    }
    FOR_EACH_VALUE (const Fact, traffic, history->facts[FACTS_TRAFFIC])
        check_traffic(history, traffic, broken);
}
