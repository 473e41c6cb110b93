/* The discovery hierarchy: summarizes this site's subtree for its parent, and refers searches down.
 *
 * A summary has, for each type, the bounds of the rates and a histogram of the qualities. It is
 * sent only when it changes. A subtree of which nothing is known is always searched. */
#include <math.h>

#include "orca/federation/discovery/discovery.h"

enum {
    QUALITY_BINS = 10
};

#define SUMMARY_KEY "summary"

typedef struct {
    double low_per_s;
    double high_per_s;
    double counts[QUALITY_BINS];
} Bounds;

typedef struct {
    uint32_t site;
    OrcaNode *summary; /* NULL until it has sent one */
} Child;

typedef struct Hierarchy {
    GArray *children;
    GArray *ancestors; /* of uint32_t, the parent first */
    GArray *tree;      /* of uint32_t: every site under the same root; made when it is needed */
    GArray *orphans;   /* of uint32_t: descendants whose summaries are not getting through */
    OrcaNode *sent;
    uint64_t terms_version;
    gboolean changed;
    gboolean orphaned;
} Hierarchy;

static guint bin_of(double quality)
{
    return (guint)fmin(quality * QUALITY_BINS, QUALITY_BINS - 1);
}

static Bounds read_bounds(const OrcaNode *line)
{
    Bounds bounds = {message_amount(line, "low"), message_amount(line, "high"), {0}};
    g_auto(GStrv) counts = message_words(line, "qualities");

    for (guint i = 0; i < QUALITY_BINS && counts[i] != NULL; i++)
        bounds.counts[i] = fmax(g_ascii_strtod(counts[i], NULL), 0);
    return bounds;
}

/* A processor has no rate of its own, so it passes any bounds. */
static Bounds bounds_of(const OrcaNode *advert)
{
    double rate_per_s = message_amount(advert, "rate");
    Bounds bounds = {rate_per_s, orca_node_is(advert, "processor") ? G_MAXFLOAT : rate_per_s, {0}};

    bounds.counts[bin_of(message_amount(advert, "quality"))] = 1;
    return bounds;
}

static void widen(GTree *types, const char *type, Bounds more)
{
    Bounds *bounds = g_tree_lookup(types, type);

    if (bounds == NULL) {
        g_tree_insert(types, g_strdup(type), g_memdup2(&more, sizeof more));
        return;
    }
    bounds->low_per_s = fmin(bounds->low_per_s, more.low_per_s);
    bounds->high_per_s = fmax(bounds->high_per_s, more.high_per_s);
    for (guint i = 0; i < QUALITY_BINS; i++)
        bounds->counts[i] += more.counts[i];
}

static gboolean write_bounds(void *type, void *value, void *summary)
{
    const Bounds *bounds = value;
    g_autoptr(GString) counts = g_string_new(NULL);

    for (guint i = 0; i < QUALITY_BINS; i++)
        g_string_append_printf(counts, i > 0 ? " %.0f" : "%.0f", bounds->counts[i]);

    OrcaNode *line = message_add(summary, "type", "name", type, "qualities", counts->str, NULL);
    message_put_number(message_put_number(line, "low", bounds->low_per_s), "high",
                       bounds->high_per_s);
    return FALSE;
}

static int compare_names(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    return strcmp(left, right);
}

/* Marks a site that every search has to ask, whatever the summary says. */
static void add_always(const OrcaFederation *federation, OrcaNode *summary, uint32_t site)
{
    message_add(summary, "always", "site", site_name(federation, site), NULL);
}

static uint32_t root_of(const OrcaAgreements *agreements, uint32_t site)
{
    while (orca_agreements_site(agreements, site)->parent != ORCA_NO_INDEX)
        site = orca_agreements_site(agreements, site)->parent;
    return site;
}

static const GArray *list_tree(const OrcaFederation *federation)
{
    const OrcaAgreements *agreements = federation->agreements;
    GArray *tree = federation->hierarchy->tree;
    uint32_t root = root_of(agreements, federation->site);

    if (tree->len > 0)
        return tree;
    for (uint32_t site = 0; site < federation->site_count; site++) {
        if (root_of(agreements, site) == root)
            g_array_append_val(tree, site);
    }
    return tree;
}

