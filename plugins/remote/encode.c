/* Writes what a remote policy is told. That happens each epoch, so no JSON tree is built. */
#include "plugins/remote/peer.h"

void remote_put_ids(GString *line, const OrcaId *ids)
{
    g_string_append_c(line, '[');
    for (size_t i = 0; ids[i] != 0; i++)
        g_string_append_printf(line, "%s%u", i > 0 ? "," : "", ids[i]);
    g_string_append_c(line, ']');
}

static void put_integers(GString *line, const int64_t *integers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char digits[24];
        snprintf(digits, sizeof digits, "%" G_GINT64_FORMAT ",", integers[i]);
        g_string_append(line, digits);
    }
}

void remote_put_event(GString *line, const OrcaEvent *event)
{
    const int64_t integers[] = {
        event->kind,   event->time_ns, (int64_t)event->epoch, event->job,
        event->op,     event->pe,      event->host,           event->port,
        event->action, event->outcome, event->detected_ns,
    };
    const char *const texts[] = {event->subject, event->name, event->text};

    g_string_append_c(line, '[');
    put_integers(line, integers, G_N_ELEMENTS(integers));
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        json_append_text(line, texts[i]);
        g_string_append_c(line, ',');
    }
    json_append_texts(line, event->keys);
    g_string_append_c(line, ',');
    json_append_number(line, event->value);
    g_string_append_c(line, ',');
    json_append_number(line, event->rate_per_s);
    g_string_append_c(line, ']');
}

void remote_put_info(GString *line, const OrcaInfo *info)
{
    const int64_t integers[] = {
        info->id,
        info->kind,
        info->job,
        info->composite,
        info->host,
        info->gone,
        info->phase,
        info->submitted_ns,
        info->changed_ns,
        info->replica,
        info->parallelism,
        info->min_parallelism,
        info->max_parallelism,
        info->inputs,
        info->outputs,
        info->cores,
    };

    g_string_append_c(line, '[');
    put_integers(line, integers, G_N_ELEMENTS(integers));
    json_append_text(line, info->name);
    g_string_append_c(line, ',');
    json_append_text(line, info->type);
    g_string_append_c(line, ',');
    json_append_texts(line, info->tags);
    g_string_append_c(line, ',');
    put_integers(
        line, (const int64_t[]){info->slots, info->pause, info->started_ns, info->sampled_ns}, 4);
    json_append_number(line, info->cpu_request);
    g_string_append_c(line, ',');
    json_append_text(line, info->slot_sharing_group);
    g_string_append_printf(line, ",%" G_GINT64_FORMAT, info->objective_ns);
    g_string_append_c(line, ']');
}

static void pack(GByteArray *bytes, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        guint64 bits = 0;
        memcpy(&bits, &numbers[i], sizeof bits);
        bits = GUINT64_TO_LE(bits);
        g_byte_array_append(bytes, (const guint8 *)&bits, sizeof bits);
    }
}

static void put_packed(GString *line, const GByteArray *bytes)
{
    g_autofree char *encoded = g_base64_encode(bytes->data, bytes->len);

    g_string_append(line, ",\"");
    g_string_append(line, encoded);
    g_string_append_c(line, '"');
}

/* Printing and parsing some 200 numbers would take most of an epoch's time, so they go packed. */
void remote_put_survey(GString *line, const OrcaSurvey *survey)
{
    const int64_t integers[] = {survey->job, survey->complete, survey->sampled_ns,
                                survey->changed_ns, survey->count};
    g_autoptr(GByteArray) stages = g_byte_array_new();
    g_autoptr(GByteArray) inflows = g_byte_array_new();

    for (uint32_t i = 0; i < survey->count; i++) {
        const OrcaStage *s = survey->stages[i];
        const double numbers[] = {
            s->id,
            s->parallelism,
            s->min_parallelism,
            s->max_parallelism,
            s->key_groups,
            s->partitions,
            s->scalable,
            s->complete,
            s->offered_per_s,
            s->in_per_s,
            s->out_per_s,
            s->demand_per_s,
            s->backlog,
            s->backlog_growth_per_s,
            s->queue_size,
            s->busy,
            s->busiest,
            s->cpu,
            s->blocked,
            s->latency_mean_s,
            s->latency_p99_s,
            s->running,
            s->pending,
            s->cpu_request,
            s->lag,
        };
        pack(stages, numbers, G_N_ELEMENTS(numbers));
        for (uint32_t j = 0; j < s->inflow_count; j++)
            pack(inflows, (const double[]){i, s->inflows[j].from, s->inflows[j].ratio}, 3);
    }

    g_string_append_c(line, '[');
    put_integers(line, integers, G_N_ELEMENTS(integers));
    json_append_number(line, survey->backlog);
    g_string_append_c(line, ',');
    json_append_number(line, survey->latency_p99_s);
    put_packed(line, stages);
    put_packed(line, inflows);
    g_string_append_c(line, ',');
    json_append_number(line, survey->lag);
    g_string_append_c(line, ']');
}
