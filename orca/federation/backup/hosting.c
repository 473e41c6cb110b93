/* Admission of hosted jobs: what may run and be stored here, and what it costs. */
#include <math.h>

#include "orca/federation/backup/hosted_job.h"
#include "orca/model/checkpoint.h"

#define PAIR_CHECKPOINT_INTERVAL "1s"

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

/* Only output that waits for a checkpoint can be dropped, so a second copy has to take them. */
static void prepare_pair(HostedJob *hosted)
{
    hosted->resumes = g_str_equal(message_text(hosted->application, "recovery"), "resume");
    if (hosted->role != ORCA_ASK_BACKUP ||
        !g_str_equal(message_text(hosted->application, "backup"), "pair"))
        return;
    orca_node_set(hosted->application, "commit", NULL);
    orca_node_set(hosted->application, "recovery", "resume");
    if (!hosted->resumes)
        orca_node_set(hosted->application, "checkpoint", PAIR_CHECKPOINT_INTERVAL);
}

char *hosting_prepare(OrcaFederation *federation, HostedJob *hosted)
{
    const OrcaNode *application = orca_node_child(hosted->renewal, "application", NULL);

    if (hosted->role == ORCA_ASK_STORE) {
        hosted->data = data_copy_of(federation, hosted->owner, hosted_job_name(hosted));
        return NULL;
    }
    if (application == NULL)
        return g_strdup("it does not know the job");
    hosted->application = orca_node_copy(application);
    hosted->params = values_of(hosted->renewal, "param");
    hosted->fusion = values_of(hosted->renewal, "fusion");
    localize(federation, hosted->owner, hosted->application);
    prepare_pair(hosted);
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
    hosted->resumes |= hosted->graph->backup != ORCA_BACKUP_PAIR &&
                       hosted->graph->recovery.kind == ORCA_RECOVERY_RESUME;
    settings_init(&hosted->settings, hosted->graph);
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

        if (!decision.allowed || !orca_inventory_has_installed(federation->inventory, kind))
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

int32_t hosting_priority(const HostedJob *hosted)
{
    return (int32_t)fmin(message_priority(hosted->renewal), hosted->to_run.priority);
}

/* Room is reserved for taking over all hosted jobs at once. A backup shares cores with its equals;
 * an offloaded job leaves an overloaded site, so it needs its own. */
const char *hosting_lack_of_room(const OrcaFederation *federation, const HostedJob *hosted,
                                 guint earlier)
{
    int32_t priority = hosting_priority(hosted);
    int32_t rival_priority =
        hosted->role == ORCA_ASK_OFFLOAD || priority == INT32_MAX ? priority : priority + 1;
    double promised_cores = 0;
    int64_t slots = 0;

    for (guint i = 0; i < federation->hosted_jobs->all->len; i++) {
        const HostedJob *other = federation->hosted_jobs->all->pdata[i];

        /* One that came later counts only if it would take this one's place. */
        if (other->graph == NULL || other->state > HOSTED_RUNNING ||
            (i > earlier && hosting_priority(other) <= priority))
            continue;
        promised_cores += other->cores;
        if (hosted_job_local(federation, other) == NULL && hosting_priority(other) >= priority)
            slots += settings_slots(&other->settings);
    }

    double all_cores = local_jobs_capacity(federation, INT32_MAX).free_cores;
    if (all_cores == 0)
        return "its hosts are down";
    if (hosted->cores > local_jobs_capacity(federation, rival_priority).free_cores ||
        (hosted->role == ORCA_ASK_BACKUP && promised_cores > all_cores))
        return "it has no room";
    return slots > local_jobs_free_slots(federation, priority) ? "it has no free slot" : NULL;
}

static char *check_room(OrcaFederation *federation, const HostedJob *hosted, const GPtrArray *all,
                        guint earlier)
{
    double owner_cores = 0;

    for (guint i = 0; i <= earlier; i++) {
        const HostedJob *other = all->pdata[i];

        if (other->state <= HOSTED_RUNNING && other->owner == hosted->owner &&
            other->role == hosted->role)
            owner_cores += other->cores;
    }
    if (owner_cores > hosted->to_run.cores * (1 + 1e-9))
        return refuse_by(federation, hosted, "capacity", hosted->to_run.term);
    if (accounts_is_overdrawn(federation, hosted->owner, &hosted->to_run))
        return refuse_by(federation, hosted, "credit", hosted->to_run.term);

    /* Only a first renewal has the application. Later, a lack of room is for the owner to judge. */
    if (orca_node_child(hosted->renewal, "application", NULL) == NULL || hosted->managed != NULL)
        return NULL;
    return g_strdup(hosting_lack_of_room(federation, hosted, earlier));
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
    if (!hosted->to_store.allowed && hosted->resumes &&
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

    const LocalJob *local = hosted_job_local(federation, hosted);

    hosted->accrued_ns = federation->now_ns;
    hosted->core_hours += hosted->billable ? hosted->cores * hours : 0;
    hosted->billable = local_job_is_running(local) && !local->finished;
    if (local != NULL)
        hosted->core_hours -=
            hosted->cores * (double)(local->unrun_ns - hosted->unrun_ns) / NS_PER_H;
    hosted->unrun_ns = local != NULL ? local->unrun_ns : 0;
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
    hosted->core_hours = fmin(hosted->core_hours, 0);
    hosted->gb_hours = 0;
}
