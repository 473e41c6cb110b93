/* Reads how an IBM Streams application is to be run: PEs, pools, constraints, parallel regions. */
#include "orca/model/attributes.h"
#include "scenarios/loader/adl.h"

enum {
    MAX_REGION_WIDTH = 65536
};

static gboolean is_true(const OrcaNode *node, const char *attribute)
{
    gboolean flag = FALSE;

    return node != NULL && orca_read_flag(node, attribute, &flag, NULL) && flag;
}

static void add_word(OrcaNode *node, const char *attribute, const char *word)
{
    const char *before = orca_node_get(node, attribute);
    g_autofree char *legal = outline_legal_name(word);
    g_autofree char *words = before != NULL ? g_strjoin(" ", before, legal, NULL) : g_strdup(legal);

    orca_node_set(node, attribute, words);
}

/* Lists the value of `key` of each element at `path`. */
static void add_words(OrcaNode *node, const char *attribute, const OrcaNode *from, const char *path,
                      const char *key)
{
    g_autoptr(GPtrArray) elements = adl_all(from, path);

    for (guint i = 0; i < elements->len; i++) {
        if (orca_node_get(elements->pdata[i], key) != NULL)
            add_word(node, attribute, orca_node_get(elements->pdata[i], key));
    }
}

static char *pool_name(const OrcaNode *hostpool)
{
    const char *name = orca_node_get(hostpool, "name");

    return outline_legal_name(name == NULL || strcmp(name, "$default") == 0 ? "default" : name);
}

static void read_pools(Adl *adl)
{
    g_autoptr(GPtrArray) hostpools = adl_all(adl->application, "hostpools/hostpool");

    FOR_EACH (const OrcaNode, hostpool, hostpools) {
        OrcaNode *pool = orca_node_new("pool", hostpool->file, hostpool->line);
        g_autofree char *name = pool_name(hostpool);

        orca_node_set(pool, "name", name);
        outline_set(pool, "size", orca_node_get(hostpool, "size"));
        add_words(pool, "hosts", hostpool, "host", "hostname");
        add_words(pool, "tags", hostpool, "tag", "name");
        if (g_strcmp0(orca_node_get(hostpool, "membershipMode"), "exclusive") == 0)
            orca_node_set(pool, "exclusive", "true");
        orca_node_append(outline_application(adl->outline), pool);
    }
}

/* A place within a pool is a named host if the pool lists them, and else just a shared one. */
static gboolean read_pool_location(OrcaNode *node, const OrcaNode *location, GHashTable *pools,
                                   GError **error)
{
    const OrcaNode *hostpool = adl_refer(pools, location, "poolIndex");
    uint32_t place = G_MAXUINT32;

    if (hostpool == NULL)
        return orca_node_error(location, error,
                               "there is no such host pool; compile the file again");
    if (!orca_read_count(location, "inpoolIndex", 0, G_MAXINT32, &place, error))
        return FALSE;

    g_autoptr(GPtrArray) hosts = adl_all(hostpool, "host");
    g_autofree char *name = pool_name(hostpool);
    g_autofree char *label = g_strdup_printf("%s[%u]", name, place);
    if (strcmp(name, "default") != 0)
        orca_node_set(node, "pool", name);
    if (place < hosts->len)
        outline_set(node, "host", orca_node_get(hosts->pdata[place], "hostname"));
    else if (place != G_MAXUINT32)
        add_word(node, "colocate", label);
    return TRUE;
}

static void read_threaded_port(Adl *adl, const AdlPart *part)
{
    const OrcaNode *port = adl_first(part->physical, "inputPorts/port/threadedPort");

    if (port == NULL)
        port = adl_first(part->physical, "inputPorts/inputPort/threadedPort");
    if (port == NULL)
        return;

    const char *policy = orca_node_get(port, "congestionPolicy");
    orca_node_set(part->op->node, "threaded", "true");
    outline_set(part->op->node, "queue", orca_node_get(port, "queueSize"));
    if (policy != NULL && strcmp(policy, "wait") != 0)
        outline_note(adl->outline, port->line, "the full queue of '%s' waits rather than drops",
                     part->op->path);
}

