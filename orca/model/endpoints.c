/* Reads where tuples enter and leave an application: sources' logs, imports and exports. */
#include <math.h>

#include "base/quantity.h"
#include "orca/model/attributes.h"
#include "orca/model/build.h"
#include "orca/model/expression.h"

#define FASTEST_PER_S 1e12
#define MAX_TUPLE_BYTES 0x1p30

enum {
    DEFAULT_TUPLE_BYTES = 100
};

static gboolean read_load(const Build *build, BuildOperator *op, OrcaFeed *feed, GError **error)
{
    const OrcaNode *node = op->node;
    const char *trace = orca_node_get(node, "trace");

    if ((trace == NULL) == (orca_node_get(node, "rate") == NULL))
        return orca_node_error(node, error, "source '%s' has %s; give it one, like rate=\"100/s\"",
                               op->path,
                               trace == NULL ? "no rate or trace" : "both a rate and a trace");
    if (!orca_read_quantity(node, "rate", quantity_parse_rate, &feed->rate_per_s, error))
        return FALSE;
    if (feed->rate_per_s > FASTEST_PER_S)
        return orca_node_blame(node, "rate", error, "the rate is over 1e12/s; lower it");
    if (trace == NULL)
        return TRUE;

    feed->trace = g_strdup(trace);
    op->trace = orca_catalog_trace(build->catalog, trace);
    return op->trace != NULL ||
           orca_node_unknown(node, "trace", "trace", trace,
                             orca_catalog_names(build->catalog, ORCA_CATALOG_TRACES), error);
}

gboolean build_read_feed(Build *build, BuildOperator *op, GError **error)
{
    OrcaFeed *feed = build->graph->vertices[op->vertex].feed;
    const OrcaNode *node = op->node;
    const char *keys = orca_node_get(node, "keys");
    double bytes = DEFAULT_TUPLE_BYTES;

    if (feed == NULL)
        return TRUE;
    feed->retention_ns = NEVER_NS;
    feed->commit_ns = -1;
    feed->cost_field = ORCA_NO_INDEX;
    feed->counted = orca_node_get(node, "count") != NULL;
    feed->partitioned = orca_node_get(node, "partitions") != NULL;

    if (!read_load(build, op, feed, error) ||
        !orca_read_either(node, "arrivals", "poisson", "even", &feed->even, error) ||
        !orca_read_either(node, "overflow", "wait", "drop", &feed->drops, error) ||
        !orca_read_uint64(node, "count", &feed->count, error) ||
        !orca_read_count(node, "partitions", 1, MAX_REPLICAS, &feed->partitions, error) ||
        !orca_read_duration(node, "retention", &feed->retention_ns, error) ||
        !orca_read_quantity(node, "size", quantity_parse_bytes, &bytes, error))
        return FALSE;
    if ((build_states(build, op, "commit") &&
         !orca_read_duration(node, "commit", &feed->commit_ns, error)) ||
        (build_states(build, op, "partition-by") &&
         !orca_read_either(node, "partition-by", "turn", "key", &feed->by_key, error)))
        return FALSE;
    if (keys != NULL && !keys_parse(keys, &feed->keys, error))
        return orca_attribute_failed(node, "keys", error);
    if (bytes > MAX_TUPLE_BYTES)
        return orca_node_blame(node, "size", error, "a tuple is over 1 GiB; lower its size");
    feed->tuple_bytes = (uint32_t)round(bytes);
    return TRUE;
}

static gboolean read_import(const OrcaNode *node, OrcaStreamEnd *end, GError **error)
{
    end->stream_id = g_strdup(orca_node_get(node, "stream"));
    end->application = g_strdup(orca_node_get(node, "application"));
    end->subscription = g_strdup(orca_node_get(node, "subscription"));

    if (end->stream_id == NULL && end->subscription == NULL)
        return orca_node_error(node, error,
                               "the Import asks for nothing; add `stream` or `subscription`");
    if (end->subscription != NULL && !orca_subscription_matches(end->subscription, NULL, error))
        return orca_attribute_failed(node, "subscription", error);
    return orca_read_quantity(node, "rate", quantity_parse_rate, &end->rate_per_s, error) &&
           orca_read_either(node, "overflow", "wait", "drop", &end->drops, error);
}

static void read_export(const OrcaNode *node, OrcaStreamEnd *end)
{
    guint count = 0;

    end->stream_id = g_strdup(orca_node_get(node, "stream"));
    end->properties = g_new0(char *, node->children->len + 1);
    FOR_EACH (const OrcaNode, child, node->children) {
        if (orca_node_is(child, "property"))
            end->properties[count++] =
                g_strjoin("=", orca_node_get(child, "name"), orca_node_get(child, "value"), NULL);
    }
}

gboolean build_read_stream_end(Build *build, BuildOperator *op, GError **error)
{
    OrcaVertex *vertex = &build->graph->vertices[op->vertex];

    if (vertex->exports != NULL)
        read_export(op->node, vertex->exports);
    return vertex->imports == NULL || read_import(op->node, vertex->imports, error);
}
