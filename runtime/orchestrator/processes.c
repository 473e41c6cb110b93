/* Starts a policy's processes, passes its steps to them, and reports what comes of each. */
#include "runtime/orchestrator/processes.h"

#include <signal.h>

#include "base/each.h"
#include "base/error.h"

/* The policy's own process stops a call that never returns. This is for one that is frozen. */
#define MAX_STEP_REAL_NS (120 * NS_PER_S)

typedef struct {
    uint32_t number; /* of the present process */
    Child *child;
    Connection connection;
    Connection asker;      /* the `ctl` that waits to hear whether it starts */
    const OrcaStep *step;  /* in hand */
    int64_t since_real_ns; /* of that step, or of the start */
} PolicyProcess;

static PolicyProcesses *processes_of(const Supervisor *supervisor)
{
    return (PolicyProcesses *)supervisor->loop->runner;
}

static void answer_asker(PolicyProcess *process, const char *problem)
{
    connection_send(&process->asker,
                    &(Message){MESSAGE_ANSWER, .text = problem, .flag = problem != NULL});
    connection_set(&process->asker, NULL);
}

static char *page_path(const Supervisor *supervisor)
{
    return g_strdup_printf("%s/policy-%u", processes_of(supervisor)->folder,
                           ((const PolicyProcess *)supervisor->instance)->number);
}

static GBytes *read_page(const void *path)
{
    char *data = NULL;
    gsize size = 0;

    return g_file_get_contents(path, &data, &size, NULL) ? g_bytes_new_take(data, size) : NULL;
}

/* The process leaves the number of the callback that it is in on a page that it maps. */
static void on_ended(void *data, int wait_status)
{
    Supervisor *supervisor = data;
    PolicyProcess *process = supervisor->instance;
    WriteAheadLog *wal = processes_of(supervisor)->wal;
    g_autofree char *how = child_describe(wait_status);
    g_autofree char *problem = g_strdup_printf("policy '%s' %s", supervisor->spec->policy, how);
    char *path = page_path(supervisor);

    /* Its last message says more than its exit status. */
    process->child = NULL;
    if (process->connection.route)
        wal_receive(wal);

    g_autoptr(GBytes) page = wal_read(wal, read_page, path);
    gboolean is_whole = page && g_bytes_get_size(page) == sizeof(uint64_t);
    supervisor_exited(supervisor, is_whole ? *(const uint64_t *)g_bytes_get_data(page, NULL) : 0,
                      problem);
    wal_remove_file(wal, path);
}

static gboolean start(Supervisor *supervisor, GError **error)
{
    PolicyProcesses *processes = processes_of(supervisor);
    g_autofree char *number = g_strdup_printf("%u", processes->started_count);
    const char *argv[] = {child_worker_program(),
                          "orchestrator",
                          "--",
                          processes->endpoint,
                          number,
                          supervisor->spec->name,
                          NULL};

    if (!supervisor->instance)
        supervisor->instance = g_new0(PolicyProcess, 1);

    PolicyProcess *process = supervisor->instance;
    process->number = processes->started_count++;
    process->since_real_ns = wal_real_ns(processes->wal);
    process->child = wal_start_child(
        processes->wal, &(ChildSpec){argv, .ended = on_ended, .data = supervisor}, error);
    return process->child != NULL;
}

static void step(Supervisor *supervisor, const OrcaStep *step)
{
    PolicyProcess *process = supervisor->instance;

    process->step = step;
    process->since_real_ns = wal_real_ns(processes_of(supervisor)->wal);
    connection_send(&process->connection,
                    &(Message){MESSAGE_STEP, .time_ns = step->at_ns, .notice = step->notice});
}

static gboolean kill_process(Supervisor *supervisor)
{
    PolicyProcess *process = supervisor->instance;

    child_signal(process->child, SIGKILL);
    connection_set(&process->connection, NULL);
    return process->child != NULL;
}

static void end(Supervisor *supervisor, const char *problem)
{
    PolicyProcess *process = supervisor->instance;

    if (supervisor->state == POLICY_STARTING)
        kill_process(supervisor);
    connection_send(&process->connection, &(Message){.kind = MESSAGE_GOODBYE});
    connection_set(&process->connection, NULL);
    if (problem)
        answer_asker(process, problem);
}

