/* Reads a <site>'s sources, processors and data, and validates each by building it. */
#include "orca/federation/inventory/inventory.h"

#include <math.h>

#include "base/quantity.h"
#include "orca/federation/message/message.h"
#include "orca/model/attributes.h"
#include "orca/model/catalog.h"
#include "orca/model/fields.h"

#define DEFAULT_LEASE_NS (10 * NS_PER_S)
#define DEFAULT_REFRESH_NS (30 * NS_PER_S)
#define MIN_PERIOD_NS (NS_PER_S / 10)
#define UNSTATED_TUPLE_BYTES 100

/* Every other attribute of a source or a processor is its operator's. */
static const char *const own_attributes[] = {
    "type",      "tags",  "quality", "class",   "secrecy", "categories",
    "integrity", "from",  "until",   "takes",   "gives",   "sanitizes",
    "half-life", "value", "backup",  "segment", NULL,
};

static const char *const discovery_names[] = {"pull", "push", "hierarchy", NULL};

typedef struct {
    const OrcaSetup *setup;
    uint32_t site;
    OrcaInventory *inventory;
} Reader;

static OrcaNode *operator_of(const OrcaNode *node, const char *kind)
{
    OrcaNode *op = orca_node_copy(node);

    g_free(op->element);
    op->element = g_strdup("operator");
    for (const char *const *name = own_attributes; *name != NULL; name++)
        orca_node_set(op, *name, NULL);
    if (orca_node_get(op, "kind") == NULL)
        orca_node_set(op, "kind", kind);
    return op;
}

static gboolean check_kind(const Reader *reader, const OrcaNode *op, GError **error)
{
    const char *const *kinds = (const char *const *)reader->inventory->kinds;

    return kinds == NULL || g_strv_contains(kinds, message_text(op, "kind")) ||
           orca_node_blame(op, "kind", error,
                           "the site has not installed '%s'; add it to the site's `operators`",
                           message_text(op, "kind"));
}

static void describe_stream(const Reader *reader, const OrcaGraph *graph, const OrcaVertex *end,
                            OrcaSource *source)
{
    char **fields = g_new0(char *, 2);

    fields[0] = orca_schema_format(&end->outputs[0]);
    g_ptr_array_add(reader->inventory->texts, fields);
    source->fields = fields[0];
    source->record.rate_per_s = end->rate_per_s;
    source->record.tuple_bytes = graph->vertices[0].feed != NULL
                                     ? graph->vertices[0].feed->tuple_bytes
                                     : UNSTATED_TUPLE_BYTES;
}

static gboolean validate_feed(const Reader *reader, OrcaSource *source, GError **error)
{
    g_autoptr(OrcaNode) application = message_new("application", "name", "source", NULL);

    orca_node_append(application, orca_node_copy(source->feed));
    message_add(application, "operator", "name", "~out", "kind", "Export", "input",
                source->record.origin.name, NULL);

    g_autoptr(OrcaGraph) graph = orca_graph_build(
        reader->setup->catalog, &(OrcaSubmission){.application = application}, error);
    if (graph == NULL)
        return FALSE;
    describe_stream(reader, graph, &graph->vertices[1], source);
    source->cores = graph->vertices[0].load_cores;

    const OrcaFeed *feed = graph->vertices[0].feed;
    if (!source->record.origin.stored)
        return check_kind(reader, source->feed, error);
    if (feed == NULL || (!feed->counted && source->segment_ns == 0))
        return orca_node_error(source->feed, error,
                               "stored data is a Source's; state its `count` of tuples, or a "
                               "`segment` to store it as it comes");
    source->bytes = (double)feed->count * feed->tuple_bytes;
    source->is_sequence = feed->partitions == 1 && !feed->drops && feed->retention_ns == NEVER_NS;
    return source->is_sequence || source->segment_ns == 0 ||
           orca_node_error(source->feed, error,
                           "a segment is an unbroken part of one log; leave out `partitions`, "
                           "`parallelism`, `max-parallelism`, `retention` and `overflow`");
}

