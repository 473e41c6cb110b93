/* Warns of a metric that the policy asks for and nothing reports, if one of a like name exists.
 * It cannot be an error: an operator may create a metric at any time. */
#include "base/suggest.h"
#include "orca/service/state.h"

/* For which a name must have been missing: an attached world fetches it only once it is asked for.
 */
#define MISSING_EPOCHS 3

static void add_once(GPtrArray *names, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, (char *)name);
}

/* The operators' own metrics. */
static GPtrArray *list_reported(const OrcaService *service)
{
    GPtrArray *names = g_ptr_array_new();

    FOR_EACH (const Job, job, service->live) {
        FOR_EACH_IN (const Vertex, vertex, job->vertices, job->graph->vertex_count) {
            FOR_EACH_IN (const Replica, replica, vertex->replicas.items, vertex->replicas.count) {
                FOR_EACH_IN (const OwnMeter, own, replica->own, replica->own_count)
                    add_once(names, own->name);
            }
        }
    }
    return names;
}

/* "errors.b" is no misspelling of "errors.a", but a member of its family that is yet to come. */
static gboolean is_of_family(const char *asked, const char *name)
{
    size_t length = strcspn(asked, ".");

    return asked[length] == '.' && strncmp(asked, name, length + 1) == 0;
}

static void suggest(OrcaService *service, const char *asked, const GPtrArray *reported)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        add_once(names, orca_builtin_names[i]);
    for (const char *const *name = log_metric_names; *name != NULL; name++)
        add_once(names, *name);
    FOR_EACH (const char, name, reported) {
        if (!is_of_family(asked, name) &&
            !g_ptr_array_find_with_equal_func(service->own_metrics, name, g_str_equal, NULL))
            add_once(names, name);
    }
    g_ptr_array_add(names, NULL);

    const char *nearest = suggest_nearest(asked, (const char *const *)names->pdata);
    if (nearest == NULL)
        return;

    g_autofree char *text = g_strdup_printf(
        "%s asks for the metric '%s', which no operator has reported; did you mean '%s'?",
        service->config.policy->name, asked, nearest);
    service_warn(&service->orca, "metric_unknown", text);
}

/* Each name is looked at until it has been seen, or has been missing for that long. */
void service_check_metric_names(OrcaService *service)
{
    g_autoptr(GPtrArray) reported = NULL;

    if (service->live->len == 0)
        return;
    FOR_EACH (const char, asked, service->own_metrics) {
        guint epochs = GPOINTER_TO_UINT(g_hash_table_lookup(service->checked_epochs, asked));

        if (epochs++ == MISSING_EPOCHS)
            continue;
        if (reported == NULL)
            reported = list_reported(service);
        if (g_ptr_array_find_with_equal_func(reported, asked, g_str_equal, NULL))
            epochs = MISSING_EPOCHS;
        else if (epochs == MISSING_EPOCHS)
            suggest(service, asked, reported);
        g_hash_table_insert(service->checked_epochs, (char *)asked, GUINT_TO_POINTER(epochs));
    }
}
