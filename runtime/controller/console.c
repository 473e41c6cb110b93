/* Answers `spyhop ctl`: the verbs that change a run. */
#include "runtime/controller/controller.h"

#include "base/suggest.h"
#include "orca/model/faults.h"
#include "world/external.h"

typedef struct {
    Controller *controller;
    const Connection *connection;
    const char *const *words;
    const PolicySpec *policy;
    gboolean answers_later;
} Question;

typedef struct {
    const RunPlan *plan;
    const char *path;
} ApplicationFile;

static GBytes *read_application(const void *data)
{
    const ApplicationFile *file = data;
    g_autoptr(ExternalResult) result =
        external_simulate(file->plan, &(OrcaRequest){ORCA_REQUEST_LOAD, .name = file->path});

    return orca_pack(&orca_notice_shape, &result->notice);
}

static OrcaNode *load_application(const Controller *controller, const char *path, GError **error)
{
    g_autoptr(GBytes) packed =
        wal_read(controller->wal, read_application, &(ApplicationFile){controller->plan, path});
    OrcaNotice *outcome = orca_unpack(&orca_notice_shape, packed);
    const OrcaNode *loaded = outcome->answer.application;
    OrcaNode *application = loaded ? orca_node_copy(loaded) : NULL;

    if (!application)
        spyhop_bad_input(error, "%s", outcome->text);
    orca_unpacked_free(outcome);
    return application;
}

static gboolean add_application(const Question *question, const char *name, OrcaNode *applications,
                                GError **error)
{
    const RunPlan *plan = question->controller->plan;
    OrcaNode *application = NULL;

    for (guint i = 0; !application && i < plan->setup->applications->len; i++)
        if (g_strcmp0(orca_node_get(plan->setup->applications->pdata[i], "name"), name) == 0)
            application = orca_node_copy(plan->setup->applications->pdata[i]);
    if (!application)
        application = load_application(question->controller, name, error);
    if (application)
        orca_node_append(applications, application);
    return application != NULL;
}

/* Those of `given`, and those of `kept` that it does not name. */
static char **merge_params(char *const *kept, const char *const *given)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    for (; kept && *kept; kept++) {
        const char *const *match = given;

        while (match && *match && strncmp(*match, *kept, strcspn(*kept, "=") + 1) != 0)
            match++;
        if (!match || !*match)
            g_strv_builder_add(builder, *kept);
    }
    if (given)
        g_strv_builder_addv(builder, (const char **)given);
    return g_strv_builder_end(builder);
}

/* Takes `params` and `node`, which may be NULL. The answer goes out once the policy has started. */
static gboolean start_policy(Question *question, OrcaOrchestratorSpec given, Supervisor *old,
                             GError **error)
{
    Controller *controller = question->controller;
    OrcaOrchestratorSpec *spec = g_memdup2(&given, sizeof given);

    spec->name = g_strdup(given.name);
    spec->policy = g_strdup(given.policy);
    g_ptr_array_add(controller->console.orchestrators, spec);

    Supervisor *started = supervisor_start(&controller->loop, controller->number, spec, old, error);
    if (started)
        policy_process_report_to(started, question->connection);
    question->answers_later = started != NULL;
    return started != NULL;
}

static void free_orchestrator(void *data)
{
    OrcaOrchestratorSpec *spec = data;

    orca_node_free((OrcaNode *)spec->node);
    g_strfreev(spec->params);
    g_free(spec->policy);
    g_free(spec->name);
    g_free(spec);
}

static gboolean submit(Question *question, GError **error)
{
    const GPtrArray *supervisors = question->controller->loop.supervisors;
    const PolicySpec *asked = question->policy;
    g_autoptr(OrcaNode) node = orca_node_new("orchestrator", "ctl submit", 1);

    if (!asked || !asked->name || !asked->policy || asked->poll_ns <= 0)
        return spyhop_bad_input(error, "submit needs a name and a --policy");
    FOR_EACH (const Supervisor, other, supervisors) {
        if (g_str_equal(other->spec->name, asked->name) &&
            (other->has_started || other->state != POLICY_ENDED))
            return spyhop_bad_input(
                error, "this run has had an orchestrator '%s'; choose another name", asked->name);
    }
    for (const char *const *name = question->words; *name; name++)
        if (!add_application(question, *name, node, error))
            return FALSE;

    OrcaOrchestratorSpec spec = {(char *)asked->name, (char *)asked->policy,
                                 merge_params(NULL, asked->params), asked->poll_ns,
                                 .applications = node->children};
    spec.node = g_steal_pointer(&node);
    return start_policy(question, spec, NULL, error);
}

static Supervisor *find_policy(const Controller *controller, const char *name, GError **error)
{
    Supervisor *found = loop_find_policy(&controller->loop, name);

    if (!found)
        spyhop_bad_input(error, "no orchestrator '%s'; 'spyhop ctl orchestrators' lists them",
                         name);
    return found;
}

static gboolean cancel(Question *question, GError **error)
{
    Supervisor *found = find_policy(question->controller, question->words[0], error);

    if (found)
        supervisor_cancel(found);
    return found != NULL;
}

