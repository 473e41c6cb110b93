/* The service's own state, and what its files call in each other. Private to this folder. */
#pragma once

#include "base/each.h"
#include "base/error.h"
#include "base/owned.h"
#include "base/quantity.h"
#include "orca/service/offsets.h"
#include "orca/service/replica.h"
#include "orca/service/service.h"

typedef struct Job Job;
typedef struct Config Config;
typedef struct Scope Scope;

/* Whatever has an id. It stays, without its metrics, after it is gone. */
typedef struct Entity {
    OrcaId id;
    OrcaKind kind;
    char *name;
    Job *job;
    uint32_t index; /* of its vertex, unit, composite or host */
    uint32_t replica;
    gboolean gone;

    OrcaPhase phase; /* of a PE or a host */
    int64_t changed_ns;
    struct Entity *host;
    uint32_t incarnation;
    int64_t started_ns; /* of that incarnation */
    OrcaAction last_action;

    GPtrArray *pes; /* on a host */
    uint32_t cores;
    char **tags;

    void *memory;
    size_t memory_size;
    char *held;                /* the words of its last hold */
    int64_t unmeasured_ns;     /* since when it has been held for want of metrics in each epoch, */
    uint64_t unmeasured_epoch; /* up to this one */
    GPtrArray *windows;        /* or NULL */
    GPtrArray *scopes;         /* the metric scopes that it passes, as of `scope_version` */
    uint64_t scope_version;
} Entity;

typedef struct {
    Entity *entity;
    ReplicaSet replicas;
    LogOffsets log;       /* of a source */
    GArray *inflows;      /* of OrcaInflow */
    GArray *inflow_edges; /* of uint32_t, in the same order */
    OrcaStage stage;
} Vertex;

typedef struct {
    GPtrArray *pes; /* by replica; those past `parallelism` are gone */
    uint32_t parallelism;
    uint32_t running;
    uint32_t wanted; /* by the last rescale that is under way */
    uint32_t rescales;
    int64_t changed_ns;
    gboolean costs; /* it states a cost or has been seen busy, so it is worth scaling */
} Unit;

typedef enum {
    JOB_WAITING,
    JOB_SUBMITTING,
    JOB_LIVE,
    JOB_CANCELLING,
    JOB_GONE,
} JobState;

struct Job {
    Entity *entity;
    uint32_t number;
    JobState state;
    OrcaGraph *graph;
    Config *config;           /* or NULL */
    char *base_name;          /* of its name */
    uint32_t ordinal;         /* the 2 of "name-2" */
    int64_t priority_boost;   /* over its own, as its site was last told */
    gboolean awaits_adoption; /* it was inherited, and the policy has not submitted it */
    int64_t submitted_ns;
    int64_t changed_ns;
    uint32_t rescales; /* under way */

    OrcaSubmission submission; /* owns its lists */
    uint64_t cause;            /* of its submission while it waits, then of its cancellation */
    GString *detail;           /* of its submission, while it waits */

    Vertex *vertices;
    Unit *units;
    Entity **composites;

    uint64_t epoch;    /* of its samples */
    gboolean surveyed; /* nothing has changed since `survey` was filled in */
    OrcaSurvey survey;
    const OrcaStage **stages;
};

/* An event on its way to the policy. */
typedef struct {
    OrcaEvent event;
    char *detail;
    uint64_t seq; /* 0 until it is stored */
} QueuedEvent;

typedef struct {
    OrcaRequestKind kind;
    OrcaOutcome outcome;
    OrcaId target;
    char *subject; /* until its outcome */
} Action;

typedef struct {
    const char *name;
    double value;
} Note;

struct OrcaService {
    Orca orca; /* first, so that the policy's pointer is the service's */
    OrcaServiceConfig config;
    int64_t date_ns; /* of time 0; 0 if it is not known */
    const OrcaSiteSpec *site;
    int64_t now_ns;
    GArray *owned;       /* the tables below */
    const char *subject; /* of events that are about the orchestrator itself */
    gboolean started;
    char *failure; /* why the policy gave up */
    char *problem;
    gboolean crashed;
    uint64_t callbacks;
    uint64_t *shown_callback;
    GHashTable *set_aside; /* a callback's number to how it crashed */

    GPtrArray *entities; /* by id */
    GPtrArray *hosts;    /* by the site's number */
    GHashTable *hosts_by_name;
    GPtrArray *jobs; /* by number */
    GPtrArray *live; /* jobs that the site has been asked for, oldest first */
    GHashTable *jobs_by_name;
    GHashTable *ordinals; /* a job's `base_name` to its last ordinal */

    GPtrArray *application_names; /* ends with NULL */
    GHashTable *applications;

