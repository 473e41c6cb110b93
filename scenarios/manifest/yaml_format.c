/* Writes a tree through libyaml's emitter. */
#include <yaml.h>

#include "base/each.h"
#include "base/error.h"
#include "scenarios/manifest/yaml_tree.h"

static int append(void *text, unsigned char *bytes, size_t size)
{
    g_string_append_len(text, (const char *)bytes, (gssize)size);
    return 1;
}

static int add_scalar(yaml_document_t *document, const char *text, gboolean is_quoted)
{
    yaml_scalar_style_t style = strchr(text, '\n') != NULL ? YAML_LITERAL_SCALAR_STYLE
                                : is_quoted                ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                           : YAML_ANY_SCALAR_STYLE;

    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
}

/* Kubernetes reads YAML 1.1, in which a plain key such as `on` or `1.0` is no text. */
static int add_key(yaml_document_t *document, const char *key)
{
    return add_scalar(document, key,
                      g_regex_match_simple("^([^a-z].*|y|n|yes|no|on|off|true|false|null|)$", key,
                                           G_REGEX_CASELESS, 0));
}

static int add_node(yaml_document_t *document, const YamlNode *node)
{
    if (node->kind == YAML_TREE_NULL || node->kind == YAML_TREE_SCALAR)
        return add_scalar(document, node->text != NULL ? node->text : "null", node->is_quoted);

    int id = node->kind == YAML_TREE_LIST
                 ? yaml_document_add_sequence(document, NULL, YAML_ANY_SEQUENCE_STYLE)
                 : yaml_document_add_mapping(document, NULL, YAML_ANY_MAPPING_STYLE);
    FOR_EACH (const YamlNode, child, node->children) {
        if (node->kind == YAML_TREE_LIST) {
            yaml_document_append_sequence_item(document, id, add_node(document, child));
        } else if (yaml_tree_member(node, child->key) == child) {
            int key = add_key(document, child->key);
            yaml_document_append_mapping_pair(document, id, key, add_node(document, child));
        }
    }
    return id;
}

char *yaml_tree_format(const YamlNode *node)
{
    GString *text = g_string_new("");
    yaml_document_t document;
    yaml_emitter_t emitter;

    ORCA_CHECK(yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1) &&
               yaml_emitter_initialize(&emitter));
    add_node(&document, node);
    yaml_emitter_set_output(&emitter, append, text);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    ORCA_CHECK(yaml_emitter_dump(&emitter, &document) && yaml_emitter_close(&emitter));
    yaml_emitter_delete(&emitter);
    return g_string_free(text, FALSE);
}
