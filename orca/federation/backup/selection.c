/* Finds a backup site for each protected job that has none.
 *
 * A site sends its needs to its organization's scheduler, which chooses for the whole group, or
 * else to itself. The choice is only advice: the backup site decides, by its own CIPs. */
#include <math.h>

#include "orca/federation/backup/assignment.h"
#include "orca/federation/backup/protected_job.h"

/* So that needs which arise together are met together. */
#define BATCHING_NS (NS_PER_S / 5)

typedef struct {
    uint32_t site;
    OrcaNode *needs;
} Client;

typedef struct Selection {
    OrcaNode *sent; /* this site's needs, as last sent */
    uint32_t scheduler;
    GArray *clients;
    int64_t choose_ns;
} Selection;

static OrcaDecision predict(const OrcaFederation *federation, OrcaAsk ask, uint32_t asker,
                            uint32_t backup_site, const char *kind)
{
    if (kind != NULL)
        kind = orca_agreements_translate(federation->agreements, ORCA_NAME_OPERATOR, asker, kind,
                                         backup_site);
    return orca_agreements_decide(
        federation->agreements,
        &(OrcaQuestion){ask, backup_site, asker, federation->now_ns, .operator_name = kind});
}

gboolean selection_may_hold(const OrcaFederation *federation, const ProtectedJob *job,
                            uint32_t site)
{
    if (job->data == NULL)
        return TRUE;

    OrcaDecision decision =
        access_check(federation, (OrcaQuestion){ORCA_ASK_READ, .asker = site,
                                                .origin = &job->data->record.origin});
    return decision.allowed && decision.quota_organization == ORCA_NO_INDEX;
}

static gboolean is_excluded(const ProtectedJob *job, uint32_t site)
{
    FOR_EACH_VALUE (const uint32_t, excluded, job->excluded) {
        if (*excluded == site)
            return TRUE;
    }
    return FALSE;
}

static gboolean is_eligible(const OrcaFederation *federation, const ProtectedJob *job, OrcaAsk role,
                            uint32_t site)
{
    const char *const *named = (const char *const *)federation->inventory->backups;

    if (site == federation->site || (role != ORCA_ASK_OFFLOAD && named != NULL &&
                                     !g_strv_contains(named, site_name(federation, site))))
        return FALSE;
    if (job->data != NULL)
        return predict(federation, ORCA_ASK_STORE, federation->site, site, NULL).allowed &&
               selection_may_hold(federation, job, site);
    for (uint32_t i = 0; i < job->graph->vertex_count; i++) {
        if (!predict(federation, role, federation->site, site, job->graph->vertices[i].kind->name)
                 .allowed)
            return FALSE;
    }
    return TRUE;
}

static gboolean could_take(const OrcaFederation *federation, const ProtectedJob *job, OrcaAsk role,
                           uint32_t site)
{
    return !is_excluded(job, site) && is_eligible(federation, job, role, site);
}

uint32_t selection_next_candidate(const OrcaFederation *federation, const ProtectedJob *job,
                                  uint32_t after)
{
    for (uint32_t step = 1; step <= federation->site_count; step++) {
        uint32_t site = (after + step) % federation->site_count;

        if (site != job->backup_site && is_eligible(federation, job, ORCA_ASK_BACKUP, site))
            return site;
    }
    return ORCA_NO_INDEX;
}

gboolean selection_has_alternative(const OrcaFederation *federation, const ProtectedJob *job,
                                   OrcaAsk role)
{
    for (uint32_t site = 0; site < federation->site_count; site++) {
        if (site != job->backup_site && could_take(federation, job, role, site))
            return TRUE;
    }
    return FALSE;
}

/* The cheapest; a site that a policy names is asked whatever the CIPs seem to say. */
uint32_t selection_offload_site(const OrcaFederation *federation, const ProtectedJob *job)
{
    uint32_t best = ORCA_NO_INDEX;
    double best_price = INFINITY;

    if (job->placed_by_policy && job->destination != ORCA_NO_INDEX)
        return is_excluded(job, job->destination) ? ORCA_NO_INDEX : job->destination;
    for (uint32_t site = 0; site < federation->site_count; site++) {
        if (!could_take(federation, job, ORCA_ASK_OFFLOAD, site))
            continue;

        OrcaDecision terms = predict(federation, ORCA_ASK_OFFLOAD, federation->site, site, NULL);
        double price = terms.price_per_core_h * terms.exchange_rate;
        if (price < best_price) {
            best = site;
            best_price = price;
        }
    }
    return best;
}

static OrcaAsk role_for(const ProtectedJob *job)
{
    return job->data != NULL ? ORCA_ASK_STORE : ORCA_ASK_BACKUP;
}

static gboolean wants_backup_site(const ProtectedJob *job)
{
    if (job->data != NULL)
        return job->copy.number > 0;
    return job->graph->backup != ORCA_BACKUP_NONE && job->state != JOB_FAILING &&
           job->state != JOB_SITE_DOWN &&
           (job->backup_site == ORCA_NO_INDEX || job->role == ORCA_ASK_BACKUP);
}

