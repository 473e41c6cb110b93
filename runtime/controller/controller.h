/* The inside of one site's controller: the core's site, with real processes as its world. It has
 * one thread. Times are the scenario's unless they are named real. */
#pragma once

#include "base/error.h"
#include "io/committer.h"
#include "orca/service/step_log.h"
#include "runtime/controller/diary.h"
#include "runtime/controller/recovery.h"
#include "runtime/federation/federated.h"
#include "runtime/process/child.h"
#include "runtime/process/clock.h"
#include "runtime/process/pages.h"
#include "runtime/process/scratch.h"
#include "runtime/runtime.h"
#include "runtime/wire/tether.h"
#include "world/model/faults.h"
#include "world/model/provisioning.h"

typedef struct Books Books;
typedef struct Logs Logs;
typedef struct Orders Orders;
typedef struct Services Services;

/* A peer of one of the controller's sockets. */
typedef struct {
    void *socket;
    GBytes *route; /* NULL for none */
    Recovery *recovery;
    Tether *tether; /* keeps what is sent; or NULL */
} Line;

typedef struct {
    Controller *controller;
    uint32_t number; /* ORCA_NO_INDEX until a new host is ready to join the site */
    OrcaHostSpec spec;
    uint32_t real_cores;

    gboolean local; /* this controller starts its agent */
    char *folder;
    Child *agent;
    gboolean struck; /* a fault has killed that agent */
    gboolean pinned;
    cpu_set_t cpus;

    Line line;
    gboolean ready;
    int64_t heard_real_ns;
    int64_t stay; /* tells one agent, and one of its greetings, from another */
    Tether tether;

    gboolean down;       /* by a fault */
    gboolean undetected; /* it has failed, and the site has not heard yet */
    gboolean lost;       /* as the site has it */
    double slowdown;
} Host;

/* One process of a PE, from its start until its books are in. */
typedef struct {
    uint64_t key;
    uint32_t pe;
    uint32_t incarnation;
    uint32_t job;
    uint32_t unit;
    uint32_t replica;
    uint32_t parallelism;
    Host *host;
    uint32_t pid;
    char **endpoints;
    gboolean started; /* its agent has been told */
    gboolean ran;
    gboolean doomed;      /* its end is expected, or has been reported */
    gboolean handed_over; /* the site took its parcel */
    int64_t ordered_ns;   /* to start */
    uint64_t given_tuples;
    GBytes *ledger; /* the last that was heard of */
    Pace pace;
} Incarnation;

typedef enum {
    LIFE_DOWN,
    LIFE_OPENING,
    LIFE_IDLE,
    LIFE_STEPPING,
} Life;

typedef struct PolicyProcess {
    Controller *controller;
    uint32_t number; /* of its present process */
    char *name;
    char *policy;
    char **params;
    int64_t poll_ns;
    OrcaNode *applications;
    OrcaNode *element; /* the scenario's, which this borrows; or NULL */
    gboolean of_scenario;

    Child *process;
    Line line;
    gboolean opened;
    gboolean ended;
    uint32_t attached_as; /* ORCA_NO_INDEX until it is */
    Line asker;           /* `ctl` waits to hear whether it opens */

    OrcaStepLog *step_log;             /* NULL for a version that is not, or no longer, in charge */
    struct PolicyProcess *predecessor; /* the version that it replaces once it has opened */
    gboolean cancelled;
    gboolean blemished; /* its failure is the controller's `blemish` */

    Life life;
    int64_t since_real_ns;
    int64_t back_ns; /* a fault keeps it down until then */
    guint stillbirths;
} PolicyProcess;

struct Controller {
    const RunPlan *plan;
    const Scenario *scenario;
    const RuntimeOptions *options;
    uint32_t number; /* of its site */
    const OrcaSiteSpec *spec;
    OrcaSite *site;
    OrcaSite **sites;         /* by number; NULL but for its own */
    FederatedSite *federated; /* or NULL */
    FaultSchedule *faults;
    GPtrArray *injected; /* of OrcaFaultSpec */
    GError *error;       /* ends the run */
    GError *blemish;     /* lets it go on, but not count as complete */

    gboolean started;
    gboolean ending;
    gboolean released;
    gboolean stop_wanted;
    int64_t origin_real_ns;
    int64_t site_ns; /* of the site's last step */
    int64_t end_ns;
    GSequence *agenda;
    uint64_t task_count;
    guint user_events_sent;

    Recovery *recovery;
    Diary *diary; /* NULL if the run cannot be resumed */
    GPtrArray *offspring;
    int64_t resumed_real_ns;
    uint32_t life_count;
    uint32_t external_count;

    Scratch *scratch;
    Network *network;
    Keyring *keys;
    Keyring *data_keys;
    void *local_socket;
    void *remote_socket;
    guint watches[2];
    char *local_endpoint;
    char *remote_endpoint;
    char *address;
    Briefing briefing;
    GArray *files;

