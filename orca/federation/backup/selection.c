/* Finds a keeper for each ward that has none.
 *
 * A site tells its needs to its organization's scheduler, which chooses for the whole group, or
 * else to itself. The choice is only advice: the keeper decides, by its own CIPs. */
#include <math.h>

#include "orca/federation/backup/assignment.h"
#include "orca/federation/backup/protected_job.h"

/* So that needs which arise together are met together. */
#define GATHERING_NS (NS_PER_S / 5)

typedef struct {
    uint32_t site;
    OrcaNode *needs;
} Client;

struct Keepers {
    OrcaNode *told; /* this site's needs, as last sent */
    uint32_t adviser;
    GArray *clients;
    int64_t choose_ns;
};

static OrcaVerdict foresee(const OrcaFederation *federation, OrcaAsk ask, uint32_t asker,
                           uint32_t keeper, const char *kind)
{
    if (kind != NULL)
        kind = orca_agreements_translate(federation->agreements, ORCA_NAME_OPERATOR, asker, kind,
                                         keeper);
    return orca_agreements_decide(
        federation->agreements,
        &(OrcaQuestion){ask, keeper, asker, federation->now_ns, .operator_name = kind});
}

gboolean keepers_may_hold(const OrcaFederation *federation, const Ward *ward, uint32_t site)
{
    if (ward->data == NULL)
        return TRUE;

    OrcaVerdict verdict =
        terms_consult(federation, (OrcaQuestion){ORCA_ASK_READ, .asker = site,
                                                 .origin = &ward->data->listing.origin});
    return verdict.allowed && verdict.quota_organization == ORCA_NO_INDEX;
}

static gboolean could_take(const OrcaFederation *federation, const Ward *ward, OrcaAsk external,
                           uint32_t site)
{
    for (guint i = 0; i < ward->shunned->len; i++) {
        if (g_array_index(ward->shunned, uint32_t, i) == site)
            return FALSE;
    }
    if (site == federation->site)
        return FALSE;
    if (ward->data != NULL)
        return foresee(federation, ORCA_ASK_STORE, federation->site, site, NULL).allowed &&
               keepers_may_hold(federation, ward, site);
    for (uint32_t i = 0; i < ward->graph->vertex_count; i++) {
        if (!foresee(federation, external, federation->site, site,
                     ward->graph->vertices[i].kind->name)
                 .allowed)
            return FALSE;
    }
    return TRUE;
}

/* The cheapest; a site that a policy names is asked whatever the CIPs seem to say. */
uint32_t keepers_choose_host(const OrcaFederation *federation, const Ward *ward)
{
    uint32_t best = ORCA_NO_INDEX;
    double best_price = INFINITY;

    if (ward->directed && ward->destination != ORCA_NO_INDEX) {
        for (guint i = 0; i < ward->shunned->len; i++) {
            if (g_array_index(ward->shunned, uint32_t, i) == ward->destination)
                return ORCA_NO_INDEX;
        }
        return ward->destination;
    }
    for (uint32_t site = 0; site < orca_agreements_site_count(federation->agreements); site++) {
        if (!could_take(federation, ward, ORCA_ASK_OFFLOAD, site))
            continue;

        double price =
            foresee(federation, ORCA_ASK_OFFLOAD, federation->site, site, NULL).price_per_core_h;
        if (price < best_price) {
            best = site;
            best_price = price;
        }
    }
    return best;
}

static OrcaAsk external_for(const Ward *ward)
{
    return ward->data != NULL ? ORCA_ASK_STORE : ORCA_ASK_BACKUP;
}

static gboolean wants_keeper(const Ward *ward)
{
    if (ward->data != NULL)
        return ward->copy.number > 0;
    return ward->graph->backup != ORCA_BACKUP_NONE && !ward->away &&
           (ward->keeper == ORCA_NO_INDEX || ward->external == ORCA_ASK_BACKUP);
}

static void add_need(const OrcaFederation *federation, const Ward *ward, OrcaNode *needs)
{
    const char *const *named = (const char *const *)federation->inventory->backups;
    OrcaNode *need = letter_add(needs, "need", "name", ward->name, "keeper",
                                site_name(federation, ward->keeper), NULL);
    double bytes = ward->data != NULL ? ward->data->bytes : 0;

    for (uint32_t i = 0; ward->graph != NULL && i < ward->graph->vertex_count; i++)
        bytes += ward->graph->vertices[i].state_bytes;
    letter_put_number(need, "cores", ward->cores);
    letter_put_number(need, "bytes", bytes);
    letter_put_number(need, "priority", ward->graph != NULL ? ward->graph->priority : 0);
    for (uint32_t site = 0;
         ward->keeper == ORCA_NO_INDEX && site < orca_agreements_site_count(federation->agreements);
         site++) {
        if ((named == NULL || g_strv_contains(named, site_name(federation, site))) &&
            could_take(federation, ward, external_for(ward), site))
            letter_add(need, "candidate", "name", site_name(federation, site), NULL);
    }
}

