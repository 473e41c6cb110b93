/* YAML as a tree whose nodes know their lines. Aliases and merge keys are written out. */
#pragma once

#include <glib.h>

typedef enum {
    YAML_TREE_NULL,
    YAML_TREE_SCALAR,
    YAML_TREE_LIST,
    YAML_TREE_MAPPING,
} YamlKind;

typedef struct YamlNode {
    YamlKind kind;
    char *key;           /* NULL unless its parent is a mapping */
    char *text;          /* of a scalar; else NULL */
    GPtrArray *children; /* never NULL */
    struct YamlNode *parent;
    long line;          /* of its key, if it has one */
    gboolean is_quoted; /* a scalar that is text, whatever it looks like */
    gboolean is_read;   /* for a reader to tell what it has passed over */
} YamlNode;

/* A list of the text's documents. Errors blame `path` and a line. */
YamlNode *yaml_tree_parse(const char *text, const char *path, GError **error);
void yaml_tree_free(YamlNode *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(YamlNode, yaml_tree_free)

/* The last member of a mapping with this key. NULL if there is none, or `node` is NULL. */
YamlNode *yaml_tree_member(const YamlNode *node, const char *key);

/* Takes `child`, as the member `key` in place of any earlier one. */
void yaml_tree_put(YamlNode *mapping, const char *key, YamlNode *child);
void yaml_tree_remove(YamlNode *mapping, const char *key); /* `mapping` may be NULL */

/* As one document in block style. Free it with g_free(). */
char *yaml_tree_format(const YamlNode *node);

/* The scalar at a path of keys with dots, or "". */
const char *yaml_tree_text(const YamlNode *node, const char *path);

/* From its document's root: "spec.metrics[0].type". Free it with g_free(). */
char *yaml_tree_path(const YamlNode *node);
