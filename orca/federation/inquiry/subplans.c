/* Splits a plan by site, into a subplan for each fragment. */
#include "orca/federation/inquiry/fragment.h"

typedef struct {
    const OrcaFederation *federation;
    const OrcaInquiry *inquiry;
    const OrcaPlan *plan;
    GPtrArray *subplans;
} Splitter;

/* One subplan while it is being written. */
typedef struct {
    OrcaNode *node;
    uint32_t site;
    const char *path; /* this site, and then its route */
} OpenSubplan;

static const char *name_of(const OrcaPlanStep *step)
{
    return step->source != NULL ? step->source->origin.name : step->processor->name;
}

/* The step that feeds a port of `consumer`; ORCA_NO_INDEX past the last. */
static uint32_t producer_of(const OrcaPlan *plan, uint32_t consumer, uint32_t port)
{
    for (uint32_t i = 0; i < plan->count; i++) {
        if (plan->steps[i].consumer == consumer && plan->steps[i].port == port)
            return i;
    }
    return ORCA_NO_INDEX;
}

static void write_subplan(const Splitter *splitter, uint32_t top, const char *route);

static void write_step(const Splitter *splitter, const OpenSubplan *current, uint32_t index,
                       OrcaNode *parent)
{
    const OrcaPlanStep *step = &splitter->plan->steps[index];

    if (step->site != current->site) {
        message_put_number(
            message_add(parent, "inlet", "site", site_name(splitter->federation, step->site), NULL),
            "part", index + 1);
        write_subplan(splitter, index, current->path);
        return;
    }

    OrcaNode *node = message_add(parent, step->source != NULL ? "source" : "processor", "name",
                                 name_of(step), NULL);
    if (step->host != ORCA_NO_INDEX) {
        message_put_number(node, "host", step->host);
        message_put_number(current->node, "hosts",
                           MAX(message_count(current->node, "hosts"), step->host + 1));
    }
    for (uint32_t port = 0, input;
         (input = producer_of(splitter->plan, index, port)) != ORCA_NO_INDEX; port++)
        write_step(splitter, current, input, node);
}

/* Without a route it is the home site's, which ends in the result. */
static void write_subplan(const Splitter *splitter, uint32_t top, const char *route)
{
    const OrcaFederation *federation = splitter->federation;
    const OrcaInquiry *inquiry = splitter->inquiry;
    uint32_t site = route != NULL ? splitter->plan->steps[top].site : federation->site;
    g_autofree char *path = g_strjoin(" ", site_name(federation, site), route, NULL);
    OrcaNode *subplan =
        message_new("order", "site", site_name(federation, site), "audience", route, "model",
                    orca_model_names[inquiry->goal.model], "user", inquiry->goal.user, NULL);
    OrcaNode *parent = route != NULL
                           ? subplan
                           : message_add(subplan, "result", "name", inquiry->name, "type",
                                         inquiry->goal.type, "stream", inquiry->stream, NULL);

    message_put_number(subplan, "part", route != NULL ? top + 1 : 0);
    message_put_number(subplan, "priority", inquiry->goal.priority);
    message_put_number(subplan, "lease", (double)federation->inventory->lease_ns);
    g_ptr_array_add(splitter->subplans, subplan);
    write_step(splitter, &(OpenSubplan){subplan, site, path}, top, parent);
}

GPtrArray *subplans_write(const OrcaFederation *federation, const OrcaInquiry *inquiry,
                          const OrcaPlan *plan)
{
    GPtrArray *subplans = g_ptr_array_new_with_free_func((GDestroyNotify)orca_node_free);

    write_subplan(&(Splitter){federation, inquiry, plan, subplans}, plan->count - 1, NULL);
    return subplans;
}

static void describe(const OrcaFederation *federation, const OrcaPlan *plan, uint32_t index,
                     GString *text)
{
    const OrcaPlanStep *step = &plan->steps[index];

    g_string_append_printf(text, "%s@%s", name_of(step), site_name(federation, step->site));
    for (uint32_t port = 0, input; (input = producer_of(plan, index, port)) != ORCA_NO_INDEX;
         port++) {
        g_string_append(text, port == 0 ? "(" : ", ");
        describe(federation, plan, input, text);
    }
    if (step->processor != NULL)
        g_string_append_c(text, ')');
}

char *subplans_describe(const OrcaFederation *federation, const OrcaPlan *plan)
{
    GString *text = g_string_new(NULL);

    describe(federation, plan, plan->count - 1, text);
    return g_string_free(text, FALSE);
}
