/* Drives this site's inquiries: searches, plans, and plans again. */
#include "orca/federation/discovery/discovery.h"
#include "orca/federation/inquiry/inquiry.h"

/* A plan that runs is replaced only by one of higher quality or, where the model leaves the sites
 * free, by one with under this share of its score. */
#define WORTH_A_CHANGE 0.8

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
    g_hash_table_unref(active->positions);
    g_free(active->setback);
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
                              .drained_ns = NEVER_NS,
                              .exclusions = g_array_new(FALSE, FALSE, sizeof(Exclusion)),
                              .fragments = g_array_new(FALSE, FALSE, sizeof(RemoteFragment))};
    positions_open(active);
    g_array_set_clear_func(active->exclusions, clear_exclusion);
    g_array_set_clear_func(active->fragments, clear_fragment);
    while (at < all->len && ((const ActiveInquiry *)all->pdata[at])->inquiry->goal.priority >=
                                inquiry->goal.priority)
        at++;
    g_ptr_array_insert(all, (int)at, active);
    return active;
}

void inquiry_answer(OrcaFederation *federation, ActiveInquiry *active, OrcaOutcome outcome,
                    const char *text)
{
    federation_answer(federation, active->orchestrator, active->action, outcome, text);
    active->action = 0;
}

static void adopt(OrcaFederation *federation, ActiveInquiry *active, const Proposal *proposal)
{
    monitoring_drop_plan(federation, active);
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
                                 .heard_ns = federation->now_ns, .short_since_ns = NEVER_NS};

        positions_write(federation, active, remote.site, subplan);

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
    inquiry_answer(federation, active, ORCA_OUTCOME_FAILED, text);
    g_free(active->no_plan_reason);
    active->no_plan_reason = g_steal_pointer(&text);
}

static void warn_if_still_degraded(OrcaFederation *federation, ActiveInquiry *active)
{
    FOR_EACH_VALUE (const RemoteFragment, fragment, active->fragments) {
        if (fragment->degraded && !active->warned)
            federation_warn(federation, "degraded",
                            "Inquiry %s falls short (%s), and there is no other plan.",
                            active->inquiry->name, active->setback);
        active->warned |= fragment->degraded;
    }
}

/* A plan that falls short goes on until there is another. One that reads stored data is not
 * interrupted for a better one. */
static void consider(OrcaFederation *federation, ActiveInquiry *active, const Proposal *proposal)
{
    gboolean differs = proposal->subplans != NULL && g_strcmp0(proposal->text, active->plan) != 0;
    gboolean is_better =
        proposal->quality > active->quality || (active->inquiry->goal.model == ORCA_MODEL_PLAN &&
                                                proposal->score < active->score * WORTH_A_CHANGE);

    if (proposal->subplans == NULL)
        vo_scheduler_end_turn(federation, active->inquiry);
    if (differs && !inquiry_is_sound(active) && active->reads_data)
        monitoring_end_plan(federation, active);
    else if (differs && (!inquiry_is_sound(active) || (is_better && !active->reads_data)))
        adopt(federation, active, proposal);
    else if (active->plan_id == 0)
        report_no_plan(federation, active, proposal->text);
    else
        warn_if_still_degraded(federation, active);
}

static void replan(OrcaFederation *federation, ActiveInquiry *active)
{
    g_autoptr(GPtrArray) types = g_ptr_array_new_with_free_func(g_free);

    if (active->drained_ns < NEVER_NS || !timer_expired(federation, active->plan_ns) ||
        federation->down[SERVICE_PLANNER] || federation->down[SERVICE_SOURCES] ||
        federation->down[SERVICE_SITE] ||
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

static void withdraw(OrcaFederation *federation, ActiveInquiry *active)
{
    active->reads_data = FALSE;
    monitoring_drop_plan(federation, active);
    vo_scheduler_end_turn(federation, active->inquiry);
    inquiry_answer(federation, active, ORCA_OUTCOME_FAILED, "the inquiry was withdrawn");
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
            monitoring_watch(federation, active);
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

static void warn_of_lost_plans(OrcaFederation *federation)
{
    FOR_EACH (const ActiveInquiry, active, federation->inquiries->all) {
        if (active->has_run && active->plan_id == 0 && active->setback != NULL &&
            !federation->down[SERVICE_SITE])
            federation_warn(federation, "inquiry_unplanned",
                            "Inquiry %s lost its plan (%s), and had no other at the end.",
                            active->inquiry->name, active->setback);
    }
}

static void open_inquiries(OrcaFederation *federation)
{
    federation->inquiries = FEDERATION_NEW(federation, Inquiries);
    federation->inquiries->all = federation_new_list(federation, free_inquiry);
    for (guint i = 0; i < federation->inventory->inquiries->len; i++)
        add_inquiry(federation, federation->inventory->inquiries->pdata[i]);
}

static const MessageHandler handlers[] = {
    {"status", monitoring_on_status}, {"answer", on_answer}, {0}};

const Component inquiries_component = {open_inquiries, reconcile, handlers,
                                       .finish = warn_of_lost_plans};