/* An Import could bring in what another site lent, which must not leave under a class of ours. */
static gboolean validate_export(const Reader *reader, OrcaSource *source, GError **error)
{
    OrcaNode *import = source->feed;
    const OrcaVertex *export = NULL;
    g_autoptr(OrcaGraph) graph = NULL;

    FOR_EACH (const OrcaNode, application, reader->setup->applications) {
        if (!g_str_equal(message_text(application, "name"), message_text(import, "application")))
            continue;
        graph = orca_graph_build(reader->setup->catalog,
                                 &(OrcaSubmission){.application = application}, error);
        if (graph == NULL)
            return FALSE;
    }
    for (uint32_t i = 0; graph != NULL && i < graph->vertex_count; i++) {
        const OrcaVertex *vertex = &graph->vertices[i];

        if (vertex->imports != NULL)
            return orca_node_error(import, error,
                                   "'%s' imports streams, whose labels this source would lose; "
                                   "derive it with a <processor>",
                                   graph->application);
        if (vertex->exports != NULL &&
            g_strcmp0(vertex->exports->stream_id, message_text(import, "stream")) == 0)
            export = vertex;
    }
    if (export == NULL)
        return orca_node_error(import, error,
                               "no application '%s' exports a stream '%s'; check `application` "
                               "and `stream`",
                               message_text(import, "application"), message_text(import, "stream"));
    describe_stream(reader, graph, export, source);
    orca_node_set(import, "fields", *source->fields != '\0' ? source->fields : NULL);
    orca_node_set(import, "overflow", "drop");
    return TRUE;
}

static gboolean read_segment(const OrcaNode *node, OrcaSource *source, GError **error)
{
    if (orca_node_get(node, "segment") == NULL)
        return !source->record.origin.stored || orca_node_get(node, "stream") == NULL ||
               orca_node_blame(node, "stream", error,
                               "a stream is stored in segments; add one, like segment=\"1m\"");
    if (!source->record.origin.stored)
        return orca_node_blame(node, "segment", error,
                               "only <data> is stored; make it that, or leave `segment` out");
    if (source->copied)
        return orca_node_blame(
            node, "backup", error,
            "data that is still being written cannot be copied; leave out `backup` or `segment`");
    if (!orca_read_duration(node, "segment", &source->segment_ns, error))
        return FALSE;
    return source->segment_ns >= MIN_PERIOD_NS ||
           orca_node_blame(node, "segment", error,
                           "that is too short for a segment; use 100ms or more");
}

static gboolean read_source(const Reader *reader, const OrcaNode *node, GError **error)
{
    GArray *sources = reader->inventory->sources;
    gboolean derived = orca_node_get(node, "stream") != NULL;

    g_array_set_size(sources, sources->len + 1);

    OrcaSource *source = &g_array_index(sources, OrcaSource, sources->len - 1);

    *source =
        (OrcaSource){.record = {.tags = message_keep_words(node, "tags", reader->inventory->texts),
                                .quality = 1},
                     .feed = operator_of(node, derived ? "Import" : "Source"),
                     .until_ns = NEVER_NS,
                     .value = 1,
                     .half_life_ns = NEVER_NS};
    source->record.origin =
        *orca_agreements_origin(reader->setup->agreements, reader->site, sources->len - 1);
    return orca_require_name(node, "type", error) &&
           orca_read_number(node, "quality", 0, 1, &source->record.quality, error) &&
           orca_read_duration(node, "from", &source->from_ns, error) &&
           orca_read_duration(node, "until", &source->until_ns, error) &&
           orca_read_number(node, "value", 0, 1e15, &source->value, error) &&
           orca_read_duration(node, "half-life", &source->half_life_ns, error) &&
           orca_read_flag(node, "backup", &source->copied, error) &&
           read_segment(node, source, error) &&
           (derived ? validate_export : validate_feed)(reader, source, error);
}

