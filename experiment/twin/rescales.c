/* Finds when a job was rescaled, and writes rules that do the same to its twin. */
#include "base/each.h"
#include "base/order.h"
#include "experiment/twin/nodes.h"
#include "experiment/twin/twin.h"

typedef struct {
    double at_s; /* since the load began; first, to be sorted by */
    uint32_t vertex;
    uint32_t to;
} Rescale;

/* A rescale restarts the job, so it lies in a gap between spans, and most likely in the middle.
 * Returns the vertex's replica-seconds. */
static double find_rescales(const Observed *observed, uint32_t vertex, GArray *rescales)
{
    const GArray *spans = observed_spans(observed, vertex);
    uint32_t present = observed_first_parallelism(observed, vertex);
    double replica_seconds = 0;
    double since_s = 0;
    double ended_s = 0;

    for (guint next = 0; next < spans->len;) {
        Span period = observed_period(spans, &next);
        double at_s = ended_s + fmax(0, period.from_s - ended_s - observed->restart_s) / 2;

        at_s = fmin(fmax(0, at_s - observed->from_s), observed->length_s);
        if (period.parallelism != present) {
            g_array_append_vals(rescales, &(Rescale){at_s, vertex, period.parallelism}, 1);
            replica_seconds += present * (at_s - since_s);
            since_s = at_s;
        }
        present = period.parallelism;
        ended_s = period.to_s;
    }
    return replica_seconds + present * (observed->length_s - since_s);
}

/* Vertices share slots, so the widest says how many TaskManagers there are. */
static double count_task_managers(const Observed *observed, const uint32_t *sizes)
{
    uint32_t widest = 0;

    for (uint32_t i = 0; i < observed->graph->vertex_count; i++)
        widest = MAX(widest, sizes[i]);
    return ceil(widest / fmax(observed->task_manager.slots, 1));
}

/* For the rescales from `*next` on that are within a step: their vertices were not all sampled at
 * the same instant. The job worked on while a TaskManager booted, so it asked that much earlier. */
static void add_rule(const Observed *observed, OrcaNode *rules, const GArray *rescales, guint *next,
                     uint32_t *sizes)
{
    OrcaNode *rule = add_node(rules, "rule", NULL);
    double at_s = g_array_index(rescales, Rescale, *next).at_s;
    double before = count_task_managers(observed, sizes);

    for (; *next < rescales->len; ++*next) {
        const Rescale *rescale = &g_array_index(rescales, Rescale, *next);

        if (rescale->at_s - at_s >= observed->step_s)
            break;

        g_autofree char *name = name_in_twin(observed->graph->vertices[rescale->vertex].name);
        OrcaNode *action = add_node(rule, "rescale", NULL);
        orca_node_set(action, "operator", name);
        set_text(action, "to", "%u", rescale->to);
        sizes[rescale->vertex] = rescale->to;
    }
    if (count_task_managers(observed, sizes) > before)
        at_s -= fmax(0, observed->task_manager.boot_s);
    orca_node_set(rule, "on", "timer");
    set_text(rule, "at", "%.0fms", 1000 * (observed->lead_s + fmax(0, at_s)));
}

OrcaNode *twin_rescales(const Observed *observed, double *replica_seconds)
{
    g_autoptr(GArray) rescales = g_array_new(FALSE, FALSE, sizeof(Rescale));
    g_autofree uint32_t *sizes = g_new0(uint32_t, observed->graph->vertex_count);
    OrcaNode *orchestrator = orca_node_new("orchestrator", "", 1);

    *replica_seconds = 0;
    for (uint32_t i = 0; i < observed->graph->vertex_count; i++) {
        if (observed->finished[i])
            continue;
        sizes[i] = observed_first_parallelism(observed, i);
        *replica_seconds += find_rescales(observed, i, rescales);
    }
    g_array_sort(rescales, compare_doubles);

    OrcaNode *rules = rescales->len > 0 ? add_node(orchestrator, "rules", NULL) : NULL;
    for (guint next = 0; next < rescales->len;)
        add_rule(observed, rules, rescales, &next, sizes);
    return orchestrator;
}
