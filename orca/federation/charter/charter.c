/* Makes and frees a charter, and owns its memory. */
#include "base/quantity.h"
#include "orca/federation/charter/parts.h"

const char *const orca_class_names[] = {"private", "local", "global", NULL};
const char *const orca_model_names[] = {"ship", "lend", "remote", "plan", NULL};
const char *const orca_ask_names[] = {"discover", "read",  "run", "offload",
                                      "backup",   "store", NULL};

void *charter_keep(OrcaCharter *charter, void *block)
{
    if (block != NULL)
        g_ptr_array_add(charter->blocks, block);
    return block;
}

const char *charter_text(OrcaCharter *charter, const OrcaNode *node, const char *attribute)
{
    return charter_keep(charter, g_strdup(orca_node_get(node, attribute)));
}

gboolean charter_read_words(OrcaCharter *charter, const OrcaNode *node, const char *attribute,
                            Words *words, GError **error)
{
    char **split = charter_keep(charter, orca_split_words(orca_node_get(node, attribute)));

    if (split == NULL)
        return TRUE;
    if (split[0] == NULL)
        return orca_node_blame(node, attribute, error, "%s is empty; fill it in or remove it",
                               attribute);
    for (char **word = split; *word != NULL; word++)
        charter_keep(charter, *word);
    *words = (Words)split;
    return TRUE;
}

gboolean charter_read_share(const OrcaNode *node, const char *attribute, double *share,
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

GPtrArray *charter_children(const OrcaNode *node, const char *element)
{
    GPtrArray *children = g_ptr_array_new();

    for (guint i = 0; i < node->children->len; i++) {
        if (orca_node_is(node->children->pdata[i], element))
            g_ptr_array_add(children, node->children->pdata[i]);
    }
    return children;
}

uint32_t charter_word_index(Words words, const char *word)
{
    for (uint32_t i = 0; words != NULL && word != NULL && words[i] != NULL; i++) {
        if (strcmp(words[i], word) == 0)
            return i;
    }
    return ORCA_NO_INDEX;
}

gboolean charter_choose(const OrcaNode *node, const char *attribute, const char *what,
                        const char *word, Words names, uint32_t *index, GError **error)
{
    uint32_t found = charter_word_index(names, word);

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
    g_array_unref(site->tools);
}

static void clear_cip(void *data)
{
    g_array_unref(((Cip *)data)->terms);
}

static gboolean read_children(OrcaCharter *charter, const OrcaNode *scenario, GError **error)
{
    g_autoptr(GPtrArray) sites = charter_children(scenario, "site");
    g_autoptr(GPtrArray) mappings = charter_children(scenario, "mapping");
    gboolean good = TRUE;

    for (uint32_t i = 0; good && i < sites->len; i++)
        good = charter_read_security(charter, i, sites->pdata[i], error) &&
               charter_read_holdings(charter, i, sites->pdata[i], error);
    for (uint32_t i = 0; good && i < mappings->len; i++)
        good = charter_read_mapping(charter, mappings->pdata[i], error);
    return good;
}

OrcaCharter *orca_charter_new(const OrcaNode *scenario, GError **error)
{
    g_autoptr(OrcaCharter) charter = g_new0(OrcaCharter, 1);

    charter->blocks = g_ptr_array_new_with_free_func(g_free);
    charter->sites = g_array_new(FALSE, TRUE, sizeof(Site));
    charter->site_numbers = g_hash_table_new(g_str_hash, g_str_equal);
    charter->organizations = g_array_new(FALSE, TRUE, sizeof(Organization));
    charter->links = g_array_new(FALSE, TRUE, sizeof(LinkRule));
    charter->lattices = g_ptr_array_new_with_free_func(g_free);
    charter->cips = g_array_new(FALSE, TRUE, sizeof(Cip));
    charter->name_rules = g_array_new(FALSE, TRUE, sizeof(NameRule));
    charter->label_rules = g_array_new(FALSE, TRUE, sizeof(LabelRule));
    g_array_set_clear_func(charter->sites, clear_site);
    g_array_set_clear_func(charter->cips, clear_cip);

    if (!charter_read_parties(charter, scenario, error) ||
        !read_children(charter, scenario, error) || !charter_read_cips(charter, scenario, error))
        return NULL;
    return g_steal_pointer(&charter);
}

void orca_charter_free(OrcaCharter *charter)
{
    if (charter == NULL)
        return;
    g_array_unref(charter->sites);
    g_hash_table_unref(charter->site_numbers);
    g_array_unref(charter->organizations);
    g_array_unref(charter->links);
    g_ptr_array_unref(charter->lattices);
    g_array_unref(charter->cips);
    g_array_unref(charter->name_rules);
    g_array_unref(charter->label_rules);
    g_ptr_array_unref(charter->blocks);
    g_free(charter);
}
