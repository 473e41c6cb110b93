/* Sees this site's inquiries through: searches, plans, orders, watches, and plans again. */
#include "orca/federation/inquiry/inquiry.h"

/* A plan that runs gives way only to one of higher quality or, where the model leaves the sites
 * free, to one that scores this much. */
#define WORTH_A_CHANGE 0.8

enum {
    TABOO_REFRESHES = 2
};

struct Pursuits {
    GPtrArray *all; /* the most important first */
    uint32_t ticket_count;
};

static void clear_taboo(void *data)
{
    g_free(((Taboo *)data)->subject);
}

static void clear_commission(void *data)
{
    orca_node_free(((Commission *)data)->order);
}

static void free_pursuit(void *data)
{
    Pursuit *pursuit = data;

    g_clear_pointer(&pursuit->own, orca_inquiry_free);
    g_array_unref(pursuit->taboos);
    g_array_unref(pursuit->commissions);
    g_free(pursuit->excuse);
    g_free(pursuit->plan);
    g_free(pursuit);
}

static Pursuit *add_pursuit(OrcaFederation *federation, const OrcaInquiry *inquiry)
{
    GPtrArray *all = federation->pursuits->all;
    Pursuit *pursuit = g_new(Pursuit, 1);
    guint at = 0;

    *pursuit = (Pursuit){.inquiry = inquiry,
                         .look_ns = inquiry->at_ns,
                         .looking_ns = NEVER_NS,
                         .taboos = g_array_new(FALSE, FALSE, sizeof(Taboo)),
                         .commissions = g_array_new(FALSE, FALSE, sizeof(Commission))};
    g_array_set_clear_func(pursuit->taboos, clear_taboo);
    g_array_set_clear_func(pursuit->commissions, clear_commission);
    while (at < all->len &&
           ((const Pursuit *)all->pdata[at])->inquiry->wish.priority >= inquiry->wish.priority)
        at++;
    g_ptr_array_insert(all, (int)at, pursuit);
    return pursuit;
}

static void answer(OrcaFederation *federation, Pursuit *pursuit, OrcaOutcome outcome,
                   const char *text)
{
    federation_answer(federation, pursuit->orchestrator, pursuit->action, outcome, text);
    pursuit->action = 0;
}

static void drop_plan(OrcaFederation *federation, Pursuit *pursuit)
{
    for (guint i = 0; i < pursuit->commissions->len; i++)
        post_send(federation, g_array_index(pursuit->commissions, Commission, i).site,
                  letter_put_number(letter_new("cancel", NULL), "ticket", pursuit->ticket));
    g_array_set_size(pursuit->commissions, 0);
    g_clear_pointer(&pursuit->plan, g_free);
    pursuit->ticket = 0;
    pursuit->going = FALSE;
    pursuit->paused = FALSE;
}

static void look_again(const OrcaFederation *federation, Pursuit *pursuit)
{
    pursuit->look_ns = federation->now_ns;
    pursuit->looking_ns = NEVER_NS;
    pursuit->afresh = TRUE;
}

static void give_up_on(OrcaFederation *federation, Pursuit *pursuit, uint32_t site,
                       const char *subject, int64_t for_ns)
{
    for (guint i = pursuit->taboos->len; i-- > 0;) {
        if (g_array_index(pursuit->taboos, Taboo, i).until_ns <= federation->now_ns)
            g_array_remove_index(pursuit->taboos, i);
    }
    g_array_append_vals(pursuit->taboos,
                        &(Taboo){site, g_strdup(subject), federation->now_ns + for_ns}, 1);
    drop_plan(federation, pursuit);
    look_again(federation, pursuit);
}

static void hear_of_part(OrcaFederation *federation, Pursuit *pursuit, Commission *commission,
                         const OrcaNode *status)
{
    const char *state = letter_text(status, "state");
    const char *name = pursuit->inquiry->name;
    uint32_t site = commission->site;
    gboolean suspended = g_str_equal(state, "suspended");

    if (g_str_equal(state, "refused")) {
        /* A result that cannot be placed is no source or processor to do without. */
        gboolean whole =
            g_str_equal(letter_text(status, "subject"), name) && site == federation->site;

        federation_tell(federation, "refused", name, site, "%s", letter_text(status, "reason"));
        give_up_on(federation, pursuit, site, letter_text(status, "subject"),
                   TABOO_REFRESHES * federation->inventory->refresh_ns);
        if (whole || *letter_text(status, "subject") == '\0')
            pursuit->look_ns += federation->inventory->lease_ns / RENEWALS_PER_LEASE;
        return;
    }
    if (suspended && !commission->suspended) {
        federation_tell(federation, "suspended", name, site,
                        "more important work has taken its place");
        look_again(federation, pursuit);
    }
    commission->heard_ns = federation->now_ns;
    commission->placed = !g_str_equal(state, "waiting");
    commission->running = g_str_equal(state, "running");
    commission->suspended = suspended;
}

