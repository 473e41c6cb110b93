/* spyhop cip, as a user runs it. */
#include "tests/support/trial.h"

static void write_scenario(Trial *trial, const char *more)
{
    g_autofree char *xml = g_strconcat(
        "<scenario duration='1m'>\n"
        "<site name='ibm'><host name='i'/><security secrecy='public inner'/>\n"
        "<source name='stock' type='Stock' rate='1/s' secrecy='inner' class='local'/>\n"
        "<processor name='blur' takes='Stock' gives='Stock' sanitizes='vague' secrecy='public'/>\n"
        "</site><site name='fema'><host name='f'/><security secrecy='low high' categories='nda'/>\n"
        "<user name='ana' secrecy='high' categories='nda'/><user name='bo' "
        "secrecy='high'/></site>\n"
        "<mapping from='ibm' to='fema'><label secrecy='inner' to-secrecy='high' "
        "to-categories='nda'/></mapping>\n"
        "<cip name='relief' grantor='ibm' grantee='fema' until='30s'>\n"
        "<allow name='stock' ask='read' class='local' price-per-gb='2'/>\n"
        "<allow name='cpu' ask='run' models='remote' cores='4'/></cip>\n",
        more, "</scenario>", NULL);

    trial_write(trial, "s.xml", xml);
}

#define EXPLAIN(status, pattern, ...)                                                              \
    do {                                                                                           \
        g_assert_cmpint(trial_run(trial, "cip", "explain", "s.xml", __VA_ARGS__, NULL), ==,        \
                        status);                                                                   \
        trial_assert_says(trial->out, pattern);                                                    \
    } while (0)

static void test_explain(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_scenario(trial, "");
    EXPLAIN(0, "Allowed: relief/stock*s.xml:9*high+nda at fema*price per GB: 2 money", "fema",
            "read", "ibm", "stock", "--user", "ana");
    EXPLAIN(1, "Refused: labels*cleared only for high", "fema", "read", "ibm", "stock", "--user",
            "bo");
    EXPLAIN(0, "Allowed", "fema", "read", "ibm", "stock", "--user", "bo", "--sanitized", "vague");
    EXPLAIN(1, "Refused: no agreement*not in force", "fema", "read", "ibm", "stock", "--at", "30s");
    EXPLAIN(0, "\"allowed\":true,\"term\":\"relief/cpu\"*\"cores\":4", "fema", "run", "ibm",
            "--json");
    EXPLAIN(1, "relief/default", "fema", "run", "ibm", "blur", "--model", "lend");
    trial_refused(trial, "did you mean 'stock'", "cip", "explain", "s.xml", "fema", "read", "ibm",
                  "stok", NULL);
    trial_refused(trial, "which source", "cip", "explain", "s.xml", "fema", "read", "ibm", NULL);
    trial_refused(trial, "wrong arguments", "cip", "explain", "s.xml", "fema", NULL);
}

static void test_check(void)
{
    g_autoptr(Trial) trial = trial_new();

    write_scenario(trial, "");
    trial_ok(trial, "cip", "check", "s.xml", NULL);
    write_scenario(
        trial, "<cip name='no' grantor='ibm' grantee='*'><deny ask='read' source='stok'/></cip>");
    g_assert_cmpint(trial_run(trial, "cip", "check", "s.xml", NULL), ==, 1);
    trial_assert_says(trial->out,
                      "s.xml:9: conflict: relief/stock*s.xml:11: dead: no/deny-1*'stock'");
    g_assert_cmpint(trial_run(trial, "cip", "check", "s.xml", "--json", NULL), ==, 1);
    trial_assert_says(trial->out, "{\"ok\":false,*\"kind\":\"dead\"*\"line\":11");

    write_scenario(
        trial, "<cip name='no' grantor='ibm' grantee='*'><deny ask='read' clas='local'/></cip>");
    trial_refused(trial, "s.xml:11: *did you mean 'class'", "sim", "s.xml", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cip/explain", test_explain);
    g_test_add_func("/cip/check", test_check);
    return g_test_run();
}
