/* Drives this site's inquiries: searches, plans, sends out subplans, monitors, and plans again. */
#include "orca/federation/discovery/discovery.h"
#include "orca/federation/inquiry/inquiry.h"

/* A plan that runs is replaced only by one of higher quality or, where the model leaves the sites
 * free, by one with under this share of its score. */
#define WORTH_A_CHANGE 0.8

enum {
    EXCLUSION_REFRESHES = 2
};

static void clear_exclusion(void *data)
{
    g_free(((Exclusion *)data)->subject);
}

static void clear_fragment(void *data)
{
    orca_node_free(((RemoteFragment *)data)->subplan);
}

static void free_inquiry(void *data)
{
    ActiveInquiry *active = data;

    g_clear_pointer(&active->own, orca_inquiry_free);
    g_array_unref(active->exclusions);
    g_array_unref(active->fragments);
    g_free(active->no_plan_reason);
    g_free(active->plan);
    g_free(active);
}

static ActiveInquiry *add_inquiry(OrcaFederation *federation, const OrcaInquiry *inquiry)
{
    GPtrArray *all = federation->inquiries->all;
    ActiveInquiry *active = g_new(ActiveInquiry, 1);
    guint at = 0;

    *active = (ActiveInquiry){.inquiry = inquiry,
                              .plan_ns = inquiry->at_ns,
                              .searching_since_ns = NEVER_NS,
                              .exclusions = g_array_new(FALSE, FALSE, sizeof(Exclusion)),
                              .fragments = g_array_new(FALSE, FALSE, sizeof(RemoteFragment))};
    g_array_set_clear_func(active->exclusions, clear_exclusion);
    g_array_set_clear_func(active->fragments, clear_fragment);
    while (at < all->len && ((const ActiveInquiry *)all->pdata[at])->inquiry->goal.priority >=
                                inquiry->goal.priority)
        at++;
    g_ptr_array_insert(all, (int)at, active);
    return active;
}

static void answer(OrcaFederation *federation, ActiveInquiry *active, OrcaOutcome outcome,
                   const char *text)
{
    federation_answer(federation, active->orchestrator, active->action, outcome, text);
    active->action = 0;
}

static void drop_plan(OrcaFederation *federation, ActiveInquiry *active)
{
    FOR_EACH_VALUE (const RemoteFragment, fragment, active->fragments)
        messaging_send(federation, fragment->site,
                       message_put_number(message_new("cancel", NULL), "ticket", active->plan_id));
    g_array_set_size(active->fragments, 0);
    g_clear_pointer(&active->plan, g_free);
    active->plan_id = 0;
    active->started = FALSE;
    active->paused = FALSE;
}

static void replan_now(const OrcaFederation *federation, ActiveInquiry *active)
{
    active->plan_ns = federation->now_ns;
    active->searching_since_ns = NEVER_NS;
    active->bypass_cache = TRUE;
}

static void exclude(OrcaFederation *federation, ActiveInquiry *active, uint32_t site,
                    const char *subject, int64_t for_ns)
{
    for (guint i = active->exclusions->len; i-- > 0;) {
        if (g_array_index(active->exclusions, Exclusion, i).until_ns <= federation->now_ns)
            g_array_remove_index(active->exclusions, i);
    }
    g_array_append_vals(active->exclusions,
                        &(Exclusion){site, g_strdup(subject), federation->now_ns + for_ns}, 1);
    drop_plan(federation, active);
    replan_now(federation, active);
}

static void apply_status(OrcaFederation *federation, ActiveInquiry *active, RemoteFragment *remote,
                         const OrcaNode *status)
{
    const char *state = message_text(status, "state");
    const char *name = active->inquiry->name;
    uint32_t site = remote->site;
    gboolean suspended = g_str_equal(state, "suspended");

    if (g_str_equal(state, "refused")) {
        /* A result that cannot be placed is no source or processor to do without. */
        gboolean whole =
            g_str_equal(message_text(status, "subject"), name) && site == federation->site;

        federation_notify(federation, "refused", name, site, "%s", message_text(status, "reason"));
        exclude(federation, active, site, message_text(status, "subject"),
                EXCLUSION_REFRESHES * federation->inventory->refresh_ns);
        if (whole || *message_text(status, "subject") == '\0')
            active->plan_ns += federation->inventory->lease_ns / RENEWALS_PER_LEASE;
        return;
    }
    if (suspended && !remote->suspended) {
        federation_notify(federation, "suspended", name, site,
                          "more important work has taken its place");
        replan_now(federation, active);
    }
    remote->heard_ns = federation->now_ns;
    remote->placed = !g_str_equal(state, "waiting");
    remote->running = g_str_equal(state, "running");
    remote->suspended = suspended;
}

