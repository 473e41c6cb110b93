/* Keeps what applications refer to, by name and in the order added. */
#include "orca/model/catalog.h"

#include "base/each.h"
#include "orca/model/fields.h"

typedef struct {
    GPtrArray *names; /* ends with NULL */
    GHashTable *items;
} Section;

typedef struct {
    OrcaTraceSummary summary;
    OrcaSchema schema;
    double *means;
} StoredTrace;

struct OrcaCatalog {
    Section sections[ORCA_CATALOG_SECTION_COUNT];
    char *folder;
    OrcaNode *calibration;
    GHashTable *calibrated; /* calibration_key() to a child of `calibration` */
};

static void free_trace(void *data)
{
    StoredTrace *trace = data;

    orca_schema_clear(&trace->schema);
    g_free(trace->means);
    g_free(trace);
}

OrcaCatalog *orca_catalog_new(void)
{
    static const GDestroyNotify free_item[ORCA_CATALOG_SECTION_COUNT] = {
        [ORCA_CATALOG_COMPOSITES] = (GDestroyNotify)orca_node_free,
        [ORCA_CATALOG_TRACES] = free_trace,
        [ORCA_CATALOG_SERVICES] = g_free,
    };
    OrcaCatalog *catalog = g_new0(OrcaCatalog, 1);

    for (int i = 0; i < ORCA_CATALOG_SECTION_COUNT; i++) {
        Section *section = &catalog->sections[i];

        section->names = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(section->names, NULL);
        section->items = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_item[i]);
    }
    catalog->calibrated = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return catalog;
}

void orca_catalog_free(OrcaCatalog *catalog)
{
    if (catalog == NULL)
        return;
    for (int i = 0; i < ORCA_CATALOG_SECTION_COUNT; i++) {
        g_hash_table_unref(catalog->sections[i].items);
        g_ptr_array_unref(catalog->sections[i].names);
    }
    g_hash_table_unref(catalog->calibrated);
    orca_node_free(catalog->calibration);
    g_free(catalog->folder);
    g_free(catalog);
}

/* Returns the section's own copy of `name`. */
static const char *add_to_section(OrcaCatalog *catalog, OrcaCatalogSection which, const char *name,
                                  void *item)
{
    Section *section = &catalog->sections[which];
    void *kept = NULL;

    if (!g_hash_table_lookup_extended(section->items, name, &kept, NULL)) {
        kept = g_strdup(name);
        g_ptr_array_insert(section->names, (gint)section->names->len - 1, kept);
    }
    g_hash_table_insert(section->items, kept, item);
    return kept;
}

static const void *look_up(const OrcaCatalog *catalog, OrcaCatalogSection which, const char *name)
{
    return g_hash_table_lookup(catalog->sections[which].items, name);
}

void orca_catalog_add_kind(OrcaCatalog *catalog, const OrcaOperatorKind *kind)
{
    add_to_section(catalog, ORCA_CATALOG_KINDS, kind->name, (void *)kind);
}

void orca_catalog_add_composite(OrcaCatalog *catalog, const OrcaNode *composite)
{
    add_to_section(catalog, ORCA_CATALOG_COMPOSITES, orca_node_get(composite, "name"),
                   orca_node_copy(composite));
}

void orca_catalog_add_trace(OrcaCatalog *catalog, const OrcaTraceSummary *summary)
{
    StoredTrace *trace = g_new0(StoredTrace, 1);

    orca_schema_add_all(&trace->schema, summary->fields, summary->field_count);
    trace->means = g_memdup2(summary->field_means, summary->field_count * sizeof(double));
    trace->summary = *summary;
    trace->summary.fields = trace->schema.fields;
    trace->summary.field_means = trace->means;
    trace->summary.name = add_to_section(catalog, ORCA_CATALOG_TRACES, summary->name, trace);
}

void orca_catalog_add_service(OrcaCatalog *catalog, const char *name)
{
    uint32_t number = g_hash_table_size(catalog->sections[ORCA_CATALOG_SERVICES].items);

    add_to_section(catalog, ORCA_CATALOG_SERVICES, name, g_memdup2(&number, sizeof number));
}

static char *calibration_key(const char *application, const char *path, const char *type)
{
    return g_strjoin("\n", application != NULL ? application : "", path != NULL ? path : "",
                     path == NULL && type != NULL ? type : "", NULL);
}

void orca_catalog_set_calibration(OrcaCatalog *catalog, const OrcaNode *calibration)
{
    g_hash_table_remove_all(catalog->calibrated);
    orca_node_free(catalog->calibration);
    catalog->calibration = orca_node_copy(calibration);

    FOR_EACH (OrcaNode, entry, catalog->calibration->children) {
        if (orca_node_is(entry, "operator"))
            g_hash_table_insert(catalog->calibrated,
                                calibration_key(orca_node_get(entry, "application"),
                                                orca_node_get(entry, "name"),
                                                orca_node_get(entry, "kind")),
                                entry);
    }
}

const OrcaNode *orca_catalog_calibration(const OrcaCatalog *catalog, const char *application,
                                         const char *path, const char *type)
{
    if (catalog->calibration == NULL)
        return NULL;

    g_autofree char *key = calibration_key(application, path, type);
    const OrcaNode *entry = g_hash_table_lookup(catalog->calibrated, key);
    if (entry == NULL && application != NULL)
        return orca_catalog_calibration(catalog, NULL, path, type);
    return entry;
}

void orca_catalog_set_folder(OrcaCatalog *catalog, const char *folder)
{
    g_free(catalog->folder);
    catalog->folder = g_strdup(folder);
}

const char *orca_catalog_folder(const OrcaCatalog *catalog)
{
    return catalog->folder;
}

const OrcaOperatorKind *orca_catalog_kind(const OrcaCatalog *catalog, const char *name)
{
    return look_up(catalog, ORCA_CATALOG_KINDS, name);
}

const OrcaNode *orca_catalog_composite(const OrcaCatalog *catalog, const char *name)
{
    return look_up(catalog, ORCA_CATALOG_COMPOSITES, name);
}

const OrcaTraceSummary *orca_catalog_trace(const OrcaCatalog *catalog, const char *name)
{
    const StoredTrace *trace = look_up(catalog, ORCA_CATALOG_TRACES, name);

    return trace != NULL ? &trace->summary : NULL;
}

uint32_t orca_catalog_service(const OrcaCatalog *catalog, const char *name)
{
    const uint32_t *number = look_up(catalog, ORCA_CATALOG_SERVICES, name);

    return number != NULL ? *number : ORCA_NO_INDEX;
}

const char *const *orca_catalog_names(const OrcaCatalog *catalog, OrcaCatalogSection section)
{
    return (const char *const *)catalog->sections[section].names->pdata;
}
