/* Cuts a plan at the borders between sites, into an order for each fragment. */
#include "orca/federation/inquiry/fragment.h"

typedef struct {
    const OrcaFederation *federation;
    const OrcaInquiry *inquiry;
    const OrcaPlan *plan;
    GPtrArray *orders;
} Cutting;

/* One order while it is being written. */
typedef struct {
    OrcaNode *node;
    uint32_t site;
    const char *way; /* this site, and then its audience */
} Sheet;

static const char *name_of(const OrcaPlanStep *step)
{
    return step->listing != NULL ? step->listing->origin.name : step->processor->name;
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

static void write_order(const Cutting *cutting, uint32_t top, const char *audience);

static void write_step(const Cutting *cutting, const Sheet *sheet, uint32_t index, OrcaNode *parent)
{
    const OrcaPlanStep *step = &cutting->plan->steps[index];

    if (step->site != sheet->site) {
        letter_put_number(
            letter_add(parent, "inlet", "site", site_name(cutting->federation, step->site), NULL),
            "part", index + 1);
        write_order(cutting, index, sheet->way);
        return;
    }

    OrcaNode *node = letter_add(parent, step->listing != NULL ? "source" : "processor", "name",
                                name_of(step), NULL);
    if (step->host != ORCA_NO_INDEX) {
        letter_put_number(node, "host", step->host);
        letter_put_number(sheet->node, "hosts",
                          MAX(letter_count(sheet->node, "hosts"), step->host + 1));
    }
    for (uint32_t port = 0, input;
         (input = producer_of(cutting->plan, index, port)) != ORCA_NO_INDEX; port++)
        write_step(cutting, sheet, input, node);
}

/* Without an audience it is the home site's, which ends in the result. */
static void write_order(const Cutting *cutting, uint32_t top, const char *audience)
{
    const OrcaFederation *federation = cutting->federation;
    const OrcaInquiry *inquiry = cutting->inquiry;
    uint32_t site = audience != NULL ? cutting->plan->steps[top].site : federation->site;
    g_autofree char *way = g_strjoin(" ", site_name(federation, site), audience, NULL);
    OrcaNode *order =
        letter_new("order", "site", site_name(federation, site), "audience", audience, "model",
                   orca_model_names[inquiry->wish.model], "user", inquiry->wish.user, NULL);
    OrcaNode *parent = audience != NULL
                           ? order
                           : letter_add(order, "result", "name", inquiry->name, "type",
                                        inquiry->wish.type, "stream", inquiry->stream, NULL);

    letter_put_number(order, "part", audience != NULL ? top + 1 : 0);
    letter_put_number(order, "priority", inquiry->wish.priority);
    letter_put_number(order, "lease", (double)federation->inventory->lease_ns);
    g_ptr_array_add(cutting->orders, order);
    write_step(cutting, &(Sheet){order, site, way}, top, parent);
}

GPtrArray *orders_write(const OrcaFederation *federation, const OrcaInquiry *inquiry,
                        const OrcaPlan *plan)
{
    GPtrArray *orders = g_ptr_array_new_with_free_func((GDestroyNotify)orca_node_free);

    write_order(&(Cutting){federation, inquiry, plan, orders}, plan->count - 1, NULL);
    return orders;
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

char *orders_describe(const OrcaFederation *federation, const OrcaPlan *plan)
{
    GString *text = g_string_new(NULL);

    describe(federation, plan, plan->count - 1, text);
    return g_string_free(text, FALSE);
}
