/* The processes that an orchestrator goes through: each is started, brought to where the last one
 * was, and replaced when it crashes or when a new version of the policy is swapped in. */
#include "runtime/controller/controller.h"

#include <signal.h>

/* The policy's own process stops a call that never returns. This is for one that is frozen. */
#define LONGEST_STEP_REAL_NS (120 * NS_PER_S)

/* In a row, and outside the policy's callbacks. */
#define MOST_STILLBIRTHS 10

void life_enter(PolicyProcess *policy, Life life)
{
    policy->life = life;
    policy->since_real_ns = controller_real_ns(policy->controller);
}

static void answer_asker(PolicyProcess *policy, const char *problem)
{
    line_send(&policy->asker, &(Message){MESSAGE_ANSWER, .text = problem, .flag = problem != NULL});
    line_set(&policy->asker, NULL);
}

/* Nothing more that it says is heard. */
static void put_down(PolicyProcess *policy)
{
    child_signal(policy->process, SIGKILL);
    line_set(&policy->line, NULL);
    life_enter(policy, LIFE_DOWN);
}

void life_end(PolicyProcess *policy)
{
    if (policy->life == LIFE_OPENING)
        put_down(policy);
    line_send(&policy->line, &(Message){.kind = MESSAGE_GOODBYE});
    line_set(&policy->line, NULL);
    life_enter(policy, LIFE_DOWN);
    policy->ended = TRUE;
}

/* Its jobs go on without it. */
void life_fail(PolicyProcess *policy, const char *problem)
{
    Controller *controller = policy->controller;

    life_end(policy);
    answer_asker(policy, problem);
    if (policy->of_scenario && !controller->started && !controller->error)
        spyhop_run_broke(&controller->error, "%s", problem);
    else if (policy->opened)
        controller_warn(controller, "policy_failed", FALSE,
                        "Orchestrator %s has ended, and its jobs go on without it: %s",
                        policy->name, problem);
    if (policy->of_scenario && !controller->blemish) {
        spyhop_run_broke(&controller->blemish, "%s", problem);
        policy->blemished = TRUE;
    }
}

static void forget_history(PolicyProcess *policy, const char *why)
{
    controller_warn(policy->controller, "policy_state_lost", FALSE, ORCA_STATE_LOST_FORMAT,
                    policy->name, why);
    orca_step_log_take_over(policy->step_log, controller_now_ns(policy->controller));
}

/* FALSE if it is not to be started again. */
static gboolean survives_crash(PolicyProcess *policy, uint64_t callback, const char *problem)
{
    gboolean opening = policy->life == LIFE_OPENING;

    if (!policy->opened || (opening && callback == 0 && ++policy->stillbirths == MOST_STILLBIRTHS))
        return FALSE;
    if (opening && callback != 0)
        forget_history(policy, problem);
    else if (orca_step_log_crash(policy->step_log, callback, problem) == ORCA_CRASH_GIVE_UP)
        return FALSE;
    controller_warn(policy->controller, "policy_crashed", FALSE, ORCA_CRASHED_FORMAT, policy->name,
                    problem);
    put_down(policy);
    return TRUE;
}

static char *page_path(const PolicyProcess *policy)
{
    return g_strdup_printf("%s/policy-%u", policy->controller->scratch->path, policy->number);
}

static GBytes *read_page(const void *path)
{
    char *data = NULL;
    gsize size = 0;

    return g_file_get_contents(path, &data, &size, NULL) ? g_bytes_new_take(data, size) : NULL;
}

/* The callback that the process was in, as it has left it in a file that it maps. */
static uint64_t last_callback(const PolicyProcess *policy)
{
    g_autofree char *path = page_path(policy);
    g_autoptr(GBytes) page = recovery_learn(policy->controller->recovery, read_page, path);

    if (!page || g_bytes_get_size(page) != sizeof(uint64_t))
        return 0;
    return *(const uint64_t *)g_bytes_get_data(page, NULL);
}

static void process_ended(void *data, int wait_status)
{
    PolicyProcess *policy = data;
    g_autofree char *how = child_describe(wait_status);
    g_autofree char *problem = g_strdup_printf("policy '%s' %s", policy->policy, how);

    policy->process = NULL;
    if (policy->life != LIFE_DOWN)
        doors_hear(policy->controller);
    if (policy->life != LIFE_DOWN && !survives_crash(policy, last_callback(policy), problem))
        life_fail(policy, problem);
    controller_remove_file(policy->controller, page_path(policy));
}

gboolean life_begin(PolicyProcess *policy, GError **error)
{
    Controller *controller = policy->controller;
    g_autofree char *number = g_strdup_printf("%u", controller->life_count);
    const char *argv[] = {child_worker_program(),
                          "orchestrator",
                          "--",
                          controller->local_endpoint,
                          number,
                          policy->name,
                          NULL};

    policy->number = controller->life_count++;
    policy->process = offspring_start(
        controller, &(ChildSpec){argv, .ended = process_ended, .data = policy}, error);
    life_enter(policy, policy->process ? LIFE_OPENING : LIFE_DOWN);
    return policy->process != NULL;
}

