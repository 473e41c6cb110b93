/* Validates trees against the published schema, and suggests names from it in errors. */
#include "scenarios/loader/schema.h"

#include <gio/gio.h>
#include <libxml/xmlschemas.h>

#include "base/error.h"
#include "base/strv.h"
#include "base/suggest.h"
#include "orca/model/attributes.h"
#include "scenarios/loader/document.h"
#include "scenarios/loader/loading.h"
#include "schema_resources.h"

typedef struct {
    OrcaNode *tree;
    xmlSchema *compiled;
} Schema;

/* Made once and kept until the process ends. */
static void *load_schema(G_GNUC_UNUSED void *unused)
{
    g_autoptr(GBytes) bytes =
        g_resource_lookup_data(schema_get_resource(), "/spyhop/scenarios/scenario.xsd", 0, NULL);
    const char *text = g_bytes_get_data(bytes, NULL);
    Schema *schema = g_new(Schema, 1);

    schema->tree = document_parse(text, "scenario.xsd", NULL);

    xmlSchemaParserCtxt *parser = xmlSchemaNewMemParserCtxt(text, (int)strlen(text));
    schema->compiled = xmlSchemaParse(parser);
    xmlSchemaFreeParserCtxt(parser);
    ORCA_CHECK(schema->tree != NULL && schema->compiled != NULL);
    return schema;
}

static const Schema *the_schema(void)
{
    static GOnce once = G_ONCE_INIT;

    return g_once(&once, load_schema, NULL);
}

/* The <xs:element> or <xs:attribute> in `list`, which may be NULL, in any letter case. */
static const OrcaNode *find_declared(const OrcaNode *list, const char *what, const char *name)
{
    for (guint i = 0; list != NULL && i < list->children->len; i++) {
        const OrcaNode *declared = list->children->pdata[i];

        if (orca_node_is(declared, what) &&
            g_ascii_strcasecmp(orca_node_get(declared, "name"), name) == 0)
            return declared;
    }
    return NULL;
}

static char *fix_from(const OrcaNode *list, const char *what, const char *typed)
{
    g_autoptr(GPtrArray) names = list != NULL ? loading_child_names(list, what) : g_ptr_array_new();

    return names->len > 0 ? suggest_fix(typed, strv_of(names))
                          : g_strdup("it takes none, so remove it");
}

gboolean schema_declares(const char *type, const char *attribute)
{
    return find_declared(find_declared(the_schema()->tree, "complexType", type), "attribute",
                         attribute) != NULL;
}

static gboolean check_attribute(OrcaNode *node, OrcaAttribute *attribute, const OrcaNode *type,
                                GError **error)
{
    const OrcaNode *declared = find_declared(type, "attribute", attribute->name);

    if (declared == NULL && orca_node_child(type, "anyAttribute", NULL) == NULL) {
        g_autofree char *fix = fix_from(type, "attribute", attribute->name);

        return orca_node_blame(node, attribute->name, error, "<%s> has no attribute '%s'; %s",
                               node->element, attribute->name, fix);
    }

    const char *name = declared != NULL ? orca_node_get(declared, "name") : attribute->name;
    if (strcmp(name, attribute->name) == 0)
        return TRUE;
    if (orca_node_get(node, name) != NULL)
        return orca_node_error(node, error, "<%s> has '%s' twice; remove one", node->element, name);
    memcpy(attribute->name, name, strlen(name) + 1);
    return TRUE;
}

static gboolean check_attributes(OrcaNode *node, const OrcaNode *type, GError **error)
{
    for (guint i = 0; i < node->attributes->len;) {
        OrcaAttribute *attribute = orca_node_attribute(node, i);

        if (strchr(attribute->name, ':') != NULL || strcmp(attribute->name, "xmlns") == 0)
            g_array_remove_index(node->attributes, i);
        else if (check_attribute(node, attribute, type, error))
            i++;
        else
            return FALSE;
    }
    FOR_EACH (const OrcaNode, declared, type->children) {
        const char *name = orca_node_get(declared, "name");

        if (orca_node_get(declared, "use") != NULL && orca_node_get(node, name) == NULL)
            return orca_require(node, name, error);
    }
    return TRUE;
}

static gboolean check_element(OrcaNode *node, const OrcaNode *parent, const OrcaNode *allowed,
                              GError **error)
{
    const OrcaNode *declared = find_declared(allowed, "element", node->element);

    if (declared == NULL) {
        g_autofree char *fix = fix_from(allowed, "element", node->element);

        if (parent == NULL)
            return orca_node_error(node, error, "a file cannot begin with <%s>; %s", node->element,
                                   fix);
        return orca_node_error(node, error, "<%s> has no element <%s>; %s", parent->element,
                               node->element, fix);
    }

    const OrcaNode *type =
        find_declared(the_schema()->tree, "complexType", orca_node_get(declared, "type"));
    memcpy(node->element, orca_node_get(declared, "name"), strlen(node->element));
    if (!check_attributes(node, type, error))
        return FALSE;
    if (node->text != NULL && orca_node_get(type, "mixed") == NULL)
        return orca_node_error(node, error,
                               "<%s> holds the text '%.40s'; remove it, or make it a comment",
                               node->element, node->text);

    /* The schema uses <sequence> only for elements that may hold anything. */
    if (orca_node_child(type, "sequence", NULL) != NULL)
        return TRUE;
    for (guint i = 0; i < node->children->len; i++) {
        if (!check_element(node->children->pdata[i], node, orca_node_child(type, "choice", NULL),
                           error))
            return FALSE;
    }
    return TRUE;
}

gboolean schema_check_names(OrcaNode *root, GError **error)
{
    return check_element(root, NULL, the_schema()->tree, error);
}

static xmlNode *to_libxml(xmlDoc *document, OrcaNode *node)
{
    xmlNode *element = xmlNewDocNode(document, NULL, (const xmlChar *)node->element, NULL);

    element->_private = node;
    for (guint i = 0; i < node->attributes->len; i++)
        xmlNewProp(element, (const xmlChar *)orca_node_attribute(node, i)->name,
                   (const xmlChar *)orca_node_attribute(node, i)->value);
    for (guint i = 0; i < node->children->len; i++)
        xmlAddChild(element, to_libxml(document, node->children->pdata[i]));
    return element;
}

typedef struct {
    const OrcaNode *root;
    GError *error;
} Validation;

static void on_invalid(void *data, const xmlError *problem)
{
    Validation *validation = data;
    const xmlNode *element = problem->node;
    g_autofree char *message = g_strstrip(g_strdup(problem->message));

    if (validation->error == NULL)
        orca_node_error(element != NULL && element->_private != NULL ? element->_private
                                                                     : validation->root,
                        &validation->error, "%s; see scenario.xsd", message);
}

gboolean schema_validate(OrcaNode *root, GError **error)
{
    Validation validation = {.root = root};

    if (!schema_check_names(root, error))
        return FALSE;

    xmlDoc *document = xmlNewDoc((const xmlChar *)"1.0");
    xmlSchemaValidCtxt *validator = xmlSchemaNewValidCtxt(the_schema()->compiled);
    xmlDocSetRootElement(document, to_libxml(document, root));
    xmlSchemaSetValidStructuredErrors(validator, (xmlStructuredErrorFunc)on_invalid, &validation);
    xmlSchemaValidateDoc(validator, document);
    xmlSchemaFreeValidCtxt(validator);
    xmlFreeDoc(document);

    return error_pass_on(error, validation.error);
}
