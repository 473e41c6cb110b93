/* Admission of hosted jobs: what may run and be stored here, and what it costs. */
#include <math.h>

#include "orca/federation/backup/hosted_job.h"
#include "orca/model/checkpoint.h"

/* Its hosts are not ours, and its operators may go by other names here. */
static void localize(const OrcaFederation *federation, uint32_t owner, OrcaNode *node)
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
    FOR_EACH (OrcaNode, child, node->children)
        localize(federation, owner, child);
}

static char **values_of(const OrcaNode *renewal, const char *element)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();

    FOR_EACH_CHILD (child, renewal, element)
        g_strv_builder_add(values, message_text(child, "value"));
    return g_strv_builder_end(values);
}

char *hosting_prepare(OrcaFederation *federation, HostedJob *hosted)
{
    const OrcaNode *application = orca_node_child(hosted->renewal, "application", NULL);

    if (hosted->role == ORCA_ASK_STORE)
        return NULL;
    if (application == NULL)
        return g_strdup("it does not know the job");
    hosted->application = orca_node_copy(application);
    hosted->params = values_of(hosted->renewal, "param");
    hosted->fusion = values_of(hosted->renewal, "fusion");
    localize(federation, hosted->owner, hosted->application);
    hosted->graph =
        orca_graph_build(federation->setup->catalog,
                         &(OrcaSubmission){hosted->application, (const char *const *)hosted->params,
                                           .fusion = (const char *const *)hosted->fusion},
                         NULL);
    if (hosted->graph == NULL || !orca_graph_is_relocatable(hosted->graph))
        return g_strdup("the job cannot be built there");

    int64_t origin_ns = g_ascii_strtoll(message_text(hosted->renewal, "origin"), NULL, 10);
    hosted->origin_ns = CLAMP(origin_ns, 0, federation->now_ns);
    hosted->cores = graph_load_cores(hosted->graph);
    return NULL;
}

static char *refuse_by(OrcaFederation *federation, const HostedJob *hosted, const char *request,
                       const char *term)
{
    access_log(federation, site_name(federation, hosted->owner), request, hosted_job_name(hosted),
               FALSE, term);
    return g_strdup_printf("its %s is refused (%s)", request, term);
}

/* The whole job is billed by the term of its most expensive operator. */
static char *check_operators(OrcaFederation *federation, HostedJob *hosted)
{
    const char *request = orca_ask_names[hosted->role];
    OrcaDecision *terms = &hosted->to_run;
    double cores = INFINITY;
    double priority = INFINITY;

    for (uint32_t i = 0; i < hosted->graph->vertex_count; i++) {
        const OrcaOperatorKind *kind = hosted->graph->vertices[i].kind;
        OrcaDecision decision =
            access_check(federation, (OrcaQuestion){hosted->role, .asker = hosted->owner,
                                                    .operator_name = kind->name});

        if (!decision.allowed || !access_has_installed(federation, kind))
            return refuse_by(federation, hosted, request,
                             decision.allowed ? "not installed" : decision.term);
        cores = fmin(cores, decision.cores);
        priority = fmin(priority, decision.priority);
        if (i == 0 || decision.price_per_core_h > terms->price_per_core_h)
            *terms = decision;
    }
    terms->cores = cores;
    terms->priority = priority;
    access_log(federation, site_name(federation, hosted->owner), request, hosted_job_name(hosted),
               TRUE, terms->term);
    return NULL;
}

/* Room is reserved for taking over all hosted jobs at once. */
static char *check_room(OrcaFederation *federation, const HostedJob *hosted, const GPtrArray *all,
                        guint earlier)
{
    int32_t priority = (int32_t)fmin(hosted->graph->priority, hosted->to_run.priority);
    double promised = 0;
    double owners = 0;

    for (guint i = 0; i <= earlier; i++) {
        const HostedJob *other = all->pdata[i];

        if (other->state > HOSTED_RUNNING)
            continue;
        promised += other->cores;
        owners += other->owner == hosted->owner && other->role == hosted->role ? other->cores : 0;
    }
    if (owners > hosted->to_run.cores * (1 + 1e-9))
        return refuse_by(federation, hosted, "capacity", hosted->to_run.term);
    if (accounts_is_overdrawn(federation, hosted->owner, &hosted->to_run))
        return refuse_by(federation, hosted, "credit", hosted->to_run.term);

    /* Only a first renewal has the application: a promise is not taken back for want of room. */
    if (orca_node_child(hosted->renewal, "application", NULL) == NULL)
        return NULL;
    if (hosted->role == ORCA_ASK_OFFLOAD
            ? hosted->cores > local_jobs_capacity(federation, priority).free_cores
            : promised > local_jobs_capacity(federation, INT32_MAX).free_cores)
        return g_strdup("it has no room");
    return NULL;
}

