/* Tells whether a job's PEs can be spread over the hosts without overloading one that carries more
 * important work. Jobs are added from the most important down. */
#include "orca/site/state.h"

typedef struct {
    int64_t used;  /* microcores, by the jobs that were added */
    int64_t above; /* by those of a higher priority than the present one */
} Bin;

struct Packing {
    const OrcaSite *site;
    GArray *bins; /* of Bin, by the host's number */
};

Packing *packing_new(const OrcaSite *site)
{
    Packing *packing = g_new(Packing, 1);

    *packing = (Packing){site, g_array_new(FALSE, TRUE, sizeof(Bin))};
    g_array_set_size(packing->bins, site->hosts->len);
    return packing;
}

void packing_free(Packing *packing)
{
    g_array_unref(packing->bins);
    g_free(packing);
}

void packing_next_priority(Packing *packing)
{
    FOR_EACH_VALUE (Bin, bin, packing->bins) {
        bin->above = bin->used;
    }
}

static Bin *bin_of(const Packing *packing, const Host *host)
{
    return &g_array_index(packing->bins, Bin, host->number);
}

static int64_t spare_of(const Packing *packing, const Host *host)
{
    return host_microcores(host) - bin_of(packing, host)->used;
}

static gboolean is_harmless(const Packing *packing, const Pe *pe, const Host *host)
{
    return bin_of(packing, host)->above == 0 || pe->load_microcores <= spare_of(packing, host);
}

/* NULL if the PE would do harm wherever it may run. With no such place at all, it is left out. */
static const Host *find_host(const Packing *packing, const Pe *pe, gboolean *harms)
{
    const Host *best = NULL;

    *harms = FALSE;
    FOR_EACH (const Host, host, packing->site->hosts) {
        if (!pe_may_use_host(pe, host))
            continue;
        if (!is_harmless(packing, pe, host))
            *harms = TRUE;
        else if (best == NULL || spare_of(packing, host) > spare_of(packing, best))
            best = host;
    }
    *harms &= best == NULL;
    return best;
}

static gboolean pack(Packing *packing, const GPtrArray *pes, gboolean stay)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    gboolean harms = FALSE;

    for (guint i = 0; i < pes->len && !harms; i++) {
        const Pe *pe = pes->pdata[i];
        const Host *host = stay ? pe->host : NULL;

        if (host == NULL || !host->up || pe->load_microcores > spare_of(packing, host))
            host = find_host(packing, pe, &harms);
        if (host != NULL)
            bin_of(packing, host)->used += pe->load_microcores;
        g_ptr_array_add(hosts, (void *)host);
    }
    for (guint i = 0; harms && i < hosts->len; i++)
        if (hosts->pdata[i] != NULL)
            bin_of(packing, hosts->pdata[i])->used -= ((const Pe *)pes->pdata[i])->load_microcores;
    return !harms;
}

static int compare_loads(const void *left, const void *right)
{
    int64_t a = (*(Pe *const *)left)->load_microcores;
    int64_t b = (*(Pe *const *)right)->load_microcores;

    return (a < b) - (a > b);
}

gboolean packing_add(Packing *packing, const Job *job)
{
    g_autoptr(GPtrArray) pes = g_ptr_array_new();

    for (uint32_t unit = 0; unit < job->graph->unit_count; unit++) {
        if (job->graph->pools[job->graph->units[unit].pool].exclusive)
            continue;
        for (uint32_t replica = 0; replica < job->units[unit].parallelism; replica++)
            if (job_pe(job, unit, replica)->load_microcores > 0)
                g_ptr_array_add(pes, job_pe(job, unit, replica));
    }
    g_ptr_array_sort(pes, compare_loads);

    /* A suspended job has no hosts, and is packed from scratch. One that runs gets that try too,
     * or it could be stopped and resumed in turn for ever. */
    return pack(packing, pes, TRUE) || pack(packing, pes, FALSE);
}
