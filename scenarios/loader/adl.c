/* Reads the logical graph of an IBM Streams application file, of either generation: operators,
 * composites, edges, imports and exports. */
#include "scenarios/loader/adl.h"

#include "orca/model/attributes.h"

enum {
    MAX_HOPS = 256,
    MAX_CONNECTIONS = 4000000,
    MAX_PORT = 1023,
};

static void collect(const OrcaNode *node, const char *path, GPtrArray *found)
{
    size_t length = strcspn(path, "/");

    for (guint i = 0; node != NULL && i < node->children->len; i++) {
        OrcaNode *child = node->children->pdata[i];

        if (strncmp(child->element, path, length) != 0 || child->element[length] != '\0')
            continue;
        if (path[length] == '\0')
            g_ptr_array_add(found, child);
        else
            collect(child, path + length + 1, found);
    }
}

GPtrArray *adl_all(const OrcaNode *node, const char *path)
{
    GPtrArray *found = g_ptr_array_new();

    collect(node, path, found);
    return found;
}

const OrcaNode *adl_first(const OrcaNode *node, const char *path)
{
    g_autoptr(GPtrArray) found = adl_all(node, path);

    return found->len > 0 ? found->pdata[0] : NULL;
}

static void add_to_table(GHashTable *table, const OrcaNode *node, const char *path, const char *key)
{
    g_autoptr(GPtrArray) found = adl_all(node, path);

    for (guint i = found->len; i-- > 0;) {
        const char *value = orca_node_get(found->pdata[i], key);

        if (value != NULL)
            g_hash_table_insert(table, (char *)value, found->pdata[i]);
    }
}

GHashTable *adl_table(const OrcaNode *node, const char *path, const char *key)
{
    GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);

    add_to_table(table, node, path, key);
    return table;
}

void *adl_refer(GHashTable *table, const OrcaNode *node, const char *attribute)
{
    const char *key = node != NULL ? orca_node_get(node, attribute) : NULL;

    return key != NULL ? g_hash_table_lookup(table, key) : NULL;
}

/* The older generation keeps its imports and exports on the ports of its PEs. */
typedef struct {
    GHashTable *operator_kinds;
    GHashTable *composite_kinds;
    GHashTable *exports;
    GHashTable *imports;
    GHashTable *filters; /* an import's element to the one that holds its filter */
} Tables;

static void make_tables(Tables *tables, const OrcaNode *application)
{
    g_autoptr(GPtrArray) lists =
        adl_all(application, "pes/pe/inputPorts/inputPort/importedStreams");

    tables->operator_kinds =
        adl_table(application, "primitiveOperDefinitions/primitiveOperDefinition", "index");
    tables->composite_kinds =
        adl_table(application, "composites/compositeOpers/compositeOper", "index");
    add_to_table(tables->composite_kinds, application,
                 "composites/compositeOperDefinitions/compositeOperDefinition", "index");
    tables->exports =
        adl_table(application, "pes/pe/outputPorts/outputPort/exportedStream", "exportOperName");
    tables->imports = g_hash_table_new(g_str_hash, g_str_equal);
    tables->filters = g_hash_table_new(NULL, NULL);
    FOR_EACH (OrcaNode, list, lists) {
        add_to_table(tables->imports, list, "nameBasedImport", "importOperName");
        add_to_table(tables->imports, list, "propertyBasedImport", "importOperName");
        for (guint j = 0; j < list->children->len; j++)
            g_hash_table_insert(tables->filters, list->children->pdata[j], list);
    }
}

static void clear_tables(Tables *tables)
{
    g_hash_table_unref(tables->operator_kinds);
    g_hash_table_unref(tables->composite_kinds);
    g_hash_table_unref(tables->exports);
    g_hash_table_unref(tables->imports);
    g_hash_table_unref(tables->filters);
}

static const char *kind_of(const OrcaNode *element, GHashTable *definitions)
{
    const OrcaNode *definition = adl_refer(definitions, element, "compositeOperIndex");

    if (definition == NULL)
        definition = adl_refer(definitions, element, "definitionIndex");
    return orca_node_get(definition != NULL ? definition : element, "kind");
}

/* SPL's literals may end in their type, as in 5l or "text"r. */
static char *without_suffixes(const char *text)
{
    g_autoptr(GRegex) literal = g_regex_new(
        "(\"(?:[^\"\\\\]++|\\\\.)*+\")[ru]?|\\b(\\d[\\d.]*+)(?:[usfd]?[bhwlq]|[usfd])\\b", 0, 0,
        NULL);
    char *plain = g_regex_replace(literal, text, -1, 0, "\\1\\2", 0, NULL);

    return plain != NULL ? plain : g_strdup(text);
}