static gboolean swap(Question *question, GError **error)
{
    Controller *controller = question->controller;
    const GPtrArray *attached = controller->loop.sites[controller->number].attached;
    const PolicySpec *asked = question->policy ? question->policy : &(PolicySpec){0};

    if (!question->words[0] && attached->len != (controller->federated ? 2 : 1))
        return spyhop_bad_input(error,
                                "name the orchestrator; 'spyhop ctl orchestrators' lists them");

    Supervisor *old = find_policy(controller, question->words[0], error);
    if (!old)
        return FALSE;
    if (old->cancelled)
        return spyhop_bad_input(error, "'%s' was cancelled; start another with 'spyhop ctl submit'",
                                old->spec->name);

    /* The node may hold the old policy's rules. */
    OrcaOrchestratorSpec spec = *old->spec;
    spec.policy = asked->policy ? (char *)asked->policy : spec.policy;
    spec.params = merge_params(asked->policy ? NULL : spec.params, asked->params);
    spec.poll_ns = asked->poll_ns > 0 ? asked->poll_ns : spec.poll_ns;
    spec.node = asked->policy || !spec.node ? NULL : orca_node_copy(spec.node);
    return start_policy(question, spec, old, error);
}

static gboolean send_event(Question *question, GError **error)
{
    const char *const *words = question->words;
    OrcaUserEventSpec event = {
        .at_ns = controller_now_ns(question->controller),
        .name = (char *)words[0],
        .value = (char *)(words[1] ? words[1] : ""),
        .orchestrator = (char *)(words[1] ? words[2] : NULL),
    };

    if (event.orchestrator && !find_policy(question->controller, event.orchestrator, error))
        return FALSE;
    loop_send_user_event(&question->controller->loop, &event);
    return TRUE;
}

static void free_fault(void *data)
{
    OrcaFaultSpec *fault = data;

    distribution_clear(&fault->duration);
    g_free(fault->job);
    g_free(fault->operator_name);
    g_free(fault->host);
    g_free(fault->orchestrator);
    g_free(fault);
}

void console_init(Console *console)
{
    *console = (Console){
        .faults = g_ptr_array_new_with_free_func(free_fault),
        .orchestrators = g_ptr_array_new_with_free_func(free_orchestrator),
        .samples = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                         (GDestroyNotify)g_bytes_unref),
    };
}

void console_clear(Console *console)
{
    g_ptr_array_unref(console->faults);
    g_ptr_array_unref(console->orchestrators);
    g_hash_table_unref(console->samples);
}

static gboolean choose(const char *what, const char *word, const char *const *choices,
                       guint *chosen, GError **error)
{
    for (*chosen = 0; choices[*chosen]; ++*chosen)
        if (g_str_equal(choices[*chosen], word))
            return TRUE;

    g_autofree char *fix = suggest_fix(word, choices);
    return spyhop_bad_input(error, "no %s '%s'; %s", what, word, fix);
}

static gboolean set_fault_attribute(OrcaFaultSpec *fault, const char *word, GError **error)
{
    static const char *const names[] = {"job", "operator", "host",    "orchestrator",
                                        "for", "factor",   "replica", NULL};
    char **texts[] = {&fault->job, &fault->operator_name, &fault->host, &fault->orchestrator};
    g_auto(GStrv) pair = g_strsplit(word, "=", 2);
    guint64 replica;
    guint which;

    if (g_strv_length(pair) != 2)
        return spyhop_bad_input(error, "'%s' has no value; write NAME=VALUE", word);
    if (!choose("attribute", pair[0], names, &which, error))
        return FALSE;
    if (which < G_N_ELEMENTS(texts)) {
        g_free(*texts[which]);
        *texts[which] = g_strdup(pair[1]);
        return TRUE;
    }
    if (g_str_equal(pair[0], "for")) {
        distribution_clear(&fault->duration);
        return distribution_parse(pair[1], &fault->duration, error);
    }
    if (g_str_equal(pair[0], "factor"))
        return quantity_parse_number(pair[1], &fault->factor, error);
    if (!g_ascii_string_to_unsigned(pair[1], 10, 0, G_MAXINT32, &replica, NULL))
        return spyhop_bad_input(error, "'%s' is no replica; they are numbered from 0", pair[1]);
    fault->replica = (uint32_t)replica;
    return TRUE;
}