static void hear_status(OrcaFederation *federation, const Letter *letter)
{
    for (guint i = 0; i < federation->pursuits->all->len; i++) {
        Pursuit *pursuit = federation->pursuits->all->pdata[i];

        for (guint at = 0; at < pursuit->commissions->len; at++) {
            Commission *commission = &g_array_index(pursuit->commissions, Commission, at);

            if (pursuit->ticket == letter_count(letter->node, "ticket") &&
                commission->site == letter->from &&
                letter_count(commission->order, "part") == letter_count(letter->node, "part"))
                hear_of_part(federation, pursuit, commission, letter->node);
        }
    }
}

static gboolean is_suspended(const Pursuit *pursuit)
{
    for (guint i = 0; i < pursuit->commissions->len; i++) {
        if (g_array_index(pursuit->commissions, Commission, i).suspended)
            return TRUE;
    }
    return FALSE;
}

static void adopt(OrcaFederation *federation, Pursuit *pursuit, const Proposal *proposal)
{
    drop_plan(federation, pursuit);
    g_clear_pointer(&pursuit->excuse, g_free);
    pursuit->ticket = ++federation->pursuits->ticket_count;
    pursuit->plan = g_strdup(proposal->text);
    pursuit->quality = proposal->quality;
    pursuit->score = proposal->score;
    pursuit->renew_ns = federation->now_ns;
    for (guint i = 0; i < proposal->orders->len; i++) {
        OrcaNode *order = orca_node_copy(proposal->orders->pdata[i]);
        Commission commission = {letter_put_number(order, "ticket", pursuit->ticket),
                                 site_in(federation, order, "site"),
                                 .heard_ns = federation->now_ns};

        g_array_append_val(pursuit->commissions, commission);
    }
    federation_tell(federation, "planned", pursuit->inquiry->name, ORCA_NO_INDEX, "%s: %s",
                    proposal->text, proposal->facts);
}

/* What was refused is hidden from the planner, which would then call it unknown. */
static void excuse(OrcaFederation *federation, Pursuit *pursuit, const char *reason)
{
    const GArray *taboos = pursuit->taboos;
    const Taboo *last = taboos->len > 0 ? &g_array_index(taboos, Taboo, taboos->len - 1) : NULL;
    g_autofree char *text =
        last != NULL && last->until_ns > federation->now_ns
            ? g_strdup_printf("%s, now that %s has %s", reason, site_name(federation, last->site),
                              *last->subject != '\0' ? "refused" : "dropped out")
            : g_strdup(reason);

    if (g_strcmp0(pursuit->excuse, text) == 0)
        return;
    federation_tell(federation, "unplanned", pursuit->inquiry->name, ORCA_NO_INDEX, "%s", text);
    answer(federation, pursuit, ORCA_OUTCOME_FAILED, text);
    g_free(pursuit->excuse);
    pursuit->excuse = g_steal_pointer(&text);
}

static void consider(OrcaFederation *federation, Pursuit *pursuit, const Proposal *proposal)
{
    if (proposal->orders == NULL) {
        turns_end(federation, pursuit->inquiry);
        if (pursuit->ticket == 0)
            excuse(federation, pursuit, proposal->text);
    } else if (pursuit->ticket == 0 ||
               (!g_str_equal(proposal->text, pursuit->plan) &&
                (is_suspended(pursuit) || proposal->quality > pursuit->quality ||
                 (pursuit->inquiry->wish.model == ORCA_MODEL_PLAN &&
                  proposal->score < pursuit->score * WORTH_A_CHANGE)))) {
        adopt(federation, pursuit, proposal);
    }
}

static void look(OrcaFederation *federation, Pursuit *pursuit)
{
    g_autoptr(GPtrArray) types = g_ptr_array_new_with_free_func(g_free);

    if (!is_due(federation, pursuit->look_ns) || federation->down[SERVICE_PLANNER] ||
        federation->down[SERVICE_SOURCES] || federation->down[SERVICE_SITE] ||
        (pursuit->ticket == 0 && !turns_take(federation, pursuit->inquiry)))
        return;
    pursuit->looking_ns = MIN(pursuit->looking_ns, federation->now_ns);
    if (!search_is_complete(federation, pursuit->inquiry, pursuit->looking_ns,
                            pursuit->afresh ||
                                turns_scheduler(federation, federation->site) != ORCA_NO_INDEX,
                            types))
        return;

    g_auto(Proposal) proposal = proposal_make(federation, pursuit, types);
    pursuit->look_ns = federation->now_ns + federation->inventory->refresh_ns;
    pursuit->looking_ns = NEVER_NS;
    pursuit->afresh = FALSE;
    is_due(federation, pursuit->look_ns);
    consider(federation, pursuit, &proposal);
}

