/* Carries out the orders of home sites, this one included, for as long as they are renewed. */
#include "orca/federation/inquiry/fragment.h"
#include "orca/model/fields.h"

typedef struct {
    uint32_t site;
    OrcaNode *node;
    int64_t until_ns;
} Offer;

struct Fragments {
    GPtrArray *all; /* oldest first, which is who keeps its place when a limit tightens */
    GPtrArray *offers;
    int64_t bill_ns;
};

static gboolean is_about(const OrcaNode *node, uint32_t ticket, uint32_t part)
{
    return letter_count(node, "ticket") == ticket && letter_count(node, "part") == part;
}

static Offer *find_offer(const OrcaFederation *federation, uint32_t site, uint32_t home,
                         uint32_t ticket, uint32_t part)
{
    for (guint i = 0; i < federation->fragments->offers->len; i++) {
        Offer *offer = federation->fragments->offers->pdata[i];

        if (offer->site == site && is_about(offer->node, ticket, part) &&
            site_in(federation, offer->node, "home") == home)
            return offer;
    }
    return NULL;
}

const OrcaNode *fragments_offer(const OrcaFederation *federation, const Fragment *fragment,
                                uint32_t site, uint32_t part)
{
    const Offer *offer =
        find_offer(federation, site, fragment->home, letter_count(fragment->order, "ticket"), part);

    return offer != NULL ? offer->node : NULL;
}

static void hear_offer(OrcaFederation *federation, const Letter *letter)
{
    const OrcaNode *node = letter->node;
    Offer *offer = g_new(Offer, 1);

    g_ptr_array_remove(federation->fragments->offers,
                       find_offer(federation, letter->from, site_in(federation, node, "home"),
                                  letter_count(node, "ticket"), letter_count(node, "part")));
    *offer =
        (Offer){letter->from, orca_node_copy(node), federation->now_ns + letter_lease_ns(node)};
    g_ptr_array_add(federation->fragments->offers, offer);
}

static void clear_inlet(void *data)
{
    g_free(((Inlet *)data)->vertex);
}

static void free_fragment(void *data)
{
    Fragment *fragment = data;

    orca_node_free(fragment->order);
    g_array_unref(fragment->audience);
    g_array_unref(fragment->uses);
    g_array_unref(fragment->inlets);
    g_array_unref(fragment->shipments);
    g_free(fragment);
}

/* The way has to end at the site that gave the order. Only that site's own part has none. */
static gboolean read_audience(const OrcaFederation *federation, Fragment *fragment)
{
    g_auto(GStrv) names = letter_words(fragment->order, "audience");
    uint32_t site = federation->site;

    for (char **name = names; *name != NULL; name++) {
        uint32_t next = orca_agreements_find_site(federation->agreements, *name);

        if (next == ORCA_NO_INDEX || next == site)
            return FALSE;
        site = next;
        g_array_append_val(fragment->audience, site);
    }
    return site == fragment->home;
}

static Fragment *add_fragment(OrcaFederation *federation, const Letter *letter)
{
    Fragment *fragment = g_new(Fragment, 1);

    *fragment = (Fragment){
        .home = letter->from,
        .order = orca_node_copy(letter->node),
        .audience = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .model = letter_choice(letter->node, "model", orca_model_names, ORCA_MODEL_PLAN),
        .uses = g_array_new(FALSE, FALSE, sizeof(StageUse)),
        .inlets = g_array_new(FALSE, FALSE, sizeof(Inlet)),
        .shipments = g_array_new(FALSE, FALSE, sizeof(Shipment)),
        .accrued_ns = federation->now_ns,
    };
    g_array_set_clear_func(fragment->inlets, clear_inlet);
    if (fragment->order->children->len != 1 || !read_audience(federation, fragment)) {
        free_fragment(fragment);
        return NULL;
    }
    g_ptr_array_add(federation->fragments->all, fragment);
    return fragment;
}

/* A renewal can only prolong the order that was admitted, and say that the plan is ready. */
static void hear_order(OrcaFederation *federation, const Letter *letter)
{
    const OrcaNode *node = letter->node;
    const GPtrArray *all = federation->fragments->all;
    Fragment *fragment = NULL;

    for (guint i = 0; i < all->len; i++) {
        Fragment *other = all->pdata[i];

        if (other->home == letter->from &&
            is_about(other->order, letter_count(node, "ticket"), letter_count(node, "part")))
            fragment = other;
    }
    if (fragment == NULL && (fragment = add_fragment(federation, letter)) == NULL)
        return;
    orca_node_set(fragment->order, "go", orca_node_get(node, "go"));
    fragment->until_ns = federation->now_ns + letter_lease_ns(node);
    fragment->renewed = TRUE;
}

