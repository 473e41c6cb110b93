/* Answers `spyhop ctl`: the verbs that list things. */
#include "runtime/controller/pes.h"

#include <math.h>

static const char *const phase_names[] = {
    [ORCA_PHASE_WAITING] = "waiting", [ORCA_PHASE_STARTING] = "starting",
    [ORCA_PHASE_RUNNING] = "running", [ORCA_PHASE_RETIRING] = "retiring",
    [ORCA_PHASE_STOPPED] = "stopped", [ORCA_PHASE_FAILED] = "failed",
};

static void add_text(GPtrArray *cells, const char *text)
{
    g_ptr_array_add(cells, g_strdup(text ? text : ""));
}

static void add_number(GPtrArray *cells, double number)
{
    g_ptr_array_add(cells, isnan(number) ? g_strdup("") : g_strdup_printf("%.12g", number));
}

static double pid_of(const Child *child)
{
    return child ? (double)child_pid(child) : (double)NAN;
}

static GArray *list_views(const Controller *controller)
{
    GArray *views = g_array_new(FALSE, FALSE, sizeof(OrcaPeView));
    OrcaPeView view;

    for (uint32_t pe = 0; pe < orca_site_pe_count(controller->site); pe++)
        if (orca_site_view_pe(controller->site, pe, &view))
            g_array_append_val(views, view);
    return views;
}

static void list_hosts(const Controller *controller, const GArray *views, GPtrArray *cells)
{
    FOR_EACH (const Host, host, controller->hosts.all) {
        guint pes = 0;

        FOR_EACH_VALUE (const OrcaPeView, view, views)
            pes += view->status.host == host->number;
        add_text(cells, host->spec.name);
        add_text(cells, host_is_usable(host)       ? "up"
                        : controller->loop.started ? "down"
                                                   : "awaited");
        add_number(cells, host->spec.cores);
        add_number(cells, pes);
        add_number(cells, pid_of(host->agent));
    }
}

static void list_jobs(const Controller *controller G_GNUC_UNUSED, const GArray *views,
                      GPtrArray *cells)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);

    FOR_EACH_VALUE (const OrcaPeView, first, views) {
        guint pes = 0;
        guint running = 0;

        if (!g_hash_table_add(listed, GUINT_TO_POINTER(first->job)))
            continue;
        FOR_EACH_VALUE (const OrcaPeView, view, views) {
            pes += view->job == first->job;
            running += view->job == first->job && view->status.phase == ORCA_PHASE_RUNNING;
        }
        add_text(cells, first->job_name);
        add_text(cells, first->graph->application);
        add_number(cells, pes);
        add_number(cells, running);
    }
}

static void list_pes(const Controller *controller, const GArray *views, GPtrArray *cells)
{
    FOR_EACH_VALUE (const OrcaPeView, view, views) {
        const Incarnation *process =
            incarnations_find(controller, view->status.pe, view->status.incarnation);
        const Host *host = hosts_find(controller, view->status.host);

        add_text(cells, view->job_name);
        add_text(cells, view->graph->units[view->unit].name);
        add_number(cells, view->replica);
        add_text(cells, host ? host->spec.name : NULL);
        add_text(cells, phase_names[view->status.phase]);
        add_number(cells, view->status.incarnation);
        add_number(cells, process && process->pid ? (double)process->pid : (double)NAN);
    }
}

void listing_note_samples(Controller *controller, const OrcaPeView *view, const Message *report)
{
    for (uint32_t i = 0; i < report->sample_count; i++) {
        uint64_t key = (uint64_t)view->status.pe << 32 | report->samples[i].vertex;

        g_hash_table_replace(controller->console.samples, g_memdup2(&key, sizeof key),
                             orca_pack(&orca_sample_shape, &report->samples[i]));
    }
}

static void add_metric(GPtrArray *cells, const OrcaPeView *view, const OrcaSample *sample,
                       const char *name, double value)
{
    if (isnan(value))
        return;
    add_number(cells, ns_to_seconds(sample->sampled_ns));
    add_text(cells, view->job_name);
    add_text(cells, view->graph->vertices[sample->vertex].name);
    add_number(cells, view->replica);
    add_text(cells, name);
    add_number(cells, value);
}

static void list_metrics(const Controller *controller, const GArray *views, GPtrArray *cells)
{
    FOR_EACH_VALUE (const OrcaPeView, view, views) {
        const OrcaUnit *unit = &view->graph->units[view->unit];

        for (uint32_t at = 0; at < unit->vertex_count; at++) {
            uint64_t key = (uint64_t)view->status.pe << 32 | unit->vertices[at];
            GBytes *packed = g_hash_table_lookup(controller->console.samples, &key);
            OrcaSample *sample = packed ? orca_unpack(&orca_sample_shape, packed) : NULL;

            for (int metric = 0; sample && metric < ORCA_BUILTIN_COUNT; metric++)
                add_metric(cells, view, sample, orca_builtin_names[metric], sample->values[metric]);
            for (uint32_t own = 0; sample && own < sample->reading_count; own++)
                if (sample->readings[own].port < 0)
                    add_metric(cells, view, sample, sample->readings[own].name,
                               sample->readings[own].value);
            orca_unpacked_free(sample);
        }
    }
}

static void list_policies(const Controller *controller, const GArray *views G_GNUC_UNUSED,
                          GPtrArray *cells)
{
    static const char *const states[] = {
        [POLICY_DOWN] = "starting",    [POLICY_STARTING] = "starting", [POLICY_IDLE] = "running",
        [POLICY_STEPPING] = "running", [POLICY_KILLED] = "starting",   [POLICY_ENDED] = "ended",
    };

    FOR_EACH (const Supervisor, supervisor, controller->loop.supervisors) {
        gboolean was_refused = supervisor->state == POLICY_ENDED && !supervisor->has_started;

        if (!supervisor->step_log || was_refused)
            continue;
        add_text(cells, supervisor->spec->name);
        add_text(cells, supervisor->spec->policy);
        add_text(cells, states[supervisor->state]);
        add_number(cells, pid_of(policy_process_of(supervisor)));
    }
}

/* A heading that begins with '#' is of a column of numbers. */
static const struct {
    const char *verb;
    const char *headings;
    void (*list)(const Controller *controller, const GArray *views, GPtrArray *cells);
} listings[] = {
    {"hosts", "host state #cores #pes #pid", list_hosts},
    {"jobs", "job application #pes #running", list_jobs},
    {"pes", "job pe #replica host phase #incarnation #pid", list_pes},
    {"metrics", "#time_s job operator #replica name #value", list_metrics},
    {"orchestrators", "orchestrator policy state #pid", list_policies},
};

gboolean listing_answer(const Controller *controller, const Connection *connection,
                        const char *verb)
{
    for (size_t i = 0; i < G_N_ELEMENTS(listings); i++) {
        if (g_strcmp0(listings[i].verb, verb) != 0)
            continue;

        g_auto(GStrv) headings = g_strsplit(listings[i].headings, " ", -1);
        g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GArray) views = list_views(controller);

        for (char **heading = headings; *heading; heading++)
            add_text(cells, *heading);
        listings[i].list(controller, views, cells);
        g_ptr_array_add(cells, NULL);
        connection_send(connection, &(Message){MESSAGE_ANSWER, .number = g_strv_length(headings),
                                               .texts = (const char *const *)cells->pdata});
        return TRUE;
    }
    return FALSE;
}
