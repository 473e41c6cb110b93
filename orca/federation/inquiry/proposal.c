/* Puts what is known of other sites before the planner. */
#include "orca/federation/inquiry/inquiry.h"

static gboolean is_taboo(const OrcaFederation *federation, const Pursuit *pursuit, uint32_t site,
                         const char *name)
{
    for (guint i = 0; i < pursuit->taboos->len; i++) {
        const Taboo *taboo = &g_array_index(pursuit->taboos, Taboo, i);

        if (taboo->site == site && taboo->until_ns > federation->now_ns &&
            (*taboo->subject == '\0' || g_str_equal(taboo->subject, name)))
            return TRUE;
    }
    return FALSE;
}

static char *facts_of(const OrcaFederation *federation, const OrcaPlan *plan)
{
    g_autofree char *label =
        orca_label_format(federation->agreements, federation->site, plan->label);
    char quality[G_ASCII_DTOSTR_BUF_SIZE];
    char price[G_ASCII_DTOSTR_BUF_SIZE];

    return g_strdup_printf("quality %s, %s an hour, %.0f B/s between sites, label %s",
                           g_ascii_formatd(quality, sizeof quality, "%.3g", plan->quality),
                           g_ascii_formatd(price, sizeof price, "%.4g", plan->price_per_h),
                           plan->wan_bytes_per_s, label);
}

static Proposal solve(const OrcaFederation *federation, const OrcaInquiry *inquiry,
                      const OrcaProblem *problem)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(OrcaPlan) plan = orca_plan(problem, &error);

    if (plan == NULL)
        return (Proposal){.text = g_strdup(error->message)};
    return (Proposal){orders_write(federation, inquiry, plan), orders_describe(federation, plan),
                      facts_of(federation, plan), plan->quality, plan->score};
}

Proposal proposal_make(OrcaFederation *federation, const Pursuit *pursuit, const GPtrArray *types)
{
    const OrcaWish *wish = &pursuit->inquiry->wish;
    const GPtrArray *acquaintances = search_acquaintances(federation);
    g_autoptr(OrcaNode) query = search_query(pursuit->inquiry, types);
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GPtrArray) shelves = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GArray) listings = g_array_new(FALSE, FALSE, sizeof(OrcaListing));
    g_autoptr(GArray) capacities = g_array_new(FALSE, FALSE, sizeof(OrcaCapacity));

    for (guint i = 0; i < acquaintances->len; i++) {
        const Acquaintance *known = acquaintances->pdata[i];
        const OrcaCapacity *told =
            g_hash_table_lookup(known->capacity, GINT_TO_POINTER(wish->priority));
        OrcaCapacity capacity = told != NULL ? *told : (OrcaCapacity){.site = known->site};
        GArray *processors = g_array_new(FALSE, FALSE, sizeof(OrcaProcessor));

        g_ptr_array_add(shelves, processors);
        FOR_EACH_PART (offer, known->offers) {
            if (!offer_matches(offer, query) ||
                is_taboo(federation, pursuit, known->site, letter_text(offer, "name")))
                continue;
            if (orca_node_is(offer, "processor")) {
                OrcaProcessor processor = offer_read_processor(offer, lists);

                if (processor.takes[0] != NULL)
                    g_array_append_val(processors, processor);
            } else {
                OrcaListing listing = offer_read_listing(offer, known->site, lists);

                g_array_append_val(listings, listing);
            }
        }
        if (known->site == federation->site)
            capacity = roster_capacity(federation, wish->priority);
        capacity.processor_count = processors->len;
        capacity.processors = (const OrcaProcessor *)processors->data;
        g_array_append_val(capacities, capacity);
    }
    return solve(federation, pursuit->inquiry,
                 &(OrcaProblem){federation->agreements, federation->now_ns, federation->site, *wish,
                                listings->len, (const OrcaListing *)listings->data, capacities->len,
                                (const OrcaCapacity *)capacities->data});
}

void proposal_clear(Proposal *proposal)
{
    g_clear_pointer(&proposal->orders, g_ptr_array_unref);
    g_free(proposal->text);
    g_free(proposal->facts);
}