    GPtrArray *configs;
    GHashTable *configs_by_id;
    GPtrArray *waiting; /* jobs, producers first */
    int64_t jobs_wake_ns;

    GPtrArray *scopes;
    uint32_t scope_events; /* all that some scope asks for */
    uint64_t scope_version;
    GPtrArray *keys;

    GQueue events;
    QueuedEvent *current; /* in a callback */
    uint64_t event_count;
    int64_t burst_ns; /* the instant that `burst` counts events of */
    uint64_t burst;

    GSequence *timers;
    GHashTable *timers_by_name;
    uint64_t timer_count;
    int64_t timer_wake_ns;

    int64_t poll_ns;
    int64_t poll_at_ns;
    int64_t polled_ns;
    int64_t epoch_ns; /* the nominal time of the last epoch */
    gboolean reads_metrics;
    uint64_t epoch;
    GPtrArray *windows;
    GPtrArray *own_metrics; /* names of operators' own metrics that the policy has asked for */
    guint own_metrics_reported;
    GHashTable *checked_epochs; /* for each of those, in how many it has been looked for */

    GArray *actions;            /* oldest first */
    uint32_t forgotten_actions; /* those before them, in an endless run */
    gboolean restarts_failures;
    char *held;           /* the words of the last hold that named no id */
    GHashTable *warnings; /* the texts that the policy has warned with */
    GString *words; /* the policy's reason for its next actions, with the numbers in `notes` */
    GArray *notes;

    GArray *requests;       /* which own what they point to */
    GPtrArray *step_memory; /* freed at the next step */
    GPtrArray *call_memory; /* what the policy was lent */
};

static inline OrcaService *service_of(Orca *orca)
{
    return (OrcaService *)orca;
}

static inline Unit *unit_of(const Job *job, uint32_t vertex)
{
    return &job->units[job->graph->vertices[vertex].unit];
}

/* Takes `memory`, until the callback returns. */
static inline void *service_lend(OrcaService *service, void *memory)
{
    g_ptr_array_add(service->call_memory, memory);
    return memory;
}

/* api.c */
extern const OrcaPolicyHost service_host;
void service_set_problem(OrcaService *service, const char *format, ...) G_GNUC_PRINTF(2, 3);
void service_give_up(Orca *orca, const char *text);

/* callback.c */
void service_call(OrcaService *service, const OrcaEvent *event);
void service_set_aside(OrcaService *service, const OrcaNotice *notice);
uint64_t service_transaction(Orca *orca); /* the number of the event in hand */

/* takeover.c */
void service_inherit_application(OrcaService *service, const OrcaNotice *notice);
void service_inherit_job(OrcaService *service, const OrcaNotice *notice);
void service_inherit_action(OrcaService *service, const OrcaNotice *notice);
void service_take_over(OrcaService *service, const OrcaNotice *notice);
void service_announce_inheritance(OrcaService *service);
Job *service_adopt(OrcaService *service, const char *base_name);

/* entity.c */
void service_entity_free(void *data);
Entity *service_entity(OrcaService *service, OrcaId id);
void service_on_host(OrcaService *service, const OrcaNotice *notice);
void service_on_host_notice(OrcaService *service, const OrcaNotice *notice);
void service_on_layout(OrcaService *service, const OrcaNotice *notice);
Job *service_job(const OrcaService *service, uint32_t number);
Job *service_job_new(OrcaService *service, const char *base_name, const OrcaSubmission *submission,
                     GError **error);
void service_job_end(OrcaService *service, Job *job);
void service_job_free(void *data);

/* inspect.c */
gboolean service_within(const OrcaGraph *graph, uint32_t inner, uint32_t composite);
const OrcaId *service_list(Orca *orca, OrcaKind kind, OrcaId of);
const OrcaId *service_neighbours(Orca *orca, OrcaId id, bool downstream);
OrcaId service_find(Orca *orca, OrcaKind kind, OrcaId job, const char *name);
const OrcaInfo *service_info(Orca *orca, OrcaId id);

/* scope.c */
void service_subscribe(Orca *orca, const OrcaScope *given, size_t size);
bool service_unsubscribe(Orca *orca, const char *key);
void service_scope_free(void *data);
gboolean service_names_metric(const OrcaService *service, const char *name);
gboolean service_match(OrcaService *service, const OrcaEvent *event);
gboolean service_watches(OrcaService *service, Entity *entity, OrcaEventKind kind, int builtin);

/* event.c */
void service_record(const OrcaService *service, OrcaRecord record);
void service_raise(OrcaService *service, OrcaEvent event, GString *detail);
void service_deliver(OrcaService *service, QueuedEvent *queued);
void service_deliver_queued(OrcaService *service);
uint64_t service_cause(OrcaService *service);
void service_queued_event_free(void *data);

