/* The applications that a policy may submit, its configurations of them, and their dependencies. */
#include "base/suggest.h"
#include "orca/service/state.h"

/* Borrows `application`. */
const OrcaNode *service_keep_application(OrcaService *service, const OrcaNode *application)
{
    return owned_list_add(service->owned, orca_node_copy(application),
                          (GDestroyNotify)orca_node_free);
}

void service_offer_application(OrcaService *service, const OrcaNode *application)
{
    char *name = (char *)orca_node_get(application, "name");

    g_hash_table_insert(service->applications, name, (OrcaNode *)application);
    g_ptr_array_insert(service->application_names, (int)service->application_names->len - 1, name);
}

const OrcaNode *service_application(OrcaService *service, const char *name)
{
    const OrcaNode *application = g_hash_table_lookup(service->applications, name);

    if (application == NULL) {
        g_autofree char *fix =
            suggest_fix(name, (const char *const *)service->application_names->pdata);
        service_set_problem(service, "this orchestrator has no application '%s'; %s", name, fix);
    }
    return application;
}

static Config *config_new(OrcaService *service, const char *id)
{
    Config *config = g_new0(Config, 1);

    config->id = g_strdup(id);
    config->dependencies = g_array_new(FALSE, FALSE, sizeof(Dependency));
    config->consumers = g_ptr_array_new();
    config->cancel_at_ns = NEVER_NS;
    g_ptr_array_add(service->configs, config);
    g_hash_table_insert(service->configs_by_id, config->id, config);
    return config;
}

static void clear_submission(Config *config)
{
    g_strfreev((char **)config->submission.params);
    g_strfreev((char **)config->submission.fusion);
}

void service_config_free(void *data)
{
    Config *config = data;

    clear_submission(config);
    g_array_unref(config->dependencies);
    g_ptr_array_unref(config->consumers);
    g_free(config->id);
    g_free(config);
}

bool service_configure(Orca *orca, const OrcaConfig *given, size_t size)
{
    OrcaService *service = service_of(orca);
    OrcaConfig padded = {0};
    g_autoptr(GError) error = NULL;

    memcpy(&padded, given, MIN(size, sizeof padded));
    if (padded.id == NULL || *padded.id == '\0' || padded.gc_timeout_ns < 0) {
        service_set_problem(service, "a configuration needs an id, and a timeout of 0 or more");
        return false;
    }

    OrcaSubmission submission = {
        service_application(service, padded.application != NULL ? padded.application : padded.id),
        padded.params, padded.fusion, padded.exclusive, padded.exclusive_size};
    if (submission.application == NULL)
        return false;

    g_autoptr(OrcaGraph) graph =
        orca_graph_build(service->config.setup->catalog, &submission, &error);
    if (graph == NULL) {
        service_set_problem(service, "%s", error->message);
        return false;
    }

    Config *config = g_hash_table_lookup(service->configs_by_id, padded.id);
    config = config != NULL ? config : config_new(service, padded.id);
    clear_submission(config);
    config->submission = submission;
    config->submission.params = (const char *const *)g_strdupv((char **)padded.params);
    config->submission.fusion = (const char *const *)g_strdupv((char **)padded.fusion);
    config->collectable = padded.collectable;
    config->gc_timeout_ns = MIN(padded.gc_timeout_ns, NEVER_NS);
    return true;
}

/* An application that becomes a configuration brings along the job that it has running. */
static Config *config_named(OrcaService *service, const char *name)
{
    name = name != NULL ? name : "";

    Config *config = g_hash_table_lookup(service->configs_by_id, name);
    if (config != NULL)
        return config;

    const OrcaNode *application = service_application(service, name);
    if (application == NULL)
        return NULL;

    config = config_new(service, name);
    config->submission.application = application;
    for (guint i = 0; config->job == NULL && i < service->live->len; i++) {
        Job *job = g_ptr_array_index(service->live, i);
        if (job->config == NULL && job->state <= JOB_LIVE && g_str_equal(job->base_name, name)) {
            job->config = config;
            config->job = job;
            config->asked = TRUE;
        }
    }
    return config;
}

static gboolean depends_on(Config *consumer, const Config *producer)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) left = g_ptr_array_new();

    g_ptr_array_add(left, consumer);
    while (left->len > 0) {
        const Config *config = g_ptr_array_steal_index(left, left->len - 1);
        if (config == producer)
            return TRUE;
        for (guint i = 0; i < config->dependencies->len; i++) {
            Config *next = g_array_index(config->dependencies, Dependency, i).producer;
            if (g_hash_table_add(seen, next))
                g_ptr_array_add(left, next);
        }
    }
    return FALSE;
}

bool service_depend(Orca *orca, const char *consumer, const char *producer, int64_t uptime_ns)
{
    OrcaService *service = service_of(orca);
    Config *user = config_named(service, consumer);
    Dependency dependency = {config_named(service, producer), CLAMP(uptime_ns, 0, NEVER_NS)};

    if (user == NULL || dependency.producer == NULL)
        return false;
    if (depends_on(dependency.producer, user)) {
        service_set_problem(service, "'%s' cannot depend on '%s': that would close a cycle",
                            consumer, producer);
        return false;
    }

    guint at = 0;
    while (at < user->dependencies->len &&
           g_array_index(user->dependencies, Dependency, at).producer != dependency.producer)
        at++;
    if (at == user->dependencies->len) {
        g_array_set_size(user->dependencies, at + 1);
        g_ptr_array_add(dependency.producer->consumers, user);
    }
    g_array_index(user->dependencies, Dependency, at) = dependency;
    if (user->job != NULL) {
        service_submit_producers(service, user);
        service_advance_jobs(service, FALSE);
    }
    return true;
}