static void free_process(Supervisor *supervisor)
{
    PolicyProcess *process = supervisor->instance;

    child_end(process->child);
    connection_set(&process->connection, NULL);
    connection_set(&process->asker, NULL);
    g_free(process);
}

void policy_processes_install(PolicyProcesses *processes)
{
    processes->runner = (PolicyRunner){start, step, kill_process, end, free_process};
    processes->loop->runner = &processes->runner;
}

static void welcome(Supervisor *supervisor, const Connection *from)
{
    const OrcaOrchestratorSpec *spec = supervisor->spec;
    const Bootstrap *bootstrap = processes_of(supervisor)->bootstrap;
    const OrcaNode *origin = spec->node ? spec->node : bootstrap->scenario;
    g_autoptr(OrcaNode) applications = orca_node_new("orchestrator", origin->file, origin->line);
    PolicySpec policy = {spec->name,    spec->policy, (const char *const *)spec->params,
                         spec->poll_ns, applications, (OrcaNode *)spec->node};
    g_autofree char *page = page_path(supervisor);
    g_autoptr(GBytes) history = supervisor_history(supervisor);

    FOR_EACH (const OrcaNode, application, spec->applications)
        orca_node_append(applications, orca_node_copy(application));
    connection_set(&((PolicyProcess *)supervisor->instance)->connection, from);
    connection_send(from, &(Message){MESSAGE_WELCOME, .bootstrap = bootstrap, .policy = &policy,
                                     .text = page, .bytes = history,
                                     .flag = supervisor->predecessor != NULL});
}

static void on_stepped(Supervisor *supervisor, const Message *stepped)
{
    g_autoptr(GError) error = NULL;

    if (stepped->text)
        spyhop_run_broke(&error, "%s", stepped->text);
    else if (!stepped->mark)
        return;
    supervisor_stepped(supervisor, ((PolicyProcess *)supervisor->instance)->step,
                       &(StepResult){{stepped->request_count, stepped->requests},
                                     stepped->mark ? *stepped->mark : (OrcaMark){0},
                                     stepped->record_count,
                                     stepped->records,
                                     error,
                                     stepped->callback});
}

void policy_processes_on_message(void *processes, const Connection *from, const Message *message)
{
    const GPtrArray *supervisors = ((PolicyProcesses *)processes)->loop->supervisors;

    FOR_EACH (Supervisor, supervisor, supervisors) {
        PolicyProcess *process = supervisor->instance;
        gboolean answers =
            message->kind == MESSAGE_STEPPED && connection_is(&process->connection, from);

        if (process->number != message->number)
            continue;
        if (message->kind == MESSAGE_POLICY_HELLO && supervisor->state == POLICY_STARTING &&
            !process->connection.route) {
            welcome(supervisor, from);
        } else if (answers && supervisor->state == POLICY_STARTING) {
            supervisor_started(supervisor, message->text, message->flag);
            if (supervisor->state == POLICY_IDLE)
                answer_asker(process, NULL);
        } else if (answers && supervisor->state == POLICY_STEPPING) {
            on_stepped(supervisor, message);
        }
    }
}

void policy_processes_watch(const PolicyProcesses *processes)
{
    FOR_EACH (const Supervisor, supervisor, processes->loop->supervisors) {
        const PolicyProcess *process = supervisor->instance;

        if ((supervisor->state == POLICY_STARTING || supervisor->state == POLICY_STEPPING) &&
            supervisor->has_started &&
            wal_real_ns(processes->wal) - process->since_real_ns > MAX_STEP_REAL_NS)
            child_signal(process->child, SIGKILL);
    }
}

gboolean policy_processes_remain(const PolicyProcesses *processes)
{
    FOR_EACH (const Supervisor, supervisor, processes->loop->supervisors) {
        if (policy_process_of(supervisor))
            return TRUE;
    }
    return FALSE;
}

const Child *policy_process_of(const Supervisor *supervisor)
{
    return ((const PolicyProcess *)supervisor->instance)->child;
}

void policy_process_report_to(Supervisor *supervisor, const Connection *asker)
{
    connection_set(&((PolicyProcess *)supervisor->instance)->asker, asker);
}