static OrcaNode *convert_property(const OrcaNode *property)
{
    const char *type = orca_node_get(property, "type");
    g_autoptr(GPtrArray) values = adl_all(property, "value");
    gboolean list = values->len != 1 || (type != NULL && g_str_has_prefix(type, "list"));
    g_autoptr(GString) text = g_string_new(list ? "[" : "");
    OrcaNode *node = orca_node_new("property", property->file, property->line);

    for (guint i = 0; i < values->len; i++) {
        const char *value = ((const OrcaNode *)values->pdata[i])->text;

        g_string_append_printf(text, "%s%s", i > 0 ? ", " : "", value != NULL ? value : "\"\"");
    }
    g_string_append(text, list ? "]" : "");

    g_autofree char *plain = without_suffixes(text->str);
    outline_set(node, "name", orca_node_get(property, "name"));
    outline_set(node, "value", plain);
    return node;
}

static void read_export(OutlineOperator *op, const OrcaNode *stream, const char *id_attribute)
{
    g_autoptr(GPtrArray) properties = adl_all(stream, "properties/property");

    orca_node_set(op->node, "kind", "Export");
    if (stream != NULL)
        outline_set(op->node, "stream", orca_node_get(stream, id_attribute));
    for (guint i = 0; i < properties->len; i++)
        orca_node_append(op->node, convert_property(properties->pdata[i]));
}

static void read_import(Adl *adl, OutlineOperator *op, const OrcaNode *import,
                        const OrcaNode *holder)
{
    const char *subscription = import != NULL ? orca_node_get(import, "subscription") : NULL;
    const char *filter = holder != NULL ? orca_node_get(holder, "filter") : NULL;

    orca_node_set(op->node, "kind", "Import");
    if (subscription != NULL && *subscription != '\0') {
        g_autofree char *plain = without_suffixes(subscription);

        outline_set(op->node, "subscription", plain);
    } else if (import != NULL && orca_node_get(import, "streamName") != NULL) {
        outline_set(op->node, "stream", orca_node_get(import, "streamName"));
        outline_set(op->node, "application", orca_node_get(import, "applicationName"));
    } else {
        orca_node_set(op->node, "subscription", "false");
        outline_note(adl->outline, op->node->line,
                     "'%s' subscribes only at run time; <set> its `subscription`", op->path);
    }
    if (filter != NULL && *filter != '\0')
        outline_note(adl->outline, op->node->line,
                     "the filter '%s' of '%s' is not applied; <set> a `selectivity` after it",
                     filter, op->path);
}

static void read_stream_end(Adl *adl, const Tables *tables, const AdlPart *part)
{
    const OrcaNode *element = part->element;
    const char *type = orca_node_get(part->op->node, "type");

    if (orca_node_is(element, "primitiveExportOperInstance")) {
        read_export(part->op, element, "streamName");
    } else if (orca_node_is(element, "primitiveImportOperInstance")) {
        const OrcaNode *named = adl_first(element, "nameBasedImport");

        read_import(adl, part->op,
                    named != NULL ? named : adl_first(element, "propertyBasedImport"), element);
    } else if (strcmp(type, "spl.adapter::Export") == 0) {
        read_export(part->op, adl_refer(tables->exports, element, "name"), "name");
    } else if (strcmp(type, "spl.adapter::Import") == 0) {
        const OrcaNode *import = adl_refer(tables->imports, element, "name");

        read_import(adl, part->op, import, g_hash_table_lookup(tables->filters, import));
    }
}

static gboolean is_operator(const OrcaNode *element)
{
    return g_str_has_prefix(element->element, "primitive") &&
           g_str_has_suffix(element->element, "OperInstance");
}

static gboolean holds_operators(const OrcaNode *element)
{
    if (!orca_node_is(element, "compositeOperInstance"))
        return FALSE;
    FOR_EACH (const OrcaNode, child, element->children) {
        if (is_operator(child) || holds_operators(child))
            return TRUE;
    }
    return FALSE;
}

/* Names inside a composite begin with the composite's own. */
static const char *short_name(const AdlPart *part)
{
    const char *name = orca_node_get(part->element, "name");
    const char *outer = orca_node_get(part->parent->element, "name");
    size_t length = strlen(outer);

    return strncmp(name, outer, length) == 0 && name[length] == '.' ? name + length + 1 : name;
}

