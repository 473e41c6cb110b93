/* The control loop, which every world runs: it does what is due, takes each request of a policy to
 * whoever serves it, and restarts policies that crash. It has one thread.
 *
 * Within one instant the order is: faults; the world's metrics; tasks, in the order that they were
 * added; the world's timeouts; user events; each policy's poll and then its timers. All that
 * follows from one of these at once comes before the next. */
#pragma once

#include "base/quantity.h"
#include "world/model/faults.h"

typedef struct ControlLoop ControlLoop;
typedef struct PolicyRunner PolicyRunner;

/* The loop passes this to each source of work, to learn what is due now and what comes next. */
typedef struct {
    int64_t now_ns;
    int64_t next_ns; /* the earliest time that has been asked about */
} Due;

static inline gboolean is_due(Due *due, int64_t at_ns)
{
    due->next_ns = MIN(due->next_ns, at_ns);
    return at_ns <= due->now_ns;
}

/* Does its first piece of work for which is_due() holds. FALSE if there is none. */
typedef gboolean (*DoDue)(void *world, Due *due);

/* What a world supplies. Only `to_site` is needed by all. */
typedef struct {
    /* The scenario's time by the real clock. NULL in a simulation, which sets `now_ns` itself. */
    int64_t (*clock_ns)(void *world);

    /* Attaching and detaching, faults' inputs, and all of one step's requests as one batch, so that
     * rescales can share a pause. The world answers through loop_notify(). */
    void (*to_site)(void *world, uint32_t site, const OrcaInput *input);
    void (*to_federation)(void *world, uint32_t site, uint32_t orchestrator,
                          const OrcaRequest *request, int64_t at_ns);

    DoDue metrics;
    DoDue timeouts;

    /* Carries out a fault of hosts, PEs, links, services or the controller. */
    void (*inject)(void *world, const FaultEffect *effect);

    /* Shows a warning as it is recorded. */
    void (*show_warning)(void *world, const char *text);

    /* An external request may have written to the run's folder. */
    void (*files_changed)(void *world);

    /* For a world with a journal: puts an effect off until the step that asked for it is committed,
     * and writes down an outcome that loop_replay_outcome() is to give a successor. */
    void (*after_commit)(void *world, void (*effect)(void *data), void *data);
    void (*log_outcome)(void *world, uint32_t number, const OrcaNotice *outcome);
} LoopWorld;

typedef struct {
    const OrcaSiteSpec *spec;
    GPtrArray *attached; /* of Supervisor, by the site's numbers; NULL for its federation's */
} LoopSite;

struct ControlLoop {
    const RunPlan *plan;
    const LoopWorld *world;
    void *data; /* what the world's callbacks are given */
    LoopSite *sites;

    /* The world sets these. */
    PolicyRunner *runner;
    FaultSchedule *faults;        /* or NULL */
    const char *commands_refused; /* why no external command may run; or NULL */
    gboolean started;             /* time runs; a policy that fails no longer ends the run */
    gboolean ending;              /* nothing new is begun */

    int64_t date_ns;      /* of time 0, since 1970; 0 if there is none */
    int64_t now_ns;       /* of what is being done, or was done last */
    GError *error;        /* ends the run */
    GError *policy_error; /* lets it go on, but not count as complete */

    GPtrArray *supervisors; /* in the order started, with those that have ended */
    GQueue at_once;         /* of Task: those that are due now */
    GSequence *calendar;    /* of Task: the later ones, by time */
    uint64_t task_count;
    guint user_events_sent;
    GPtrArray *externals; /* the external requests that have no outcome yet */
    uint32_t external_count;
};

/* loop.c */

/* Borrows all of its arguments. */
void loop_init(ControlLoop *loop, const RunPlan *plan, const LoopWorld *world, void *data);

/* Frees it. FALSE, with the reason, if the run is not complete. */
gboolean loop_close(ControlLoop *loop, GError **error);

static inline gboolean loop_is_simulated(const ControlLoop *loop)
{
    return loop->world->clock_ns == NULL;
}

static inline int64_t loop_clock_ns(const ControlLoop *loop)
{
    return loop_is_simulated(loop) ? loop->now_ns : loop->world->clock_ns(loop->data);
}

/* In virtual time: does the first thing that is due, and gives `now_ns`. If nothing is, gives the
 * time at which something will be. */
int64_t loop_step(ControlLoop *loop);

/* In real time: does all that is due by the clock, oldest first, and gives the time of what comes
 * next. Steps and commands end in GLib's main context, so run that before calling again. */
int64_t loop_catch_up(ControlLoop *loop);

/* Tells policies that it is now `date_ns` since 1970. A world in real time calls this before it
 * attaches them, and again when its clock has started. */
void loop_set_date(ControlLoop *loop, int64_t date_ns);

void loop_warn(ControlLoop *loop, uint32_t site, const char *name, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Copies `notice`, or is done with it when this returns. */
void loop_notify(ControlLoop *loop, uint32_t site, uint32_t orchestrator, const OrcaNotice *notice,
                 int64_t at_ns);
void loop_send_user_event(ControlLoop *loop, const OrcaUserEventSpec *event);

/* Sees each of a site's commands. TRUE for a notice, which needs nothing more of the world. */
gboolean loop_take_command(ControlLoop *loop, const OrcaCommand *command, int64_t at_ns);

/* Takes one step's requests to the site, its federation or the outside, unless a fault holds them.
 */
void loop_route(ControlLoop *loop, uint32_t site, uint32_t orchestrator, int64_t at_ns,
                const OrcaRequest *requests, uint32_t count);

/* tasks.c. A step function's commands last only until its next step, so what follows from them is
 * queued rather than called. */

typedef struct Task Task;
typedef void (*RunTask)(ControlLoop *loop, const Task *task);

struct Task {
    RunTask run;
    uint32_t site;
    OrcaInput input; /* its `now_ns` is when the task runs */
    void *data;      /* the caller may set these two */
    GDestroyNotify free_data;
    uint64_t serial;
};

/* Copies `input`. A task whose time is not after `now_ns` runs at once, after the current one. */
Task *loop_add_task(ControlLoop *loop, RunTask run, uint32_t site, const OrcaInput *input);

/* Moves the site's tasks of one time to a later one, behind those that it has, in their order. */
void loop_postpone_tasks(ControlLoop *loop, uint32_t site, int64_t from_ns, int64_t to_ns);
void loop_run_at_once(ControlLoop *loop);
gboolean loop_do_due_task(ControlLoop *loop, Due *due);

/* Empties the calendar, and gives the tuples in the blobs that its tasks held. It warns of failures
 * that had yet to be detected. */
uint64_t loop_drop_tasks(ControlLoop *loop);

/* external_queue.c: status files, applications to load, and commands: here, programs to run. */

void loop_begin_external(ControlLoop *loop, uint32_t site, uint32_t orchestrator, int64_t at_ns,
                         const OrcaRequest *request);
void loop_replay_outcome(ControlLoop *loop, uint32_t number, const OrcaNotice *outcome);

/* A site's controller has crashed, and has been resumed. A command may have had its effect, so its
 * outcome is unknown. The other requests are safe to repeat. */
void loop_interrupt_externals(ControlLoop *loop, uint32_t site);
void loop_resume_externals(ControlLoop *loop, uint32_t site);

void loop_kill_commands(ControlLoop *loop);
void loop_drop_externals(ControlLoop *loop);
