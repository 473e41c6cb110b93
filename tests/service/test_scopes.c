/* Holds the scope matcher, and inspection, against recursive SQL on random nested graphs. */
#include <sqlite3.h>

#include "random/stream.h"
#include "tests/support/rig.h"

enum {
    GRAPHS = 60,
    SCOPES = 12,
    TYPES = 3,
    MAX_DEPTH = 4,
};

static const char schema[] =
    "CREATE TABLE composites(name, type, parent);"
    "CREATE TABLE operators(name, kind, composite, pe);"
    "CREATE TABLE filters(scope, attribute, value);"
    "CREATE TABLE delivered(scope, name);"
    "CREATE TABLE listed(composite, name);"
    "CREATE VIEW enclosed AS WITH RECURSIVE up(name, composite) AS ("
    "  SELECT name, composite FROM operators WHERE composite != ''"
    "  UNION SELECT up.name, parent FROM up JOIN composites c ON c.name = up.composite"
    "  WHERE parent != '') SELECT composite, name FROM up;"
    "CREATE VIEW facts(name, attribute, value) AS"
    "  SELECT name, 0, kind FROM operators UNION SELECT name, 1, name FROM operators"
    "  UNION SELECT name, 2, pe FROM operators UNION SELECT name, 3, composite FROM enclosed"
    "  UNION SELECT e.name, 4, type FROM enclosed e JOIN composites c ON c.name = e.composite;"
    "CREATE TABLE scopes(scope);";

/* An operator is in a scope unless some attribute is filtered and it has none of the values. */
static const char expected_sql[] =
    "SELECT scope, o.name FROM scopes s, operators o WHERE NOT EXISTS ("
    "  SELECT 1 FROM filters f WHERE f.scope = s.scope AND NOT EXISTS ("
    "    SELECT 1 FROM filters g JOIN known k USING (attribute, value)"
    "    WHERE g.scope = s.scope AND g.attribute = f.attribute AND k.name = o.name))"
    " ORDER BY 1, 2";

static struct {
    sqlite3 *db;
    DrawStream draws;
    GPtrArray *values[5]; /* that each attribute has, in the order of `facts` */
    GString *xml;
    guint serial;
} world;

static G_GNUC_PRINTF(1, 2) void execute(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_assert_cmpint(sqlite3_exec(world.db, sql, NULL, NULL, NULL), ==, SQLITE_OK);
}

static int add_row(void *rows, G_GNUC_UNUSED int count, char **cells, G_GNUC_UNUSED char **names)
{
    g_string_append_printf(rows, "%s %s\n", cells[0], cells[1]);
    return 0;
}

static char *rows_of(const char *sql)
{
    GString *rows = g_string_new("");

    g_assert_cmpint(sqlite3_exec(world.db, sql, add_row, rows, NULL), ==, SQLITE_OK);
    return g_string_free(rows, FALSE);
}

static guint below(guint count)
{
    return (guint)draw_below(&world.draws, count);
}

static const char *remember(guint attribute, char *value)
{
    g_ptr_array_add(world.values[attribute], value);
    return value;
}

static void add_operator(const char *parent, const char *name, const char *kind, const char *rest)
{
    const char *path = remember(1, g_strconcat(parent, *parent ? "." : "", name, NULL));
    const char *pe = remember(2, g_strdup_printf("p%u", below(4)));

    remember(0, g_strdup(kind));
    g_string_append_printf(world.xml, "<operator name='%s' kind='%s' pe='%s' %s/>", name, kind, pe,
                           rest);
    execute("INSERT INTO operators VALUES ('%s', '%s', '%s', '%s')", path, kind, parent, pe);
}

/* Each composite holds a little pipeline of its own, and further composites. */
static void add_body(const char *parent, guint depth)
{
    add_operator(parent, "a", "Source", "rate='1/s'");
    add_operator(parent, "b", below(2) ? "Work" : "Merge", "input='a'");
    add_operator(parent, "c", "Sink", "input='b'");
    for (guint left = depth < MAX_DEPTH ? below(3) + (depth == 0) : 0; left > 0; left--) {
        guint number = world.serial++;
        const char *path =
            remember(3, g_strdup_printf("%s%si%u", parent, *parent ? "." : "", number));
        const char *type = remember(4, g_strdup_printf("t%u", below(TYPES)));
        g_string_append_printf(world.xml, "<instance name='i%u' type='%s'>", number, type);
        execute("INSERT INTO composites VALUES ('%s', '%s', '%s')", path, type, parent);
        add_body(path, depth + 1);
        g_string_append(world.xml, "</instance>");
    }
}

static char *random_filter(guint scope, guint attribute)
{
    const GPtrArray *values = world.values[attribute];
    GString *filter = g_string_new("");

    for (guint left = below(3) == 0 ? 1 + below(3) : 0; left > 0; left--) {
        const char *value = g_ptr_array_index(values, below(values->len));
        g_string_append_printf(filter, "%s%s", filter->len > 0 ? ", " : "", value);
        execute("INSERT INTO filters VALUES ('%u', %u, '%s')", scope, attribute, value);
    }
    return g_string_free(filter, FALSE);
}

