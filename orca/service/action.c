/* The life of an action: recorded with its cause, sent or refused, and concluded once. */
#include "orca/service/detail.h"
#include "orca/service/state.h"

#define ACTION_NAME(kind, call, name, ...) [ORCA_REQUEST_##kind] = name,
static const char *const action_names[] = {ORCA_ACTIONS(ACTION_NAME)};

static const char *const outcome_names[] = {
    [ORCA_OUTCOME_PENDING] = "pending",         [ORCA_OUTCOME_DONE] = "done",
    [ORCA_OUTCOME_REFUSED] = "refused",         [ORCA_OUTCOME_FAILED] = "failed",
    [ORCA_OUTCOME_UNSUPPORTED] = "unsupported", [ORCA_OUTCOME_UNKNOWN] = "unknown",
};

const char *orca_outcome_name(OrcaOutcome outcome)
{
    return outcome_names[outcome];
}

/* An endless run knows the outcomes of at least so many. */
#define KEPT_ACTIONS 10000

OrcaAction service_add_action(OrcaService *service, Action action)
{
    GArray *actions = service->actions;
    guint ended = 0;

    if (actions->len % KEPT_ACTIONS == 0 && orca_setup_is_endless(service->config.setup)) {
        while (ended + KEPT_ACTIONS < actions->len &&
               g_array_index(actions, Action, ended).outcome != ORCA_OUTCOME_PENDING)
            ended++;
        g_array_remove_range(actions, 0, ended);
        service->forgotten_actions += ended;
    }
    g_array_append_val(actions, action);
    return service_action_count(service);
}

Action *service_find_action(const OrcaService *service, OrcaAction number)
{
    if (number <= service->forgotten_actions || number > service_action_count(service))
        return NULL;
    return &g_array_index(service->actions, Action, number - service->forgotten_actions - 1);
}

OrcaOutcome service_outcome(Orca *orca, OrcaAction action)
{
    const Action *found = service_find_action(service_of(orca), action);

    if (found != NULL)
        return found->outcome;
    if (action == 0)
        return ORCA_OUTCOME_DONE;
    return action <= service_of(orca)->forgotten_actions ? ORCA_OUTCOME_UNKNOWN
                                                         : ORCA_OUTCOME_REFUSED;
}

static void finish(OrcaService *service, OrcaAction number, OrcaOutcome outcome, const char *text)
{
    Action *action = service_find_action(service, number);
    const Entity *target = g_ptr_array_index(service->entities, action->target);
    g_autofree char *subject = g_steal_pointer(&action->subject);
    OrcaEvent event = {ORCA_EVENT_ACTION_OUTCOME,          .action = number,   .subject = subject,
                       .name = action_names[action->kind], .outcome = outcome, .text = text};
    GString *detail = orca_detail_text(orca_detail_new(), "action", event.name);
    g_autofree char *message = NULL;

    ORCA_CHECK(action->outcome == ORCA_OUTCOME_PENDING && outcome != ORCA_OUTCOME_PENDING);
    action->outcome = outcome;
    orca_detail_text(detail, "outcome", outcome_names[outcome]);
    if (text != NULL && *text != '\0') {
        message = orca_detail_end(orca_detail_text(orca_detail_new(), "message", text));
        orca_detail_text(detail, "message", text);
    }
    service_record(service, (OrcaRecord){.kind = ORCA_RECORD_OUTCOME,
                                         .seq = number,
                                         .outcome = outcome,
                                         .detail = message});

    if (target != NULL) {
        event.job = target->job->entity->id;
        event.op = target->kind == ORCA_OPERATOR ? target->id : 0;
        event.pe = target->kind == ORCA_PE ? target->id : 0;
        event.host = target->host != NULL ? target->host->id : 0;
    }
    service_raise(service, event, detail);
}

OrcaAction service_act(OrcaService *service, ActionSpec asked)
{
    Entity *target = asked.target;
    const char *job = target != NULL ? target->job->entity->name : NULL;
    GString *detail = asked.detail != NULL ? asked.detail : orca_detail_new();
    const char *subject = target != NULL ? target->name : "";
    Action action = {asked.request.kind, ORCA_OUTCOME_PENDING, target != NULL ? target->id : 0,
                     g_strdup(asked.subject != NULL ? asked.subject : subject)};

    OrcaAction number = asked.request.action = service_add_action(service, action);
    if (target != NULL && target->kind != ORCA_JOB)
        orca_detail_text(detail, "job", job);
    if (asked.cause == 0) {
        asked.cause = service_cause(service);
        service_add_reason(service, detail);
    }

    asked.request.transaction = asked.cause;

    g_autofree char *json = orca_detail_end(detail);
    service_record(service, (OrcaRecord){.kind = ORCA_RECORD_ACTION,
                                         .seq = number,
                                         .cause = asked.cause,
                                         .name = action_names[action.kind],
                                         .subject = action.subject,
                                         .job = job,
                                         .detail = json});

    if (asked.refusal != NULL) {
        service_set_problem(service, "%s", asked.refusal);
        finish(service, number, ORCA_OUTCOME_REFUSED, service->problem);
        return number;
    }
    if (target != NULL) {
        target->last_action = number;
        g_clear_pointer(&target->held, g_free);
        g_clear_pointer(&target->job->entity->held, g_free);
        asked.request.job = target->job->number;
    }
    if (asked.local)
        finish(service, number, ORCA_OUTCOME_DONE, NULL);
    else
        g_array_append_vals(service->requests, (OrcaRequest[]){orca_request_copy(&asked.request)},
                            1);
    return number;
}

static void conclude_load(OrcaService *service, const OrcaNotice *notice)
{
    const char *name = orca_node_get(notice->answer.application, "name");

    if (name == NULL || g_hash_table_contains(service->applications, name)) {
        service_set_problem(service, "there is an application '%s' already; give it another name",
                            name != NULL ? name : "");
        finish(service, notice->answer.action, ORCA_OUTCOME_REFUSED, service->problem);
        return;
    }

    service_offer_application(service,
                              service_keep_application(service, notice->answer.application));
    finish(service, notice->answer.action, ORCA_OUTCOME_DONE, name);
}

void service_conclude(OrcaService *service, const OrcaNotice *notice)
{
    const Action *action = service_find_action(service, notice->answer.action);

    if (action == NULL || action->outcome != ORCA_OUTCOME_PENDING ||
        notice->answer.outcome == ORCA_OUTCOME_PENDING)
        return;

    OrcaRequestKind kind = action->kind;
    const Entity *target = g_ptr_array_index(service->entities, action->target);
    gboolean done = notice->answer.outcome == ORCA_OUTCOME_DONE;
    if (kind == ORCA_REQUEST_LOAD && done && notice->answer.application != NULL) {
        conclude_load(service, notice);
        return;
    }

    finish(service, notice->answer.action, notice->answer.outcome, notice->text);
    if (target == NULL)
        return;
    if (kind == ORCA_REQUEST_SUBMIT) {
        service_submitted(service, target->job, done);
    } else if (kind == ORCA_REQUEST_CANCEL) {
        service_cancelled(service, target->job, done);
    } else if (kind == ORCA_REQUEST_RESCALE) {
        ORCA_CHECK(unit_of(target->job, target->index)->rescales > 0);
        unit_of(target->job, target->index)->rescales--;
        target->job->rescales--;
        target->job->surveyed = FALSE;
    }
}
