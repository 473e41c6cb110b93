/* Reads files as text and XML as trees, within limits, and writes trees as XML. */
#include "scenarios/loader/document.h"

#include <errno.h>
#include <libxml/parser.h>
#include <libxml/parserInternals.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "scenarios/loader/scenario.h"

enum {
    MAX_FILE_MIB = 64,
    MAX_ELEMENT_DEPTH = 200,
    MAX_ELEMENTS = 2000000,
    MAX_ATTRIBUTES = 256,
    SAX_ATTRIBUTE_WIDTH = 5, /* name, prefix, namespace, value, end of value */
};

GBytes *document_read(const char *path, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    FILE *file = fopen(path, "rbe");
    int problem = file == NULL ? errno : 0;
    guint8 block[16384];

    while (problem == 0 && !feof(file) && bytes->len <= MAX_FILE_MIB << 20) {
        size_t count = fread(block, 1, sizeof block, file);

        problem = ferror(file) ? errno : 0;
        g_byte_array_append(bytes, block, (guint)count);
    }
    if (file != NULL)
        fclose(file);

    if (problem != 0)
        spyhop_bad_input(error, "cannot read '%s' (%s); check the path", path, g_strerror(problem));
    else if (bytes->len > MAX_FILE_MIB << 20)
        spyhop_bad_input(error, "'%s' is over %d MiB; check that it is the right file", path,
                         MAX_FILE_MIB);
    else
        return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
    return NULL;
}

/* The file is not opened again, since it may have been a pipe. */
static gboolean append_text(GString *text, GBytes *bytes, GError **error)
{
    gsize size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    int descriptor = memfd_create("document", MFD_CLOEXEC);

    if (descriptor < 0 || pwrite(descriptor, size > 0 ? data : "", size, 0) != (gssize)size) {
        spyhop_run_broke(error, "cannot hold it in memory (%s); raise the limits of this process",
                         g_strerror(errno));
        close(descriptor);
        return FALSE;
    }

    g_autoptr(TextFile) file = text_open(descriptor, error);
    char block[16384];
    gssize count = -1;

    while (file != NULL && (count = text_read(file, block, sizeof block, error)) > 0) {
        if (memchr(block, '\0', (size_t)count) != NULL)
            return spyhop_bad_input(error,
                                    "this is not a text file, or it is cut off; save it as UTF-8");
        if (g_string_append_len(text, block, count)->len > (size_t)2 * MAX_FILE_MIB << 20)
            return spyhop_bad_input(error,
                                    "it unpacks to over %d MiB; check that it is the right file",
                                    2 * MAX_FILE_MIB);
    }
    return count == 0;
}

char *document_decode(GBytes *bytes, const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    if (!append_text(text, bytes, error)) {
        g_prefix_error(error, "%s:1: ", path);
        return NULL;
    }

    /* What the bytes are comes before what they claim: editors change one and leave the other. */
    if (g_utf8_validate_len(text->str, text->len, NULL))
        return g_string_free(g_steal_pointer(&text), FALSE);

    g_auto(GStrv) declared = g_regex_split_simple("^\\s*<\\?xml[^>]*encoding=[\"']((?!UTF)[-\\w]+)",
                                                  text->str, G_REGEX_RAW | G_REGEX_CASELESS, 0);
    return text_from_legacy(text->str, declared[1]);
}

typedef struct {
    xmlParserCtxt *context;
    const char *path;
    long lines_skipped;
    OrcaNode *root;
    OrcaNode *open[MAX_ELEMENT_DEPTH];
    GString *texts[MAX_ELEMENT_DEPTH];
    guint depth;
    guint count;
    GError *error;
} Reading;

/* The parser stands at the end of a tag, and people look for its start. */
static long line_of_tag(const Reading *reading)
{
    const xmlParserInput *input = reading->context->input;
    long line = input->line + reading->lines_skipped;

    for (const xmlChar *at = input->cur; at > input->base && at[-1] != '<'; at--)
        line -= at[-1] == '\n';
    return line;
}

