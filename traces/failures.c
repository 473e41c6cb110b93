/* Opens a failure trace: reads it, then cuts, compresses and loops it. */
#include "traces/outages.h"

#include <math.h>
#include <string.h>

const char *const *failure_trace_option_names(void)
{
    static const char *const names[] = {
        "file",      "format",   "preset",        "host",      "event",     "down",
        "up",        "start",    "end",           "duration",  "where",     "time",
        "time-unit", "timezone", "dates",         "separator", "decimal",   "run",
        "from",      "to",       "compress",      "loop",      "intensity", "machines",
        "map",       "seed",     "duration-unit", "bad-rows",  NULL,
    };

    return names;
}

static void cut_crashes(GArray *crashes, int64_t from_ns, int64_t to_ns, double compression)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < crashes->len; i++) {
        PeCrash crash = g_array_index(crashes, PeCrash, i);

        if (crash.at_ns < from_ns || crash.at_ns >= to_ns)
            continue;
        crash.at_ns = (int64_t)((long double)(crash.at_ns - from_ns) / compression);
        crash.held_ns = (int64_t)fminl((long double)crash.held_ns / compression, NEVER_NS);
        g_array_index(crashes, PeCrash, kept++) = crash;
    }
    g_array_set_size(crashes, kept);
}

static gboolean cut(FailureTrace *trace, const Layout *layout, GError **error)
{
    int64_t from_ns =
        layout->is_calendar ? trace->summary.first_ns : MIN(0, trace->summary.first_ns);
    int64_t to_ns = trace->summary.last_ns + 1;
    double compression = 1;
    unsigned kept = 0;

    if (!layout_window(layout, &from_ns, &to_ns, error) ||
        !context_number(layout->table->context, "compress", 1e-3, 1e9, &compression, error))
        return FALSE;
    if ((double)(to_ns - from_ns) / compression > (double)NEVER_NS / 2)
        return context_refuse(layout->table->context, "compress", error,
                              "the trace would last over 70 years; raise it");
    trace->pass_ns = (int64_t)ceill((long double)(to_ns - from_ns) / compression);

    for (unsigned i = 0; i < trace->outages->len; i++) {
        HostOutage outage = g_array_index(trace->outages, HostOutage, i);

        if (outage.up_ns <= from_ns || outage.down_ns >= to_ns)
            continue;
        outage.down_ns =
            (int64_t)((long double)(MAX(outage.down_ns, from_ns) - from_ns) / compression);
        if (outage.up_ns != NEVER_NS)
            outage.up_ns =
                (int64_t)fminl(((long double)outage.up_ns - from_ns) / compression, NEVER_NS);
        outage.up_ns = MAX(outage.up_ns, outage.down_ns + 1);
        g_array_index(trace->outages, HostOutage, kept++) = outage;
    }
    g_array_set_size(trace->outages, kept);
    cut_crashes(trace->crashes, from_ns, to_ns, compression);
    return TRUE;
}

static void count_outages(FailureTrace *trace, TraceContext *context)
{
    trace->overlaps += outages_join(trace->outages);
    for (unsigned i = 0; i < trace->outages->len; i++) {
        const HostOutage *outage = &g_array_index(trace->outages, HostOutage, i);

        trace->failed_machines += i == 0 || outage[-1].host != outage->host;
        trace->unrepaired += outage->up_ns == NEVER_NS;
    }
    context_note_count(context, trace->overlaps,
                       "fault began on a machine already down and was merged",
                       "faults began on a machine already down and were merged");
    context_note_count(context, trace->unrepaired, "machine never comes back",
                       "machines never come back");
}

static gboolean read_mapping(FailureTrace *trace, const TraceContext *context, GError **error)
{
    double machine_count = MAX(trace->machine_count, trace->machines->len);

    trace->intensity = 1;
    trace->maps_by_name = strcmp(trace->summary.format, "run") == 0;
    trace->has_seed = context_text(context, "seed") != NULL;
    if (!context_number(context, "intensity", 0, 1000, &trace->intensity, error) ||
        !context_number(context, "machines", trace->machines->len, 1e7, &machine_count, error) ||
        !context_word(context, "map", WORDS("shuffle", "name"), &trace->maps_by_name, error) ||
        !context_seed(context, &trace->seed, error))
        return FALSE;
    trace->machine_count = (uint32_t)machine_count;
    return !trace->maps_by_name || context_forbid(context, WORDS("intensity", "machines"),
                                                  "map=\"name\", only to map=\"shuffle\"", error);
}

