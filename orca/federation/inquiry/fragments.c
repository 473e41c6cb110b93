/* Carries out the subplans of home sites, this one included, for as long as they are renewed. */
#include "orca/federation/inquiry/fragment.h"
#include "orca/model/fields.h"

typedef struct {
    uint32_t site;
    OrcaNode *node;
    int64_t until_ns;
} StreamOffer;

static gboolean is_about(const OrcaNode *node, uint32_t plan_id, uint32_t part)
{
    return message_count(node, "ticket") == plan_id && message_count(node, "part") == part;
}

static StreamOffer *find_offer(const OrcaFederation *federation, uint32_t site, uint32_t home,
                               uint32_t plan_id, uint32_t part)
{
    FOR_EACH (StreamOffer, offer, federation->fragments->offers) {
        if (offer->site == site && is_about(offer->node, plan_id, part) &&
            site_in(federation, offer->node, "home") == home)
            return offer;
    }
    return NULL;
}

const OrcaNode *fragments_offer(const OrcaFederation *federation, const Fragment *fragment,
                                uint32_t site, uint32_t part)
{
    const StreamOffer *offer = find_offer(federation, site, fragment->home,
                                          message_count(fragment->subplan, "ticket"), part);

    return offer != NULL ? offer->node : NULL;
}

static void on_offer(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    StreamOffer *offer = g_new(StreamOffer, 1);

    g_ptr_array_remove(federation->fragments->offers,
                       find_offer(federation, message->from, site_in(federation, node, "home"),
                                  message_count(node, "ticket"), message_count(node, "part")));
    *offer = (StreamOffer){message->from, orca_node_copy(node),
                           federation->now_ns + message_lease_ns(node)};
    g_ptr_array_add(federation->fragments->offers, offer);
}

static void clear_inlet(void *data)
{
    g_free(((Inlet *)data)->vertex);
}

static void free_fragment(void *data)
{
    Fragment *fragment = data;

    orca_node_free(fragment->subplan);
    g_array_unref(fragment->route);
    g_array_unref(fragment->uses);
    g_array_unref(fragment->inlets);
    g_array_unref(fragment->stored_reads);
    g_free(fragment);
}

/* The route has to end at the site that sent the subplan. Only that site's own has none. */
static gboolean read_route(const OrcaFederation *federation, Fragment *fragment)
{
    g_auto(GStrv) names = message_words(fragment->subplan, "audience");
    uint32_t site = federation->site;

    for (char **name = names; *name != NULL; name++) {
        uint32_t next = orca_agreements_find_site(federation->agreements, *name);

        if (next == ORCA_NO_INDEX || next == site)
            return FALSE;
        site = next;
        g_array_append_val(fragment->route, site);
    }
    return site == fragment->home;
}

static Fragment *add_fragment(OrcaFederation *federation, const Envelope *message)
{
    Fragment *fragment = g_new(Fragment, 1);

    *fragment = (Fragment){
        .home = message->from,
        .subplan = orca_node_copy(message->node),
        .route = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .model = message_choice(message->node, "model", orca_model_names, ORCA_MODEL_PLAN),
        .uses = g_array_new(FALSE, FALSE, sizeof(JobUse)),
        .inlets = g_array_new(FALSE, FALSE, sizeof(Inlet)),
        .stored_reads = g_array_new(FALSE, FALSE, sizeof(StoredRead)),
        .waiting_since_ns = NEVER_NS,
        .accrued_ns = federation->now_ns,
    };
    g_array_set_clear_func(fragment->inlets, clear_inlet);
    if (fragment->subplan->children->len != 1 || !read_route(federation, fragment)) {
        free_fragment(fragment);
        return NULL;
    }
    g_ptr_array_add(federation->fragments->all, fragment);
    return fragment;
}

