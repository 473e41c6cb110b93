/* Renews the parts of an inquiry's plan, compares what they report with what was ordered, and asks
 * for another plan when they refuse, fall short or go silent. */
#include <math.h>

#include "orca/federation/inquiry/inquiry.h"

enum {
    EXCLUSION_REFRESHES = 2,
    SHORTFALL_DOUBLINGS = 3, /* only running there again can tell whether a shortfall has passed */
    MAX_DOUBLINGS = 10,
};

gboolean inquiry_is_sound(const ActiveInquiry *active)
{
    FOR_EACH_VALUE (const RemoteFragment, fragment, active->fragments) {
        if (fragment->suspended || fragment->degraded)
            return FALSE;
    }
    return active->plan_id != 0;
}

static void cancel(OrcaFederation *federation, const ActiveInquiry *active,
                   const RemoteFragment *fragment)
{
    messaging_send(federation, fragment->site,
                   message_put_number(message_new("cancel", NULL), "ticket", active->plan_id));
}

void monitoring_drop_plan(OrcaFederation *federation, ActiveInquiry *active)
{
    if (active->reads_data)
        positions_advance(federation, active);
    FOR_EACH_VALUE (const RemoteFragment, fragment, active->fragments)
        cancel(federation, active, fragment);
    g_array_set_size(active->fragments, 0);
    g_clear_pointer(&active->plan, g_free);
    active->plan_id = 0;
    active->drained_ns = NEVER_NS;
    active->released = active->started = active->paused = active->warned = FALSE;
}

static void replan_now(OrcaFederation *federation, ActiveInquiry *active)
{
    active->plan_ns = federation->now_ns;
    active->searching_since_ns = NEVER_NS;
    active->bypass_cache = TRUE;
    federation->unsettled = TRUE;
}

static double count_results(const OrcaFederation *federation, const ActiveInquiry *active)
{
    const LocalJob *result = local_jobs_find(federation, active->inquiry->name);

    return result != NULL ? result->tuples_read : 0;
}

static void await_poll(OrcaFederation *federation, ActiveInquiry *active)
{
    active->drained_ns = federation->now_ns + managed_jobs_poll_period_ns(federation) +
                         site_platform(federation)->push_ns / 2;
    active->results = count_results(federation, active);
}

/* Where stored data stopped is known only once the result's last tuple has been polled. So this
 * site takes no more from the others, which may not hear that they are to stop. */
void monitoring_end_plan(OrcaFederation *federation, ActiveInquiry *active)
{
    replan_now(federation, active);
    if (!active->reads_data) {
        monitoring_drop_plan(federation, active);
        return;
    }
    await_poll(federation, active);
    active->renew_ns = federation->now_ns;
    FOR_EACH_VALUE (const RemoteFragment, fragment, active->fragments) {
        if (fragment->site == federation->site) {
            orca_node_set(fragment->subplan, "drain", "yes");
            continue;
        }
        cancel(federation, active, fragment);
        active->drained_ns += messaging_timeout_ns(federation, fragment->site);
    }
}

/* The newest is last. */
static void exclude(OrcaFederation *federation, ActiveInquiry *active, Exclusion exclusion,
                    int64_t for_ns, gboolean is_new)
{
    exclusion.subject = g_strdup(exclusion.subject);
    for (guint i = active->exclusions->len; i-- > 0;) {
        const Exclusion *known = &g_array_index(active->exclusions, Exclusion, i);

        if (known->site != exclusion.site || !g_str_equal(known->subject, exclusion.subject))
            continue;
        exclusion.doublings =
            MAX(exclusion.doublings, MIN(known->doublings + (is_new ? 1 : 0), MAX_DOUBLINGS));
        g_array_remove_index(active->exclusions, i);
    }
    exclusion.until_ns = federation->now_ns + for_ns;
    exclusion.doubted_until_ns =
        federation->now_ns +
        (int64_t)fmin(ldexp((double)for_ns, (int)exclusion.doublings), (double)NEVER_NS / 2);
    g_array_append_val(active->exclusions, exclusion);
}

static void note_setback(OrcaFederation *federation, ActiveInquiry *active, const char *what,
                         uint32_t site, const char *cause)
{
    g_free(active->setback);
    active->setback = g_strdup_printf("%s: %s", site_name(federation, site), cause);
    federation_notify(federation, what, active->inquiry->name, site, "%s", cause);
}

static void on_refusal(OrcaFederation *federation, ActiveInquiry *active, uint32_t site,
                       const OrcaNode *status)
{
    const char *subject = message_text(status, "subject");

    note_setback(federation, active, "refused", site, message_text(status, "reason"));
    exclude(federation, active, (Exclusion){site, .subject = (char *)subject},
            EXCLUSION_REFRESHES * federation->inventory->refresh_ns, TRUE);
    monitoring_end_plan(federation, active);

    /* A result that cannot be placed is no source or processor to do without. */
    if (*subject == '\0' ||
        (g_str_equal(subject, active->inquiry->name) && site == federation->site))
        active->plan_ns += federation->inventory->lease_ns / RENEWALS_PER_LEASE;
}

