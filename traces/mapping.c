/* Maps a failure trace's machines onto a scenario's hosts.
 *
 * The machines are shuffled and assigned to the hosts round-robin, `intensity` to each on average;
 * a host is down while any of its machines is. When the machines run out they are assigned again,
 * all moved in time by one random amount, so that those that failed together still do. */
#include "base/each.h"
#include "base/order.h"
#include "traces/outages.h"

#include "random/stream.h"

#include <math.h>
#include <string.h>

typedef struct {
    const FailureTrace *trace;
    int64_t until_ns;
    uint32_t *first_outage; /* of each machine, and one past the last */
    GArray *outages;
} Mapping;

static int compare_by_host(const void *one, const void *other)
{
    const HostOutage *a = one;
    const HostOutage *b = other;

    return a->host != b->host ? COMPARE(a->host, b->host) : COMPARE(a->down_ns, b->down_ns);
}

static int compare_by_time(const void *one, const void *other)
{
    const HostOutage *a = one;
    const HostOutage *b = other;

    return a->down_ns != b->down_ns ? COMPARE(a->down_ns, b->down_ns) : COMPARE(a->host, b->host);
}

uint64_t outages_join(GArray *outages)
{
    uint64_t overlaps = 0;
    unsigned kept = 0;

    g_array_sort(outages, compare_by_host);
    FOR_EACH_VALUE (const HostOutage, outage, outages) {
        HostOutage *last = kept > 0 ? &g_array_index(outages, HostOutage, kept - 1) : NULL;

        if (last != NULL && last->host == outage->host && outage->down_ns <= last->up_ns) {
            overlaps += outage->down_ns < last->up_ns;
            last->up_ns = MAX(last->up_ns, outage->up_ns);
        } else {
            g_array_index(outages, HostOutage, kept++) = *outage;
        }
    }
    g_array_set_size(outages, kept);
    return overlaps;
}

/* Time runs in a circle: what `shift_ns` pushes past the end of a pass comes in at its start. */
static void assign(Mapping *mapping, uint32_t machine, uint32_t host, int64_t shift_ns)
{
    const FailureTrace *trace = mapping->trace;

    for (uint32_t i = mapping->first_outage[machine]; i < mapping->first_outage[machine + 1]; i++) {
        const HostOutage *outage = &g_array_index(trace->outages, HostOutage, i);
        int64_t start_ns = shift_ns > 0 ? shift_ns - trace->pass_ns : 0;

        for (; start_ns + outage->down_ns < mapping->until_ns; start_ns += trace->pass_ns) {
            gboolean is_last_pass = start_ns + trace->pass_ns >= trace->end_ns;
            int64_t up_ns = is_last_pass ? outage->up_ns : MIN(outage->up_ns, trace->pass_ns);
            HostOutage moved = {host, MAX(0, start_ns + outage->down_ns),
                                MIN(start_ns + up_ns, NEVER_NS)};

            if (moved.up_ns > moved.down_ns)
                g_array_append_val(mapping->outages, moved);
        }
    }
}

static uint32_t *shuffled(uint32_t count, DrawStream *stream)
{
    uint32_t *order = g_new0(uint32_t, (size_t)count + 1);

    for (uint32_t i = 0; i < count; i++) {
        uint64_t other = draw_below(stream, (uint64_t)i + 1);

        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static void assign_machines(Mapping *mapping, uint32_t host_count, uint64_t seed)
{
    const FailureTrace *trace = mapping->trace;
    DrawStream host_stream = draw_stream(seed, "failures", "hosts");
    DrawStream stream = draw_stream(seed, "failures", "machines");
    g_autofree uint32_t *hosts = shuffled(host_count, &host_stream);
    uint64_t per_host = (uint64_t)(trace->intensity * host_count + draw_uniform(&stream));

    for (uint64_t assigned = 0; assigned < per_host;) {
        g_autofree uint32_t *machines = shuffled(trace->machine_count, &stream);
        int64_t shift_ns =
            assigned > 0 ? (int64_t)draw_below(&stream, (uint64_t)trace->pass_ns) : 0;

        for (uint32_t i = 0; i < trace->machine_count && assigned < per_host; i++, assigned++)
            assign(mapping, machines[i], hosts[assigned % host_count], shift_ns);
    }
}

static void match_names(Mapping *mapping, const char *const *hosts)
{
    g_autoptr(GHashTable) slots = g_hash_table_new(g_str_hash, g_str_equal);
    const GPtrArray *machines = mapping->trace->machines;

    for (const char *const *host = hosts; *host != NULL; host++)
        g_hash_table_insert(slots, (gpointer)*host, (gpointer)host);
    for (uint32_t machine = 0; machine < machines->len; machine++) {
        const char *const *slot = g_hash_table_lookup(slots, machines->pdata[machine]);

        if (slot != NULL)
            assign(mapping, machine, (uint32_t)(slot - hosts), 0);
    }
}

const char *failure_trace_unknown_machine(const FailureTrace *trace, const char *const *hosts)
{
    for (unsigned i = 0; trace->maps_by_name && i < trace->outages->len; i++) {
        const HostOutage *outage = &g_array_index(trace->outages, HostOutage, i);
        const char *machine = trace->machines->pdata[outage->host];

        if ((i == 0 || outage[-1].host != outage->host) && !g_strv_contains(hosts, machine))
            return machine;
    }
    return NULL;
}

GArray *failure_trace_outages(const FailureTrace *trace, const char *const *hosts, uint64_t seed,
                              int64_t until_ns)
{
    g_autofree uint32_t *first_outage = g_new0(uint32_t, (size_t)trace->machine_count + 1);
    Mapping mapping = {
        .trace = trace,
        .until_ns = MIN(until_ns, trace->end_ns),
        .first_outage = first_outage,
        .outages = g_array_new(FALSE, FALSE, sizeof(HostOutage)),
    };

    for (unsigned i = 0; i < trace->outages->len; i++)
        first_outage[g_array_index(trace->outages, HostOutage, i).host + 1]++;
    for (uint32_t machine = 0; machine < trace->machine_count; machine++)
        first_outage[machine + 1] += first_outage[machine];

    if (trace->maps_by_name)
        match_names(&mapping, hosts);
    else
        assign_machines(&mapping, g_strv_length((char **)hosts),
                        trace->has_seed ? trace->seed : seed);
    outages_join(mapping.outages);
    g_array_sort(mapping.outages, compare_by_time);
    return mapping.outages;
}

GArray *failure_trace_crashes(const FailureTrace *trace, int64_t until_ns)
{
    GArray *crashes = g_array_new(FALSE, FALSE, sizeof(PeCrash));

    for (unsigned i = 0; i < trace->crashes->len; i++) {
        PeCrash crash = g_array_index(trace->crashes, PeCrash, i);

        for (; crash.at_ns < MIN(until_ns, trace->end_ns); crash.at_ns += trace->pass_ns)
            g_array_append_val(crashes, crash);
    }
    return crashes;
}