/* A renewal can only prolong the subplan that was admitted, and say that the plan is ready. */
static void on_subplan(OrcaFederation *federation, const Envelope *message)
{
    const OrcaNode *node = message->node;
    Fragment *fragment = NULL;

    FOR_EACH (Fragment, other, federation->fragments->all) {
        if (other->home == message->from &&
            is_about(other->subplan, message_count(node, "ticket"), message_count(node, "part")))
            fragment = other;
    }
    if (fragment == NULL && (fragment = add_fragment(federation, message)) == NULL)
        return;
    orca_node_set(fragment->subplan, "go", orca_node_get(node, "go"));
    orca_node_set(fragment->subplan, "drain", orca_node_get(node, "drain"));
    fragment->until_ns = federation->now_ns + message_lease_ns(node);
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
    metering_bill(federation, fragment);
    if (fragment->outlet != NULL)
        metering_close_outlet(federation, fragment->outlet);
    FOR_EACH_VALUE (Inlet, inlet, fragment->inlets)
        close_inlet(federation, inlet);
    for (guint i = fragment->uses->len; i-- > 0;)
        managed_jobs_release(federation, g_array_index(fragment->uses, JobUse, i).managed,
                             fragment->priority);
    g_ptr_array_remove(federation->fragments->all, fragment);
    federation->unsettled = TRUE;
}

static void on_cancel(OrcaFederation *federation, const Envelope *message)
{
    const GPtrArray *all = federation->fragments->all;

    for (guint i = all->len; i-- > 0;) {
        Fragment *fragment = all->pdata[i];

        if (fragment->home == message->from &&
            message_count(fragment->subplan, "ticket") == message_count(message->node, "ticket"))
            end_fragment(federation, fragment);
    }
}

static OrcaNode *message_about(const Fragment *fragment, const char *element)
{
    return message_new(element, "ticket", message_text(fragment->subplan, "ticket"), "part",
                       message_text(fragment->subplan, "part"), NULL);
}

/* How far each read of stored data has come, so that another plan can go on from there. */
static void add_reads(const OrcaFederation *federation, const Fragment *fragment, OrcaNode *status)
{
    FOR_EACH_VALUE (const StoredRead, read, fragment->stored_reads) {
        const LocalJob *local =
            read->reader != NULL ? managed_job_local(federation, read->reader) : NULL;

        if (local == NULL)
            continue;

        OrcaNode *line = message_add(status, "read", "name", read->data->record.origin.name,
                                     "origin", read->reader->name, NULL);
        message_put_number(line, "tuples", local->tuples_read);
        if (read->first > 0)
            message_put_number(line, "first", (double)read->first);
    }
}

/* `cause` is that of a refusal or of a shortfall. */
static void report(OrcaFederation *federation, Fragment *fragment, const char *state,
                   const Refusal *cause)
{
    if (!fragment->renewed && g_strcmp0(state, fragment->state) == 0 &&
        (cause->text != NULL) == fragment->falls_short)
        return;

    OrcaNode *status = message_about(fragment, "status");
    orca_node_set(status, "state", state);
    orca_node_set(status, "subject", cause->subject);
    orca_node_set(status, "reason", cause->text);
    add_reads(federation, fragment, status);
    messaging_send(federation, fragment->home, status);
    fragment->state = state;
    fragment->falls_short = cause->text != NULL;
    fragment->renewed = FALSE;
}

static OrcaBridge bridge_end_at(const OrcaFederation *federation, const ManagedJob *managed,
                                const char *vertex)
{
    const LocalJob *local = managed_job_local(federation, managed);

    return (OrcaBridge){federation->site, federation->site,
                        .job = local != NULL ? local->number : ORCA_NO_INDEX,
                        .vertex = orca_graph_find(managed->graph, vertex)};
}

static void record_bridge_end(OrcaFederation *federation, OrcaRecordKind kind,
                              const ManagedJob *managed, OrcaBridge bridge)
{
    g_autofree char *number = g_strdup_printf("%" G_GUINT64_FORMAT, bridge.number);

    federation_record(federation,
                      (OrcaRecord){kind, .name = number, .job = managed->name,
                                   .subject = managed->graph->vertices[bridge.vertex].name,
                                   .peer = site_name(federation, bridge.from_site)});
}