/* A scheduler that does not acknowledge within a lease is done without. */
static void tell_needs(OrcaFederation *federation)
{
    Keepers *keepers = federation->keepers;
    const GPtrArray *wards = wards_list(federation);
    uint32_t adviser = turns_scheduler(federation, federation->site);
    g_autoptr(OrcaNode) needs = letter_new("needs", NULL);

    for (guint i = 0; i < wards->len; i++) {
        if (wants_keeper(wards->pdata[i]))
            add_need(federation, wards->pdata[i], needs);
    }
    if (adviser == ORCA_NO_INDEX && needs->children->len == 0 && keepers->told == NULL)
        return;
    letter_put_number(needs, "cores", roster_capacity(federation, INT32_MAX).free_cores);
    if (isfinite(federation->inventory->store_bytes))
        letter_put_number(needs, "bytes", federation->inventory->store_bytes);

    int64_t since_ns =
        adviser != ORCA_NO_INDEX ? post_unheard_since_ns(federation, adviser, "needs") : NEVER_NS;
    if (adviser == ORCA_NO_INDEX ||
        (since_ns < NEVER_NS && is_due(federation, since_ns + federation->inventory->lease_ns)))
        adviser = federation->site;
    if (adviser == keepers->adviser && letter_equal(needs, keepers->told))
        return;
    post_send_surely(federation, adviser, "needs", orca_node_copy(needs));
    g_clear_pointer(&keepers->told, orca_node_free);
    keepers->told = g_steal_pointer(&needs);
    keepers->adviser = adviser;
    federation->unsettled = TRUE;
}

static void hear_advice(OrcaFederation *federation, const Letter *letter)
{
    FOR_EACH_PART (line, letter->node) {
        Ward *ward = wards_find(federation, letter_text(line, "name"));
        uint32_t keeper = site_in(federation, line, "keeper");

        if (letter->from == federation->keepers->adviser && ward != NULL && wants_keeper(ward) &&
            ward->keeper == ORCA_NO_INDEX && keeper != ORCA_NO_INDEX &&
            keeping_is_clear(federation, ward) &&
            could_take(federation, ward, external_for(ward), keeper))
            keeping_engage(federation, ward, keeper, external_for(ward));
    }
}

static void hear_needs(OrcaFederation *federation, const Letter *letter)
{
    Keepers *keepers = federation->keepers;
    Client client = {letter->from, NULL};
    guint at = 0;

    if (letter->from != federation->site &&
        turns_scheduler(federation, letter->from) != federation->site)
        return;
    while (at < keepers->clients->len &&
           g_array_index(keepers->clients, Client, at).site < client.site)
        at++;
    if (at < keepers->clients->len &&
        g_array_index(keepers->clients, Client, at).site == client.site)
        g_array_remove_index(keepers->clients, at);
    client.needs = orca_node_copy(letter->node);
    g_array_insert_val(keepers->clients, at, client);
    keepers->choose_ns = MIN(keepers->choose_ns, federation->now_ns + GATHERING_NS);
}

/* The problem of all clients together. Wards that have a keeper stay, and take up its room. */
typedef struct {
    const OrcaFederation *federation;
    GPtrArray *needs; /* of those that have none */
    GArray *jobs;
    GArray *sites;
    GArray *offers;
} Choice;

static gboolean permits(uint32_t job, uint32_t backup, void *data)
{
    const Choice *choice = data;

    return orca_node_child(choice->needs->pdata[job], "candidate",
                           site_name(choice->federation, backup)) != NULL;
}

static void deduct(const Choice *choice, const Client *client, uint32_t keeper, double *cores,
                   double *bytes)
{
    FOR_EACH_PART (need, client->needs) {
        if (site_in(choice->federation, need, "keeper") != keeper)
            continue;
        *cores = fmax(*cores - letter_amount(need, "cores"), 0);
        *bytes = fmax(*bytes - letter_amount(need, "bytes"), 0);
    }
}

