/* A run's faults in time order. Every world gets the same ones from the same seed, whatever its
 * policy does. Faults that overlap add up: a host is back when the last of its outages ends. */
#pragma once

#include "orca/site/site.h"
#include "world/model/plan.h"

typedef struct FaultSchedule FaultSchedule;

typedef enum {
    FAULT_EFFECT_NONE,     /* nothing for the world to do */
    FAULT_EFFECT_CRASH,    /* kill `peer`, and report it with `reason` */
    FAULT_EFFECT_HOST,     /* `host` is now `up` or not, with costs `slowdown` times as high */
    FAULT_EFFECT_HANGS,    /* fault_schedule_hangs() has changed for some of the site's PEs */
    FAULT_EFFECT_REQUESTS, /* serve `requests`, as if `orchestrator` had made them just now */
    FAULT_EFFECT_NOTICE,   /* give `notice` to `orchestrator` */
    FAULT_EFFECT_INPUT,    /* give `input` to the site */
    FAULT_EFFECT_POLICY, /* kill the policy of the orchestrator `name`, or all, until `until_ns` */
    FAULT_EFFECT_CONTROLLER, /* the same for the controller, with all of its policies */
    FAULT_EFFECT_PARTITION,  /* fault_schedule_cuts() may have changed for `site` */
    FAULT_EFFECT_SERVICE, /* notify the site's federation that the service `name` is `up`, or not */
} FaultEffectKind;

/* Pointers are valid until the next effect is taken. */
typedef struct {
    FaultEffectKind kind;
    uint32_t site;
    OrcaPeStatus peer; /* the PE that it hits */
    uint32_t host;
    gboolean up;
    double slowdown;
    const char *reason;
    uint32_t orchestrator;
    uint32_t request_count;
    const OrcaRequest *requests;
    const OrcaNotice *notice;
    OrcaInput input;
    const char *name;
    int64_t until_ns;
} FaultEffect;

/* Borrows both. `sites` is by number; the faults of a site that is NULL are left out, but for
 * partitions, which are then not recorded. */
FaultSchedule *fault_schedule_new(const RunPlan *plan, OrcaSite *const *sites);
void fault_schedule_free(FaultSchedule *schedule);

/* Adds a fault during the run. Borrows `spec`. */
void fault_schedule_add(FaultSchedule *schedule, const OrcaFaultSpec *spec);

/* NEVER_NS when there are no more. */
int64_t fault_schedule_next_ns(const FaultSchedule *schedule);

/* Takes the next beginning or end of a fault, and records it. */
FaultEffect fault_schedule_pop(FaultSchedule *schedule);

/* Whether a partition lets nothing pass between two sites. */
gboolean fault_schedule_cuts(const FaultSchedule *schedule, uint32_t site, uint32_t other_site);

/* Whether this PE's pushes are being lost. */
gboolean fault_schedule_hides(const FaultSchedule *schedule, uint32_t site, const OrcaPeView *pe);

/* FALSE if it hides no PE at present. */
gboolean fault_schedule_may_hide(const FaultSchedule *schedule);

/* Whether this PE stands still, in a hang that is too short to be detected. */
gboolean fault_schedule_hangs(const FaultSchedule *schedule, uint32_t site, const OrcaPeView *pe);

/* Copies to `passed` those of a step's requests that are to be served now, and gives their count.
 * The others come back as later effects. */
uint32_t fault_schedule_intercept(FaultSchedule *schedule, uint32_t site, uint32_t orchestrator,
                                  int64_t now_ns, const OrcaRequest *requests, uint32_t count,
                                  OrcaRequest *passed);

/* A crash with `for`, or a host that hangs, keeps a PE from becoming ready until this time. 0 if
 * none does. */
int64_t fault_schedule_repaired_ns(const FaultSchedule *schedule, uint32_t site, uint32_t pe);