static void reconcile_inlet(OrcaFederation *federation, const Fragment *fragment, Inlet *inlet)
{
    const OrcaNode *offer = fragments_offer(federation, fragment, inlet->site, inlet->part);
    gboolean drains = orca_node_get(fragment->subplan, "drain") != NULL;
    uint64_t number = offer != NULL && !drains ? message_count(offer, "bridge") : 0;

    if (inlet->bridge.number != number)
        close_inlet(federation, inlet);
    if (inlet->open || number == 0)
        return;
    inlet->bridge = bridge_end_at(federation, inlet->managed, inlet->vertex);
    inlet->bridge.from_site = inlet->site;
    inlet->bridge.number = number;
    inlet->open = TRUE;
    record_bridge_end(federation, ORCA_RECORD_INLET, inlet->managed, inlet->bridge);
    federation_command(federation,
                       (OrcaFederationCommand){ORCA_FEDERATION_OPEN, .bridge = inlet->bridge});
}

static void reconcile_outlet(OrcaFederation *federation, Fragment *fragment)
{
    const ManagedJob *managed =
        g_array_index(fragment->uses, JobUse, fragment->uses->len - 1).managed;
    OrcaBridge bridge = bridge_end_at(federation, managed, OUTPUT_OPERATOR);
    const OrcaVertex *output = &managed->graph->vertices[bridge.vertex];

    if (fragment->outlet != NULL)
        metering_connect_outlet(federation, fragment->outlet, bridge.job);
    if (fragment->outlet != NULL && !fragment->renewed)
        return;
    bridge.to_site = g_array_index(fragment->route, uint32_t, 0);
    bridge.waits = managed->can_wait;
    if (fragment->outlet == NULL)
        fragment->outlet = metering_open_outlet(federation, fragment, bridge);
    metering_connect_outlet(federation, fragment->outlet, bridge.job);
    record_bridge_end(federation, ORCA_RECORD_OUTLET, managed, fragment->outlet->bridge);

    g_autofree char *fields = orca_schema_format(&output->outputs[0]);
    OrcaNode *offer = message_about(fragment, "offer");
    orca_node_set(offer, "name", fragment->outlet->subject);
    orca_node_set(offer, "home", site_name(federation, fragment->home));
    orca_node_set(offer, "type", fragment->type);
    orca_node_set(offer, "fields", fields);
    orca_node_set(offer, "waits", bridge.waits ? "yes" : NULL);
    for (const char *const *name = (const char *const[]){"audience", "user", "lease", NULL};
         *name != NULL; name++)
        orca_node_set(offer, *name, orca_node_get(fragment->subplan, *name));
    message_put_number(offer, "bridge", (double)fragment->outlet->bridge.number);
    message_put_number(offer, "rate", output->rate_per_s);
    messaging_send(federation, bridge.to_site,
                   message_put_number(offer, "bytes", fragment->bytes_per_s));
}

/* Returns its state, or NULL with a refusal. One that is "ready" waits only for the word to start
 * its sources. With a state, `refusal` may say how it falls short. */
static const char *reconcile_jobs(OrcaFederation *federation, Fragment *fragment, Refusal *refusal)
{
    gboolean deferred = FALSE;
    gboolean starting = FALSE;
    gboolean suspended = FALSE;

    FOR_EACH_VALUE (const JobUse, use, fragment->uses) {
        const ManagedJob *managed = use->managed;

        if (managed->refusal != NULL) {
            *refusal = (Refusal){g_strdup(managed->graph->application),
                                 g_strdup_printf("it has no place for '%s'", managed->name)};
            return NULL;
        }
        if (managed->action != 0)
            return fragment->state != NULL && fragment->outlet != NULL ? fragment->state
                                                                       : "waiting";
    }
    FOR_EACH_VALUE (const JobUse, use, fragment->uses) {
        const LocalJob *local = managed_job_local(federation, use->managed);
        const char *shortfall = local_job_shortfall(federation, local);

        deferred |= local == NULL;
        starting |= local != NULL && !local->running;
        suspended |= local != NULL && local->suspended;
        if (local != NULL && shortfall != NULL && !local->suspended && refusal->text == NULL)
            *refusal = (Refusal){g_strdup(use->managed->graph->application),
                                 g_strdup_printf("'%s': %s", use->managed->name, shortfall)};
    }

    const char *state = suspended  ? "suspended"
                        : starting ? "starting"
                        : deferred ? "ready"
                                   : "running";
    FOR_EACH_VALUE (Inlet, inlet, fragment->inlets)
        reconcile_inlet(federation, fragment, inlet);
    if (fragment->route->len > 0)
        reconcile_outlet(federation, fragment);
    return state;
}

