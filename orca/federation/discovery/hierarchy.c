/* This site's place in the hierarchy: sums up its branch for its parent, and refers searches down.
 *
 * A summary has, for each type, the bounds of the rates and a histogram of the qualities. It is
 * sent only when it changes. A branch of which nothing is known is always searched. */
#include <math.h>

#include "orca/federation/component/component.h"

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

struct Branch {
    GArray *children;
    GArray *ancestors; /* of uint32_t, the parent first */
    GArray *tree;      /* of uint32_t: every site under the same root; made when it is needed */
    GArray *strays;    /* of uint32_t: descendants whose summaries are not getting through */
    OrcaNode *sent;
    uint64_t terms_version;
    gboolean changed;
    gboolean astray;
};

static guint bin_of(double quality)
{
    return (guint)fmin(quality * QUALITY_BINS, QUALITY_BINS - 1);
}

static Bounds read_bounds(const OrcaNode *line)
{
    Bounds bounds = {letter_amount(line, "low"), letter_amount(line, "high"), {0}};
    g_auto(GStrv) counts = letter_words(line, "qualities");

    for (guint i = 0; i < QUALITY_BINS && counts[i] != NULL; i++)
        bounds.counts[i] = fmax(g_ascii_strtod(counts[i], NULL), 0);
    return bounds;
}

/* A processor has no rate of its own, so it passes any bounds. */
static Bounds bounds_of(const OrcaNode *offer)
{
    double rate_per_s = letter_amount(offer, "rate");
    Bounds bounds = {rate_per_s, orca_node_is(offer, "processor") ? G_MAXFLOAT : rate_per_s, {0}};

    bounds.counts[bin_of(letter_amount(offer, "quality"))] = 1;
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

    OrcaNode *line = letter_add(summary, "type", "name", type, "qualities", counts->str, NULL);
    letter_put_number(letter_put_number(line, "low", bounds->low_per_s), "high",
                      bounds->high_per_s);
    return FALSE;
}

static int compare_names(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    return strcmp(left, right);
}

static void add_always(const OrcaFederation *federation, OrcaNode *summary, uint32_t site)
{
    letter_add(summary, "always", "site", site_name(federation, site), NULL);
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
    GArray *tree = federation->branch->tree;
    uint32_t root = root_of(agreements, federation->site);

    for (uint32_t site = 0, count = tree->len == 0 ? orca_agreements_site_count(agreements) : 0;
         site < count; site++) {
        if (root_of(agreements, site) == root)
            g_array_append_val(tree, site);
    }
    return tree;
}

/* Referrals give a summary away to whoever searches by it. So what any site of the tree may not see
 * stays out, and this site is then asked by every search. */