static void add_candidate(const Choice *choice, uint32_t keeper)
{
    const OrcaFederation *federation = choice->federation;
    const GArray *clients = federation->keepers->clients;
    OrcaBackupSite site = {keeper,
                           orca_agreements_site(federation->agreements, keeper)->reliability,
                           INFINITY, INFINITY};

    for (guint i = 0; i < clients->len; i++) {
        const Client *client = &g_array_index(clients, Client, i);

        if (client->site == keeper)
            site.cores = letter_amount(client->needs, "cores");
        if (client->site == keeper && orca_node_get(client->needs, "bytes") != NULL)
            site.bytes = letter_amount(client->needs, "bytes");
    }
    for (guint i = 0; i < clients->len; i++) {
        const Client *client = &g_array_index(clients, Client, i);
        OrcaVerdict runs = foresee(federation, ORCA_ASK_BACKUP, client->site, keeper, NULL);
        OrcaVerdict stores = foresee(federation, ORCA_ASK_STORE, client->site, keeper, NULL);
        OrcaBackupOffer offer = {client->site,
                                 keeper,
                                 runs.cores,
                                 stores.allowed ? stores.bytes : INFINITY,
                                 runs.price_per_core_h,
                                 stores.price_per_gb};

        deduct(choice, client, keeper, &site.cores, &site.bytes);
        deduct(choice, client, keeper, &offer.cores, &offer.bytes);
        if (client->site != keeper && (runs.allowed || stores.allowed))
            g_array_append_val(choice->offers, offer);
    }
    g_array_append_val(choice->sites, site);
}

static void gather(const Choice *choice)
{
    const GArray *clients = choice->federation->keepers->clients;
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < clients->len; i++) {
        const Client *client = &g_array_index(clients, Client, i);

        FOR_EACH_PART (need, client->needs) {
            OrcaBackupJob job = {client->site, letter_amount(need, "cores"),
                                 letter_amount(need, "bytes"),
                                 orca_backup_worth_per_h(letter_priority(need))};

            if (need->children->len == 0)
                continue;
            g_array_append_val(choice->jobs, job);
            g_ptr_array_add(choice->needs, need);
            FOR_EACH_PART (candidate, need) {
                uint32_t keeper = site_in(choice->federation, candidate, "name");

                if (keeper != ORCA_NO_INDEX &&
                    g_hash_table_add(known, GUINT_TO_POINTER(keeper + 1)))
                    add_candidate(choice, keeper);
            }
        }
    }
}

static void advise(OrcaFederation *federation)
{
    g_autoptr(GPtrArray) needs = g_ptr_array_new();
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(OrcaBackupJob));
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(OrcaBackupSite));
    g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(OrcaBackupOffer));
    Choice choice = {federation, needs, jobs, sites, offers};
    OrcaNode *advice = NULL;

    gather(&choice);
    federation->keepers->choose_ns =
        jobs->len > 0 ? federation->now_ns + federation->inventory->refresh_ns : NEVER_NS;
    if (jobs->len == 0)
        return;

    const OrcaBackupJob *job = (const OrcaBackupJob *)jobs->data;
    g_autofree uint32_t *chosen = g_new(uint32_t, jobs->len);
    orca_choose_backups(
        &(OrcaBackupProblem){jobs->len, job, sites->len, (const OrcaBackupSite *)sites->data,
                             offers->len, (const OrcaBackupOffer *)offers->data, permits, &choice},
        chosen);
    for (guint i = 0; i < jobs->len; i++) {
        advice = advice != NULL ? advice : letter_new("advice", NULL);
        letter_add(advice, "ward", "name", letter_text(needs->pdata[i], "name"), "keeper",
                   site_name(federation, chosen[i]), NULL);
        if (i + 1 == jobs->len || job[i + 1].site != job[i].site)
            post_send_surely(federation, job[i].site, "advice", g_steal_pointer(&advice));
    }
}

static void work(OrcaFederation *federation)
{
    tell_needs(federation);
    if (!federation->down[SERVICE_PLANNER] && is_due(federation, federation->keepers->choose_ns)) {
        advise(federation);
        is_due(federation, federation->keepers->choose_ns);
    }
}

static void clear_client(void *data)
{
    orca_node_free(((Client *)data)->needs);
}

static void open_keepers(OrcaFederation *federation)
{
    federation->keepers = g_new(Keepers, 1);
    *federation->keepers =
        (Keepers){.clients = g_array_new(FALSE, FALSE, sizeof(Client)), .choose_ns = NEVER_NS};
    g_array_set_clear_func(federation->keepers->clients, clear_client);
}

static void close_keepers(OrcaFederation *federation)
{
    g_clear_pointer(&federation->keepers->told, orca_node_free);
    g_array_unref(federation->keepers->clients);
    g_free(federation->keepers);
}

static const LetterReader readers[] = {{"needs", hear_needs}, {"advice", hear_advice}, {0}};

const FederationPart keepers_part = {open_keepers, close_keepers, work, NULL, readers};