static void watch(OrcaFederation *federation, Pursuit *pursuit)
{
    int64_t lease_ns = federation->inventory->lease_ns;
    gboolean placed = TRUE;
    gboolean running = TRUE;

    for (guint i = 0; i < pursuit->commissions->len; i++) {
        const Commission *commission = &g_array_index(pursuit->commissions, Commission, i);

        placed &= commission->placed;
        running &= commission->running;
        if (is_due(federation, commission->heard_ns + lease_ns)) {
            federation_tell(federation, "silent", pursuit->inquiry->name, commission->site,
                            "no word for a whole lease");
            give_up_on(federation, pursuit, commission->site, "", lease_ns);
            federation->unsettled = TRUE;
            return;
        }
    }
    if (placed)
        turns_end(federation, pursuit->inquiry);
    if (running && (!pursuit->going || pursuit->paused)) {
        federation_tell(federation, "running", pursuit->inquiry->name, ORCA_NO_INDEX, "%s",
                        pursuit->plan);
        answer(federation, pursuit, ORCA_OUTCOME_DONE, pursuit->plan);
        pursuit->renew_ns = pursuit->going ? pursuit->renew_ns : federation->now_ns;
        pursuit->going = TRUE;
    }
    pursuit->paused = !running && (pursuit->paused || is_suspended(pursuit));

    if (!comes_round(federation, &pursuit->renew_ns, lease_ns / RENEWALS_PER_LEASE))
        return;
    for (guint i = 0; i < pursuit->commissions->len; i++) {
        const Commission *commission = &g_array_index(pursuit->commissions, Commission, i);

        orca_node_set(commission->order, "go", pursuit->going ? "yes" : NULL);
        post_send(federation, commission->site, orca_node_copy(commission->order));
    }
}

static void withdraw(OrcaFederation *federation, Pursuit *pursuit)
{
    drop_plan(federation, pursuit);
    turns_end(federation, pursuit->inquiry);
    answer(federation, pursuit, ORCA_OUTCOME_FAILED, "the inquiry was withdrawn");
    federation_tell(federation, "withdrawn", pursuit->inquiry->name, ORCA_NO_INDEX, "%s", "");
    g_ptr_array_remove(federation->pursuits->all, pursuit);
}

static void work(OrcaFederation *federation)
{
    const GPtrArray *all = federation->pursuits->all;

    for (guint i = 0; i < all->len;) {
        Pursuit *pursuit = all->pdata[i];

        if (is_due(federation, pursuit->inquiry->until_ns)) {
            withdraw(federation, pursuit);
            continue;
        }
        look(federation, pursuit);
        if (pursuit->ticket != 0)
            watch(federation, pursuit);
        i++;
    }
}

void pursuits_reconsider(OrcaFederation *federation)
{
    for (guint i = 0; i < federation->pursuits->all->len; i++) {
        Pursuit *pursuit = federation->pursuits->all->pdata[i];

        pursuit->look_ns = MAX(MIN(pursuit->look_ns, federation->now_ns), pursuit->inquiry->at_ns);
    }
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

void pursuits_serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request)
{
    g_autoptr(GError) error = NULL;
    Pursuit *pursuit = NULL;
    OrcaInquiry *inquiry = NULL;

    for (guint i = 0; i < federation->pursuits->all->len; i++) {
        Pursuit *other = federation->pursuits->all->pdata[i];

        pursuit = g_str_equal(other->inquiry->name, request->name) ? other : pursuit;
    }
    if (request->kind == ORCA_REQUEST_WITHDRAW && pursuit == NULL)
        spyhop_bad_input(&error, "this site has no inquiry '%s'", request->name);
    if (request->kind == ORCA_REQUEST_INQUIRE)
        inquiry = read_request(federation, request, &error);
    if (error != NULL) {
        federation_answer(federation, orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                          error->message);
        return;
    }

    if (pursuit != NULL)
        withdraw(federation, pursuit);
    if (inquiry == NULL) {
        federation_answer(federation, orchestrator, request->action, ORCA_OUTCOME_DONE, "");
        return;
    }
    pursuit = add_pursuit(federation, inquiry);
    pursuit->own = inquiry;
    pursuit->orchestrator = orchestrator;
    pursuit->action = request->action;
}

static void open_pursuits(OrcaFederation *federation)
{
    federation->pursuits = g_new0(Pursuits, 1);
    federation->pursuits->all = g_ptr_array_new_with_free_func(free_pursuit);
    for (guint i = 0; i < federation->inventory->inquiries->len; i++)
        add_pursuit(federation, federation->inventory->inquiries->pdata[i]);
}

static void close_pursuits(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->pursuits->all);
    g_free(federation->pursuits);
}

static const LetterReader readers[] = {{"status", hear_status}, {0}};

const FederationPart pursuits_part = {open_pursuits, close_pursuits, work, NULL, readers};