static void add_need(const OrcaFederation *federation, const ProtectedJob *job, OrcaNode *needs)
{
    OrcaNode *need = message_add(needs, "need", "name", job->name, "keeper",
                                 site_name(federation, job->backup_site), NULL);
    double bytes = job->data != NULL ? job->data->bytes : 0;

    for (uint32_t i = 0; job->graph != NULL && i < job->graph->vertex_count; i++)
        bytes += job->graph->vertices[i].state_bytes;
    message_put_number(need, "cores", job->cores);
    message_put_number(need, "bytes", bytes);
    message_put_number(need, "priority", job->settings.priority);
    for (uint32_t site = 0; job->backup_site == ORCA_NO_INDEX && site < federation->site_count;
         site++) {
        if (could_take(federation, job, role_for(job), site))
            message_add(need, "candidate", "name", site_name(federation, site), NULL);
    }
}

/* A scheduler that does not acknowledge within a lease is done without. */
static void send_needs(OrcaFederation *federation)
{
    Selection *selection = federation->selection;
    const GPtrArray *protected_jobs = federation->protected_jobs->all;
    uint32_t scheduler = orca_agreements_scheduler(federation->agreements, federation->site);
    g_autoptr(OrcaNode) needs = message_new("needs", NULL);

    for (guint i = 0; i < protected_jobs->len; i++) {
        if (wants_backup_site(protected_jobs->pdata[i]))
            add_need(federation, protected_jobs->pdata[i], needs);
    }
    if (scheduler == ORCA_NO_INDEX && needs->children->len == 0 && selection->sent == NULL)
        return;
    message_put_number(needs, "cores", local_jobs_capacity(federation, INT32_MAX).free_cores);
    if (isfinite(federation->inventory->store_bytes))
        message_put_number(needs, "bytes", federation->inventory->store_bytes);

    int64_t since_ns = scheduler != ORCA_NO_INDEX
                           ? messaging_unacked_since_ns(federation, scheduler, "needs")
                           : NEVER_NS;
    if (scheduler == ORCA_NO_INDEX ||
        (since_ns < NEVER_NS &&
         timer_expired(federation, since_ns + federation->inventory->lease_ns)))
        scheduler = federation->site;
    if (scheduler == selection->scheduler && message_equal(needs, selection->sent))
        return;
    messaging_send_reliably(federation, scheduler, "needs", orca_node_copy(needs));
    g_clear_pointer(&selection->sent, orca_node_free);
    selection->sent = g_steal_pointer(&needs);
    selection->scheduler = scheduler;
    federation->unsettled = TRUE;
}

static void on_assignments(OrcaFederation *federation, const Envelope *message)
{
    FOR_EACH (OrcaNode, line, message->node->children) {
        ProtectedJob *job = protected_jobs_find(federation, message_text(line, "name"));
        uint32_t backup_site = site_in(federation, line, "keeper");

        if (message->from == federation->selection->scheduler && job != NULL &&
            wants_backup_site(job) && job->backup_site == ORCA_NO_INDEX &&
            backup_site != ORCA_NO_INDEX && could_take(federation, job, role_for(job), backup_site))
            lease_request(federation, job, backup_site, role_for(job));
    }
}

static void on_needs(OrcaFederation *federation, const Envelope *message)
{
    Selection *selection = federation->selection;
    Client client = {message->from, NULL};
    guint at = 0;

    if (message->from != federation->site &&
        orca_agreements_scheduler(federation->agreements, message->from) != federation->site)
        return;
    while (at < selection->clients->len &&
           g_array_index(selection->clients, Client, at).site < client.site)
        at++;
    if (at < selection->clients->len &&
        g_array_index(selection->clients, Client, at).site == client.site)
        g_array_remove_index(selection->clients, at);
    client.needs = orca_node_copy(message->node);
    g_array_insert_val(selection->clients, at, client);
    selection->choose_ns = MIN(selection->choose_ns, federation->now_ns + BATCHING_NS);
}

/* The problem of all clients together. Protected jobs that have a backup site stay, and take up its
 * room. */
typedef struct {
    const OrcaFederation *federation;
    GPtrArray *needs; /* of those that have none */
    GArray *jobs;
    GArray *sites;
    GArray *offers;
} JointProblem;

static gboolean permits(uint32_t job, uint32_t backup, void *data)
{
    const JointProblem *joint = data;

    return orca_node_child(joint->needs->pdata[job], "candidate",
                           site_name(joint->federation, backup)) != NULL;
}

static void deduct(const JointProblem *joint, const Client *client, uint32_t backup_site,
                   double *cores, double *bytes)
{
    FOR_EACH (OrcaNode, need, client->needs->children) {
        if (site_in(joint->federation, need, "keeper") != backup_site)
            continue;
        *cores = fmax(*cores - message_amount(need, "cores"), 0);
        *bytes = fmax(*bytes - message_amount(need, "bytes"), 0);
    }
}