static gboolean read_costs(const Reader *reader, const OrcaNode *node, OrcaInstalled *installed,
                           GError **error)
{
    const char *kind = message_text(installed->op, "kind");
    Distribution cost = {0};

    if (orca_catalog_kind(reader->setup->catalog, kind) == NULL)
        return orca_node_unknown(node, "kind", "operator kind", kind,
                                 orca_catalog_names(reader->setup->catalog, ORCA_CATALOG_KINDS),
                                 error);
    if (!orca_read_distribution(node, "cost", &cost, error))
        return FALSE;
    installed->processor.cost_s = distribution_mean_ns(&cost) / (double)NS_PER_S;
    distribution_clear(&cost);
    return orca_read_number(node, "selectivity", 0, 1e6, &installed->processor.selectivity, error);
}

static gboolean read_processor(const Reader *reader, const OrcaNode *node, GError **error)
{
    GArray *processors = reader->inventory->processors;

    g_array_set_size(processors, processors->len + 1);

    OrcaInstalled *installed = &g_array_index(processors, OrcaInstalled, processors->len - 1);
    OrcaProcessor *processor = &installed->processor;
    installed->op = operator_of(node, "Work");
    *processor = (OrcaProcessor){
        .name = orca_node_get(node, "name"),
        .takes = message_keep_words(node, "takes", reader->inventory->texts),
        .gives = orca_node_get(node, "gives"),
        .tags = message_keep_words(node, "tags", reader->inventory->texts),
        .quality = 1,
        .selectivity = 1,
        .sanitizes = orca_node_get(node, "sanitizes"),
        .relabels = orca_node_get(node, "secrecy") != NULL,
    };

    if (processor->takes[0] == NULL)
        return orca_node_error(node, error, "'%s' takes nothing; list its input types in `takes`",
                               processor->name);
    if (processor->relabels && processor->sanitizes == NULL)
        return orca_node_blame(node, "secrecy", error,
                               "only a sanitizer may change a label; add `sanitizes`");
    return orca_require_name(node, "gives", error) &&
           orca_read_number(node, "quality", 0, 1, &processor->quality, error) &&
           orca_label_read(reader->setup->agreements, reader->site, node, &processor->label,
                           error) &&
           read_costs(reader, node, installed, error) && check_kind(reader, installed->op, error);
}

static gboolean read_inquiry(const Reader *reader, const OrcaNode *node, GError **error)
{
    OrcaInquiry *inquiry = orca_inquiry_read(reader->setup->agreements, reader->site, node, error);

    if (inquiry != NULL)
        g_ptr_array_add(reader->inventory->inquiries, inquiry);
    return inquiry != NULL;
}

static gboolean read_children(const Reader *reader, const OrcaNode *site, GError **error)
{
    static const struct {
        const char *element;
        gboolean (*read)(const Reader *reader, const OrcaNode *node, GError **error);
    } elements[] = {{"source", read_source},
                    {"data", read_source},
                    {"processor", read_processor},
                    {"inquiry", read_inquiry}};
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH (OrcaNode, node, site->children) {
        for (size_t i = 0; i < G_N_ELEMENTS(elements); i++) {
            if (!orca_node_is(node, elements[i].element))
                continue;
            if (!orca_require_name(node, "name", error))
                return FALSE;
            if (!g_hash_table_add(names, (char *)orca_node_get(node, "name")))
                return orca_node_error(node, error,
                                       "the site has two things named '%s'; rename one",
                                       orca_node_get(node, "name"));
            if (!elements[i].read(reader, node, error))
                return FALSE;
        }
    }
    return TRUE;
}

static gboolean read_period(const OrcaNode *node, const char *name, int64_t *ns, GError **error)
{
    return orca_read_duration(node, name, ns, error) &&
           (*ns >= MIN_PERIOD_NS ||
            orca_node_blame(node, name, error, "`%s` is too short; use 100ms or more", name));
}