    GPtrArray *hosts;
    GPtrArray *policies;
    uint32_t attached_count;
    GHashTable *incarnations;
    Orders *orders;
    Books *books;
    Provisioning *provisioning;
    Committer *committer;
    Logs *logs;
    Services *services;
    Child *srun;
    GPtrArray *externals; /* those that have no outcome yet */
    GHashTable *warned;
    GHashTable *newest; /* what `ctl metrics` shows */
};

/* controller.c */
int64_t controller_real_ns(const Controller *controller);

/* Takes `path`. It goes once what was read from it is committed. */
void controller_remove_file(Controller *controller, char *path);

int64_t controller_now_ns(const Controller *controller);
void controller_record(Controller *controller, OrcaRecord record);

/* On standard error at once, and in the results. Only the first of each `name`, if `once`. */
void controller_warn(Controller *controller, const char *name, gboolean once, const char *format,
                     ...) G_GNUC_PRINTF(4, 5);

/* rejoin.c */
void line_send(const Line *line, const Message *message);
void line_send_frame(const Line *line, MessageKind kind, GBytes *frame);
void line_set(Line *line, const Line *to);
void rejoin_begin_stay(Host *host, const Message *hello);
void rejoin_hear(Controller *controller, const Line *line, const Message *message);

/* A controller that has resumed decides nothing until it has heard what its agents have to tell. */
void rejoin_expect(Controller *controller);
gboolean rejoin_is_awaited(const Controller *controller);

/* resume.c */
gboolean resume_open_diary(Controller *controller, GError **error);
Scratch *resume_open_scratch(const Controller *controller, GError **error);
void resume_reconcile(Controller *controller, uint32_t generation);

/* What has to be the same for a successor, in the private folder. NULL if this is the first. */
char *resume_recall(const Controller *controller, const char *name);
gboolean resume_remember(const Controller *controller, const char *name, const char *text,
                         GError **error);
Keyring *resume_keys(const Controller *controller, const char *name, GError **error);

/* briefing.c */
gboolean briefing_prepare(Controller *controller, GError **error);
void briefing_clear(Controller *controller);

/* doors.c */
gboolean doors_open(Controller *controller, GError **error);
void doors_close(Controller *controller);
void doors_hear(Controller *controller);
gboolean doors_replay(Controller *controller, uint32_t number, GBytes *news);

/* agenda.c */
typedef void (*Task)(Controller *controller, const OrcaInput *input);

/* Copies `input`, whose `now_ns` is when to run the task. */
void agenda_add(Controller *controller, Task task, const OrcaInput *input);
void agenda_free_item(void *item_data);

/* A Task. The site takes the input as of its own time, unless the controller is far behind that. */
void agenda_step_site(Controller *controller, const OrcaInput *given_input);

/* Does all that is due, and gives the time of what comes next. */
int64_t agenda_work(Controller *controller);

/* hosts.c */
Host *host_new(Controller *controller, const OrcaHostSpec *spec);
void host_process_free(void *host_data);
Host *hosts_find(const Controller *controller, uint32_t number);
Host *hosts_find_named(const Controller *controller, const char *name);
Host *hosts_find_line(const Controller *controller, const Line *line);
gboolean host_is_usable(const Host *host);
void hosts_greet(Controller *controller, const Line *line, const Message *hello);
void host_hear(Host *host, const Message *message);
void host_send_clock(const Host *host);
void host_fail(Host *host, int64_t failed_ns);
void host_hang_up(Host *host);
void host_strike(Host *host, const FaultEffect *effect, int64_t at_ns);
void hosts_watch(Controller *controller);

/* launch.c */
gboolean launch_hosts(Controller *controller, GError **error);
gboolean launch_local_agent(Host *host, GError **error);
void launch_release(Controller *controller);

/* orders.c */
Orders *orders_new(void);
void orders_free(Orders *orders);
void orders_add(Controller *controller, const OrcaCommand *command);
void orders_add_address(Controller *controller, const Incarnation *incarnation, gboolean gone);
void orders_flush(Controller *controller);

/* The era by which PEs will have all orders so far. */
uint64_t orders_era(const Orders *orders);

/* When orders that are gathering may go; NEVER_NS if there are none. */
int64_t orders_due_real_ns(const Controller *controller);

/* incarnations.c */
GHashTable *incarnations_new(void);
Incarnation *incarnations_find(const Controller *controller, uint32_t pe, uint32_t incarnation);
Incarnation *incarnations_add(Controller *controller, const OrcaCommand *start);
void incarnation_dismiss(Controller *controller, Incarnation *incarnation);
void incarnation_crash(Controller *controller, Incarnation *incarnation, int64_t at_ns,
                       const char *reason);
void incarnations_update_hangs(Controller *controller);
void incarnation_hear(Controller *controller, Incarnation *incarnation, const Message *message);

/* At the end of the run. */
void incarnations_freeze(Controller *controller);

/* Kills the PEs of a host that has failed. The site will hear of them with the host. */
void incarnations_doom(Controller *controller, const Host *host, int64_t failed_ns);

/* Closes the books of all PEs of a host that will send no more. */
void incarnations_abandon(Controller *controller, const Host *host);