static void add_candidate(const JointProblem *joint, uint32_t backup_site)
{
    const OrcaFederation *federation = joint->federation;
    const GArray *clients = federation->selection->clients;
    OrcaBackupSite site = {backup_site,
                           orca_agreements_site(federation->agreements, backup_site)->reliability,
                           INFINITY, INFINITY};

    FOR_EACH_VALUE (const Client, client, clients) {
        if (client->site == backup_site)
            site.cores = message_amount(client->needs, "cores");
        if (client->site == backup_site && orca_node_get(client->needs, "bytes") != NULL)
            site.bytes = message_amount(client->needs, "bytes");
    }
    FOR_EACH_VALUE (const Client, client, clients) {
        OrcaDecision runs = predict(federation, ORCA_ASK_BACKUP, client->site, backup_site, NULL);
        OrcaDecision stores = predict(federation, ORCA_ASK_STORE, client->site, backup_site, NULL);
        OrcaBackupOffer offer = {client->site,
                                 backup_site,
                                 runs.cores,
                                 stores.allowed ? stores.bytes : INFINITY,
                                 runs.price_per_core_h * runs.exchange_rate,
                                 stores.price_per_gb * stores.exchange_rate};

        deduct(joint, client, backup_site, &site.cores, &site.bytes);
        deduct(joint, client, backup_site, &offer.cores, &offer.bytes);
        if (client->site != backup_site && (runs.allowed || stores.allowed))
            g_array_append_val(joint->offers, offer);
    }
    g_array_append_val(joint->sites, site);
}

static void gather(const JointProblem *joint)
{
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);

    FOR_EACH_VALUE (const Client, client, joint->federation->selection->clients) {
        FOR_EACH (OrcaNode, need, client->needs->children) {
            OrcaBackupJob job = {client->site, message_amount(need, "cores"),
                                 message_amount(need, "bytes"),
                                 orca_backup_worth_per_h(message_priority(need))};

            if (need->children->len == 0)
                continue;
            g_array_append_val(joint->jobs, job);
            g_ptr_array_add(joint->needs, need);
            FOR_EACH (OrcaNode, candidate, need->children) {
                uint32_t backup_site = site_in(joint->federation, candidate, "name");

                if (backup_site != ORCA_NO_INDEX &&
                    g_hash_table_add(known, GUINT_TO_POINTER(backup_site + 1)))
                    add_candidate(joint, backup_site);
            }
        }
    }
}

static void assign(OrcaFederation *federation)
{
    g_autoptr(GPtrArray) needs = g_ptr_array_new();
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(OrcaBackupJob));
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(OrcaBackupSite));
    g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(OrcaBackupOffer));
    JointProblem joint = {federation, needs, jobs, sites, offers};
    OrcaNode *assignments = NULL;

    gather(&joint);
    federation->selection->choose_ns =
        jobs->len > 0 ? federation->now_ns + federation->inventory->refresh_ns : NEVER_NS;
    if (jobs->len == 0)
        return;

    const OrcaBackupJob *job = (const OrcaBackupJob *)jobs->data;
    g_autofree uint32_t *chosen = g_new(uint32_t, jobs->len);
    orca_choose_backups(
        &(OrcaBackupProblem){jobs->len, job, sites->len, (const OrcaBackupSite *)sites->data,
                             offers->len, (const OrcaBackupOffer *)offers->data, permits, &joint},
        chosen);
    for (guint i = 0; i < jobs->len; i++) {
        assignments = assignments != NULL ? assignments : message_new("advice", NULL);
        message_add(assignments, "ward", "name", message_text(needs->pdata[i], "name"), "keeper",
                    site_name(federation, chosen[i]), NULL);
        if (i + 1 == jobs->len || job[i + 1].site != job[i].site)
            messaging_send_reliably(federation, job[i].site, "advice",
                                    g_steal_pointer(&assignments));
    }
}

static void reconcile(OrcaFederation *federation)
{
    send_needs(federation);
    if (!federation->down[SERVICE_PLANNER] &&
        timer_expired(federation, federation->selection->choose_ns)) {
        assign(federation);
        timer_expired(federation, federation->selection->choose_ns);
    }
}

static void clear_client(void *data)
{
    orca_node_free(((Client *)data)->needs);
}

static void open_selection(OrcaFederation *federation)
{
    federation->selection = g_new(Selection, 1);
    *federation->selection =
        (Selection){.clients = g_array_new(FALSE, FALSE, sizeof(Client)), .choose_ns = NEVER_NS};
    g_array_set_clear_func(federation->selection->clients, clear_client);
}

static void close_selection(OrcaFederation *federation)
{
    g_clear_pointer(&federation->selection->sent, orca_node_free);
    g_array_unref(federation->selection->clients);
    g_free(federation->selection);
}

static const MessageHandler handlers[] = {{"needs", on_needs}, {"advice", on_assignments}, {0}};

const Component selection_component = {open_selection, reconcile, handlers,
                                       .close = close_selection};