static void on_status(OrcaFederation *federation, const Envelope *message)
{
    FOR_EACH (ActiveInquiry, active, federation->inquiries->all) {
        FOR_EACH_VALUE (RemoteFragment, remote, active->fragments) {
            if (active->plan_id == message_count(message->node, "ticket") &&
                remote->site == message->from &&
                message_count(remote->subplan, "part") == message_count(message->node, "part"))
                apply_status(federation, active, remote, message->node);
        }
    }
}

static gboolean is_suspended(const ActiveInquiry *active)
{
    FOR_EACH_VALUE (const RemoteFragment, fragment, active->fragments) {
        if (fragment->suspended)
            return TRUE;
    }
    return FALSE;
}

static void adopt(OrcaFederation *federation, ActiveInquiry *active, const Proposal *proposal)
{
    drop_plan(federation, active);
    g_clear_pointer(&active->no_plan_reason, g_free);
    active->plan_id = ++federation->inquiries->plan_count;
    active->plan = g_strdup(proposal->text);
    active->quality = proposal->quality;
    active->score = proposal->score;
    active->renew_ns = federation->now_ns;
    FOR_EACH (const OrcaNode, proposed, proposal->subplans) {
        OrcaNode *subplan = orca_node_copy(proposed);
        RemoteFragment remote = {message_put_number(subplan, "ticket", active->plan_id),
                                 site_in(federation, subplan, "site"),
                                 .heard_ns = federation->now_ns};

        g_array_append_val(active->fragments, remote);
    }
    federation_notify(federation, "planned", active->inquiry->name, ORCA_NO_INDEX, "%s: %s",
                      proposal->text, proposal->details);
}

/* What was refused is hidden from the planner, which would then call it unknown. */
static void report_no_plan(OrcaFederation *federation, ActiveInquiry *active, const char *reason)
{
    const GArray *exclusions = active->exclusions;
    const Exclusion *last =
        exclusions->len > 0 ? &g_array_index(exclusions, Exclusion, exclusions->len - 1) : NULL;
    g_autofree char *text =
        last != NULL && last->until_ns > federation->now_ns
            ? g_strdup_printf("%s, now that %s has %s", reason, site_name(federation, last->site),
                              *last->subject != '\0' ? "refused" : "dropped out")
            : g_strdup(reason);

    if (g_strcmp0(active->no_plan_reason, text) == 0)
        return;
    federation_notify(federation, "unplanned", active->inquiry->name, ORCA_NO_INDEX, "%s", text);
    answer(federation, active, ORCA_OUTCOME_FAILED, text);
    g_free(active->no_plan_reason);
    active->no_plan_reason = g_steal_pointer(&text);
}

static void consider(OrcaFederation *federation, ActiveInquiry *active, const Proposal *proposal)
{
    if (proposal->subplans == NULL) {
        vo_scheduler_end_turn(federation, active->inquiry);
        if (active->plan_id == 0)
            report_no_plan(federation, active, proposal->text);
    } else if (active->plan_id == 0 ||
               (!g_str_equal(proposal->text, active->plan) &&
                (is_suspended(active) || proposal->quality > active->quality ||
                 (active->inquiry->goal.model == ORCA_MODEL_PLAN &&
                  proposal->score < active->score * WORTH_A_CHANGE)))) {
        adopt(federation, active, proposal);
    }
}

static void replan(OrcaFederation *federation, ActiveInquiry *active)
{
    g_autoptr(GPtrArray) types = g_ptr_array_new_with_free_func(g_free);

    if (!timer_expired(federation, active->plan_ns) || federation->down[SERVICE_PLANNER] ||
        federation->down[SERVICE_SOURCES] || federation->down[SERVICE_SITE] ||
        (active->plan_id == 0 && !vo_scheduler_take_turn(federation, active->inquiry)))
        return;
    active->searching_since_ns = MIN(active->searching_since_ns, federation->now_ns);
    if (!search_is_complete(federation, active->inquiry, active->searching_since_ns,
                            active->bypass_cache ||
                                orca_agreements_scheduler(federation->agreements,
                                                          federation->site) != ORCA_NO_INDEX,
                            types))
        return;

    g_auto(Proposal) proposal = proposal_make(federation, active, types);
    active->plan_ns = federation->now_ns + federation->inventory->refresh_ns;
    active->searching_since_ns = NEVER_NS;
    active->bypass_cache = FALSE;
    timer_expired(federation, active->plan_ns);
    consider(federation, active, &proposal);
}