/* books.c */
Books *books_new(const OrcaSetup *setup);
void books_free(Books *books);
OrcaTally *books_tally(Books *books);
void books_take_report(Controller *controller, const Message *report);
void books_note_failure(Controller *controller, const Incarnation *incarnation, int64_t at_ns);
void books_note_run(Controller *controller, uint32_t pe);

/* `standing` is NULL for a PE that was killed; `exact` is FALSE if its ledger may be old. */
void books_close_pe(Controller *controller, const Incarnation *incarnation,
                    const Standing *standing, gboolean exact);

/* It lived to the end. `flows` are of Flow, or NULL. */
void books_note_survivor(Books *books, uint64_t key, GBytes *flows);

/* Of uint64_t: all sources' backlog at each whole second. */
GBytes *books_backlogs(const Books *books);

/* The counts so far, with all that the site holds as lost. */
OrcaBooks books_as_if_killed(const Controller *controller);
void books_lose_blob(Controller *controller, uint64_t tuples);
int64_t books_next_second_ns(const Controller *controller);
void books_inspect(Controller *controller, int64_t second_ns);
gboolean books_record(Controller *controller, uint64_t blob_tuples, GError **error);

/* logs.c: sources' logs. The controller keeps the partitions that no PE has. */
Logs *logs_new(Controller *controller);
void logs_free(Logs *logs);
void logs_add_job(Logs *logs, const OrcaCommand *command);
void logs_remove_job(Logs *logs, uint32_t job, int64_t now_ns);

/* The site has taken a push made at these positions, so a successor counts offers from there. */
void logs_note_push(Logs *logs, const Incarnation *borrower, GBytes *positions);

gboolean logs_can_lend(const Logs *logs, const Incarnation *borrower);

/* Gives the Positions of the PE's partitions, which go back to any offsets in `parcel`. */
GBytes *logs_lend(Logs *logs, const Incarnation *borrower, GBytes *blob, int64_t now_ns,
                  int64_t *submitted_ns);

/* Gives how many tuples the PE has read, shed or let expire. */
uint64_t logs_take_back(Logs *logs, const Incarnation *borrower, const Position *positions,
                        size_t count);

/* Gives the backlog of the partitions that are here, and the oldest due time in it. */
uint64_t logs_advance(Logs *logs, int64_t now_ns, int64_t *oldest_ns);

/* policies.c */
PolicyProcess *policies_start(Controller *controller, const PolicyOrder *order,
                              PolicyProcess *predecessor, GError **error);
gboolean policies_start_scenario(Controller *controller, GError **error);
void policy_process_free(void *policy_data);
PolicyProcess *policies_find(const Controller *controller, const char *name);
PolicyProcess *policies_find_attached(const Controller *controller, uint32_t number);
void policy_attach(PolicyProcess *policy);
void policy_serve(PolicyProcess *policy, int64_t at_ns, const OrcaRequest *requests,
                  uint32_t count);
void policy_notify(PolicyProcess *policy, const OrcaNotice *notice, int64_t at_ns);
void policy_cancel(PolicyProcess *policy);
void policies_send_event(Controller *controller, const OrcaUserEventSpec *event);
int64_t policies_work(Controller *controller, int64_t now_ns);
gboolean policies_are_idle(const Controller *controller);
void policies_dismiss(Controller *controller);
void policy_record_step(PolicyProcess *policy, const Message *stepped);
void policy_commit_step(PolicyProcess *policy, const Message *stepped);

/* lives.c */
gboolean life_begin(PolicyProcess *policy, GError **error);
void life_enter(PolicyProcess *policy, Life life);
void life_end(PolicyProcess *policy);
void life_fail(PolicyProcess *policy, const char *problem);
void policies_hear(Controller *controller, const Line *line, const Message *message);

/* Kills one that is frozen, and starts one that is down. Gives the time at which it would. */
int64_t life_watch(PolicyProcess *policy);

/* Kills the policy of that orchestrator, or all for NULL, and keeps it down until then. */
void policies_strike(Controller *controller, const char *name, int64_t until_ns);

/* errands.c */
void externals_run(PolicyProcess *policy, const OrcaRequest *request, int64_t at_ns);
void externals_conclude(Controller *controller, uint32_t number, GBytes *packed);
void externals_reconcile(Controller *controller);
void externals_kill(Controller *controller);
void externals_abandon(Controller *controller);

/* services.c */
Services *services_open(Controller *controller, GError **error);
const char *services_endpoint(const Services *services);
void services_close(Services *services);

/* pace.c */
void pace_take_report(Controller *controller, Incarnation *incarnation, const Message *report);
void pace_check_start(Controller *controller, const Incarnation *incarnation);
void pace_check_cores(Controller *controller);

/* console.c */
void console_answer(Controller *controller, const Line *line, const Message *message);
void console_free_fault(void *fault_data);

/* listing.c. FALSE for a verb that lists nothing. */
gboolean listing_answer(const Controller *controller, const Line *line, const char *verb);
void listing_note_samples(Controller *controller, const OrcaPeView *view, const Message *report);