static gboolean read_resources(Adl *adl, const AdlPart *part, GHashTable *pools, GError **error)
{
    const OrcaNode *resources = adl_first(part->physical, "resources");
    const OrcaNode *location = adl_first(resources, "poolLocation");
    OrcaNode *node = part->op->node;

    add_words(node, "host", resources, "hostLocation", "hostname");
    add_words(node, "colocate", resources, "coLocation", "colocId");
    add_words(node, "exlocate", resources, "exLocation", "exlocId");
    if (is_true(resources, "isolation"))
        orca_node_set(node, "isolate", "true");
    read_threaded_port(adl, part);
    return location == NULL || read_pool_location(node, location, pools, error);
}

static gboolean read_pes(Adl *adl, GError **error)
{
    g_autoptr(GPtrArray) pes = adl_all(adl->application, "pes/pe");

    for (guint i = 0; i < pes->len; i++) {
        g_autoptr(GPtrArray) members = adl_all(pes->pdata[i], "operInstances/operInstance");
        const AdlPart *first = NULL;

        for (guint j = 0; j < members->len; j++) {
            AdlPart *part = adl_refer(adl->by_index, members->pdata[j], "index");

            if (part == NULL || part->op == NULL)
                return orca_node_error(members->pdata[j], error,
                                       "no composite has this operator; compile the file again");
            first = first != NULL ? first : part;
            part->physical = members->pdata[j];
            if (members->len > 1)
                orca_node_set(part->op->node, "pe", first->op->path);
        }
    }
    return TRUE;
}

/* The label that stands for all that `label` has been joined with. */
static const char *leading_label(GHashTable *joined, const char *label)
{
    for (const char *next; (next = g_hash_table_lookup(joined, label)) != NULL;)
        label = next;
    return label;
}

/* The newer generation only says which operators must share a PE. All others get one each, which
 * meets its ex-location and isolation too. */
static void read_partitions(Adl *adl)
{
    g_autoptr(GHashTable) joined = g_hash_table_new(g_str_hash, g_str_equal);

    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH (const AdlPart, part, adl->parts) {
            g_autoptr(GPtrArray) labels = adl_all(part->element, "partitions/coLocation");
            const char *first = NULL;

            for (guint j = 0; part->op != NULL && j < labels->len; j++) {
                const char *label = orca_node_get(labels->pdata[j], "colocId");
                const char *leader = leading_label(joined, label != NULL ? label : "fused");

                first = first != NULL ? first : leader;
                if (strcmp(leader, first) != 0)
                    g_hash_table_insert(joined, (char *)leader, (char *)first);
            }
            if (pass == 1 && first != NULL)
                add_word(part->op->node, "pe", first);
        }
    }
}

static gboolean is_within(const AdlPart *part, const AdlPart *region)
{
    while (part != NULL && part != region)
        part = part->parent;
    return part != NULL;
}

/* A width that is chosen at submission becomes a param of the application. */
static char *declare_width(Adl *adl, const OrcaNode *value)
{
    OrcaNode *application = outline_application(adl->outline);
    const char *fallback = orca_node_get(value, "defaultValue");
    g_autofree char *name = outline_legal_name(orca_node_get(value, "name"));

    if (orca_node_child(application, "param", name) == NULL) {
        OrcaNode *param = orca_node_new("param", value->file, value->line);
        g_autofree char *width = g_strdup(fallback != NULL ? fallback : "1");

        orca_node_set(param, "name", name);
        outline_set(param, "default", g_strstrip(g_strdelimit(width, "\"", ' ')));
        orca_node_append(application, param);
        if (fallback == NULL)
            outline_note(adl->outline, value->line, "the width '%s' has no default, so it is 1",
                         name);
    }
    return g_strdup_printf("${%s}", name);
}