static OrcaNode *summarize(OrcaFederation *federation)
{
    const Branch *branch = federation->branch;
    g_autoptr(GTree) types = g_tree_new_full(compare_names, NULL, g_free, g_free);
    g_autoptr(OrcaNode) own = letter_new("offers", NULL);
    OrcaNode *summary = letter_new("summary", NULL);

    if (offers_list(federation, NULL, list_tree(federation), FALSE, own) > 0)
        add_always(federation, summary, federation->site);
    FOR_EACH_PART (offer, own)
        widen(types, offer_type(offer), bounds_of(offer));
    for (guint i = 0; i < branch->strays->len; i++)
        add_always(federation, summary, g_array_index(branch->strays, uint32_t, i));

    for (guint i = 0; i < branch->children->len; i++) {
        const Child *child = &g_array_index(branch->children, Child, i);

        if (child->summary == NULL) {
            add_always(federation, summary, child->site);
            continue;
        }
        FOR_EACH_PART (line, child->summary) {
            if (orca_node_is(line, "type"))
                widen(types, letter_text(line, "name"), read_bounds(line));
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

    for (guint i = bin_of(letter_amount(query, "quality")); i < QUALITY_BINS; i++)
        good_enough += bounds.counts[i];
    return good_enough > 0 && bounds.high_per_s >= letter_amount(query, "min-rate") &&
           (orca_node_get(query, "max-rate") == NULL ||
            bounds.low_per_s <= letter_amount(query, "max-rate"));
}

static void refer(OrcaNode *answer, const char *site)
{
    letter_add(answer, "refer", "site", site, NULL);
}

/* A site outside the tree is referred to every branch. */
void branch_refer(const OrcaFederation *federation, uint32_t asker, const OrcaNode *query,
                  OrcaNode *answer)
{
    const Branch *branch = federation->branch;
    g_auto(GStrv) types = letter_words(query, "types");
    gboolean outsider =
        root_of(federation->agreements, asker) != root_of(federation->agreements, federation->site);

    for (guint i = 0; i < branch->strays->len; i++)
        refer(answer, site_name(federation, g_array_index(branch->strays, uint32_t, i)));
    for (guint i = 0; i < branch->children->len; i++) {
        const Child *child = &g_array_index(branch->children, Child, i);
        gboolean promising = outsider || child->summary == NULL;

        for (guint at = 0;
             !outsider && child->summary != NULL && at < child->summary->children->len; at++) {
            const OrcaNode *line = child->summary->children->pdata[at];

            if (orca_node_is(line, "always"))
                refer(answer, letter_text(line, "site"));
            else if (g_strv_contains((const char *const *)types, letter_text(line, "name")))
                promising |= may_match(line, query);
        }
        if (promising)
            refer(answer, site_name(federation, child->site));
    }
}

static void hear_summary(OrcaFederation *federation, const Letter *letter)
{
    Branch *branch = federation->branch;

    for (guint i = 0; i < branch->children->len; i++) {
        Child *child = &g_array_index(branch->children, Child, i);

        if (child->site != letter->from)
            continue;
        g_clear_pointer(&child->summary, orca_node_free);
        child->summary = orca_node_copy(letter->node);
        branch->changed = TRUE;
    }
}

static void hear_stray(OrcaFederation *federation, const Letter *letter)
{
    GArray *strays = federation->branch->strays;

    for (guint i = strays->len; i-- > 0;) {
        if (g_array_index(strays, uint32_t, i) == letter->from)
            g_array_remove_index(strays, i);
    }
    if (orca_node_get(letter->node, "astray") != NULL)
        g_array_append_vals(strays, &letter->from, 1);
    federation->branch->changed = TRUE;
}

/* At the start, one summary that has all the children's does for many that have some. */
static gboolean awaits_children(OrcaFederation *federation)
{
    const Branch *branch = federation->branch;

    for (guint i = 0; i < branch->children->len; i++) {
        if (g_array_index(branch->children, Child, i).summary == NULL)
            return !is_due(federation, federation->inventory->lease_ns);
    }
    return FALSE;
}

static void watch_parent(OrcaFederation *federation, uint32_t parent)
{
    Branch *branch = federation->branch;
    int64_t since_ns = post_unheard_since_ns(federation, parent, SUMMARY_KEY);
    gboolean astray =
        since_ns < NEVER_NS && is_due(federation, since_ns + post_patience_ns(federation, parent));

    for (guint i = 1; astray != branch->astray && i < branch->ancestors->len; i++)
        post_send_surely(federation, g_array_index(branch->ancestors, uint32_t, i), "stray",
                         letter_new("stray", "astray", astray ? "yes" : NULL, NULL));
    branch->astray = astray;
}

static void work(OrcaFederation *federation)
{
    Branch *branch = federation->branch;

    if (branch->ancestors->len == 0 || federation->down[SERVICE_SOURCES] ||
        awaits_children(federation))
        return;

    uint32_t parent = g_array_index(branch->ancestors, uint32_t, 0);
    if (branch->changed || branch->terms_version != federation->terms_version) {
        OrcaNode *summary = summarize(federation);

        if (!letter_equal(summary, branch->sent))
            post_send_surely(federation, parent, SUMMARY_KEY, orca_node_copy(summary));
        g_clear_pointer(&branch->sent, orca_node_free);
        branch->sent = summary;
        branch->changed = FALSE;
        branch->terms_version = federation->terms_version;
    }
    watch_parent(federation, parent);
}

static void clear_child(void *data)
{
    g_clear_pointer(&((Child *)data)->summary, orca_node_free);
}

static void open_branch(OrcaFederation *federation)
{
    const OrcaAgreements *agreements = federation->agreements;
    Branch *branch = federation->branch = g_new0(Branch, 1);

    branch->children = g_array_new(FALSE, FALSE, sizeof(Child));
    branch->ancestors = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    branch->tree = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    branch->strays = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_array_set_clear_func(branch->children, clear_child);
    for (Child child = {0}; child.site < orca_agreements_site_count(agreements); child.site++) {
        if (orca_agreements_site(agreements, child.site)->parent == federation->site)
            g_array_append_val(branch->children, child);
    }
    for (uint32_t site = federation->site;
         (site = orca_agreements_site(agreements, site)->parent) != ORCA_NO_INDEX;)
        g_array_append_val(branch->ancestors, site);
}

static void close_branch(OrcaFederation *federation)
{
    g_array_unref(federation->branch->children);
    g_array_unref(federation->branch->ancestors);
    g_array_unref(federation->branch->tree);
    g_array_unref(federation->branch->strays);
    g_clear_pointer(&federation->branch->sent, orca_node_free);
    g_free(federation->branch);
}

static const LetterReader readers[] = {{"summary", hear_summary}, {"stray", hear_stray}, {0}};

const FederationPart branch_part = {open_branch, close_branch, work, NULL, readers};
