/* Gives the planner what discovery has found, and turns its plan into subplans. */
#include "orca/federation/discovery/discovery.h"
#include "orca/federation/inquiry/inquiry.h"

static gboolean is_excluded(const OrcaFederation *federation, const ActiveInquiry *active,
                            uint32_t site, const char *name)
{
    FOR_EACH_VALUE (const Exclusion, exclusion, active->exclusions) {
        int64_t until_ns =
            inquiry_is_sound(active) ? exclusion->doubted_until_ns : exclusion->until_ns;

        if (exclusion->site == site && until_ns > federation->now_ns &&
            (*exclusion->subject == '\0' || g_str_equal(exclusion->subject, name)))
            return TRUE;
    }
    return FALSE;
}

static gboolean has_part_at(const ActiveInquiry *active, uint32_t site)
{
    FOR_EACH_VALUE (const RemoteFragment, fragment, active->fragments) {
        if (fragment->site == site)
            return TRUE;
    }
    return FALSE;
}

static char *details_of(const OrcaFederation *federation, const OrcaPlan *plan)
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
    return (Proposal){subplans_write(federation, inquiry, plan),
                      subplans_describe(federation, plan), details_of(federation, plan),
                      plan->quality, plan->score};
}

Proposal proposal_make(OrcaFederation *federation, const ActiveInquiry *active,
                       const GPtrArray *types)
{
    const OrcaGoal *goal = &active->inquiry->goal;
    g_autoptr(OrcaNode) query = search_query(active->inquiry, types);
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GPtrArray) processor_lists =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(OrcaSourceRecord));
    g_autoptr(GArray) capacities = g_array_new(FALSE, FALSE, sizeof(OrcaCapacity));

    FOR_EACH (const KnownSite, known, federation->search->known_sites) {
        const OrcaCapacity *reported =
            g_hash_table_lookup(known->capacity, GINT_TO_POINTER(goal->priority));
        OrcaCapacity capacity = reported != NULL ? *reported : (OrcaCapacity){.site = known->site};
        GArray *processors = g_array_new(FALSE, FALSE, sizeof(OrcaProcessor));

        g_ptr_array_add(processor_lists, processors);

        /* A plan that works is not given up for a site that may have no host left. */
        gboolean is_full = known->site != federation->site && capacity.free_cores == 0 &&
                           inquiry_is_sound(active) && !has_part_at(active, known->site);
        FOR_EACH (OrcaNode, advert, known->adverts->children) {
            if (is_full || !advert_matches(advert, query) ||
                is_excluded(federation, active, known->site, message_text(advert, "name")))
                continue;
            if (orca_node_is(advert, "processor")) {
                OrcaProcessor processor = advert_read_processor(advert, lists);

                if (processor.takes[0] != NULL)
                    g_array_append_val(processors, processor);
            } else {
                OrcaSourceRecord source = advert_read_source(advert, known->site, lists);

                g_array_append_val(sources, source);
            }
        }
        if (known->site == federation->site)
            capacity = local_jobs_capacity(federation, goal->priority);
        capacity.processor_count = processors->len;
        capacity.processors = (const OrcaProcessor *)processors->data;
        g_array_append_val(capacities, capacity);
    }
    return solve(federation, active->inquiry,
                 &(OrcaProblem){federation->agreements, federation->now_ns, federation->site, *goal,
                                sources->len, (const OrcaSourceRecord *)sources->data,
                                capacities->len, (const OrcaCapacity *)capacities->data});
}

void proposal_clear(Proposal *proposal)
{
    g_clear_pointer(&proposal->subplans, g_ptr_array_unref);
    g_free(proposal->text);
    g_free(proposal->details);
}
