/* The processes of a site's PEs, and the commands that go to them. */
#pragma once

#include "runtime/controller/controller.h"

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
    gboolean started;        /* its agent has been told */
    gboolean ran;            /* it has been told to run */
    gboolean given_up;       /* its end is expected, or has been reported */
    gboolean handed_over;    /* the site took its state blob */
    int64_t requested_ns;    /* to start */
    int64_t ran_ns;          /* when it was told to run */
    int64_t lease_ns;        /* as it was last told */
    uint64_t given_tuples;   /* in the state blobs that it was given */
    uint64_t revoked_tuples; /* that it has handed back while it ran */
    uint64_t passed;         /* read, shed or expired in the partitions that it has handed back */
    GBytes *counters;        /* the last that were reported */
    Pace pace;
} Incarnation;

/* incarnations.c */
GHashTable *incarnations_new(void);
Incarnation *incarnations_find(const Controller *controller, uint32_t pe, uint32_t incarnation);
Incarnation *incarnations_add(Controller *controller, const OrcaCommand *start);
void incarnation_terminate(Controller *controller, Incarnation *incarnation);
void incarnation_crash(Controller *controller, Incarnation *incarnation, int64_t at_ns,
                       const char *reason);
void incarnations_update_hangs(Controller *controller);
void incarnation_on_message(Controller *controller, Incarnation *incarnation,
                            const Message *message);

/* Tells a PE that runs until when it may, if that has changed. */
void incarnation_send_lease(Controller *controller, Incarnation *incarnation);

/* Takes the counters of local PEs into the journal, in case their pages go with the machine. */
void incarnations_note_counters(Controller *controller);

/* At the end of the run. */
void incarnations_halt(Controller *controller);

/* Kills the PEs of a host that has failed. The site is told of them with the host. */
void incarnations_give_up(Controller *controller, const Host *host, int64_t failed_ns);

/* Closes the books of all PEs of a host that will send no more. */
void incarnations_abandon(Controller *controller, const Host *host);

/* broadcast.c */
Broadcast *broadcast_new(void);
void broadcast_free(Broadcast *broadcast);
void broadcast_add(Controller *controller, const OrcaCommand *command);
void broadcast_add_address(Controller *controller, const Incarnation *incarnation, gboolean gone);
void broadcast_flush(Controller *controller);

/* The sequence number by which PEs will have all commands so far. */
uint64_t broadcast_sequence(const Broadcast *broadcast);

/* When commands that are gathering may go; NEVER_NS if there are none. */
int64_t broadcast_due_real_ns(const Controller *controller);

/* pace.c */
void pace_take_report(Controller *controller, Incarnation *incarnation, const Message *report);
void pace_check_start(Controller *controller, const Incarnation *incarnation);
void pace_check_cores(Controller *controller);