static gboolean load(FailureTrace *trace, TraceContext *context, GError **error)
{
    g_autoptr(Table) table = NULL;
    g_auto(Layout) layout = {0};

    if (context->path == NULL)
        return spyhop_bad_input(error, "%s: the failures have no source; give them a file",
                                context->where);
    table = table_open(context, TABLE_FOR_FAILURES, error);
    if (table == NULL || !outages_read(trace, table, &layout, error))
        return FALSE;
    count_outages(trace, context);
    layout_note_rows(&layout);
    if (!cut(trace, &layout, error) ||
        !context_loop(context, trace->pass_ns, &trace->end_ns, error) ||
        !read_mapping(trace, context, error))
        return FALSE;
    if (trace->end_ns > trace->pass_ns && trace->pass_ns < NS_PER_S)
        return context_refuse(context, "loop", error,
                              "one pass lasts under a second; compress it less");

    return context_finish(context, &trace->summary, error);
}

static FailureTrace *open_failures(const char *const *options, const char *folder,
                                   const char *where, gboolean inspects, GError **error)
{
    g_autoptr(FailureTrace) trace = g_new0(FailureTrace, 1);
    g_auto(TraceContext) context = {0};
    GError *failure = NULL;

    trace->machines = g_ptr_array_new_with_free_func(g_free);
    trace->outages = g_array_new(FALSE, FALSE, sizeof(HostOutage));
    trace->crashes = g_array_new(FALSE, FALSE, sizeof(PeCrash));
    trace->crash_names = g_string_chunk_new(256);
    if (context_init(&context, options, failure_trace_option_names(), folder, where, &failure)) {
        context.inspects = inspects;
        if (load(trace, &context, &failure))
            return g_steal_pointer(&trace);
    }
    g_propagate_error(error, failure);
    return NULL;
}

FailureTrace *failure_trace_open(const char *const *options, const char *folder, const char *where,
                                 GError **error)
{
    return open_failures(options, folder, where, FALSE, error);
}

FailureTrace *failure_trace_inspect(const char *const *options, const char *where, GError **error)
{
    return open_failures(options, NULL, where, TRUE, error);
}

void failure_trace_free(FailureTrace *trace)
{
    if (trace == NULL)
        return;
    g_ptr_array_unref(trace->machines);
    g_array_unref(trace->outages);
    g_array_unref(trace->crashes);
    g_string_chunk_free(trace->crash_names);
    trace_summary_clear(&trace->summary);
    g_free(trace);
}

int64_t failure_trace_length_ns(const FailureTrace *trace)
{
    return trace->end_ns == NEVER_NS ? trace->pass_ns : trace->end_ns;
}

const TraceSummary *failure_trace_summary(const FailureTrace *trace)
{
    return &trace->summary;
}

void failure_trace_fit(const FailureTrace *trace, Fit *between, Fit *repair)
{
    g_autofree double *ups_ns = g_new(double, trace->outages->len + 1);
    g_autofree double *downs_ns = g_new(double, trace->outages->len + 1);
    size_t ups = 0;
    size_t downs = 0;

    for (unsigned i = 0; i < trace->outages->len; i++) {
        const HostOutage *outage = &g_array_index(trace->outages, HostOutage, i);

        if (outage->up_ns != NEVER_NS)
            downs_ns[downs++] = (double)(outage->up_ns - outage->down_ns);
        if (i > 0 && outage[-1].host == outage->host)
            ups_ns[ups++] = (double)MAX(0, outage->down_ns - outage[-1].up_ns);
    }
    *between = fit_distribution(ups_ns, ups);
    *repair = fit_distribution(downs_ns, downs);
}
