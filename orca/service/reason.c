/* What a policy says about itself: reasons for acting and for holding still, and its metrics. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

enum {
    MAX_UNMEASURED_MINUTES = 5,
    MAX_WARNINGS = 100,
};

static gboolean are_reasons_kept(const OrcaService *service)
{
    return service->config.recorder != NULL && !service->config.recorder->figures_only;
}

void service_because(Orca *orca, const char *text)
{
    OrcaService *service = service_of(orca);

    text = text != NULL ? text : "";
    if (service->words->len > 0 || *text != '\0')
        g_string_assign(service->words, text);
    if (service->notes->len > 0)
        g_array_set_size(service->notes, 0);
}

void service_note(Orca *orca, const char *name, double value)
{
    OrcaService *service = service_of(orca);

    if (!are_reasons_kept(service))
        return;
    name = name != NULL ? name : "";
    FOR_EACH_VALUE (Note, note, service->notes) {
        if (g_str_equal(note->name, name)) {
            note->value = value;
            return;
        }
    }

    Note note = {service_lend(service, g_strdup(name)), value};
    g_array_append_val(service->notes, note);
}

void service_add_reason(const OrcaService *service, GString *detail)
{
    if (service->words->len > 0)
        orca_detail_text(detail, "reason", service->words->str);
    if (service->notes->len == 0)
        return;

    GString *numbers = orca_detail_new();
    FOR_EACH_VALUE (const Note, note, service->notes) {
        orca_detail_number(numbers, note->name, note->value);
    }
    g_autofree char *json = orca_detail_end(numbers);
    orca_detail_json(detail, "numbers", json);
}

void service_hold(Orca *orca, OrcaId id)
{
    OrcaService *service = service_of(orca);
    Entity *entity = id != 0 ? service_entity(service, id) : NULL;
    char **held = entity != NULL ? &entity->held : &service->held;

    if (!are_reasons_kept(service) || g_strcmp0(*held, service->words->str) == 0)
        return;
    g_free(*held);
    *held = g_strdup(service->words->str);

    GString *detail = orca_detail_new();
    service_add_reason(service, detail);
    g_autofree char *json = orca_detail_end(detail);
    gboolean in_job = entity != NULL && entity->job != NULL;
    service_record(service,
                   (OrcaRecord){.kind = ORCA_RECORD_HOLD,
                                .subject = entity != NULL ? entity->name : service->subject,
                                .job = in_job ? entity->job->entity->name : NULL,
                                .epoch = service->epoch,
                                .detail = json});
}

void service_warn(Orca *orca, const char *kind, const char *text)
{
    OrcaService *service = service_of(orca);

    if (kind == NULL || text == NULL || g_hash_table_contains(service->warnings, text) ||
        g_hash_table_size(service->warnings) == MAX_WARNINGS)
        return;
    g_hash_table_add(service->warnings, g_strdup(text));
    service_record(service,
                   (OrcaRecord){.kind = ORCA_RECORD_WARNING, .name = kind, .detail = text});
}

/* Why an operator has no metrics. NULL while a change or a start explains it. */
static char *why_unmeasured(const OrcaService *service, const Entity *op, const char *metric)
{
    const Unit *unit = unit_of(op->job, op->index);
    const ReplicaSet *set = &op->job->vertices[op->index].replicas;
    int64_t settling_ns = 2 * (service->poll_ns + service->site->platform.push_ns);

    for (uint32_t i = 0; op->job->rescales == 0 && i < unit->parallelism; i++) {
        const Entity *pe = g_ptr_array_index(unit->pes, i);

        if (service->now_ns - pe->changed_ns <= settling_ns || pe->phase == ORCA_PHASE_STARTING)
            continue;
        if (pe->phase != ORCA_PHASE_RUNNING)
            return g_strdup_printf("replica %u is not running", i);
        if (i >= set->count || !set->items[i].fresh)
            return g_strdup_printf("replica %u reports no metrics", i);
    }
    if (metric == NULL || op->job->rescales > 0 || unit->running < unit->parallelism ||
        service->now_ns - op->job->changed_ns <= settling_ns)
        return NULL;
    return g_strdup_printf("it has no metric '%s'", metric);
}

static void hold_operator(OrcaService *service, Entity *op, const char *metric)
{
    g_autofree char *cause = why_unmeasured(service, op, metric);

    if (op->unmeasured_epoch == 0 || op->unmeasured_epoch + 1 < service->epoch) {
        op->unmeasured_ns = service->epoch_ns;
        if (cause != NULL)
            g_clear_pointer(&op->held, g_free);
    }
    op->unmeasured_epoch = service->epoch;

    gboolean has_lasted =
        service->epoch_ns - op->unmeasured_ns >= MAX_UNMEASURED_MINUTES * ORCA_MINUTE;
    if (cause == NULL && !has_lasted)
        return;
    service_because(&service->orca,
                    cause != NULL ? cause : "its replicas are still starting or changing");
    service_hold(&service->orca, op->id);
    if (!has_lasted)
        return;

    g_autofree char *text = g_strdup_printf(
        "%s did nothing for %d minutes or more for want of metrics of '%s' in %s: %s",
        service->config.policy->name, MAX_UNMEASURED_MINUTES, op->name, op->job->entity->name,
        service->words->str);
    service_warn(&service->orca, "metrics_missing", text);
}

void service_hold_for_metrics(Orca *orca, OrcaId id, const char *metric)
{
    OrcaService *service = service_of(orca);
    Entity *entity = service_entity(service, id);

    if (entity == NULL || entity->gone || entity->job == NULL || entity->job->state != JOB_LIVE)
        return;
    if (entity->kind == ORCA_OPERATOR)
        hold_operator(service, entity, metric);
    for (const OrcaStage *const *stage = service_survey(orca, id)->stages; *stage != NULL;
         stage++) {
        if (metric != NULL || !(*stage)->complete)
            hold_operator(service, service_entity(service, (*stage)->id), metric);
    }
}

void service_publish(Orca *orca, const char *name, double value)
{
    if (name != NULL && isfinite(value))
        service_record(service_of(orca),
                       (OrcaRecord){.kind = ORCA_RECORD_METRIC, .name = name, .value = value});
}
