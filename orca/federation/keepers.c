/* Finds a keeper for each ward that has none.
 *
 * A site tells its needs to its organization's scheduler, which chooses for the whole group, or
 * else to itself. The choice is only advice: the keeper decides, by its own CIPs. */
#include <math.h>

#include "orca/federation/backups.h"
#include "orca/federation/ward.h"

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

static OrcaVerdict foresee(const OrcaEnvoy *envoy, OrcaAsk ask, uint32_t asker, uint32_t keeper,
                           const char *kind)
{
    if (kind != NULL)
        kind = orca_charter_translate(envoy->charter, ORCA_NAME_OPERATOR, asker, kind, keeper);
    return orca_charter_decide(
        envoy->charter, &(OrcaQuestion){ask, keeper, asker, envoy->now_ns, .operator_name = kind});
}

gboolean keepers_may_hold(const OrcaEnvoy *envoy, const Ward *ward, uint32_t site)
{
    if (ward->data == NULL)
        return TRUE;

    OrcaVerdict verdict = terms_consult(
        envoy, (OrcaQuestion){ORCA_ASK_READ, .asker = site, .origin = &ward->data->listing.origin});
    return verdict.allowed && verdict.quota_organization == ORCA_NO_INDEX;
}

static gboolean could_take(const OrcaEnvoy *envoy, const Ward *ward, OrcaAsk errand, uint32_t site)
{
    for (guint i = 0; i < ward->shunned->len; i++) {
        if (g_array_index(ward->shunned, uint32_t, i) == site)
            return FALSE;
    }
    if (site == envoy->site)
        return FALSE;
    if (ward->data != NULL)
        return foresee(envoy, ORCA_ASK_STORE, envoy->site, site, NULL).allowed &&
               keepers_may_hold(envoy, ward, site);
    for (uint32_t i = 0; i < ward->graph->vertex_count; i++) {
        if (!foresee(envoy, errand, envoy->site, site, ward->graph->vertices[i].kind->name).allowed)
            return FALSE;
    }
    return TRUE;
}

/* The cheapest; a site that a policy names is asked whatever the CIPs seem to say. */
uint32_t keepers_choose_host(const OrcaEnvoy *envoy, const Ward *ward)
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
    for (uint32_t site = 0; site < orca_charter_site_count(envoy->charter); site++) {
        if (!could_take(envoy, ward, ORCA_ASK_OFFLOAD, site))
            continue;

        double price = foresee(envoy, ORCA_ASK_OFFLOAD, envoy->site, site, NULL).price_per_core_h;
        if (price < best_price) {
            best = site;
            best_price = price;
        }
    }
    return best;
}

static OrcaAsk errand_for(const Ward *ward)
{
    return ward->data != NULL ? ORCA_ASK_STORE : ORCA_ASK_BACKUP;
}

static gboolean wants_keeper(const Ward *ward)
{
    if (ward->data != NULL)
        return ward->copy.number > 0;
    return ward->graph->backup != ORCA_BACKUP_NONE && !ward->away &&
           (ward->keeper == ORCA_NO_INDEX || ward->errand == ORCA_ASK_BACKUP);
}

static void add_need(const OrcaEnvoy *envoy, const Ward *ward, OrcaNode *needs)
{
    const char *const *named = (const char *const *)envoy->holdings->backups;
    OrcaNode *need = letter_add(needs, "need", "name", ward->name, "keeper",
                                site_name(envoy, ward->keeper), NULL);
    double bytes = ward->data != NULL ? ward->data->bytes : 0;

    for (uint32_t i = 0; ward->graph != NULL && i < ward->graph->vertex_count; i++)
        bytes += ward->graph->vertices[i].state_bytes;
    letter_put_number(need, "cores", ward->cores);
    letter_put_number(need, "bytes", bytes);
    letter_put_number(need, "priority", ward->graph != NULL ? ward->graph->priority : 0);
    for (uint32_t site = 0;
         ward->keeper == ORCA_NO_INDEX && site < orca_charter_site_count(envoy->charter); site++) {
        if ((named == NULL || g_strv_contains(named, site_name(envoy, site))) &&
            could_take(envoy, ward, errand_for(ward), site))
            letter_add(need, "candidate", "name", site_name(envoy, site), NULL);
    }
}

/* A scheduler that does not acknowledge within a lease is done without. */
static void tell_needs(OrcaEnvoy *envoy)
{
    Keepers *keepers = envoy->keepers;
    const GPtrArray *wards = wards_list(envoy);
    uint32_t adviser = turns_scheduler(envoy, envoy->site);
    g_autoptr(OrcaNode) needs = letter_new("needs", NULL);

    for (guint i = 0; i < wards->len; i++) {
        if (wants_keeper(wards->pdata[i]))
            add_need(envoy, wards->pdata[i], needs);
    }
    if (adviser == ORCA_NO_INDEX && needs->children->len == 0 && keepers->told == NULL)
        return;
    letter_put_number(needs, "cores", roster_capacity(envoy, INT32_MAX).free_cores);
    if (isfinite(envoy->holdings->store_bytes))
        letter_put_number(needs, "bytes", envoy->holdings->store_bytes);

    int64_t since_ns =
        adviser != ORCA_NO_INDEX ? post_unheard_since_ns(envoy, adviser, "needs") : NEVER_NS;
    if (adviser == ORCA_NO_INDEX ||
        (since_ns < NEVER_NS && is_due(envoy, since_ns + envoy->holdings->lease_ns)))
        adviser = envoy->site;
    if (adviser == keepers->adviser && letter_equal(needs, keepers->told))
        return;
    post_send_surely(envoy, adviser, "needs", orca_node_copy(needs));
    g_clear_pointer(&keepers->told, orca_node_free);
    keepers->told = g_steal_pointer(&needs);
    keepers->adviser = adviser;
    envoy->unsettled = TRUE;
}

