/* What applications refer to: operator kinds, composite types, traces, services, the calibration.
 *
 * Fill it before building graphs. After that it is only read, so threads may share it. */
#pragma once

#include "orca/model/graph.h"

/* What building a graph needs to know of a trace. */
typedef struct {
    const char *name;
    double mean_per_s;
    uint32_t field_count; /* an event log's columns */
    const OrcaField *fields;
    const double *field_means; /* by field; NULL if they are not known */
    gboolean has_costs;        /* its rows state a cost */
    double mean_cost_ns;
} OrcaTraceSummary;

OrcaCatalog *orca_catalog_new(void);
void orca_catalog_free(OrcaCatalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaCatalog, orca_catalog_free)

/* Borrows `kind`, which replaces any of the same name. Kinds named "Import" and "Export" are the
 * ends of streams between jobs. */
void orca_catalog_add_kind(OrcaCatalog *catalog, const OrcaOperatorKind *kind);

/* These copy what they are given. */
void orca_catalog_add_composite(OrcaCatalog *catalog, const OrcaNode *composite);
void orca_catalog_add_trace(OrcaCatalog *catalog, const OrcaTraceSummary *summary);
void orca_catalog_set_calibration(OrcaCatalog *catalog, const OrcaNode *calibration);

/* Shared <service>s are numbered from 0 in the order added, as in OrcaSetup. */
void orca_catalog_add_service(OrcaCatalog *catalog, const char *name);

/* Where an operator's relative file params are found. */
void orca_catalog_set_folder(OrcaCatalog *catalog, const char *folder);
const char *orca_catalog_folder(const OrcaCatalog *catalog);

/* Look-ups borrow, and give NULL or ORCA_NO_INDEX for a name that is not there. */
const OrcaOperatorKind *orca_catalog_kind(const OrcaCatalog *catalog, const char *name);
const OrcaNode *orca_catalog_composite(const OrcaCatalog *catalog, const char *name);
const OrcaTraceSummary *orca_catalog_trace(const OrcaCatalog *catalog, const char *name);
uint32_t orca_catalog_service(const OrcaCatalog *catalog, const char *name);

/* The calibration's <operator> for a path, or for a type. `application` and either may be NULL. */
const OrcaNode *orca_catalog_calibration(const OrcaCatalog *catalog, const char *application,
                                         const char *path, const char *type);

typedef enum {
    ORCA_CATALOG_KINDS,
    ORCA_CATALOG_COMPOSITES,
    ORCA_CATALOG_TRACES,
    ORCA_CATALOG_SERVICES,
    ORCA_CATALOG_SECTION_COUNT,
} OrcaCatalogSection;

/* In the order added, then NULL. */
const char *const *orca_catalog_names(const OrcaCatalog *catalog, OrcaCatalogSection section);