/* A job's checkpoints come with it, so they need no term of their own; one can forbid, bound or
 * price them. */
char *hosting_admit(OrcaFederation *federation, HostedJob *hosted, const GPtrArray *all,
                    guint earlier)
{
    OrcaQuestion to_store = {ORCA_ASK_STORE, .asker = hosted->owner};

    if (hosted->graph == NULL) {
        hosted->to_store = access_check_and_log(federation, to_store, hosted_job_name(hosted));
        return hosted->to_store.allowed
                   ? NULL
                   : g_strdup_printf("storing it is refused (%s)", hosted->to_store.term);
    }
    hosted->to_store = access_check(federation, to_store);
    if (!hosted->to_store.allowed && hosted->graph->recovery.kind == ORCA_RECOVERY_RESUME &&
        strchr(hosted->to_store.term, '/') != NULL &&
        !g_str_has_suffix(hosted->to_store.term, "/default"))
        return refuse_by(federation, hosted, "store", hosted->to_store.term);

    char *refusal = check_operators(federation, hosted);
    return refusal != NULL ? refusal : check_room(federation, hosted, all, earlier);
}

uint32_t hosting_copy(const OrcaFederation *federation, const HostedJob *hosted,
                      const OrcaRetained **item)
{
    *item = orca_retention_find(federation->storage->store, hosted->owner, hosted_job_name(hosted));
    if (*item == NULL || hosted->graph == NULL)
        return *item != NULL ? 1 : 0;
    return hosted->stored_number;
}

char *hosting_store(OrcaFederation *federation, HostedJob *hosted, const Envelope *copy)
{
    const OrcaNode *node = copy->node;
    const OrcaRetained *before = NULL;
    g_autoptr(OrcaCheckpoint) checkpoint =
        copy->payload != NULL ? orca_checkpoint_open(copy->payload, NULL) : NULL;
    OrcaRetained item = {hosted->owner,
                         hosted_job_name(hosted),
                         (uint64_t)fmin(message_amount(node, "bytes"), 1e18),
                         message_amount(node, "value"),
                         (int64_t)fmin(message_amount(node, "half-life"), (double)NEVER_NS),
                         (int64_t)fmin(message_amount(node, "since"), (double)federation->now_ns),
                         NULL};

    if (hosted->graph != NULL && checkpoint == NULL)
        return NULL;
    if (hosted->graph != NULL)
        item =
            (OrcaRetained){item.owner,        item.name,
                           checkpoint->bytes, ldexp(1, CLAMP(hosted->graph->priority, -100, 100)),
                           NEVER_NS,          federation->now_ns,
                           copy->payload};
    hosting_copy(federation, hosted, &before);

    uint64_t bytes = orca_retention_used_bytes(federation->storage->store, hosted->owner) +
                     item.bytes - (before != NULL ? before->bytes : 0);
    if (hosted->to_store.allowed && (double)bytes > hosted->to_store.bytes)
        return refuse_by(federation, hosted, "space", hosted->to_store.term);
    hosting_accrue(federation, hosted);
    if (!storage_put(federation, &item))
        return federation->down[SERVICE_STORE] ? NULL
                                               : g_strdup("its store is full of things worth more");
    hosted->stored_number = checkpoint != NULL ? checkpoint->number : 1;
    return NULL;
}

void hosting_accrue(OrcaFederation *federation, HostedJob *hosted)
{
    double hours = (double)(federation->now_ns - hosted->accrued_ns) / NS_PER_H;
    const OrcaRetained *item = NULL;

    hosted->accrued_ns = federation->now_ns;
    hosted->core_hours += hosted->running ? hosted->cores * hours : 0;
    if (hosting_copy(federation, hosted, &item) > 0)
        hosted->gb_hours += (double)item->bytes / BYTES_PER_GB * hours;
}

static void charge(OrcaFederation *federation, const HostedJob *hosted, const OrcaDecision *terms,
                   const char *verb, double amount)
{
    g_autofree char *reason = g_strjoin(" ", verb, hosted_job_name(hosted), NULL);

    if (terms->allowed)
        accounts_charge(federation, hosted->owner, terms->currency, amount, reason);
}

void hosting_bill(OrcaFederation *federation, HostedJob *hosted)
{
    hosting_accrue(federation, hosted);
    charge(federation, hosted, &hosted->to_run, "run",
           hosted->core_hours * hosted->to_run.price_per_core_h);
    charge(federation, hosted, &hosted->to_store, "store",
           hosted->gb_hours * hosted->to_store.price_per_gb);
    hosted->core_hours = 0;
    hosted->gb_hours = 0;
}