static void hear_advice(OrcaEnvoy *envoy, const Letter *letter)
{
    FOR_EACH_PART (line, letter->node) {
        Ward *ward = wards_find(envoy, letter_text(line, "name"));
        uint32_t keeper = site_in(envoy, line, "keeper");

        if (letter->from == envoy->keepers->adviser && ward != NULL && wants_keeper(ward) &&
            ward->keeper == ORCA_NO_INDEX && keeper != ORCA_NO_INDEX &&
            keeping_is_clear(envoy, ward) && could_take(envoy, ward, errand_for(ward), keeper))
            keeping_engage(envoy, ward, keeper, errand_for(ward));
    }
}

static void hear_needs(OrcaEnvoy *envoy, const Letter *letter)
{
    Keepers *keepers = envoy->keepers;
    Client client = {letter->from, NULL};
    guint at = 0;

    if (letter->from != envoy->site && turns_scheduler(envoy, letter->from) != envoy->site)
        return;
    while (at < keepers->clients->len &&
           g_array_index(keepers->clients, Client, at).site < client.site)
        at++;
    if (at < keepers->clients->len &&
        g_array_index(keepers->clients, Client, at).site == client.site)
        g_array_remove_index(keepers->clients, at);
    client.needs = orca_node_copy(letter->node);
    g_array_insert_val(keepers->clients, at, client);
    keepers->choose_ns = MIN(keepers->choose_ns, envoy->now_ns + GATHERING_NS);
}

/* The problem of all clients together. Wards that have a keeper stay, and take up its room. */
typedef struct {
    const OrcaEnvoy *envoy;
    GPtrArray *needs; /* of those that have none */
    GArray *jobs;
    GArray *sites;
    GArray *offers;
} Choice;

static gboolean permits(uint32_t job, uint32_t backup, void *data)
{
    const Choice *choice = data;

    return orca_node_child(choice->needs->pdata[job], "candidate",
                           site_name(choice->envoy, backup)) != NULL;
}

static void deduct(const Choice *choice, const Client *client, uint32_t keeper, double *cores,
                   double *bytes)
{
    FOR_EACH_PART (need, client->needs) {
        if (site_in(choice->envoy, need, "keeper") != keeper)
            continue;
        *cores = fmax(*cores - letter_amount(need, "cores"), 0);
        *bytes = fmax(*bytes - letter_amount(need, "bytes"), 0);
    }
}

static void add_candidate(const Choice *choice, uint32_t keeper)
{
    const OrcaEnvoy *envoy = choice->envoy;
    const GArray *clients = envoy->keepers->clients;
    OrcaBackupSite site = {keeper, orca_charter_site(envoy->charter, keeper)->reliability, INFINITY,
                           INFINITY};

    for (guint i = 0; i < clients->len; i++) {
        const Client *client = &g_array_index(clients, Client, i);

        if (client->site == keeper)
            site.cores = letter_amount(client->needs, "cores");
        if (client->site == keeper && orca_node_get(client->needs, "bytes") != NULL)
            site.bytes = letter_amount(client->needs, "bytes");
    }
    for (guint i = 0; i < clients->len; i++) {
        const Client *client = &g_array_index(clients, Client, i);
        OrcaVerdict runs = foresee(envoy, ORCA_ASK_BACKUP, client->site, keeper, NULL);
        OrcaVerdict stores = foresee(envoy, ORCA_ASK_STORE, client->site, keeper, NULL);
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
    const GArray *clients = choice->envoy->keepers->clients;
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
                uint32_t keeper = site_in(choice->envoy, candidate, "name");

                if (keeper != ORCA_NO_INDEX &&
                    g_hash_table_add(known, GUINT_TO_POINTER(keeper + 1)))
                    add_candidate(choice, keeper);
            }
        }
    }
}

static void advise(OrcaEnvoy *envoy)
{
    g_autoptr(GPtrArray) needs = g_ptr_array_new();
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(OrcaBackupJob));
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(OrcaBackupSite));
    g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(OrcaBackupOffer));
    Choice choice = {envoy, needs, jobs, sites, offers};
    OrcaNode *advice = NULL;

    gather(&choice);
    envoy->keepers->choose_ns =
        jobs->len > 0 ? envoy->now_ns + envoy->holdings->refresh_ns : NEVER_NS;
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
                   site_name(envoy, chosen[i]), NULL);
        if (i + 1 == jobs->len || job[i + 1].site != job[i].site)
            post_send_surely(envoy, job[i].site, "advice", g_steal_pointer(&advice));
    }
}

static void work(OrcaEnvoy *envoy)
{
    tell_needs(envoy);
    if (!envoy->down[SERVICE_PLANNER] && is_due(envoy, envoy->keepers->choose_ns)) {
        advise(envoy);
        is_due(envoy, envoy->keepers->choose_ns);
    }
}

static void clear_client(void *data)
{
    orca_node_free(((Client *)data)->needs);
}

static void open_keepers(OrcaEnvoy *envoy)
{
    envoy->keepers = g_new(Keepers, 1);
    *envoy->keepers =
        (Keepers){.clients = g_array_new(FALSE, FALSE, sizeof(Client)), .choose_ns = NEVER_NS};
    g_array_set_clear_func(envoy->keepers->clients, clear_client);
}

static void close_keepers(OrcaEnvoy *envoy)
{
    g_clear_pointer(&envoy->keepers->told, orca_node_free);
    g_array_unref(envoy->keepers->clients);
    g_free(envoy->keepers);
}

static const LetterReader readers[] = {{"needs", hear_needs}, {"advice", hear_advice}, {0}};

const EnvoyPart keepers_part = {open_keepers, close_keepers, work, NULL, readers};