/* Referrals give a summary away to whoever searches by it. So what any site of the tree may not see
 * stays out, and this site is then asked by every search. */
static OrcaNode *summarize(OrcaFederation *federation)
{
    const Hierarchy *hierarchy = federation->hierarchy;
    g_autoptr(GTree) types = g_tree_new_full(compare_names, NULL, g_free, g_free);
    g_autoptr(OrcaNode) own = message_new("offers", NULL);
    OrcaNode *summary = message_new("summary", NULL);

    if (adverts_list(federation, NULL, list_tree(federation), FALSE, own) > 0)
        add_always(federation, summary, federation->site);
    FOR_EACH (OrcaNode, advert, own->children)
        widen(types, advert_type(advert), bounds_of(advert));
    for (guint i = 0; i < hierarchy->orphans->len; i++)
        add_always(federation, summary, g_array_index(hierarchy->orphans, uint32_t, i));

    FOR_EACH_VALUE (const Child, child, hierarchy->children) {
        if (child->summary == NULL) {
            add_always(federation, summary, child->site);
            continue;
        }
        FOR_EACH (OrcaNode, line, child->summary->children) {
            if (orca_node_is(line, "type"))
                widen(types, message_text(line, "name"), read_bounds(line));
            else
                orca_node_append(summary, orca_node_copy(line));
        }
    }
    g_tree_foreach(types, write_bounds, summary);
    return summary;
}

static gboolean may_match(const OrcaNode *line, const OrcaNode *query)
{
    Bounds bounds = read_bounds(line);
    double good_enough = 0;

    for (guint i = bin_of(message_amount(query, "quality")); i < QUALITY_BINS; i++)
        good_enough += bounds.counts[i];
    return good_enough > 0 && bounds.high_per_s >= message_amount(query, "min-rate") &&
           (orca_node_get(query, "max-rate") == NULL ||
            bounds.low_per_s <= message_amount(query, "max-rate"));
}

static void refer(OrcaNode *answer, const char *site)
{
    message_add(answer, "refer", "site", site, NULL);
}

/* A site outside the tree is referred to every subtree. */
void hierarchy_refer(const OrcaFederation *federation, uint32_t asker, const OrcaNode *query,
                     OrcaNode *answer)
{
    const Hierarchy *hierarchy = federation->hierarchy;
    g_auto(GStrv) types = message_words(query, "types");
    gboolean outsider =
        root_of(federation->agreements, asker) != root_of(federation->agreements, federation->site);

    for (guint i = 0; i < hierarchy->orphans->len; i++)
        refer(answer, site_name(federation, g_array_index(hierarchy->orphans, uint32_t, i)));
    FOR_EACH_VALUE (const Child, child, hierarchy->children) {
        gboolean promising = outsider || child->summary == NULL;

        for (guint at = 0;
             !outsider && child->summary != NULL && at < child->summary->children->len; at++) {
            const OrcaNode *line = child->summary->children->pdata[at];

            if (orca_node_is(line, "always"))
                refer(answer, message_text(line, "site"));
            else if (g_strv_contains((const char *const *)types, message_text(line, "name")))
                promising |= may_match(line, query);
        }
        if (promising)
            refer(answer, site_name(federation, child->site));
    }
}

static void on_summary(OrcaFederation *federation, const Envelope *message)
{
    Hierarchy *hierarchy = federation->hierarchy;

    FOR_EACH_VALUE (Child, child, hierarchy->children) {
        if (child->site != message->from)
            continue;
        g_clear_pointer(&child->summary, orca_node_free);
        child->summary = orca_node_copy(message->node);
        hierarchy->changed = TRUE;
    }
}