static void follow_shortfall(OrcaFederation *federation, ActiveInquiry *active,
                             RemoteFragment *remote, const OrcaNode *status)
{
    const char *cause = orca_node_get(status, "reason");
    gboolean was_degraded = remote->degraded;

    remote->short_since_ns =
        cause != NULL ? MIN(remote->short_since_ns, federation->now_ns) : NEVER_NS;
    remote->degraded =
        cause != NULL && (double)(federation->now_ns - remote->short_since_ns) >=
                             SHORTFALL_PATIENCE * (double)federation->inventory->lease_ns;
    active->paused |= was_degraded;
    if (!remote->degraded)
        return;
    exclude(federation, active,
            (Exclusion){remote->site, (char *)message_text(status, "subject"),
                        .doublings = SHORTFALL_DOUBLINGS},
            MAX(EXCLUSION_REFRESHES * federation->inventory->refresh_ns,
                federation->inventory->lease_ns),
            !was_degraded);
    if (was_degraded)
        return;
    note_setback(federation, active, "degraded", remote->site, cause);
    replan_now(federation, active);
}

static void apply_status(OrcaFederation *federation, ActiveInquiry *active, RemoteFragment *remote,
                         const OrcaNode *status)
{
    const char *state = message_text(status, "state");
    gboolean suspended = g_str_equal(state, "suspended");

    positions_on_status(federation, active, remote->site, status);
    if (g_str_equal(state, "refused")) {
        on_refusal(federation, active, remote->site, status);
        return;
    }
    if (suspended && !remote->suspended) {
        note_setback(federation, active, "suspended", remote->site,
                     "more important work has taken its place");
        replan_now(federation, active);
    }
    follow_shortfall(federation, active, remote, status);
    remote->heard_ns = federation->now_ns;
    remote->placed = !g_str_equal(state, "waiting");
    remote->running = g_str_equal(state, "running") && !remote->degraded;
    remote->ready = remote->running || g_str_equal(state, "ready");
    remote->suspended = suspended;
}

void monitoring_on_status(OrcaFederation *federation, const Envelope *message)
{
    FOR_EACH (ActiveInquiry, active, federation->inquiries->all) {
        FOR_EACH_VALUE (RemoteFragment, remote, active->fragments) {
            if (active->plan_id == message_count(message->node, "ticket") &&
                active->drained_ns == NEVER_NS && remote->site == message->from &&
                message_count(remote->subplan, "part") == message_count(message->node, "part"))
                apply_status(federation, active, remote, message->node);
        }
    }
}

static void renew(OrcaFederation *federation, ActiveInquiry *active)
{
    if (!timer_repeat(federation, &active->renew_ns,
                      federation->inventory->lease_ns / RENEWALS_PER_LEASE))
        return;
    FOR_EACH_VALUE (const RemoteFragment, remote, active->fragments) {
        orca_node_set(remote->subplan, "go", active->released ? "yes" : NULL);
        if (active->drained_ns == NEVER_NS || remote->site == federation->site)
            messaging_send(federation, remote->site, orca_node_copy(remote->subplan));
    }
}

/* FALSE if a part has been silent for a lease, which ends the plan. */
static gboolean all_answer(OrcaFederation *federation, ActiveInquiry *active)
{
    int64_t lease_ns = federation->inventory->lease_ns;

    FOR_EACH_VALUE (const RemoteFragment, remote, active->fragments) {
        if (!timer_expired(federation, remote->heard_ns + lease_ns))
            continue;
        note_setback(federation, active, "silent", remote->site, "no word for a whole lease");
        exclude(federation, active, (Exclusion){remote->site, .subject = ""}, lease_ns, TRUE);
        monitoring_end_plan(federation, active);
        return FALSE;
    }
    return TRUE;
}

void monitoring_watch(OrcaFederation *federation, ActiveInquiry *active)
{
    gboolean placed = TRUE;
    gboolean ready = TRUE;
    gboolean running = TRUE;

    if (active->drained_ns < NEVER_NS) {
        /* A slow consumer may still be working through its queue. */
        if (active->drained_ns <= federation->now_ns && active->fragments->len > 1 &&
            strchr(active->plan, '(') == NULL &&
            count_results(federation, active) != active->results)
            await_poll(federation, active);
        if (timer_expired(federation, active->drained_ns)) {
            monitoring_drop_plan(federation, active);
            federation->unsettled = TRUE;
        } else {
            renew(federation, active);
        }
        return;
    }
    if (!all_answer(federation, active))
        return;

    FOR_EACH_VALUE (const RemoteFragment, remote, active->fragments) {
        placed &= remote->placed;
        ready &= remote->ready;
        running &= remote->running;
    }
    if (placed)
        vo_scheduler_end_turn(federation, active->inquiry);
    if (ready && !active->released) {
        active->released = TRUE;
        active->renew_ns = federation->now_ns;
    }
    if (running && (!active->started || active->paused)) {
        federation_notify(federation, "running", active->inquiry->name, ORCA_NO_INDEX, "%s",
                          active->plan);
        inquiry_answer(federation, active, ORCA_OUTCOME_DONE, active->plan);
        active->started = active->has_run = TRUE;
    }
    active->paused = !running && (active->paused || !inquiry_is_sound(active));
    renew(federation, active);
}
