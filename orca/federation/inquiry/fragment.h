/* A fragment: the connected part of an inquiry's plan that one site carries out.
 *
 * Its subplan, sent as an <order> message, holds a tree of <source>, <processor> and <inlet> steps,
 * under a <result> at the home site. An inlet is the output of another site's fragment; an outlet
 * is this one's. In messages, `ticket` is the plan's number, `part` the fragment's, and `audience`
 * its route. */
#pragma once

#include "orca/federation/accounting/accounting.h"

typedef struct {
    ManagedJob *managed;
    const char *currency;
    double price_per_h;
    double share; /* of that, which this user now pays */
    double owed;
    int64_t unrun_ns; /* its LocalJob's `unrun_ns`, as last accrued */
} JobUse;

typedef struct {
    uint32_t site;
    uint32_t part;
    const ManagedJob *managed;
    char *vertex;
    gboolean open;
    OrcaBridge bridge;
} Inlet;

/* Stored data, which is read only once the whole plan is ready for it. */
typedef struct {
    const OrcaSource *data;
    const ManagedJob *relay;  /* passes the reader's tuples on to the plan */
    const OrcaNode *step;     /* it says where an earlier plan stopped */
    const ManagedJob *reader; /* or NULL, until then */
    uint64_t first;           /* of the tuples that the store still had then */
} StoredRead;

/* The bridge by which a fragment's output leaves. It is kept until it has been billed. */
typedef struct {
    OrcaBridge bridge;
    uint32_t payer;
    char *subject;
    const char *currency;
    double price_per_gb;
    int64_t closed_ns;
    double bytes;
    double unbilled_bytes;
} Outlet;

typedef struct {
    uint32_t home;
    OrcaNode *subplan;
    int64_t until_ns;
    GArray *route; /* of uint32_t: the sites that its output passes, the home site last */
    OrcaModel model;
    int32_t priority;

    /* Set by admission. */
    double cores; /* that count against the home site's limit */
    double bytes_per_s;
    double max_bytes_per_s; /* that the CIPs allow; 0 for no limit */
    const char *currency;   /* of its output */
    double price_per_gb;
    double price_sum; /* only to notice that a price has changed */

    /* Set by the job builder. */
    GArray *uses; /* of JobUse; the last gives the output */
    GArray *inlets;
    GArray *stored_reads;
    const char *type;

    Outlet *outlet;
    const char *state; /* as last reported */
    gboolean falls_short;
    int64_t waiting_since_ns; /* for a stream or a quota; else NEVER_NS */
    gboolean renewed;         /* since then */
    int64_t accrued_ns;
} Fragment;

typedef enum {
    ADMISSION_GRANTED,
    ADMISSION_PENDING,
    ADMISSION_REFUSED,
} Admission;

/* Free both texts with g_free(). */
typedef struct {
    char *subject; /* the source or processor to do without; NULL for the whole site */
    char *text;
} Refusal;

typedef struct Fragments {
    GPtrArray *all;    /* oldest first: those are kept when a limit tightens */
    GPtrArray *offers; /* what other sites have said of their outlets' streams */
    int64_t bill_ns;
} Fragments;

typedef struct Metering {
    GPtrArray *outlets;
    uint64_t bridge_count;
    int64_t meter_ns;
    int64_t bill_ns;
    gboolean awaits_readings; /* to bill by, which come before its next work */
} Metering;

extern const Component fragments_component, metering_component;

static inline const OrcaNode *fragment_top(const Fragment *fragment)
{
    return fragment->subplan->children->pdata[0];
}

/* fragments.c: what the site of an <inlet> has said of its stream; or NULL. */
const OrcaNode *fragments_offer(const OrcaFederation *federation, const Fragment *fragment,
                                uint32_t site, uint32_t part);

/* admission.c. Limits count the first `earlier` of `all` too. */
Admission admission_check(OrcaFederation *federation, Fragment *fragment, const GPtrArray *all,
                          guint earlier, Refusal *refusal);

/* Whether a step or one below it needs the owner's permission to run. */
gboolean admission_needs_permission(const OrcaFederation *federation, const Fragment *fragment,
                                    const OrcaNode *step);
OrcaDecision admission_terms_of(const OrcaFederation *federation, const Fragment *fragment,
                                const OrcaNode *step);

/* job_builder.c */
gboolean job_builder_submit(OrcaFederation *federation, Fragment *fragment, GError **error);
gboolean job_builder_start_reads(OrcaFederation *federation, Fragment *fragment, GError **error);

#define OUTPUT_OPERATOR "~out"

/* metering.c: outlets, which are connected once their job has been placed, and what fragments owe.
 */
Outlet *metering_open_outlet(OrcaFederation *federation, const Fragment *fragment,
                             OrcaBridge bridge);
void metering_connect_outlet(OrcaFederation *federation, Outlet *outlet, uint32_t job);
void metering_close_outlet(OrcaFederation *federation, Outlet *outlet);
void metering_on_traffic(OrcaFederation *federation, const OrcaFederationInput *input);
void metering_accrue(OrcaFederation *federation, Fragment *fragment);
void metering_bill(OrcaFederation *federation, Fragment *fragment);

/* subplans.c: an <order> for each fragment of a plan, the home site's first. `site` says whose. */
GPtrArray *subplans_write(const OrcaFederation *federation, const OrcaInquiry *inquiry,
                          const OrcaPlan *plan);

/* The plan in words: "tally@depot(stock@depot)". Free it with g_free(). */
char *subplans_describe(const OrcaFederation *federation, const OrcaPlan *plan);