static void close_inlet(OrcaFederation *federation, Inlet *inlet)
{
    if (inlet->open)
        federation_command(federation,
                           (OrcaFederationCommand){ORCA_FEDERATION_CLOSE, .bridge = inlet->bridge});
    inlet->open = FALSE;
}

static void end_fragment(OrcaFederation *federation, Fragment *fragment)
{
    tolls_bill(federation, fragment);
    if (fragment->outlet != NULL)
        tolls_close_outlet(federation, fragment->outlet);
    for (guint i = 0; i < fragment->inlets->len; i++)
        close_inlet(federation, &g_array_index(fragment->inlets, Inlet, i));
    for (guint i = fragment->uses->len; i-- > 0;)
        stages_release(federation, g_array_index(fragment->uses, StageUse, i).stage,
                       fragment->priority);
    g_ptr_array_remove(federation->fragments->all, fragment);
    federation->unsettled = TRUE;
}

static void hear_cancel(OrcaFederation *federation, const Letter *letter)
{
    const GPtrArray *all = federation->fragments->all;

    for (guint i = all->len; i-- > 0;) {
        Fragment *fragment = all->pdata[i];

        if (fragment->home == letter->from &&
            letter_count(fragment->order, "ticket") == letter_count(letter->node, "ticket"))
            end_fragment(federation, fragment);
    }
}

static OrcaNode *letter_about(const Fragment *fragment, const char *element)
{
    return letter_new(element, "ticket", letter_text(fragment->order, "ticket"), "part",
                      letter_text(fragment->order, "part"), NULL);
}

static void report(OrcaFederation *federation, Fragment *fragment, const char *state,
                   const Refusal *refusal)
{
    if (!fragment->renewed && g_strcmp0(state, fragment->state) == 0)
        return;

    OrcaNode *status = letter_about(fragment, "status");
    orca_node_set(status, "state", state);
    orca_node_set(status, "subject", refusal->subject);
    orca_node_set(status, "reason", refusal->text);
    post_send(federation, fragment->home, status);
    fragment->state = state;
    fragment->renewed = FALSE;
}

static OrcaBridge end_at(const OrcaFederation *federation, const Stage *stage, const char *vertex)
{
    return (OrcaBridge){federation->site, federation->site,
                        .job = stage_tenant(federation, stage)->number,
                        .vertex = orca_graph_find(stage->graph, vertex)};
}

static void record_end(OrcaFederation *federation, OrcaRecordKind kind, const Stage *stage,
                       OrcaBridge bridge)
{
    g_autofree char *number = g_strdup_printf("%" G_GUINT64_FORMAT, bridge.number);

    federation_record(federation,
                      (OrcaRecord){kind, .name = number, .job = stage->name,
                                   .subject = stage->graph->vertices[bridge.vertex].name,
                                   .peer = site_name(federation, bridge.from_site)});
}

static void tend_inlet(OrcaFederation *federation, const Fragment *fragment, Inlet *inlet)
{
    const OrcaNode *offer = fragments_offer(federation, fragment, inlet->site, inlet->part);
    uint64_t number = offer != NULL ? letter_count(offer, "bridge") : 0;

    if (inlet->bridge.number != number)
        close_inlet(federation, inlet);
    if (inlet->open || number == 0)
        return;
    inlet->bridge = end_at(federation, inlet->stage, inlet->vertex);
    inlet->bridge.from_site = inlet->site;
    inlet->bridge.number = number;
    inlet->open = TRUE;
    record_end(federation, ORCA_RECORD_INLET, inlet->stage, inlet->bridge);
    federation_command(federation,
                       (OrcaFederationCommand){ORCA_FEDERATION_OPEN, .bridge = inlet->bridge});
}

static void tend_outlet(OrcaFederation *federation, Fragment *fragment)
{
    const Stage *stage = g_array_index(fragment->uses, StageUse, fragment->uses->len - 1).stage;
    OrcaBridge bridge = end_at(federation, stage, STAGE_OUTPUT);
    const OrcaVertex *output = &stage->graph->vertices[bridge.vertex];

    if (fragment->outlet != NULL && !fragment->renewed)
        return;
    bridge.to_site = g_array_index(fragment->audience, uint32_t, 0);
    if (fragment->outlet == NULL)
        fragment->outlet = tolls_open_outlet(federation, fragment, bridge);
    record_end(federation, ORCA_RECORD_OUTLET, stage, fragment->outlet->bridge);

    g_autofree char *fields = orca_schema_format(&output->outputs[0]);
    OrcaNode *offer = letter_about(fragment, "offer");
    orca_node_set(offer, "name", fragment->outlet->subject);
    orca_node_set(offer, "home", site_name(federation, fragment->home));
    orca_node_set(offer, "type", fragment->type);
    orca_node_set(offer, "fields", fields);
    for (const char *const *name = (const char *const[]){"audience", "user", "lease", NULL};
         *name != NULL; name++)
        orca_node_set(offer, *name, orca_node_get(fragment->order, *name));
    letter_put_number(offer, "bridge", (double)fragment->outlet->bridge.number);
    letter_put_number(offer, "rate", output->rate_per_s);
    post_send(federation, bridge.to_site, letter_put_number(offer, "bytes", fragment->bytes_per_s));
}