static void subscribe(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    orca_submit_all(orca);
    for (guint scope = 0; scope < SCOPES; scope++) {
        g_autofree char *key = g_strdup_printf("%u", scope);
        g_auto(GStrv) filters = g_new0(char *, 6);
        for (guint attribute = 0; attribute < 5; attribute++)
            filters[attribute] = random_filter(scope, attribute);
        execute("INSERT INTO scopes VALUES ('%u')", scope);
        orca_subscribe(orca, (OrcaScope){ORCA_EVENT_OPERATOR_METRIC, key, .metric = "queue_size",
                                         .operator_type = filters[0], .operator_name = filters[1],
                                         .pe = filters[2], .composite = filters[3],
                                         .composite_type = filters[4]});
    }
    for (const OrcaId *around = orca_list(orca, ORCA_COMPOSITE, 0); *around; around++) {
        for (const OrcaId *op = orca_list(orca, ORCA_OPERATOR, *around); *op; op++)
            execute("INSERT INTO listed VALUES ('%s', '%s')", orca_info(orca, *around)->name,
                    orca_info(orca, *op)->name);
    }
}

static void note_delivery(G_GNUC_UNUSED Orca *orca, const OrcaEvent *event, G_GNUC_UNUSED Rig *rig)
{
    for (const char *const *key = event->keys; *key != NULL; key++)
        execute("INSERT INTO delivered VALUES ('%s', '%s')", *key, event->subject);
}

static size_t try_graph(guint seed)
{
    world.draws = draw_stream(seed, "scopes", "test");
    world.xml = g_string_new("<application name='J'>");
    for (size_t i = 0; i < G_N_ELEMENTS(world.values); i++)
        world.values[i] = g_ptr_array_new_with_free_func(g_free);
    sqlite3_open(":memory:", &world.db);
    execute("%s", schema);
    add_body("", 0);
    execute("CREATE TABLE known AS SELECT * FROM facts; CREATE INDEX by_name ON known(name)");

    g_autoptr(Rig) rig = rig_new(g_string_append(world.xml, "</application>")->str, NULL, NULL);
    for (guint i = 0; i < world.values[1]->len; i++)
        rig_flow(rig, g_ptr_array_index(world.values[1], i));
    rig->start = subscribe;
    rig->event = note_delivery;
    rig_run(rig, 15);

    g_autofree char *expected = rows_of(expected_sql);
    g_autofree char *delivered = rows_of("SELECT * FROM delivered ORDER BY 1, 2");
    g_autofree char *enclosed = rows_of("SELECT * FROM enclosed ORDER BY 1, 2");
    g_autofree char *listed = rows_of("SELECT * FROM listed ORDER BY 1, 2");
    g_assert_cmpstr(delivered, ==, expected);
    g_assert_cmpstr(listed, ==, enclosed);

    sqlite3_close(world.db);
    g_string_free(world.xml, TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(world.values); i++)
        g_ptr_array_unref(world.values[i]);
    return strlen(expected);
}

static void test_against_sql(void)
{
    for (guint seed = 1; seed <= GRAPHS; seed++)
        g_assert_cmpuint(try_graph(seed), >, 0);
}

static void assert_names(Orca *orca, const OrcaId *ids, const char *expected)
{
    g_autoptr(GString) names = g_string_new("");

    for (; *ids; ids++)
        g_string_append_printf(names, "%s%s", names->len ? " " : "", orca_info(orca, *ids)->name);
    g_assert_cmpstr(names->str, ==, expected);
}

static void inspect(Orca *orca, G_GNUC_UNUSED Rig *rig)
{
    OrcaId inner = orca_find(orca, ORCA_OPERATOR, 0, "x.w");
    OrcaId pe = orca_find(orca, ORCA_PE, 0, "J/front");
    OrcaId h2 = orca_find(orca, ORCA_HOST, 0, "h2");

    assert_names(orca, orca_list(orca, ORCA_OPERATOR, pe), "src x.w");
    assert_names(orca, orca_list(orca, ORCA_COMPOSITE, pe), "x");
    assert_names(orca, orca_list(orca, ORCA_PE, orca_info(orca, inner)->composite),
                 "J/front J/back J/back[1]");
    assert_names(orca, orca_list(orca, ORCA_HOST, inner), "h1");
    assert_names(orca, orca_list(orca, ORCA_PE, h2), "J/back J/back[1]");
    assert_names(orca, orca_list(orca, ORCA_JOB, h2), "J");
    assert_names(orca, orca_upstream(orca, inner), "src");
    assert_names(orca, orca_downstream(orca, inner), "x.end");
    assert_names(orca, orca_downstream(orca, pe), "J/back J/back[1]");
    g_assert_cmpint(orca_info(orca, orca_info(orca, pe)->job)->phase, ==, ORCA_PHASE_RUNNING);
    g_assert_cmpuint(orca_info(orca, h2)->cores, ==, 8);
}

static void test_inspection(void)
{
    g_autoptr(Rig) rig = rig_new(
        "<composite name='C' inputs='in'><operator name='w' kind='Work' input='in' pe='front'/>"
        "<operator name='end' kind='Sink' input='w' pe='back' parallelism='2' host='h2'/>"
        "</composite><application name='J'>"
        "<operator name='src' kind='Source' rate='1/s' pe='front' host='h1'/>"
        "<instance name='x' type='C' input='src'/></application>",
        NULL, NULL);

    rig_run(rig, 1);
    rig_call(rig, inspect);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/scopes/against-sql", test_against_sql);
    g_test_add_func("/scopes/inspection", test_inspection);
    return g_test_run();
}
