/* What a policy says about itself: reasons for acting and for holding still, and its metrics. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

void service_because(Orca *orca, const char *text)
{
    OrcaService *service = service_of(orca);

    g_string_assign(service->words, text != NULL ? text : "");
    g_array_set_size(service->notes, 0);
}

void service_note(Orca *orca, const char *name, double value)
{
    OrcaService *service = service_of(orca);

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

    if (g_strcmp0(*held, service->words->str) == 0)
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

void service_publish(Orca *orca, const char *name, double value)
{
    if (name != NULL && isfinite(value))
        service_record(service_of(orca),
                       (OrcaRecord){.kind = ORCA_RECORD_METRIC, .name = name, .value = value});
}