/* Gives its state, or NULL with a refusal. */
static const char *tend_stages(OrcaFederation *federation, Fragment *fragment, Refusal *refusal)
{
    const char *state = "running";

    for (guint i = 0; i < fragment->uses->len; i++) {
        const Stage *stage = g_array_index(fragment->uses, StageUse, i).stage;
        const Tenant *tenant = stage_tenant(federation, stage);

        if (stage->refusal != NULL) {
            *refusal = (Refusal){g_strdup(stage->graph->application),
                                 g_strdup_printf("it has no place for '%s'", stage->name)};
            return NULL;
        }
        if (tenant == NULL)
            return "waiting";
        if (tenant->suspended)
            state = "suspended";
        else if (!tenant_is_running(tenant) && *state == 'r')
            state = "starting";
    }
    for (guint i = 0; i < fragment->inlets->len; i++)
        tend_inlet(federation, fragment, &g_array_index(fragment->inlets, Inlet, i));
    if (fragment->audience->len > 0)
        tend_outlet(federation, fragment);
    return state;
}

static const char *tend(OrcaFederation *federation, Fragment *fragment, guint position,
                        Refusal *refusal)
{
    Admission admission =
        admission_judge(federation, fragment, federation->fragments->all, position, refusal);
    g_autoptr(GError) error = NULL;

    if (admission == ADMISSION_REFUSED)
        return NULL;
    if (admission == ADMISSION_PENDING && fragment->uses->len == 0)
        return "waiting";
    if (admission == ADMISSION_PENDING && fragment->outlet != NULL)
        tolls_close_outlet(federation, g_steal_pointer(&fragment->outlet));
    if (admission == ADMISSION_PENDING)
        return "waiting";

    if ((fragment->uses->len == 0 && !assembly_build(federation, fragment, &error)) ||
        (orca_node_get(fragment->order, "go") != NULL &&
         !assembly_ship(federation, fragment, &error))) {
        const char *name = letter_text(fragment_top(fragment), "name");

        federation_record(federation, (OrcaRecord){ORCA_RECORD_WARNING, .name = "unbuildable",
                                                   .detail = error->message});
        *refusal = (Refusal){g_strdup(name), g_strdup_printf("it cannot build '%s'", name)};
        return NULL;
    }
    return tend_stages(federation, fragment, refusal);
}

static void work(OrcaFederation *federation)
{
    Fragments *fragments = federation->fragments;
    gboolean bills = fragments->all->len > 0 &&
                     falls_due(federation, &fragments->bill_ns, federation->inventory->refresh_ns);

    for (guint i = fragments->offers->len; i-- > 0;) {
        if (is_due(federation, ((const Offer *)fragments->offers->pdata[i])->until_ns))
            g_ptr_array_remove_index(fragments->offers, i);
    }
    for (guint i = 0; i < fragments->all->len;) {
        Fragment *fragment = fragments->all->pdata[i];
        gboolean expired = is_due(federation, fragment->until_ns);
        Refusal refusal = {0};
        const char *state = expired ? NULL : tend(federation, fragment, i, &refusal);

        if (!expired)
            report(federation, fragment, state != NULL ? state : "refused", &refusal);
        g_free(refusal.subject);
        g_free(refusal.text);
        if (state == NULL)
            end_fragment(federation, fragment);
        else
            i++;
    }
    for (guint i = 0; i < fragments->all->len; i++)
        (bills ? tolls_bill : tolls_accrue)(federation, fragments->all->pdata[i]);
}

static void finish(OrcaFederation *federation)
{
    for (guint i = 0; i < federation->fragments->all->len; i++)
        tolls_bill(federation, federation->fragments->all->pdata[i]);
}

static void free_offer(void *data)
{
    orca_node_free(((Offer *)data)->node);
    g_free(data);
}

static void open_fragments(OrcaFederation *federation)
{
    federation->fragments = g_new0(Fragments, 1);
    federation->fragments->all = g_ptr_array_new_with_free_func(free_fragment);
    federation->fragments->offers = g_ptr_array_new_with_free_func(free_offer);
}

static void close_fragments(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->fragments->all);
    g_ptr_array_unref(federation->fragments->offers);
    g_free(federation->fragments);
}

static const LetterReader readers[] = {
    {"order", hear_order}, {"offer", hear_offer}, {"cancel", hear_cancel}, {0}};

const FederationPart fragments_part = {open_fragments, close_fragments, work, finish, readers};
