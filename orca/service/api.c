/* The table that a policy calls, and its members that need no file of their own. */
#include "base/format.h"
#include "orca/service/state.h"

/* The policy may still hold the last one, and the new text may quote it. */
void service_set_problem(OrcaService *service, const char *format, ...)
{
    g_ptr_array_add(service->step_memory, service->problem);
    service->problem = FORMATTED(format);
}

void service_give_up(Orca *orca, const char *text)
{
    OrcaService *service = service_of(orca);

    if (service->failure == NULL)
        service->failure = g_strdup(text != NULL ? text : "");
}

static int64_t now(Orca *orca)
{
    const OrcaService *service = service_of(orca);

    return service->current != NULL ? service->current->event.time_ns : service->now_ns;
}

static double date(Orca *orca, const char *zone)
{
    const OrcaService *service = service_of(orca);
    const OrcaServiceConfig *config = &service->config;
    double date_s = ns_to_seconds(service->date_ns) + ns_to_seconds(now(orca));
    double offset_s =
        zone != NULL && *zone != '\0' ? config->zone_offset_s(config->zone_data, zone, date_s) : 0;

    if (isnan(offset_s)) {
        g_autofree char *text = g_strdup_printf(
            "there is no time zone '%s'; write it like Europe/Berlin or +01:00", zone);
        service_give_up(orca, text);
    }
    return service->date_ns != 0 ? date_s + offset_s : NAN;
}

static const OrcaValue *param(Orca *orca, const char *name)
{
    static const OrcaValue none = {.text = ""};
    const OrcaParams *params = service_of(orca)->config.params;
    const OrcaValue *value = params != NULL && name != NULL ? orca_params_get(params, name) : NULL;

    if (value != NULL)
        return value;

    g_autofree char *text = g_strdup_printf("it reads a param '%s' that it does not declare; add "
                                            "it to `params`",
                                            name != NULL ? name : "");
    service_give_up(orca, text);
    return &none;
}

static double draw(Orca *orca)
{
    const OrcaServiceConfig *config = &service_of(orca)->config;

    return config->random(config->random_data);
}

static void *memory(Orca *orca, OrcaId id, size_t size)
{
    Entity *entity = service_entity(service_of(orca), id);

    if (entity == NULL)
        return service_lend(service_of(orca), g_malloc0(size));
    if (size > entity->memory_size) {
        entity->memory = g_realloc(entity->memory, size);
        memset((char *)entity->memory + entity->memory_size, 0, size - entity->memory_size);
        entity->memory_size = size;
    }
    return entity->memory;
}

static const char *problem(Orca *orca)
{
    return service_of(orca)->problem != NULL ? service_of(orca)->problem : "";
}

static const char *const *applications(Orca *orca)
{
    return (const char *const *)service_of(orca)->application_names->pdata;
}

static void restart_failures(Orca *orca, bool on)
{
    service_of(orca)->restarts_failures = on;
}

static const char *site_name(Orca *orca)
{
    return service_of(orca)->site->name;
}

#define ACTION_MEMBER(kind, call, ...) .call = service_##call,

const OrcaPolicyHost service_host = {.size = sizeof(OrcaPolicyHost),
                                     .now = now,
                                     .date = date,
                                     .param = param,
                                     .random = draw,
                                     .memory = memory,
                                     .problem = problem,
                                     .give_up = service_give_up,
                                     .subscribe = service_subscribe,
                                     .unsubscribe = service_unsubscribe,
                                     .timer = service_timer,
                                     .poll = service_poll,
                                     .applications = applications,
                                     .list = service_list,
                                     .neighbours = service_neighbours,
                                     .find = service_find,
                                     .info = service_info,
                                     .measure = service_measure,
                                     .survey = service_survey,
                                     .because = service_because,
                                     .note = service_note,
                                     .hold = service_hold,
                                     .hold_for_metrics = service_hold_for_metrics,
                                     .warn = service_warn,
                                     .publish = service_publish,
                                     .outcome = service_outcome,
                                     .configure = service_configure,
                                     .depend = service_depend,
                                     .restart_failures = restart_failures,
                                     .transaction = service_transaction,
                                     .site = site_name,
                                     ORCA_ACTIONS(ACTION_MEMBER)};

gboolean orca_policy_check(const OrcaPolicy *policy, const OrcaParams *params, GError **error)
{
    static const OrcaPolicyHost host = {sizeof host, .param = param, .give_up = service_give_up};

    if (policy->check == NULL)
        return TRUE;

    g_autofree void *state = g_malloc0(policy->state_size);
    OrcaService service = {.orca = {&host, state, policy}, .config = {.params = params}};
    policy->check(&service.orca);

    g_autofree char *failure = service.failure;
    return failure == NULL || spyhop_bad_input(error, "policy '%s': %s", policy->name, failure);
}