/* A <stray> message: a descendant's parent does not answer it (`astray`), or does again. */
static void on_orphan(OrcaFederation *federation, const Envelope *message)
{
    GArray *orphans = federation->hierarchy->orphans;

    for (guint i = orphans->len; i-- > 0;) {
        if (g_array_index(orphans, uint32_t, i) == message->from)
            g_array_remove_index(orphans, i);
    }
    if (orca_node_get(message->node, "astray") != NULL)
        g_array_append_vals(orphans, &message->from, 1);
    federation->hierarchy->changed = TRUE;
}

/* At the start, waiting for all children saves sending a summary after each. */
static gboolean awaits_children(OrcaFederation *federation)
{
    const Hierarchy *hierarchy = federation->hierarchy;

    FOR_EACH_VALUE (const Child, child, hierarchy->children) {
        if (child->summary == NULL)
            return !timer_expired(federation, federation->inventory->lease_ns);
    }
    return FALSE;
}

static void watch_parent(OrcaFederation *federation, uint32_t parent)
{
    Hierarchy *hierarchy = federation->hierarchy;
    int64_t since_ns = messaging_unacked_since_ns(federation, parent, SUMMARY_KEY);
    gboolean orphaned =
        since_ns < NEVER_NS &&
        timer_expired(federation, since_ns + messaging_timeout_ns(federation, parent));

    for (guint i = 1; orphaned != hierarchy->orphaned && i < hierarchy->ancestors->len; i++)
        messaging_send_reliably(federation, g_array_index(hierarchy->ancestors, uint32_t, i),
                                "stray",
                                message_new("stray", "astray", orphaned ? "yes" : NULL, NULL));
    hierarchy->orphaned = orphaned;
}

static void reconcile(OrcaFederation *federation)
{
    Hierarchy *hierarchy = federation->hierarchy;

    if (hierarchy->ancestors->len == 0 || federation->down[SERVICE_SOURCES] ||
        awaits_children(federation))
        return;

    uint32_t parent = g_array_index(hierarchy->ancestors, uint32_t, 0);
    if (hierarchy->changed || hierarchy->terms_version != federation->terms_version) {
        OrcaNode *summary = summarize(federation);

        if (!message_equal(summary, hierarchy->sent))
            messaging_send_reliably(federation, parent, SUMMARY_KEY, orca_node_copy(summary));
        g_clear_pointer(&hierarchy->sent, orca_node_free);
        hierarchy->sent = summary;
        hierarchy->changed = FALSE;
        hierarchy->terms_version = federation->terms_version;
    }
    watch_parent(federation, parent);
}

static void clear_child(void *data)
{
    g_clear_pointer(&((Child *)data)->summary, orca_node_free);
}

static void open_hierarchy(OrcaFederation *federation)
{
    const OrcaAgreements *agreements = federation->agreements;
    Hierarchy *hierarchy = federation->hierarchy = g_new0(Hierarchy, 1);

    hierarchy->children = g_array_new(FALSE, FALSE, sizeof(Child));
    hierarchy->ancestors = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    hierarchy->tree = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    hierarchy->orphans = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_array_set_clear_func(hierarchy->children, clear_child);
    for (Child child = {0}; child.site < federation->site_count; child.site++) {
        if (orca_agreements_site(agreements, child.site)->parent == federation->site)
            g_array_append_val(hierarchy->children, child);
    }
    for (uint32_t site = federation->site;
         (site = orca_agreements_site(agreements, site)->parent) != ORCA_NO_INDEX;)
        g_array_append_val(hierarchy->ancestors, site);
}

static void close_hierarchy(OrcaFederation *federation)
{
    g_array_unref(federation->hierarchy->children);
    g_array_unref(federation->hierarchy->ancestors);
    g_array_unref(federation->hierarchy->tree);
    g_array_unref(federation->hierarchy->orphans);
    g_clear_pointer(&federation->hierarchy->sent, orca_node_free);
    g_free(federation->hierarchy);
}

static const MessageHandler handlers[] = {{"summary", on_summary}, {"stray", on_orphan}, {0}};

const Component hierarchy_component = {open_hierarchy, reconcile, handlers,
                                       .close = close_hierarchy};
