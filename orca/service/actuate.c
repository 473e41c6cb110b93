/* Turns a policy's calls on PEs, operators and the outside into actions. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

static const char *const kind_phrases[] = {
    [ORCA_JOB] = "a job",   [ORCA_OPERATOR] = "an operator",
    [ORCA_PE] = "a PE",     [ORCA_COMPOSITE] = "a composite",
    [ORCA_HOST] = "a host",
};

/* Gives NULL, and makes `asked` a refusal, unless `id` is a `kind` that can be acted on. */
Entity *service_target(OrcaService *service, OrcaId id, OrcaKind kind, ActionSpec *asked)
{
    Entity *entity = service_entity(service, id);

    if (entity != NULL && entity->kind != kind) {
        asked->subject = entity->name;
        service_set_problem(service, "'%s' is %s; this action takes %s", entity->name,
                            kind_phrases[entity->kind], kind_phrases[kind]);
    } else if (entity != NULL) {
        JobState state = entity->job->state;
        asked->target = entity;
        if (entity->gone || state == JOB_CANCELLING)
            service_set_problem(service, "'%s' is gone", entity->name);
        else if (state == JOB_WAITING && kind != ORCA_JOB)
            service_set_problem(service, "job '%s' is still waiting for its dependencies",
                                entity->job->entity->name);
        else
            return entity;
    }
    asked->refusal = service->problem;
    return NULL;
}

static ActionSpec spec_for_pe(OrcaService *service, OrcaRequestKind kind, OrcaId id)
{
    ActionSpec asked = {.request = {kind, .pe.host = ORCA_NO_INDEX}};
    const Entity *pe = service_target(service, id, ORCA_PE, &asked);

    if (pe != NULL) {
        asked.request.pe.unit = pe->index;
        asked.request.pe.replica = pe->replica;
    }
    return asked;
}

OrcaAction service_stop(Orca *orca, OrcaId pe)
{
    return service_act(service_of(orca), spec_for_pe(service_of(orca), ORCA_REQUEST_STOP_PE, pe));
}

OrcaAction service_restart(Orca *orca, OrcaId pe)
{
    OrcaService *service = service_of(orca);

    return service_act(service, spec_for_pe(service, ORCA_REQUEST_RESTART_PE, pe));
}

OrcaAction service_move(Orca *orca, OrcaId pe, OrcaId host)
{
    OrcaService *service = service_of(orca);
    const Entity *to = host != 0 ? service_entity(service, host) : NULL;
    ActionSpec asked = spec_for_pe(service, ORCA_REQUEST_MOVE_PE, pe);

    asked.detail = orca_detail_new();
    if (asked.target != NULL && asked.target->host != NULL)
        orca_detail_text(asked.detail, "from", asked.target->host->name);
    if (to != NULL && to->kind == ORCA_HOST) {
        asked.request.pe.host = to->index;
        orca_detail_text(asked.detail, "to", to->name);
    } else if (host != 0) {
        asked.refusal = "the destination is not a host; find one with orca_list()";
    }
    return service_act(service, asked);
}

OrcaAction service_rescale(Orca *orca, OrcaId op, double parallelism)
{
    OrcaService *service = service_of(orca);
    ActionSpec asked = {.request = {.kind = ORCA_REQUEST_RESCALE}};
    const Entity *target = service_target(service, op, ORCA_OPERATOR, &asked);

    if (target == NULL)
        return service_act(service, asked);

    Job *job = target->job;
    uint32_t index = job->graph->vertices[target->index].unit;
    Unit *unit = &job->units[index];
    OrcaStage now = {.parallelism = unit->rescales > 0 ? unit->wanted : unit->parallelism,
                     .min_parallelism = job->graph->units[index].min_parallelism,
                     .max_parallelism = job->graph->units[index].max_parallelism};
    uint32_t to = orca_bounded(&now, parallelism);
    if (to == now.parallelism && !isnan(parallelism))
        return 0;

    asked.detail = orca_detail_number(orca_detail_new(), "from", now.parallelism);
    orca_detail_number(asked.detail, "to", to);
    if (!(fabs(parallelism - to) < 1))
        orca_detail_number(asked.detail, "asked", parallelism);
    if (isnan(parallelism)) {
        asked.refusal = "the parallelism is NaN; a metric that it rests on may be missing";
        return service_act(service, asked);
    }

    asked.request.rescale.unit = index;
    asked.request.rescale.parallelism = unit->wanted = to;
    unit->rescales++;
    job->rescales++;
    job->surveyed = FALSE;
    return service_act(service, asked);
}

OrcaAction service_control(Orca *orca, OrcaId op, uint32_t replica, const char *command,
                           const char *argument)
{
    OrcaService *service = service_of(orca);
    ActionSpec asked = {.request = {ORCA_REQUEST_CONTROL, .control.replica = replica,
                                    .name = command != NULL ? command : "",
                                    .text = argument != NULL ? argument : ""}};
    const Entity *target = service_target(service, op, ORCA_OPERATOR, &asked);

    asked.detail = orca_detail_text(orca_detail_new(), "command", command);
    orca_detail_text(asked.detail, "argument", argument);
    if (replica != ORCA_ALL_REPLICAS)
        orca_detail_number(asked.detail, "replica", replica);
    if (target != NULL)
        asked.request.control.vertex = target->index;
    return service_act(service, asked);
}

ActionSpec service_named_action(OrcaRequestKind kind, const char *name)
{
    name = name != NULL ? name : "";
    return (ActionSpec){
        .request = {kind, .name = name}, .subject = name, .detail = orca_detail_new()};
}

OrcaAction service_drain(Orca *orca, OrcaId host)
{
    const Entity *entity = service_entity(service_of(orca), host);
    ActionSpec asked = service_named_action(ORCA_REQUEST_DRAIN, entity != NULL ? entity->name : "");

    if (entity == NULL || entity->kind != ORCA_HOST)
        asked.refusal = "that is not a host; find one with orca_list()";
    return service_act(service_of(orca), asked);
}

OrcaAction service_external(Orca *orca, const char *command, const char *const *arguments)
{
    ActionSpec asked = service_named_action(ORCA_REQUEST_EXTERNAL, command);

    asked.request.arguments = arguments;
    orca_detail_texts(asked.detail, "arguments", arguments);
    return service_act(service_of(orca), asked);
}

OrcaAction service_add_application(Orca *orca, const char *path)
{
    return service_act(service_of(orca), service_named_action(ORCA_REQUEST_LOAD, path));
}

OrcaAction service_status(Orca *orca, const char *file, const char *text)
{
    ActionSpec asked = service_named_action(ORCA_REQUEST_STATUS, file);

    asked.request.text = text != NULL ? text : "";
    orca_detail_text(asked.detail, "text", text);
    return service_act(service_of(orca), asked);
}