/* timer.c */
void service_timer(Orca *orca, const char *name, int64_t after_ns, int64_t every_ns);
void service_fire_timer(OrcaService *service);

/* epoch.c */
gboolean service_polls(const OrcaService *service);
void service_expect_polls(OrcaService *service);
int64_t service_poll(Orca *orca, int64_t period_ns);
void service_ask_metrics(OrcaService *service);
void service_take_metrics(OrcaService *service, const OrcaNotice *notice);

/* measure.c */
Total service_total(const Entity *entity, uint32_t replica, const MetricKey *key);
double service_measure(Orca *orca, OrcaId id, uint32_t replica, const char *metric,
                       OrcaStatistic statistic, int64_t window_ns);
void service_note_own_metric(OrcaService *service, const char *name);
void service_extend_windows(OrcaService *service);
void service_forget_windows(OrcaService *service, Entity *entity);

/* misspelling.c */
void service_check_metric_names(OrcaService *service);

/* survey.c */
const OrcaSurvey *service_survey(Orca *orca, OrcaId id);

/* reason.c */
void service_because(Orca *orca, const char *text);
void service_note(Orca *orca, const char *name, double value);
void service_hold(Orca *orca, OrcaId id);
void service_hold_for_metrics(Orca *orca, OrcaId id, const char *metric);
void service_warn(Orca *orca, const char *kind, const char *text);
void service_publish(Orca *orca, const char *name, double value);
void service_add_reason(const OrcaService *service, GString *detail);

/* action.c */
typedef struct {
    OrcaRequest request;
    Entity *target;      /* or NULL */
    const char *subject; /* NULL: the target's name */
    GString *detail;     /* taken */
    uint64_t cause;      /* 0: the event in hand, with the policy's reason */
    const char *refusal; /* not NULL: it goes no further */
    gboolean local;      /* the site has no part in it, and it is done at once */
} ActionSpec;

static inline uint32_t service_action_count(const OrcaService *service)
{
    return service->forgotten_actions + service->actions->len;
}

OrcaAction service_add_action(OrcaService *service, Action action);
Action *service_find_action(const OrcaService *service, OrcaAction number); /* or NULL */
OrcaAction service_act(OrcaService *service, ActionSpec asked);

/* An action whose subject is a name, rather than a job or a part of one. */
ActionSpec service_named_action(OrcaRequestKind kind, const char *name);
void service_conclude(OrcaService *service, const OrcaNotice *notice);
OrcaOutcome service_outcome(Orca *orca, OrcaAction action);

/* service_rescale() and so on, each with the type of its member of the table. */
#define ACTION_FUNCTION(kind, call, ...) __typeof__(*service_host.call) service_##call;
ORCA_ACTIONS(ACTION_FUNCTION)

/* actuate.c */
Entity *service_target(OrcaService *service, OrcaId id, OrcaKind kind, ActionSpec *asked);

/* checkpoint.c */
void service_on_checkpoint(OrcaService *service, const OrcaNotice *notice);

/* federation.c */
void service_on_federation(OrcaService *service, const OrcaNotice *notice);
void service_on_suspension(OrcaService *service, const OrcaNotice *notice);

/* priority.c */
int32_t service_priority(const Job *job);
OrcaNode *
service_boosted_application(Job *job); /* a copy to submit it by; NULL if its own will do */
void service_update_priorities(OrcaService *service);

/* config.c */
const OrcaNode *service_keep_application(OrcaService *service, const OrcaNode *application);
void service_offer_application(OrcaService *service, const OrcaNode *application);
const OrcaNode *service_application(OrcaService *service, const char *name);
bool service_configure(Orca *orca, const OrcaConfig *given, size_t size);
bool service_depend(Orca *orca, const char *consumer, const char *producer, int64_t uptime_ns);
void service_config_free(void *data);

/* submission.c */
typedef struct {
    Config *producer;
    int64_t uptime_ns;
} Dependency;

struct Config {
    char *id;
    OrcaSubmission submission; /* owns its lists */
    gboolean collectable;
    int64_t gc_timeout_ns;
    GArray *dependencies;
    GPtrArray *consumers;

    Job *job;       /* or NULL, from the moment that it is asked to be cancelled */
    gboolean asked; /* the policy submitted `job` itself */
    int64_t cancel_at_ns;
    uint64_t cancel_cause;
};

void service_submit_producers(OrcaService *service, Config *consumer);
void service_submitted(OrcaService *service, Job *job, gboolean done);
void service_cancelled(OrcaService *service, Job *job, gboolean done);
void service_advance_jobs(OrcaService *service, gboolean collect);