static void stop(Reading *reading, const char *problem)
{
    if (reading->error == NULL)
        spyhop_bad_input(&reading->error, "%s:%ld: %s", reading->path, line_of_tag(reading),
                         problem);
    xmlStopParser(reading->context);
}

/* A value of nothing but spaces is kept: it may be a separator. */
static void add_attribute(OrcaNode *node, const xmlChar **parts)
{
    g_autofree char *raw = g_strndup((const char *)parts[3], (gsize)(parts[4] - parts[3]));
    g_autofree char *stripped = g_strstrip(g_strdup(raw));
    g_autofree char *name =
        parts[1] != NULL ? g_strjoin(":", (const char *)parts[1], (const char *)parts[0], NULL)
                         : g_strdup((const char *)parts[0]);

    orca_node_set(node, name, *stripped != '\0' ? stripped : raw);
}

static void on_start(void *data, const xmlChar *name, G_GNUC_UNUSED const xmlChar *prefix,
                     const xmlChar *uri, G_GNUC_UNUSED int namespace_count,
                     G_GNUC_UNUSED const xmlChar **namespaces, int attribute_count,
                     G_GNUC_UNUSED int defaulted, const xmlChar **attributes)
{
    Reading *reading = data;

    if (reading->depth == MAX_ELEMENT_DEPTH || ++reading->count > MAX_ELEMENTS ||
        attribute_count > MAX_ATTRIBUTES) {
        stop(reading, "past the limits of 200 levels, 2,000,000 elements and 256 attributes on "
                      "one; make the file smaller");
        return;
    }

    OrcaNode *node = orca_node_new((const char *)name, reading->path, line_of_tag(reading));
    for (ptrdiff_t i = 0; i < attribute_count; i++)
        add_attribute(node, attributes + i * SAX_ATTRIBUTE_WIDTH);
    if (reading->depth > 0) {
        orca_node_append(reading->open[reading->depth - 1], node);
    } else {
        reading->root = node;
        orca_node_set(node, "xmlns", (const char *)uri);
    }
    reading->open[reading->depth++] = node;
}

static void close_element(Reading *reading)
{
    GString *text = g_steal_pointer(&reading->texts[--reading->depth]);

    if (text != NULL)
        reading->open[reading->depth]->text = g_strstrip(g_string_free(text, FALSE));
}

static void on_end(void *data, G_GNUC_UNUSED const xmlChar *name,
                   G_GNUC_UNUSED const xmlChar *prefix, G_GNUC_UNUSED const xmlChar *uri)
{
    close_element(data);
}

static void on_text(void *data, const xmlChar *text, int length)
{
    Reading *reading = data;

    /* libxml2 goes on with text after a root element whose tag it has refused. */
    if (reading->depth == 0)
        return;

    GString **kept = &reading->texts[reading->depth - 1];
    for (int i = 0; *kept == NULL && i < length; i++) {
        if (!g_ascii_isspace(text[i]))
            *kept = g_string_new(NULL);
    }
    if (*kept != NULL)
        g_string_append_len(*kept, (const char *)text, length);
}

static void on_doctype(void *data, G_GNUC_UNUSED const xmlChar *name,
                       G_GNUC_UNUSED const xmlChar *public_id,
                       G_GNUC_UNUSED const xmlChar *system_id)
{
    stop(data,
         "DTDs and entities are not read; remove the DOCTYPE, and share parts with <include>");
}

static void on_error(void *data, const xmlError *problem)
{
    Reading *reading = data;
    gboolean escape = problem->code == XML_ERR_NAME_REQUIRED ||
                      problem->code == XML_ERR_LT_IN_ATTRIBUTE ||
                      problem->code == XML_ERR_ENTITYREF_SEMICOL_MISSING;

    if (reading->error != NULL || problem->level != XML_ERR_FATAL)
        return;

    g_autofree char *message = g_utf8_make_valid(or_empty(problem->message), -1);
    spyhop_bad_input(&reading->error, "%s:%ld: malformed XML (%s); %s", reading->path,
                     problem->line + reading->lines_skipped,
                     g_strdelimit(g_strstrip(message), "\n", ' '),
                     escape ? "in a value, write & as &amp; and < as &lt;"
                            : "close each tag and quote each value");
}

