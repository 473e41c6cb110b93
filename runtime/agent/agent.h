/* The inside of an agent. All of its times are of this machine's real clock. */
#pragma once

#include "runtime/process/child.h"
#include "runtime/process/clock.h"
#include "runtime/process/pages.h"
#include "runtime/process/scratch.h"
#include "runtime/runtime.h"
#include "runtime/wire/resend_buffer.h"

typedef struct Mirror Mirror;

typedef struct {
    const AgentOptions *options;
    Network *network;
    Keyring *keys;
    Scratch *scratch; /* NULL if the folder is the controller's */
    const char *folder;
    HostPage *page;
    char *address;
    char *name;
    gboolean done;
    char *refusal; /* what to say if it has to give up */
    GError *error;

    /* One session with the controller. */
    char *uplink_endpoint;
    void *uplink;
    guint uplink_watch;
    Message *welcome;    /* NULL until then */
    Bootstrap bootstrap; /* as this host's PEs get it */
    Mirror *mirror;
    gboolean ready;
    int64_t hello_ns;
    int64_t give_up_ns;
    int64_t heartbeat_ns;
    int64_t answered_ns;  /* when it sent the last beat that was answered */
    int64_t rejoining_ns; /* when it asked to; 0 while it is connected */
    ResendBuffer resend;
    ClockOffset offset;
    int64_t controller_origin_ns;

    void *downlink; /* the socket to its PEs */
    char *downlink_endpoint;
    GHashTable *pes;
    GQueue unstarted; /* those whose processes are still to be started */
} Agent;

/* agent.c */
gboolean agent_receive(void *agent_data);

/* uplink.c */
void uplink_open(Agent *agent, const Message *first);
void uplink_close(Agent *agent);
void uplink_send(Agent *agent, const Message *message);
void uplink_send_frame(Agent *agent, MessageKind kind, GBytes *frame);
void uplink_renew_lease(Agent *agent, int64_t asked_ns);
void uplink_keep_time(Agent *agent, int64_t real_ns);

/* Takes note of each message from the controller. TRUE if it was only about the connection. */
gboolean uplink_on_message(Agent *agent, const Message *message);

/* pes.c: the agent's PEs. */
GHashTable *pes_new(void);
void pes_on_controller_message(Agent *agent, const Delivery *delivery);
gboolean pes_receive(void *agent_data);

/* Starting a process blocks, so they start one at a time, between messages. FALSE if none did. */
gboolean pes_start_next(Agent *agent);

/* Kills those that have hung, and sends the counters of the others if they could be lost. */
void pes_watch(Agent *agent);

/* mirror.c: this host's copy of the scenario's files, under `folder`. */
Mirror *mirror_new(const Bootstrap *bootstrap, const char *folder);
void mirror_free(Mirror *mirror);

/* Takes the chunk that was asked for, if any, and asks the controller for the next. `*complete`
 * when every file is there and has its hash. */
gboolean mirror_advance(Mirror *mirror, const Message *chunk, void *uplink, gboolean *complete,
                        GError **error);

/* Points the attributes that name a file at the copies. */
void mirror_relocate(const Mirror *mirror, OrcaNode *node);
const char *mirror_scenario_folder(const Mirror *mirror);
