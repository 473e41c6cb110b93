/* What one site has and wants, as its <site> says: sources, processors, data and inquiries. */
#pragma once

#include "orca/federation/planner/planner.h"
#include "orca/model/setup.h"

/* A <source>, or <data> if its origin is stored. */
typedef struct {
    OrcaSourceRecord record;
    OrcaNode *feed; /* the <operator> that gives its tuples, not an OrcaFeed */
    const char *fields;
    double cores;
    int64_t from_ns; /* when it appears */
    int64_t until_ns;

    double bytes; /* these are of stored data */
    double value;
    int64_t half_life_ns;
    int64_t segment_ns;         /* 0 unless it is written as it comes */
    gboolean is_sequence;       /* stored data: a count of the tuples read tells which they were */
    gboolean copied;            /* to backup sites */
    const OrcaOrigin *original; /* of a copy of another site's data; else NULL */
} OrcaSource;

typedef struct {
    OrcaProcessor processor;
    OrcaNode *op; /* its <operator>, without an input */
} OrcaInstalled;

typedef struct {
    const char *name;
    OrcaGoal goal;
    double min_rate_per_s; /* of each source */
    double max_rate_per_s;
    const char *stream; /* under which the result is exported; NULL to end it in a Sink */
    int64_t at_ns;
    int64_t until_ns;
    GPtrArray *texts; /* what the others point to */
} OrcaInquiry;

typedef enum {
    ORCA_DISCOVERY_PULL,
    ORCA_DISCOVERY_PUSH,
    ORCA_DISCOVERY_HIERARCHY,
} OrcaDiscoveryMode;

typedef struct {
    GArray *sources;      /* of OrcaSource */
    GArray *processors;   /* of OrcaInstalled */
    GPtrArray *inquiries; /* of OrcaInquiry */
    OrcaDiscoveryMode discovery;
    int64_t lease_ns;   /* how long it trusts a site that has gone quiet */
    int64_t refresh_ns; /* how often it looks at its plans again */
    double store_bytes;
    char **kinds;   /* the operator kinds that it has installed; NULL for all */
    char **backups; /* the sites that may back it up; NULL for any that a CIP allows */
    GPtrArray *texts;
} OrcaInventory;

/* Needs the setup's catalog, applications and agreements. */
OrcaInventory *orca_inventory_read(const OrcaSetup *setup, uint32_t site, GError **error);
void orca_inventory_free(OrcaInventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaInventory, orca_inventory_free)

/* NULL if there is none. */
const OrcaSource *orca_inventory_source(const OrcaInventory *inventory, const char *name);
const OrcaInstalled *orca_inventory_processor(const OrcaInventory *inventory, const char *name);

/* From an <inquiry>. */
OrcaInquiry *orca_inquiry_read(const OrcaAgreements *agreements, uint32_t site,
                               const OrcaNode *node, GError **error);
void orca_inquiry_free(OrcaInquiry *inquiry);

/* A kind that reads or writes the site's files or sockets is for others only if it is listed. */
gboolean orca_inventory_has_installed(const OrcaInventory *inventory, const OrcaOperatorKind *kind);