static gboolean read_part(Adl *adl, const Tables *tables, const OrcaNode *element,
                          const AdlPart *parent, OrcaNode *holder, GError **error)
{
    if (!orca_require(element, "name", error) || !orca_require(element, "index", error))
        return FALSE;

    AdlPart *part = g_new(AdlPart, 1);
    *part = (AdlPart){element, element, parent, NULL, g_ptr_array_new()};
    g_ptr_array_add(adl->parts, part);
    if (!g_hash_table_insert(adl->by_index, (char *)orca_node_get(element, "index"), part))
        return orca_node_error(element, error, "index %s is used twice; compile the file again",
                               orca_node_get(element, "index"));

    if (is_operator(element)) {
        part->op = outline_add_operator(adl->outline, holder, short_name(part),
                                        kind_of(element, tables->operator_kinds), element->line);
        read_stream_end(adl, tables, part);
        return TRUE;
    }
    if (parent != NULL && holds_operators(element))
        holder = outline_add_instance(adl->outline, holder, short_name(part),
                                      kind_of(element, tables->composite_kinds), element->line);

    FOR_EACH (const OrcaNode, child, element->children) {
        if ((is_operator(child) || orca_node_is(child, "compositeOperInstance")) &&
            !read_part(adl, tables, child, part, holder, error))
            return FALSE;
    }
    return TRUE;
}

typedef struct {
    AdlPart *part;
    guint port;
} Consumer;

static gboolean follow(Adl *adl, const OrcaNode *port, const char *list, Consumer consumer,
                       int hops, GError **error);

static gboolean follow_composite(Adl *adl, const AdlPart *composite, const OrcaNode *connection,
                                 Consumer consumer, int hops, GError **error)
{
    gboolean input = g_strcmp0(orca_node_get(connection, "portKind"), "input") == 0;
    g_autoptr(GHashTable) ports =
        adl_table(composite->element, input ? "inputPorts/port" : "outputPorts/port", "index");
    const OrcaNode *port = adl_refer(ports, connection, "portIndex");

    if (port == NULL)
        return orca_node_error(connection, error, "'%s' has no such port; compile the file again",
                               orca_node_get(composite->element, "name"));
    return follow(adl, port, "incomingConnections/connection", consumer, hops + 1, error);
}

static gboolean follow(Adl *adl, const OrcaNode *port, const char *list, Consumer consumer,
                       int hops, GError **error)
{
    g_autoptr(GPtrArray) connections = adl_all(port, list);

    FOR_EACH (const OrcaNode, connection, connections) {
        AdlPart *from = adl_refer(adl->by_index, connection, "operIndex");
        uint32_t from_port = 0;

        if (from == NULL)
            return orca_node_error(connection, error,
                                   "the connection leads to no operator; compile the file again");
        if (hops > MAX_HOPS || ++adl->connections > MAX_CONNECTIONS)
            return orca_node_error(connection, error,
                                   "connections go on without end; compile the file again");
        if (!orca_read_count(connection, "portIndex", 0, MAX_PORT, &from_port, error))
            return FALSE;

        if (from->op == NULL && !follow_composite(adl, from, connection, consumer, hops, error))
            return FALSE;
        if (from->op != NULL) {
            outline_connect(from->op, from_port, consumer.part->op, consumer.port);
            g_ptr_array_add(consumer.part->producers, from);
        }
    }
    return TRUE;
}

/* Each edge is listed at both of its ends, so the consumers' lists are enough. */
static gboolean read_edges(Adl *adl, GError **error)
{
    FOR_EACH (AdlPart, part, adl->parts) {
        g_autoptr(GPtrArray) ports = adl_all(part->element, "inputPorts/port");

        for (guint port = 0; part->op != NULL && port < ports->len; port++) {
            if (!follow(adl, ports->pdata[port], "connections/connection", (Consumer){part, port},
                        0, error))
                return FALSE;
        }
    }
    return TRUE;
}

static void free_part(void *data)
{
    AdlPart *part = data;

    g_ptr_array_unref(part->producers);
    g_free(part);
}

OrcaNode *adl_read(const OrcaNode *root, GError **error)
{
    const char *uri = orca_node_get(root, "xmlns");
    gboolean newer = uri != NULL && g_str_has_suffix(uri, "/v4200");
    g_autoptr(GPtrArray) applications = adl_all(root, newer ? "splApplication" : "application");
    const OrcaNode *application = applications->len > 0 ? applications->pdata[0] : NULL;
    const OrcaNode *outermost =
        adl_first(application, "composites/compositeOperInstances/compositeOperInstance");

    if (outermost == NULL || applications->len > 1) {
        orca_node_error(root, error,
                        "the ADL describes %s; give the .adl file that the SPL compiler wrote",
                        outermost == NULL ? "no operators" : "several applications");
        return NULL;
    }

    g_autoptr(Outline) outline =
        outline_new(orca_node_get(application, "name"), newer ? "adl-4.2" : "adl-3", root->file,
                    application->line);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(free_part);
    g_autoptr(GHashTable) by_index = g_hash_table_new(g_str_hash, g_str_equal);
    Adl adl = {application, outline, parts, by_index, 0};
    Tables tables;

    make_tables(&tables, application);
    gboolean read =
        read_part(&adl, &tables, outermost, NULL, outline_application(outline), error) &&
        read_edges(&adl, error) && adl_read_deployment(&adl, error);
    clear_tables(&tables);
    return read ? outline_finish(outline) : NULL;
}
