/* The hosts of a site, and the agents that serve them. */
#pragma once

#include "runtime/wal/wal.h"
#include "world/model/faults.h"

typedef struct Controller Controller;

typedef struct {
    Controller *controller;
    uint32_t number; /* ORCA_NO_INDEX until a new host is ready to join the site */
    OrcaHostSpec spec;
    uint32_t real_cores;

    gboolean local; /* this controller starts its agent */
    char *folder;
    Child *agent;
    gboolean killed_by_fault; /* a fault has killed that agent */
    gboolean inherited;       /* that agent is an earlier controller's, and has not been heard */
    gboolean pinned;
    cpu_set_t cpus;

    Connection connection;
    gboolean ready;
    int64_t last_message_real_ns;
    int64_t session; /* tells one agent, and one of its greetings, from another */
    ResendBuffer resend;

    gboolean down;       /* by a fault */
    gboolean undetected; /* it has failed, and the site has not been told yet */
    gboolean lost;       /* as the site has it */
    double slowdown;
} Host;

typedef struct {
    GPtrArray *all; /* of Host, with the scenario's first */
    Child *srun;
    gboolean released;       /* the agents have been told to exit */
    int64_t resumed_real_ns; /* 0 for the first controller of a run */
} Hosts;

/* hosts.c */
Host *host_new(Controller *controller, const OrcaHostSpec *spec);
void host_process_free(void *host_data);
Host *hosts_find(const Controller *controller, uint32_t number);
Host *hosts_find_named(const Controller *controller, const char *name);
Host *hosts_find_connection(const Controller *controller, const Connection *connection);
gboolean host_is_usable(const Host *host);
void hosts_greet(Controller *controller, const Connection *connection, const Message *hello);
void host_on_message(Host *host, const Message *message);
void host_send_clock(const Host *host);
void host_fail(Host *host, int64_t failed_ns);
void host_hang_up(Host *host);
void host_inject(Host *host, const FaultEffect *effect, int64_t at_ns);
void hosts_watch(Controller *controller);

/* launch.c */
gboolean launch_hosts(Controller *controller, GError **error);
gboolean launch_local_agent(Host *host, GError **error);
void launch_release(Controller *controller);

/* rejoin.c */
void rejoin_begin_session(Host *host, const Message *hello);
void rejoin_on_message(Controller *controller, const Connection *connection,
                       const Message *message);

/* A controller that has resumed decides nothing until its agents have caught it up. */
void rejoin_expect(Controller *controller);
gboolean rejoin_is_awaited(const Controller *controller);
