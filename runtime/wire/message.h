/* The control messages of a real run. An agent relays between its PEs and the controller. */
#pragma once

#include "orca/site/codec.h"
#include "runtime/wire/network.h"
#include "scenarios/loader/scenario.h"

typedef enum {
    /* Joining. */
    MESSAGE_AGENT_HELLO, /* name (or NULL), number (cores), texts (tags), text (version), flag: it
                            was started by this controller, and shares its folder */
    MESSAGE_WELCOME,     /* bootstrap; to an orchestrator also policy, text (a file for the number
                            of its callback), bytes (a history), flag (only to rehearse it) */
    MESSAGE_REFUSED,     /* text; flag: trying again may help */
    MESSAGE_FETCH,       /* number (of a bootstrap's file), offset */
    MESSAGE_CHUNK,       /* bytes; flag: the last */
    MESSAGE_AGENT_READY,

    /* Between an agent and the controller. */
    MESSAGE_BEAT,      /* echo_ns (the agent's clock) */
    MESSAGE_BEAT_BACK, /* echo_ns, time_ns (the controller's clock) */
    MESSAGE_CLOCK,     /* time_ns (the controller's clock at time 0), value (the slowdown) */
    MESSAGE_START,     /* pe, incarnation, name, commands: the one START_PE */
    MESSAGE_KILL,      /* pe, incarnation: SIGKILL */
    MESSAGE_PAUSE,     /* pe, incarnation: SIGSTOP with flag, and SIGCONT without */
    MESSAGE_COUNTERS,  /* pe, incarnation, bytes: as it stands */
    /* pe, incarnation, time_ns, text (why), name (how), bytes (the counters), flag: by a limit */
    MESSAGE_ENDED,
    MESSAGE_GOODBYE,

    /* To PEs. */
    MESSAGE_COMMANDS, /* sequence, commands, addresses; flag: all in force, for a new PE */
    MESSAGE_HANDOVER, /* pe, incarnation, bytes (a blob), positions, time_ns (of submission);
                         flag: for the next ASSIGN, not for its RUN_PE */
    MESSAGE_LEASE, /* pe, incarnation, time_ns: it does nothing from then on, until a later one */
    MESSAGE_HALT,  /* pe, incarnation: stop, report and exit; flag: the run is over */

    /* From PEs, each with pe and incarnation. */
    MESSAGE_PE_HELLO,
    MESSAGE_ALIVE,
    MESSAGE_PE_READY, /* number (its process id), texts (an endpoint per lane) */
    MESSAGE_REPORT,   /* time_ns, samples, records, bytes (an OrcaStats), backlogs, first_second,
                         positions, pace; flag: it is the last */
    MESSAGE_FINISHED, /* number (the generation) */
    MESSAGE_REVOKED,  /* bytes (a blob), positions: what one lane has given up */
    MESSAGE_CONTROL_DONE, /* number, flag (accepted) */
    MESSAGE_SNAPSHOT,     /* number (the lane), checkpoint, bytes (its part) */
    MESSAGE_LEFT, /* time_ns, bytes (the counters), final_state; text if an operator failed */

    /* With an orchestrator's process. */
    MESSAGE_POLICY_HELLO, /* number */
    MESSAGE_STEP,         /* time_ns, notice (or NULL) */
    MESSAGE_STEPPED,      /* number, requests, records, mark; on failure text, callback,
                             flag (the history did not repeat) */

    /* With `spyhop ctl`. */
    MESSAGE_ASK,    /* name (the verb), texts, policy */
    MESSAGE_ANSWER, /* text; texts (cells, the headings first), number (columns); flag: an error */

    /* Mending a connection that broke. With a grace period, a hello's echo_ns names the agent's
     * session, and a beat and its answer have in `sequence` how many frames their sender has taken.
     */
    MESSAGE_UNKNOWN_PEER, /* the answer to a beat on a connection that is not known */
    MESSAGE_REJOIN,       /* name, echo_ns (the session), sequence */
    MESSAGE_REJOINED,     /* sequence; flag: the session goes on */
    MESSAGE_KIND_COUNT,
} MessageKind;