OrcaNode *document_parse(const char *text, const char *path, GError **error)
{
    Reading reading = {.path = path};

    for (; g_ascii_isspace(*text); text++)
        reading.lines_skipped += *text == '\n';
    if (*text == '\0') {
        spyhop_bad_input(error, "%s:1: the file is empty; check that it is the right one", path);
        return NULL;
    }

    if (*text != '<') {
        spyhop_bad_input(error,
                         "%s:%ld: this is not XML or a Flink plan; check that it is the right "
                         "file, with nothing in front",
                         path, reading.lines_skipped + 1);
        return NULL;
    }

    xmlInitParser();
    reading.context = xmlCreateMemoryParserCtxt(text, (int)strlen(text));
    ORCA_CHECK(reading.context != NULL);

    /* With no handler for declarations, only the five predefined entities can be replaced. */
    xmlCtxtUseOptions(reading.context,
                      XML_PARSE_NONET | XML_PARSE_IGNORE_ENC | XML_PARSE_NOENT | XML_PARSE_HUGE);
    *reading.context->sax = (xmlSAXHandler){
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = on_start,
        .endElementNs = on_end,
        .characters = on_text,
        .ignorableWhitespace = on_text,
        .cdataBlock = on_text,
        .internalSubset = on_doctype,
        .serror = (xmlStructuredErrorFunc)on_error,
    };
    reading.context->userData = &reading;
    xmlParseDocument(reading.context);
    xmlFreeParserCtxt(reading.context);

    while (reading.depth > 0)
        close_element(&reading);
    if (reading.error == NULL && reading.root != NULL)
        return reading.root;

    orca_node_free(reading.root);
    if (reading.error != NULL)
        g_propagate_error(error, reading.error);
    else
        spyhop_bad_input(error, "%s:1: this is not XML; check that it is the right file", path);
    return NULL;
}

/* A parser would turn a bare tab or line break in a value into a space. */
static void append_escaped(GString *xml, const char *text)
{
    for (; *text != '\0'; text++) {
        if (*text == '&')
            g_string_append(xml, "&amp;");
        else if (*text == '<')
            g_string_append(xml, "&lt;");
        else if (*text == '>')
            g_string_append(xml, "&gt;");
        else if (*text == '"')
            g_string_append(xml, "&quot;");
        else if (strchr("\t\n\r", *text) != NULL)
            g_string_append_printf(xml, "&#%d;", *text);
        else
            g_string_append_c(xml, *text);
    }
}

static void append_element(GString *xml, const OrcaNode *node, int indent)
{
    g_string_append_printf(xml, "%*s<%s", indent, "", node->element);
    for (guint i = 0; i < node->attributes->len; i++) {
        g_string_append_printf(xml, " %s=\"", orca_node_attribute(node, i)->name);
        append_escaped(xml, orca_node_attribute(node, i)->value);
        g_string_append_c(xml, '"');
    }
    if (node->text == NULL && node->children->len == 0) {
        g_string_append(xml, "/>\n");
        return;
    }

    g_string_append_c(xml, '>');
    append_escaped(xml, or_empty(node->text));
    if (node->children->len > 0)
        g_string_append_c(xml, '\n');
    for (guint i = 0; i < node->children->len; i++)
        append_element(xml, node->children->pdata[i], indent + 2);
    g_string_append_printf(xml, "%*s</%s>\n", node->children->len > 0 ? indent : 0, "",
                           node->element);
}

char *scenario_format(const OrcaNode *root)
{
    GString *xml = g_string_new(NULL);

    append_element(xml, root, 0);
    return g_string_free(xml, FALSE);
}