static gboolean check_fault(const Controller *controller, const OrcaFaultSpec *fault,
                            GError **error)
{
    const OrcaFaultType *type = &orca_fault_types[fault->kind];
    gboolean of_host = type->target == ORCA_TARGET_HOST;
    const OrcaPeStatus *peers;

    if (fault->host ? orca_site_find_host(controller->site, fault->host) == ORCA_NO_INDEX : of_host)
        return spyhop_bad_input(error, "no such host; give host=NAME from 'spyhop ctl hosts'");
    if (type->target == ORCA_TARGET_LOAD)
        return spyhop_bad_input(error,
                                "arrivals are settled before the run; put the <%s> in the scenario",
                                type->element);
    if (fault->kind == ORCA_FAULT_SERVICE_DOWN || fault->kind == ORCA_FAULT_SITE_DOWN ||
        fault->kind == ORCA_FAULT_STALL)
        return spyhop_bad_input(error, "ctl cannot cause this one; put the <%s> in the scenario",
                                type->element);
    if (fault->kind == ORCA_FAULT_PARTITION && !controller->federated)
        return spyhop_bad_input(error, "a partition lies between sites, and this run has one; use "
                                       "host-down");
    if (type->needs_length && fault->duration.kind == DISTRIBUTION_NONE)
        return spyhop_bad_input(error, "%s needs for=DURATION", type->element);
    if (type->needs_factor && !(fault->factor >= 1))
        return spyhop_bad_input(error, "a slow host needs factor=X, of 1 or more");
    if (type->target == ORCA_TARGET_PE && !fault->operator_name)
        return spyhop_bad_input(error, "a %s needs operator=NAME", type->element);
    if (fault->orchestrator && !find_policy(controller, fault->orchestrator, error))
        return FALSE;
    if (fault->kind == ORCA_FAULT_CONTROLLER_CRASH &&
        distribution_mean_ns(&fault->duration) / controller->options->speed >=
            (double)controller->bootstrap.grace_ns)
        return spyhop_bad_input(error,
                                "the run would not survive this; start it with a longer --grace");
    if (!fault->operator_name)
        return TRUE;

    uint32_t count =
        orca_site_find_operator(controller->site, fault->job, fault->operator_name, &peers);
    if (count == 0 || (fault->replica != ORCA_NO_INDEX && fault->replica >= count))
        return spyhop_bad_input(error,
                                "no such replica of an operator '%s'; 'spyhop ctl pes' lists "
                                "them",
                                fault->operator_name);
    return TRUE;
}

static gboolean inject(Question *question, GError **error)
{
    const char *kinds[ORCA_FAULT_KIND_COUNT + 1];
    Controller *controller = question->controller;
    OrcaFaultSpec *fault = g_new(OrcaFaultSpec, 1);
    guint kind;

    *fault = (OrcaFaultSpec){
        .at_ns = controller_now_ns(controller), .until_ns = NEVER_NS, .replica = ORCA_NO_INDEX};
    fault->site = controller->number;
    fault->other_site = ORCA_NO_INDEX;
    g_ptr_array_add(controller->console.faults, fault);
    orca_fault_elements(kinds);
    if (!choose("fault", question->words[0], kinds, &kind, error))
        return FALSE;
    fault->kind = kind;
    for (const char *const *word = question->words + 1; *word; word++)
        if (!set_fault_attribute(fault, *word, error))
            return FALSE;
    if (!check_fault(controller, fault, error))
        return FALSE;
    fault_schedule_add(controller->loop.faults, fault);
    return TRUE;
}

static gboolean stop(Question *question, GError **error G_GNUC_UNUSED)
{
    question->controller->console.stop_wanted = TRUE;
    return TRUE;
}

static const struct {
    const char *name;
    const char *usage;
    guint least;
    guint most;
    gboolean (*run)(Question *question, GError **error);
} verbs[] = {
    {"submit", "NAME --policy POLICY", 0, G_MAXUINT, submit},
    {"cancel", "ORCHESTRATOR", 1, 1, cancel},
    {"swap", "[ORCHESTRATOR] [--policy POLICY]", 0, 1, swap},
    {"event", "NAME [VALUE [ORCHESTRATOR]]", 1, 3, send_event},
    {"fault", "KIND [ATTRIBUTE=VALUE...]", 1, G_MAXUINT, inject},
    {"stop", "", 0, 0, stop},
};

static gboolean carry_out(Question *question, const char *verb, GError **error)
{
    guint count = g_strv_length((char **)question->words);

    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (g_strcmp0(verbs[i].name, verb) != 0)
            continue;
        if (count < verbs[i].least || count > verbs[i].most)
            return spyhop_bad_input(error, "usage: spyhop ctl %s %s", verb, verbs[i].usage);
        if (!question->controller->loop.started || question->controller->loop.ending)
            return spyhop_bad_input(
                error, "the run is %s",
                question->controller->loop.ending ? "ending" : "waiting for its hosts; try again");
        return verbs[i].run(question, error);
    }
    return spyhop_bad_input(error, "this run does not know that verb; see 'spyhop ctl --help'");
}

void console_answer(Controller *controller, const Connection *connection, const Message *message)
{
    static const char *const no_words[] = {NULL};
    Question question = {controller, connection, message->texts ? message->texts : no_words,
                         message->policy, FALSE};
    g_autoptr(GError) error = NULL;

    if (listing_answer(controller, connection, message->name))
        return;
    if (!carry_out(&question, message->name, &error))
        connection_send(connection,
                        &(Message){MESSAGE_ANSWER, .text = error->message, .flag = TRUE});
    else if (!question.answers_later)
        connection_send(connection, &(Message){.kind = MESSAGE_ANSWER});
}