/* What a process needs to know of the run. */
typedef struct {
    OrcaNode *scenario;
    const char *scenario_folder;
    uint32_t file_count;
    const ScenarioFile *files;
    const char *work_folder;
    double speed;
    int64_t liveness_ns;   /* real silence after which a process is given up */
    int64_t grace_ns;      /* real time for which PEs run on without a controller */
    const char *data_keys; /* a keyring for links between PEs; NULL if these stay on one machine */
    const char *services;  /* the endpoint of the shared services */
    uint32_t site;
    const char *gateway; /* its endpoint; NULL unless there are other sites */

    const char *host_name;
    double host_speed;
    const char *host_folder;  /* private to the run */
    const char *host_address; /* where its PEs listen, if `data_keys` is set */
} Bootstrap;

/* Fills in the scenario, its files and the folders. Call bootstrap_clear() even if it fails. */
gboolean bootstrap_init(Bootstrap *bootstrap, const Scenario *scenario, const char *work_folder,
                        GError **error);
void bootstrap_clear(Bootstrap *bootstrap);

/* An orchestrator to start. Its applications are the children of a node. */
typedef struct {
    const char *name;
    const char *policy;
    const char *const *params;
    int64_t poll_ns;
    OrcaNode *applications;
    OrcaNode *element; /* its <orchestrator>, which may hold its rules; or NULL */
} PolicySpec;

/* The number that a site's gateway has among its PEs. It has one lane, and one process. */
#define GATEWAY_PE (ORCA_NO_INDEX - 1)

/* Where an incarnation's lanes listen. Without `endpoints`, it is gone. */
typedef struct {
    uint32_t pe;
    uint32_t incarnation;
    uint32_t host;
    const char *const *endpoints;
} Address;

/* How a lane's real time went since its last report. */
typedef struct {
    int64_t period_ns;
    int64_t overhead_ns; /* on work that does not shrink with --speed, or that no model has */
    int64_t late_ns;     /* after the report was due */
    int64_t burn_ns;     /* spinning for stated costs */
    int64_t burn_cpu_ns;
} Pace;

/* Tuples sent to one other PE, less those received from it. */
typedef struct {
    uint32_t pe;
    uint32_t incarnation;
    int64_t balance;
} PeerBalance;

/* What a PE had when it left. */
typedef struct {
    gboolean retired;
    uint64_t pending; /* in its lanes */
    GBytes *blob;
    GBytes *balances; /* of PeerBalance */
} FinalState;

typedef struct {
    MessageKind kind;
    uint32_t pe;
    uint32_t incarnation;
    uint32_t number;
    gboolean flag;
    uint32_t checkpoint;
    uint64_t sequence;
    uint64_t offset;
    uint64_t first_second; /* of `backlogs` */
    uint64_t callback;     /* in which a policy crashed */
    int64_t time_ns;
    int64_t echo_ns;
    double value;
    const char *name;
    const char *text;
    const char *const *texts;
    GBytes *bytes;
    GBytes *positions; /* of Position */
    GBytes *backlogs;  /* of uint64_t */
    Pace pace;
    const Bootstrap *bootstrap;
    const PolicySpec *policy;
    const FinalState *final_state;
    const OrcaNotice *notice;
    const OrcaMark *mark;
    uint32_t command_count;
    uint32_t address_count;
    uint32_t sample_count;
    uint32_t record_count;
    uint32_t request_count;
    OrcaCommand *commands;
    const Address *addresses;
    OrcaSample *samples;
    const OrcaRecord *records;
    const OrcaRequest *requests;
} Message;

/* A whole frame. */
GBytes *message_encode(const Message *message);

/* NULL, with a constant phrase in `why`, for anything but a whole, well-formed message. */
Message *message_decode(GBytes *frame, const char **why);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Message, orca_unpacked_free)

/* `route` is a peer of a ROUTER socket, and NULL for a DEALER. Neither blocks. */
void message_send(void *socket, GBytes *route, const Message *message);
void message_send_frame(void *socket, GBytes *route, GBytes *frame);

/* What a socket gave. */
typedef struct {
    GBytes *route;
    GBytes *frame;
    Message *message; /* NULL if it was refused, which has been logged */
} Delivery;

/* FALSE if nothing comes within `timeout_ms`. */
gboolean message_receive(Network *network, void *socket, int timeout_ms, Delivery *delivery);
void delivery_clear(Delivery *delivery);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Delivery, delivery_clear)
