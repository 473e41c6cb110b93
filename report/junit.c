/* Writes runs' expectations as JUnit XML. */
#include "report/junit.h"

#include <libxml/tree.h>

#include "base/format.h"
#include "experiment/expect.h"

/* XML has no way to write most control characters, or bytes that are not UTF-8. */
static G_GNUC_PRINTF(3, 4) void set(xmlNode *node, const char *name, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    g_autofree char *valid = g_utf8_make_valid(text, -1);
    for (char *at = valid; *at != '\0'; at++) {
        if (g_ascii_iscntrl(*at))
            *at = ' ';
    }
    xmlSetProp(node, BAD_CAST name, BAD_CAST valid);
}

static xmlNode *add(xmlNode *parent, const char *name)
{
    return xmlNewChild(parent, NULL, BAD_CAST name, NULL);
}

static xmlNode *add_case(xmlNode *suite, const Run *run, const char *name)
{
    xmlNode *test = add(suite, "testcase");

    set(test, "classname", "%s.%s", run->scenario, run->policy);
    set(test, "name", "%s", name);
    return test;
}

static void add_suite(xmlNode *root, Store *store, const Run *run)
{
    g_autoptr(Query) row = store_query(store, "expectations", CELLS(cell_int(run->id)));
    xmlNode *suite = add(root, "testsuite");
    xmlNode *ending = add_case(suite, run, "the run completes");
    guint tests = 1;
    guint failures = 0;

    /* A run that broke has no verdicts, and must not look like one that passed. */
    if (!run_is_complete(run))
        set(add(ending, "error"), "message", "its status is '%s'", run->status);
    for (; query_next(row); tests++) {
        xmlNode *test = add_case(suite, run, query_text(row, EXPECT_NAME));
        if (query_int(row, EXPECT_PASSED) != 0)
            continue;

        g_autofree char *text = expect_describe(row);
        set(add(test, "failure"), "message", "%s: %s", query_text(row, EXPECT_PLACE), text);
        failures++;
    }
    set(suite, "name", "%s under %s%s%s (run %" G_GINT64_FORMAT ", %s, seed %s)", run->scenario,
        run->policy, *run->params != '\0' ? " " : "", run->params, run->id, run->world, run->seed);
    set(suite, "tests", "%u", tests);
    set(suite, "failures", "%u", failures);
    set(suite, "errors", "%d", !run_is_complete(run));
    set(suite, "time", "%.3f", isnan(run->wall_s) ? 0 : run->wall_s);
}

char *junit_write(Store *store, const GPtrArray *runs)
{
    xmlDoc *document = xmlNewDoc(BAD_CAST "1.0");
    xmlNode *root = xmlNewNode(NULL, BAD_CAST "testsuites");
    xmlChar *xml = NULL;
    int size = 0;

    xmlDocSetRootElement(document, root);
    for (guint i = 0; i < runs->len; i++)
        add_suite(root, store, runs->pdata[i]);
    xmlDocDumpFormatMemoryEnc(document, &xml, &size, "UTF-8", 1);

    char *text = g_strdup((const char *)xml);
    xmlFree(xml);
    xmlFreeDoc(document);
    return text;
}