static const char *reconcile_fragment(OrcaFederation *federation, Fragment *fragment,
                                      guint position, Refusal *refusal)
{
    Admission admission =
        admission_check(federation, fragment, federation->fragments->all, position, refusal);
    g_autoptr(GError) error = NULL;

    if (admission == ADMISSION_REFUSED)
        return NULL;

    if (admission == ADMISSION_PENDING && fragment->outlet != NULL)
        metering_close_outlet(federation, g_steal_pointer(&fragment->outlet));
    fragment->waiting_since_ns = admission == ADMISSION_PENDING
                                     ? MIN(fragment->waiting_since_ns, federation->now_ns)
                                     : NEVER_NS;
    if (admission == ADMISSION_PENDING && fragment->route->len > 0 &&
        timer_expired(federation, fragment->waiting_since_ns + federation->inventory->lease_ns))
        *refusal = (Refusal){g_strdup(message_text(fragment_top(fragment), "name")),
                             g_strdup("a stream that it needs does not reach it")};
    if (admission == ADMISSION_PENDING)
        return "waiting";

    if ((fragment->uses->len == 0 && !job_builder_submit(federation, fragment, &error)) ||
        (orca_node_get(fragment->subplan, "go") != NULL &&
         !job_builder_start_reads(federation, fragment, &error))) {
        const char *name = message_text(fragment_top(fragment), "name");

        federation_warn(federation, "unbuildable", "%s", error->message);
        *refusal = (Refusal){g_strdup(name), g_strdup_printf("it cannot build '%s'", name)};
        return NULL;
    }
    return reconcile_jobs(federation, fragment, refusal);
}

static void reconcile(OrcaFederation *federation)
{
    Fragments *fragments = federation->fragments;
    gboolean bills =
        fragments->all->len > 0 &&
        timer_repeat_measured(federation, &fragments->bill_ns, federation->inventory->refresh_ns);

    for (guint i = fragments->offers->len; i-- > 0;) {
        if (timer_expired(federation, ((const StreamOffer *)fragments->offers->pdata[i])->until_ns))
            g_ptr_array_remove_index(fragments->offers, i);
    }
    for (guint i = 0; i < fragments->all->len;) {
        Fragment *fragment = fragments->all->pdata[i];
        gboolean expired = timer_expired(federation, fragment->until_ns);
        Refusal refusal = {0};
        const char *state = expired ? NULL : reconcile_fragment(federation, fragment, i, &refusal);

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
        (bills ? metering_bill : metering_accrue)(federation, fragments->all->pdata[i]);
}

static void finish(OrcaFederation *federation)
{
    for (guint i = 0; i < federation->fragments->all->len; i++)
        metering_bill(federation, federation->fragments->all->pdata[i]);
}

static void free_offer(void *data)
{
    orca_node_free(((StreamOffer *)data)->node);
    g_free(data);
}

static void open_fragments(OrcaFederation *federation)
{
    federation->fragments = FEDERATION_NEW(federation, Fragments);
    federation->fragments->all = federation_new_list(federation, free_fragment);
    federation->fragments->offers = federation_new_list(federation, free_offer);
}

static const MessageHandler handlers[] = {
    {"order", on_subplan}, {"offer", on_offer}, {"cancel", on_cancel}, {0}};

const Component fragments_component = {open_fragments, reconcile, handlers, .finish = finish};