int64_t life_watch(PolicyProcess *policy)
{
    Controller *controller = policy->controller;
    g_autoptr(GError) error = NULL;

    if (policy->life != LIFE_DOWN) {
        if (policy->life != LIFE_IDLE && policy->opened &&
            controller_real_ns(controller) - policy->since_real_ns > LONGEST_STEP_REAL_NS)
            child_signal(policy->process, SIGKILL);
        return NEVER_NS;
    }
    if (policy->process || controller->ending)
        return NEVER_NS;
    if (policy->back_ns > controller_now_ns(controller))
        return policy->back_ns;
    if (!life_begin(policy, &error))
        life_fail(policy, error->message);
    return NEVER_NS;
}

void policies_strike(Controller *controller, const char *name, int64_t until_ns)
{
    for (guint i = 0; i < controller->policies->len; i++) {
        PolicyProcess *policy = g_ptr_array_index(controller->policies, i);

        if (policy->ended || (name && !g_str_equal(name, policy->name)))
            continue;
        policy->back_ns = MAX(policy->back_ns, until_ns);
        put_down(policy);
    }
}

static void welcome(PolicyProcess *policy, const Line *line)
{
    Controller *controller = policy->controller;
    const PolicyProcess *predecessor = policy->predecessor;
    PolicyOrder order = {policy->name,    policy->policy,       (const char *const *)policy->params,
                         policy->poll_ns, policy->applications, .element = policy->element};
    g_autofree char *page = page_path(policy);
    g_autoptr(GBytes) history = NULL;

    if (predecessor && predecessor->step_log)
        history = orca_step_log_snapshot(predecessor->step_log, controller_now_ns(controller));
    else if (!predecessor && !(history = orca_step_log_history(policy->step_log)))
        forget_history(policy, ORCA_HISTORY_TOO_LONG);
    line_set(&policy->line, line);
    line_send(line, &(Message){MESSAGE_WELCOME, .briefing = &controller->briefing, .order = &order,
                               .text = page, .bytes = history, .flag = predecessor != NULL});
}

/* A step that the old version has in hand is not committed, so it goes to the new one. */
static gboolean replace_predecessor(PolicyProcess *policy)
{
    Controller *controller = policy->controller;
    PolicyProcess *old = g_steal_pointer(&policy->predecessor);

    if (!old->step_log || old->cancelled || controller->ending) {
        life_fail(policy, "the orchestrator was cancelled or swapped meanwhile; try again");
        return FALSE;
    }
    life_end(old);
    policy->step_log = g_steal_pointer(&old->step_log);
    policy->attached_as = old->attached_as;
    policy->of_scenario = old->of_scenario;
    old->attached_as = ORCA_NO_INDEX;
    if (old->blemished)
        g_clear_error(&controller->blemish);
    orca_step_log_take_over(policy->step_log, controller_now_ns(controller));
    controller_warn(controller, "policy_swapped", FALSE,
                    "Orchestrator %s now runs %s, in place of %s.", policy->name, policy->policy,
                    old->policy);
    return TRUE;
}

static void hear_opening(PolicyProcess *policy, const Message *opened)
{
    Controller *controller = policy->controller;

    if (opened->text && opened->flag && policy->opened) {
        forget_history(policy, opened->text);
        put_down(policy);
        return;
    }
    if (opened->text) {
        life_fail(policy, opened->text);
        return;
    }
    if (policy->predecessor && !replace_predecessor(policy))
        return;
    life_enter(policy, LIFE_IDLE);
    policy->stillbirths = 0;
    policy->opened = TRUE;
    orca_step_log_return(policy->step_log, controller_now_ns(controller));
    if (policy->attached_as == ORCA_NO_INDEX && controller->started)
        policy_attach(policy);
    answer_asker(policy, NULL);
}

static void hear_step(PolicyProcess *policy, const Message *stepped)
{
    if (!stepped->text && stepped->mark) {
        life_enter(policy, LIFE_IDLE);
        policy_commit_step(policy, stepped);
    } else if (stepped->text &&
               (stepped->era == 0 || !survives_crash(policy, stepped->era, stepped->text))) {
        policy_record_step(policy, stepped);
        life_fail(policy, stepped->text);
    }
}

void policies_hear(Controller *controller, const Line *line, const Message *message)
{
    PolicyProcess *policy = NULL;

    for (guint i = 0; i < controller->policies->len; i++)
        if (((PolicyProcess *)controller->policies->pdata[i])->number == message->number)
            policy = g_ptr_array_index(controller->policies, i);
    if (!policy || policy->life == LIFE_DOWN)
        return;
    if (!policy->line.route) {
        if (message->kind == MESSAGE_POLICY_HELLO)
            welcome(policy, line);
    } else if (!g_bytes_equal(policy->line.route, line->route)) {
        return;
    } else if (policy->life == LIFE_OPENING) {
        hear_opening(policy, message);
    } else if (policy->life == LIFE_STEPPING) {
        hear_step(policy, message);
    }
}