static char *read_width(Adl *adl, const OrcaNode *region, GHashTable *values, GError **error)
{
    const OrcaNode *width = adl_first(region, "parallelWidth");
    const OrcaNode *choice =
        width != NULL && width->children->len > 0 ? width->children->pdata[0] : width;

    if (choice != NULL && choice->text != NULL) {
        const OrcaNode *value = g_hash_table_lookup(values, choice->text);

        if (!orca_node_is(choice, "submissionTimeParameterIndexForWidth"))
            return g_strdup(choice->text);
        if (value != NULL && orca_node_get(value, "name") != NULL)
            return declare_width(adl, value);
    }
    orca_node_error(region, error, "the parallel region has no width; compile the file again");
    return NULL;
}

/* The widths of nested regions multiply. */
static void widen(Adl *adl, const OutlineOperator *op, const char *width)
{
    const char *before = orca_node_get(op->node, "parallelism");
    guint64 outer = 0;
    guint64 inner = 0;

    if (before == NULL) {
        orca_node_set(op->node, "parallelism", width);
    } else if (g_ascii_string_to_unsigned(before, 10, 1, MAX_REGION_WIDTH, &outer, NULL) &&
               g_ascii_string_to_unsigned(width, 10, 1, MAX_REGION_WIDTH, &inner, NULL)) {
        g_autofree char *product = g_strdup_printf("%" G_GUINT64_FORMAT, outer * inner);

        orca_node_set(op->node, "parallelism", product);
    } else {
        outline_note(adl->outline, op->node->line,
                     "'%s' is in nested parallel regions, of which one width counts; <set> its "
                     "`parallelism`",
                     op->path);
    }
}

static gboolean read_region(Adl *adl, const OrcaNode *region, GHashTable *values, GError **error)
{
    const AdlPart *whole =
        adl_refer(adl->by_index, adl_first(region, "parallelOperator"), "operIndex");
    g_autoptr(GHashTable) splitters = adl_table(region, "parallelOperator/splitter", "kind");

    if (whole == NULL)
        return orca_node_error(region, error,
                               "the parallel region has no operator; compile the file again");

    g_autofree char *width = read_width(adl, region, values, error);
    for (guint i = 0; width != NULL && i < adl->parts->len; i++) {
        const AdlPart *part = adl->parts->pdata[i];

        if (part->op == NULL || !is_within(part, whole))
            continue;
        widen(adl, part->op, width);
        for (guint j = 0; j < part->producers->len; j++) {
            if (g_hash_table_contains(splitters, "Hash") &&
                !is_within(part->producers->pdata[j], whole))
                orca_node_set(part->op->node, "route", "key");
        }
    }
    if (g_hash_table_contains(splitters, "Broadcast"))
        outline_note(adl->outline, region->line,
                     "tuples broadcast into '%s' reach one replica each rather than all",
                     orca_node_get(whole->element, "name"));
    return width != NULL;
}

gboolean adl_read_deployment(Adl *adl, GError **error)
{
    g_autoptr(GHashTable) pools = adl_table(adl->application, "hostpools/hostpool", "index");
    g_autoptr(GHashTable) values =
        adl_table(adl->application, "submissionTimeValues/submissionTimeValue", "index");
    g_autoptr(GPtrArray) regions = adl_all(adl->application, "parallelRegions/parallelRegion");

    if (!read_pes(adl, error))
        return FALSE;
    read_pools(adl);
    read_partitions(adl);
    FOR_EACH (const AdlPart, part, adl->parts) {
        if (part->op != NULL && !read_resources(adl, part, pools, error))
            return FALSE;
    }
    for (guint i = 0; i < regions->len; i++) {
        if (!read_region(adl, regions->pdata[i], values, error))
            return FALSE;
    }
    return TRUE;
}
