/* Carries a job's replicas, checkpoint interval and priority from site to site. */
#include <math.h>

#include "orca/federation/backup/protected_job.h"
#include "orca/model/checkpoint.h"

void settings_init(JobSettings *settings, const OrcaGraph *graph)
{
    *settings = (JobSettings){graph, g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                              .priority = graph->priority};
    FOR_EACH_IN (const OrcaUnit, unit, graph->units, graph->unit_count)
        g_array_append_vals(settings->replicas, &unit->parallelism, 1);
}

void settings_clear(JobSettings *settings)
{
    g_clear_pointer(&settings->replicas, g_array_unref);
}

uint32_t settings_slots(const JobSettings *settings)
{
    return graph_slots(settings->graph, (const uint32_t *)settings->replicas->data);
}

gboolean settings_follow(JobSettings *settings, const LocalJob *local)
{
    gboolean changed = local->interval_ns != 0 && local->interval_ns != settings->interval_ns;

    if (changed)
        settings->interval_ns = local->interval_ns;
    for (guint unit = 0; unit < settings->replicas->len; unit++) {
        uint32_t *replicas = &g_array_index(settings->replicas, uint32_t, unit);
        uint32_t count = MAX(local->peers[unit]->len, 1);

        changed |= *replicas != count;
        *replicas = count;
    }
    return changed;
}

static char **replica_words(const JobSettings *settings)
{
    char **words = g_new0(char *, settings->replicas->len + 1);

    for (guint unit = 0; unit < settings->replicas->len; unit++)
        words[unit] = g_strdup_printf("%u", g_array_index(settings->replicas, uint32_t, unit));
    return words;
}

void settings_write(const JobSettings *settings, OrcaNode *message)
{
    g_auto(GStrv) words = replica_words(settings);

    message_put_words(message, "replicas", (const char *const *)words);
    if (settings->interval_ns != 0)
        message_put_number(message, "interval", (double)settings->interval_ns);
}

void settings_read(JobSettings *settings, const OrcaGraph *graph, const OrcaNode *message)
{
    g_auto(GStrv) words = message_words(message, "replicas");
    double interval_ns = message_amount(message, "interval");

    if (g_strv_length(words) != graph->unit_count)
        return;
    for (uint32_t unit = 0; unit < graph->unit_count; unit++) {
        guint64 replicas = g_ascii_strtoull(words[unit], NULL, 10);

        g_array_index(settings->replicas, uint32_t, unit) =
            (uint32_t)CLAMP(replicas, 1, graph->units[unit].max_parallelism);
    }
    settings->interval_ns = interval_ns < (double)NEVER_NS ? (int64_t)interval_ns : NEVER_NS;
}

/* A job without checkpoints reads the same logs too, but from their end. */
void settings_fill_request(OrcaFederation *federation, const JobSettings *settings,
                           const Copy *copy, const char *name, int64_t origin_ns,
                           OrcaRequest *request)
{
    request->arguments =
        federation_keep(federation, replica_words(settings), (GDestroyNotify)g_strfreev);
    request->submit.interval_ns = settings->interval_ns;
    request->submit.from_end = copy->state == NULL;
    request->submit.state =
        copy->state != NULL
            ? copy->state
            : federation_keep(federation, orca_checkpoint_of_beginning(name, origin_ns),
                              (GDestroyNotify)g_bytes_unref);
}
