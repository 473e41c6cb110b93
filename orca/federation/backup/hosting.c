/* The terms on which this site keeps a guest: what may run and be stored, and what it costs. */
#include <math.h>

#include "orca/federation/backup/hosted_job.h"
#include "orca/model/checkpoint.h"

#define NS_PER_H (3600 * (double)NS_PER_S)
#define BYTES_PER_GB 1e9

/* Its hosts are not ours, and its operators may go by other names here. */
static void naturalize(const OrcaFederation *federation, uint32_t owner, OrcaNode *node)
{
    const char *kind = orca_node_get(node, "kind");

    orca_node_set(node, "host", NULL);
    if (orca_node_is(node, "pool")) {
        orca_node_set(node, "hosts", NULL);
        orca_node_set(node, "tags", NULL);
        orca_node_set(node, "exclusive", NULL);
    }
    if (kind != NULL) {
        g_autofree char *ours = g_strdup(orca_agreements_translate(
            federation->agreements, ORCA_NAME_OPERATOR, owner, kind, federation->site));

        orca_node_set(node, "kind", ours);
    }
    FOR_EACH_PART (child, node)
        naturalize(federation, owner, child);
}

static char **values_of(const OrcaNode *guard, const char *element)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();

    FOR_EACH_PART (child, guard) {
        if (orca_node_is(child, element))
            g_strv_builder_add(values, letter_text(child, "value"));
    }
    return g_strv_builder_end(values);
}

char *lodging_prepare(OrcaFederation *federation, Guest *guest)
{
    const OrcaNode *application = orca_node_child(guest->guard, "application", NULL);

    if (guest->external == ORCA_ASK_STORE)
        return NULL;
    if (application == NULL)
        return g_strdup("it does not know the job");
    guest->application = orca_node_copy(application);
    guest->params = values_of(guest->guard, "param");
    guest->fusion = values_of(guest->guard, "fusion");
    naturalize(federation, guest->owner, guest->application);
    guest->graph =
        orca_graph_build(federation->setup->catalog,
                         &(OrcaSubmission){guest->application, (const char *const *)guest->params,
                                           .fusion = (const char *const *)guest->fusion},
                         NULL);
    if (guest->graph == NULL || !orca_graph_can_travel(guest->graph))
        return g_strdup("the job cannot be built there");

    int64_t origin_ns = g_ascii_strtoll(letter_text(guest->guard, "origin"), NULL, 10);
    guest->origin_ns = CLAMP(origin_ns, 0, federation->now_ns);
    for (uint32_t i = 0; i < guest->graph->vertex_count; i++)
        guest->cores += guest->graph->vertices[i].load_cores;
    return NULL;
}

static char *refuse_by(OrcaFederation *federation, const Guest *guest, const char *request,
                       const char *term)
{
    terms_log(federation, site_name(federation, guest->owner), request, guest_name(guest), FALSE,
              term);
    return g_strdup_printf("its %s is refused (%s)", request, term);
}

/* The whole job is billed by the term of its dearest operator. */
static char *judge_operators(OrcaFederation *federation, Guest *guest)
{
    const char *request = orca_ask_names[guest->external];
    OrcaVerdict *terms = &guest->to_run;
    double cores = INFINITY;
    double priority = INFINITY;

    for (uint32_t i = 0; i < guest->graph->vertex_count; i++) {
        const OrcaOperatorKind *kind = guest->graph->vertices[i].kind;
        OrcaVerdict verdict =
            terms_consult(federation, (OrcaQuestion){guest->external, .asker = guest->owner,
                                                     .operator_name = kind->name});

        if (!verdict.allowed || !terms_has_installed(federation, kind))
            return refuse_by(federation, guest, request,
                             verdict.allowed ? "not installed" : verdict.term);
        cores = fmin(cores, verdict.cores);
        priority = fmin(priority, verdict.priority);
        if (i == 0 || verdict.price_per_core_h > terms->price_per_core_h)
            *terms = verdict;
    }
    terms->cores = cores;
    terms->priority = priority;
    terms_log(federation, site_name(federation, guest->owner), request, guest_name(guest), TRUE,
              terms->term);
    return NULL;
}

/* Room is kept for all that it stands by for at once. */
static char *judge_room(OrcaFederation *federation, const Guest *guest, const GPtrArray *all,
                        guint earlier)
{
    int32_t priority = (int32_t)fmin(guest->graph->priority, guest->to_run.priority);
    double promised = 0;
    double owners = 0;

    for (guint i = 0; i <= earlier; i++) {
        const Guest *other = all->pdata[i];

        if (other->keeping > KEEPING_RUNNING)
            continue;
        promised += other->cores;
        owners +=
            other->owner == guest->owner && other->external == guest->external ? other->cores : 0;
    }
    if (owners > guest->to_run.cores * (1 + 1e-9))
        return refuse_by(federation, guest, "capacity", guest->to_run.term);
    if (accounts_is_overdrawn(federation, guest->owner, &guest->to_run))
        return refuse_by(federation, guest, "credit", guest->to_run.term);

    /* Only a first guard has the application: a promise is not taken back for want of room. */
    if (orca_node_child(guest->guard, "application", NULL) == NULL)
        return NULL;
    if (guest->external == ORCA_ASK_OFFLOAD
            ? guest->cores > roster_capacity(federation, priority).free_cores
            : promised > roster_capacity(federation, INT32_MAX).free_cores)
        return g_strdup("it has no room");
    return NULL;
}

