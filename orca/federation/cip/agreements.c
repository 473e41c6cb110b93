/* Creates and frees the agreements, and has the helpers that their readers share. */
#include <math.h>

#include "base/quantity.h"
#include "orca/federation/cip/internal.h"

const char *const orca_class_names[] = {"private", "local", "global", NULL};
const char *const orca_model_names[] = {"ship", "lend", "remote", "plan", NULL};
const char *const orca_ask_names[] = {"discover", "read",  "run", "offload",
                                      "backup",   "store", NULL};

void *agreements_keep(OrcaAgreements *agreements, void *block)
{
    if (block != NULL)
        g_ptr_array_add(agreements->blocks, block);
    return block;
}

const char *agreements_text(OrcaAgreements *agreements, const OrcaNode *node, const char *attribute)
{
    return agreements_keep(agreements, g_strdup(orca_node_get(node, attribute)));
}

gboolean agreements_read_words(OrcaAgreements *agreements, const OrcaNode *node,
                               const char *attribute, Words *words, GError **error)
{
    char **split = agreements_keep(agreements, orca_split_words(orca_node_get(node, attribute)));

    if (split == NULL)
        return TRUE;
    if (split[0] == NULL)
        return orca_node_blame(node, attribute, error, "%s is empty; fill it in or remove it",
                               attribute);
    for (char **word = split; *word != NULL; word++)
        agreements_keep(agreements, *word);
    *words = (Words)split;
    return TRUE;
}

gboolean agreements_read_share(const OrcaNode *node, const char *attribute, double *share,
                               GError **error)
{
    g_autofree char *text = g_strdup(orca_node_get(node, attribute));
    double value = 0;

    if (text == NULL)
        return TRUE;

    gboolean percent = g_str_has_suffix(g_strstrip(text), "%");
    if (percent)
        text[strlen(text) - 1] = '\0';
    if (!quantity_parse_number(text, &value, NULL) || value < 0 || value > (percent ? 100 : 1))
        return orca_node_blame(node, attribute, error,
                               "%s: '%s' is not a share; use 0 to 1, or 0%% to 100%%", attribute,
                               orca_node_get(node, attribute));
    *share = percent ? value / 100 : value;
    return TRUE;
}

GPtrArray *agreements_children(const OrcaNode *node, const char *element)
{
    GPtrArray *children = g_ptr_array_new();

    FOR_EACH_CHILD (child, node, element)
        g_ptr_array_add(children, child);
    return children;
}

uint32_t agreements_word_index(Words words, const char *word)
{
    for (uint32_t i = 0; words != NULL && word != NULL && words[i] != NULL; i++) {
        if (strcmp(words[i], word) == 0)
            return i;
    }
    return ORCA_NO_INDEX;
}

gboolean agreements_choose(const OrcaNode *node, const char *attribute, const char *what,
                           const char *word, Words names, uint32_t *index, GError **error)
{
    uint32_t found = agreements_word_index(names, word);

    if (found == ORCA_NO_INDEX)
        return orca_node_unknown(node, attribute, what, word, names, error);
    *index = found;
    return TRUE;
}

static void clear_site(void *data)
{
    Site *site = data;

    g_array_unref(site->users);
    g_array_unref(site->origins);
    g_array_unref(site->processors);
}

static void clear_cip(void *data)
{
    g_array_unref(((Cip *)data)->terms);
}

static gboolean read_currencies(OrcaAgreements *agreements, const OrcaNode *scenario,
                                GError **error)
{
    FOR_EACH_CHILD (node, scenario, "currency") {
        const char *name = agreements_text(agreements, node, "name");
        double *rate = agreements_keep(agreements, g_new0(double, 1));

        if (!orca_require_name(node, "name", error) || !orca_require(node, "rate", error) ||
            !orca_read_number(node, "rate", 1e-15, 1e15, rate, error))
            return FALSE;
        if (g_str_equal(name, "money") || g_str_equal(name, "barter"))
            return orca_node_blame(node, "name", error, "'%s' has no rate; remove this <currency>",
                                   name);
        if (!g_hash_table_insert(agreements->exchange_rates, (char *)name, rate))
            return orca_node_error(node, error, "'%s' has two rates; remove one", name);
    }
    return TRUE;
}

double orca_agreements_exchange_rate(const OrcaAgreements *agreements, const char *currency)
{
    const double *rate = g_hash_table_lookup(agreements->exchange_rates, currency);

    return rate != NULL ? *rate : g_str_equal(currency, "money") ? 1 : NAN;
}

static gboolean read_children(OrcaAgreements *agreements, const OrcaNode *scenario, GError **error)
{
    g_autoptr(GPtrArray) sites = agreements_children(scenario, "site");
    g_autoptr(GPtrArray) mappings = agreements_children(scenario, "mapping");
    gboolean good = TRUE;

    for (uint32_t i = 0; good && i < sites->len; i++)
        good = agreements_read_security(agreements, i, sites->pdata[i], error) &&
               agreements_read_inventory(agreements, i, sites->pdata[i], error);
    for (uint32_t i = 0; good && i < mappings->len; i++)
        good = agreements_read_mapping(agreements, mappings->pdata[i], error);
    return good;
}

OrcaAgreements *orca_agreements_new(const OrcaNode *scenario, GError **error)
{
    g_autoptr(OrcaAgreements) agreements = g_new0(OrcaAgreements, 1);

    agreements->blocks = g_ptr_array_new_with_free_func(g_free);
    agreements->sites = g_array_new(FALSE, TRUE, sizeof(Site));
    agreements->site_numbers = g_hash_table_new(g_str_hash, g_str_equal);
    agreements->organizations = g_array_new(FALSE, TRUE, sizeof(Organization));
    agreements->links = g_array_new(FALSE, TRUE, sizeof(LinkRule));
    agreements->lattices = g_ptr_array_new_with_free_func(g_free);
    agreements->cips = g_array_new(FALSE, TRUE, sizeof(Cip));
    agreements->name_rules = g_array_new(FALSE, TRUE, sizeof(NameRule));
    agreements->label_rules = g_array_new(FALSE, TRUE, sizeof(LabelRule));
    agreements->exchange_rates = g_hash_table_new(g_str_hash, g_str_equal);
    g_array_set_clear_func(agreements->sites, clear_site);
    g_array_set_clear_func(agreements->cips, clear_cip);

    if (!agreements_read_parties(agreements, scenario, error) ||
        !read_children(agreements, scenario, error) ||
        !read_currencies(agreements, scenario, error) ||
        !agreements_read_cips(agreements, scenario, error))
        return NULL;
    return g_steal_pointer(&agreements);
}

void orca_agreements_free(OrcaAgreements *agreements)
{
    if (agreements == NULL)
        return;
    g_array_unref(agreements->sites);
    g_hash_table_unref(agreements->site_numbers);
    g_array_unref(agreements->organizations);
    g_array_unref(agreements->links);
    g_ptr_array_unref(agreements->lattices);
    g_array_unref(agreements->cips);
    g_array_unref(agreements->name_rules);
    g_array_unref(agreements->label_rules);
    g_hash_table_unref(agreements->exchange_rates);
    g_ptr_array_unref(agreements->blocks);
    g_free(agreements);
}