static void watch(OrcaFederation *federation, ActiveInquiry *active)
{
    int64_t lease_ns = federation->inventory->lease_ns;
    gboolean placed = TRUE;
    gboolean running = TRUE;

    FOR_EACH_VALUE (const RemoteFragment, remote, active->fragments) {
        placed &= remote->placed;
        running &= remote->running;
        if (timer_expired(federation, remote->heard_ns + lease_ns)) {
            federation_notify(federation, "silent", active->inquiry->name, remote->site,
                              "no word for a whole lease");
            exclude(federation, active, remote->site, "", lease_ns);
            federation->unsettled = TRUE;
            return;
        }
    }
    if (placed)
        vo_scheduler_end_turn(federation, active->inquiry);
    if (running && (!active->started || active->paused)) {
        federation_notify(federation, "running", active->inquiry->name, ORCA_NO_INDEX, "%s",
                          active->plan);
        answer(federation, active, ORCA_OUTCOME_DONE, active->plan);
        active->renew_ns = active->started ? active->renew_ns : federation->now_ns;
        active->started = TRUE;
    }
    active->paused = !running && (active->paused || is_suspended(active));

    if (!timer_repeat(federation, &active->renew_ns, lease_ns / RENEWALS_PER_LEASE))
        return;
    FOR_EACH_VALUE (const RemoteFragment, remote, active->fragments) {
        orca_node_set(remote->subplan, "go", active->started ? "yes" : NULL);
        messaging_send(federation, remote->site, orca_node_copy(remote->subplan));
    }
}

static void withdraw(OrcaFederation *federation, ActiveInquiry *active)
{
    drop_plan(federation, active);
    vo_scheduler_end_turn(federation, active->inquiry);
    answer(federation, active, ORCA_OUTCOME_FAILED, "the inquiry was withdrawn");
    federation_notify(federation, "withdrawn", active->inquiry->name, ORCA_NO_INDEX, "%s", "");
    g_ptr_array_remove(federation->inquiries->all, active);
}

static void reconcile(OrcaFederation *federation)
{
    const GPtrArray *all = federation->inquiries->all;

    for (guint i = 0; i < all->len;) {
        ActiveInquiry *active = all->pdata[i];

        if (timer_expired(federation, active->inquiry->until_ns)) {
            withdraw(federation, active);
            continue;
        }
        replan(federation, active);
        if (active->plan_id != 0)
            watch(federation, active);
        i++;
    }
}

/* An answer that quotes its query was pushed by a trigger, so a better plan may exist. */
static void on_answer(OrcaFederation *federation, const Envelope *message)
{
    if (orca_node_child(message->node, "query", NULL) == NULL)
        return;
    FOR_EACH (ActiveInquiry, active, federation->inquiries->all)
        active->plan_ns = MAX(MIN(active->plan_ns, federation->now_ns), active->inquiry->at_ns);
}

static OrcaInquiry *read_request(const OrcaFederation *federation, const OrcaRequest *request,
                                 GError **error)
{
    g_autoptr(OrcaNode) node = orca_node_new("inquiry", "orca_inquire()", 0);

    for (const char *const *pair = request->arguments; pair != NULL && *pair != NULL; pair++) {
        g_auto(GStrv) halves = g_strsplit(*pair, "=", 2);

        if (g_strv_length(halves) != 2) {
            spyhop_bad_input(error, "cannot read '%s'; write it as NAME=VALUE", *pair);
            return NULL;
        }
        orca_node_set(node, halves[0], halves[1]);
    }
    orca_node_set(node, "name", request->name);
    return orca_inquiry_read(federation->agreements, federation->site, node, error);
}

void inquiries_serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request)
{
    g_autoptr(GError) error = NULL;
    ActiveInquiry *active = NULL;
    OrcaInquiry *inquiry = NULL;

    FOR_EACH (ActiveInquiry, other, federation->inquiries->all)
        active = g_str_equal(other->inquiry->name, request->name) ? other : active;
    if (request->kind == ORCA_REQUEST_WITHDRAW && active == NULL)
        spyhop_bad_input(&error, "this site has no inquiry '%s'", request->name);
    if (request->kind == ORCA_REQUEST_INQUIRE)
        inquiry = read_request(federation, request, &error);
    if (error != NULL) {
        federation_answer(federation, orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                          error->message);
        return;
    }

    if (active != NULL)
        withdraw(federation, active);
    if (inquiry == NULL) {
        federation_answer(federation, orchestrator, request->action, ORCA_OUTCOME_DONE, "");
        return;
    }
    active = add_inquiry(federation, inquiry);
    active->own = inquiry;
    active->orchestrator = orchestrator;
    active->action = request->action;
}

static void open_inquiries(OrcaFederation *federation)
{
    federation->inquiries = FEDERATION_NEW(federation, Inquiries);
    federation->inquiries->all = federation_new_list(federation, free_inquiry);
    for (guint i = 0; i < federation->inventory->inquiries->len; i++)
        add_inquiry(federation, federation->inventory->inquiries->pdata[i]);
}

static const MessageHandler handlers[] = {{"status", on_status}, {"answer", on_answer}, {0}};

const Component inquiries_component = {open_inquiries, reconcile, .handlers = handlers};