/* A job's checkpoints come with it, so they need no term of their own; one can forbid, bound or
 * price them. */
char *lodging_judge(OrcaFederation *federation, Guest *guest, const GPtrArray *all, guint earlier)
{
    OrcaQuestion to_store = {ORCA_ASK_STORE, .asker = guest->owner};

    if (guest->graph == NULL) {
        guest->to_store = terms_decide(federation, to_store, guest_name(guest));
        return guest->to_store.allowed
                   ? NULL
                   : g_strdup_printf("storing it is refused (%s)", guest->to_store.term);
    }
    guest->to_store = terms_consult(federation, to_store);
    if (!guest->to_store.allowed && guest->graph->recovery.kind == ORCA_RECOVERY_RESUME &&
        strchr(guest->to_store.term, '/') != NULL &&
        !g_str_has_suffix(guest->to_store.term, "/default"))
        return refuse_by(federation, guest, "store", guest->to_store.term);

    char *refusal = judge_operators(federation, guest);
    return refusal != NULL ? refusal : judge_room(federation, guest, all, earlier);
}

uint32_t lodging_copy(const OrcaFederation *federation, const Guest *guest,
                      const OrcaRetained **item)
{
    *item = orca_retention_find(vault_store(federation), guest->owner, guest_name(guest));
    if (*item == NULL || guest->graph == NULL)
        return *item != NULL ? 1 : 0;
    return guest->stored_number;
}

char *lodging_store(OrcaFederation *federation, Guest *guest, const Letter *copy)
{
    const OrcaNode *node = copy->node;
    const OrcaRetained *before = NULL;
    g_autoptr(OrcaCheckpoint) checkpoint =
        copy->enclosure != NULL ? orca_checkpoint_open(copy->enclosure, NULL) : NULL;
    OrcaRetained item = {guest->owner,
                         guest_name(guest),
                         (uint64_t)fmin(letter_amount(node, "bytes"), 1e18),
                         letter_amount(node, "value"),
                         (int64_t)fmin(letter_amount(node, "half-life"), (double)NEVER_NS),
                         (int64_t)fmin(letter_amount(node, "since"), (double)federation->now_ns),
                         NULL};

    if (guest->graph != NULL && checkpoint == NULL)
        return NULL;
    if (guest->graph != NULL)
        item = (OrcaRetained){item.owner,        item.name,
                              checkpoint->bytes, ldexp(1, CLAMP(guest->graph->priority, -100, 100)),
                              NEVER_NS,          federation->now_ns,
                              copy->enclosure};
    lodging_copy(federation, guest, &before);

    uint64_t bytes = orca_retention_used_bytes(vault_store(federation), guest->owner) + item.bytes -
                     (before != NULL ? before->bytes : 0);
    if (guest->to_store.allowed && (double)bytes > guest->to_store.bytes)
        return refuse_by(federation, guest, "space", guest->to_store.term);
    lodging_accrue(federation, guest);
    if (!vault_put(federation, &item))
        return federation->down[SERVICE_STORE] ? NULL
                                               : g_strdup("its store is full of things worth more");
    guest->stored_number = checkpoint != NULL ? checkpoint->number : 1;
    return NULL;
}

void lodging_accrue(OrcaFederation *federation, Guest *guest)
{
    double hours = (double)(federation->now_ns - guest->accrued_ns) / NS_PER_H;
    const OrcaRetained *item = NULL;

    guest->accrued_ns = federation->now_ns;
    guest->core_hours += guest->announced ? guest->cores * hours : 0;
    if (lodging_copy(federation, guest, &item) > 0)
        guest->gb_hours += (double)item->bytes / BYTES_PER_GB * hours;
}

static void charge(OrcaFederation *federation, const Guest *guest, const OrcaVerdict *terms,
                   const char *verb, double amount)
{
    g_autofree char *reason = g_strjoin(" ", verb, guest_name(guest), NULL);

    if (terms->allowed)
        accounts_charge(federation, guest->owner, terms->currency, amount, reason);
}

void lodging_bill(OrcaFederation *federation, Guest *guest)
{
    lodging_accrue(federation, guest);
    charge(federation, guest, &guest->to_run, "run",
           guest->core_hours * guest->to_run.price_per_core_h);
    charge(federation, guest, &guest->to_store, "store",
           guest->gb_hours * guest->to_store.price_per_gb);
    guest->core_hours = 0;
    guest->gb_hours = 0;
}