static gboolean read_settings(const Reader *reader, const OrcaNode *node, GError **error)
{
    OrcaInventory *inventory = reader->inventory;
    const char *discovery = orca_node_get(node, "discovery");

    inventory->kinds = orca_split_words(orca_node_get(node, "operators"));
    inventory->backups = orca_split_words(orca_node_get(node, "backups"));
    for (char **name = inventory->backups; name != NULL && *name != NULL; name++) {
        if (orca_agreements_find_site(reader->setup->agreements, *name) == ORCA_NO_INDEX)
            return orca_node_blame(node, "backups", error, "there is no site '%s'; check the name",
                                   *name);
    }
    if (discovery != NULL && !g_strv_contains(discovery_names, discovery))
        return orca_node_unknown(node, "discovery", "discovery", discovery, discovery_names, error);
    inventory->discovery = message_choice(node, "discovery", discovery_names, ORCA_DISCOVERY_PULL);
    return read_period(node, "lease", &inventory->lease_ns, error) &&
           read_period(node, "refresh", &inventory->refresh_ns, error) &&
           orca_read_quantity(node, "store", quantity_parse_bytes, &inventory->store_bytes, error);
}

static void clear_source(void *data)
{
    orca_node_free(((OrcaSource *)data)->feed);
}

static void clear_processor(void *data)
{
    orca_node_free(((OrcaInstalled *)data)->op);
}

OrcaInventory *orca_inventory_read(const OrcaSetup *setup, uint32_t site, GError **error)
{
    const OrcaNode *node = g_array_index(setup->sites, OrcaSiteSpec, site).node;
    g_autoptr(OrcaInventory) inventory = g_new(OrcaInventory, 1);
    const Reader reader = {setup, site, inventory};

    *inventory = (OrcaInventory){
        .sources = g_array_new(FALSE, TRUE, sizeof(OrcaSource)),
        .processors = g_array_new(FALSE, TRUE, sizeof(OrcaInstalled)),
        .inquiries = g_ptr_array_new_with_free_func((GDestroyNotify)orca_inquiry_free),
        .lease_ns = DEFAULT_LEASE_NS,
        .refresh_ns = DEFAULT_REFRESH_NS,
        .store_bytes = INFINITY,
        .texts = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev),
    };
    g_array_set_clear_func(inventory->sources, clear_source);
    g_array_set_clear_func(inventory->processors, clear_processor);
    if (!read_settings(&reader, node, error) || !read_children(&reader, node, error))
        return NULL;
    return g_steal_pointer(&inventory);
}

void orca_inventory_free(OrcaInventory *inventory)
{
    g_array_unref(inventory->sources);
    g_array_unref(inventory->processors);
    g_ptr_array_unref(inventory->inquiries);
    g_strfreev(inventory->kinds);
    g_strfreev(inventory->backups);
    g_ptr_array_unref(inventory->texts);
    g_free(inventory);
}

const OrcaSource *orca_inventory_source(const OrcaInventory *inventory, const char *name)
{
    FOR_EACH_VALUE (const OrcaSource, source, inventory->sources) {
        if (g_str_equal(source->record.origin.name, name))
            return source;
    }
    return NULL;
}

const OrcaInstalled *orca_inventory_processor(const OrcaInventory *inventory, const char *name)
{
    FOR_EACH_VALUE (const OrcaInstalled, installed, inventory->processors) {
        if (g_str_equal(installed->processor.name, name))
            return installed;
    }
    return NULL;
}

gboolean orca_inventory_has_installed(const OrcaInventory *inventory, const OrcaOperatorKind *kind)
{
    const char *const *kinds = (const char *const *)inventory->kinds;

    if (kinds != NULL)
        return g_strv_contains(kinds, kind->name);
    for (const OrcaParam *param = kind->params; param != NULL && param->name != NULL; param++) {
        if (param->type == ORCA_PARAM_FILE)
            return FALSE;
    }
    return kind->io == NULL && kind->role != ORCA_ROLE_READER;
}
