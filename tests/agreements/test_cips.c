/* Agreements whose answers are known from the paper or the manual, and bad ones. */
#include <math.h>

#include "base/quantity.h"
#include "tests/agreements/cip_model.h"
#include "tests/support/fixture.h"

#define SITES "<site name='a'/><site name='b'/><site name='c'/>"
#define CIP(terms) SITES "<cip name='p' grantor='a' grantee='b'>" terms "</cip>"
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static OrcaAgreements *agreements_of(const char *xml)
{
    g_autoptr(GError) error = NULL;
    OrcaAgreements *agreements = cip_model_parse(xml, &error);

    g_assert_no_error(error);
    return agreements;
}

static OrcaDecision read_as(const OrcaAgreements *agreements, OrcaAsk ask, const OrcaOrigin *origin,
                            uint32_t asker, const char *user)
{
    return orca_agreements_decide(agreements,
                                  &(OrcaQuestion){ask, origin->site, asker, .origin = origin,
                                                  .for_user = user != NULL, .user = user});
}

/* Section 7.2 of the paper. */
static void test_nda(void)
{
    g_autoptr(OrcaAgreements) agreements = agreements_of(
        "<site name='ibm'><security secrecy='public ibm-confidential'/>"
        "<source name='stock' type='Stock' secrecy='ibm-confidential'/>"
        "<source name='news' type='News'/></site>"
        "<site name='fema'><security secrecy='unclassified confidential secret top-secret' "
        "categories='medical IBM-NDA'/>"
        "<user name='ana' secrecy='confidential' categories='IBM-NDA'/>"
        "<user name='bo' secrecy='top-secret' categories='IBM-NDA medical'/>"
        "<user name='cy' secrecy='top-secret' categories='medical'/>"
        "<user name='di' secrecy='unclassified' categories='IBM-NDA'/></site><site name='press'/>"
        "<mapping from='ibm' to='fema'><label secrecy='ibm-confidential' "
        "to-secrecy='confidential' to-categories='IBM-NDA'/></mapping>"
        "<cip name='open' grantor='*' grantee='*' default='allow'/>");
    OrcaOrigin stock = *orca_agreements_origin(agreements, 0, 0);
    OrcaLabel label;

    g_assert_true(read_as(agreements, ORCA_ASK_READ, &stock, 1, "ana").allowed);
    g_assert_true(read_as(agreements, ORCA_ASK_READ, &stock, 1, "bo").allowed);
    g_assert_cmpstr(read_as(agreements, ORCA_ASK_READ, &stock, 1, "cy").term, ==, "labels");
    g_assert_cmpstr(read_as(agreements, ORCA_ASK_READ, &stock, 1, "di").term, ==, "labels");
    g_assert_false(read_as(agreements, ORCA_ASK_READ, &stock, 1, "stranger").allowed);
    g_assert_false(read_as(agreements, ORCA_ASK_DISCOVER, &stock, 2, NULL).allowed);
    g_assert_true(
        read_as(agreements, ORCA_ASK_READ, orca_agreements_origin(agreements, 0, 1), 1, "di")
            .allowed);

    g_assert_true(orca_label_translate(agreements, 0, stock.label, 1, &label));
    g_autofree char *text = orca_label_format(agreements, 1, label);
    g_assert_cmpstr(text, ==, "confidential+IBM-NDA");
    g_assert_false(orca_label_translate(agreements, 1, label, 0, &label));

    /* As a message might claim. */
    stock.label = (OrcaLabel){.categories = 4};
    g_assert_false(read_as(agreements, ORCA_ASK_READ, &stock, 1, "bo").allowed);
    g_assert_false(read_as(agreements, ORCA_ASK_READ, &stock, 9, NULL).allowed);
}

static void test_integrity(void)
{
    g_autoptr(OrcaAgreements) agreements = agreements_of(
        "<site name='a'><security integrity='raw checked signed'/></site>"
        "<site name='b'><security integrity='low high'/></site>"
        "<mapping from='a' to='b'><label integrity='checked' to-integrity='high'/></mapping>");
    OrcaLabel label;

    for (uint32_t level = 0; level < 3; level++) {
        g_assert_true(
            orca_label_translate(agreements, 0, (OrcaLabel){.integrity = level}, 1, &label));
        g_assert_cmpuint(label.integrity, ==, level > 0);
    }
    g_assert_true(orca_label_translate(agreements, 1, (OrcaLabel){.integrity = 1}, 0, &label));
    g_assert_cmpuint(label.integrity, ==, 0);
}

static void test_discovery_needs_a_sanitizer(void)
{
    g_autoptr(OrcaAgreements) agreements = agreements_of(
        "<site name='a'><security secrecy='low high'/>"
        "<source name='patients' type='Patient' secrecy='high'/><source name='pay' type='Pay'/>"
        "<processor name='parse' takes='Patient' gives='Case'/>"
        "<processor name='blur' takes='Case' gives='Case' sanitizes='anonymous' secrecy='low'/>"
        "</site><site name='b'/>"
        "<cip name='p' grantor='a' grantee='b'><allow ask='read' sanitized='anonymous'/></cip>");
    const OrcaOrigin *patients = orca_agreements_origin(agreements, 0, 0);

    g_assert_cmpstr(read_as(agreements, ORCA_ASK_DISCOVER, patients, 1, NULL).term, ==,
                    "p/allow-1");
    g_assert_cmpstr(read_as(agreements, ORCA_ASK_READ, patients, 1, NULL).term, ==, "p/default");
    g_assert_false(
        read_as(agreements, ORCA_ASK_DISCOVER, orca_agreements_origin(agreements, 0, 1), 1, NULL)
            .allowed);
}

/* Section 5.3. A member's own, more generous CIP does not get it out of the quota. */
static void test_quota_and_times(void)
{
    g_autoptr(OrcaAgreements) agreements = agreements_of(
        SITES "<organization name='x' members='c'/><organization name='v' members='a x' "
              "accounting='c'/><cip name='own' grantor='a' grantee='b' from='0s' until='1m'>"
              "<allow ask='read' bandwidth='1MB/s'/></cip><cip name='all' grantor='v' grantee='b'>"
              "<allow name='third' ask='read' quota='30%' until='2m'/></cip>");
    OrcaDecision decision =
        read_as(agreements, ORCA_ASK_READ, &(OrcaOrigin){.name = "s", .type = "T"}, 1, NULL);

    g_assert_cmpfloat(decision.quota, ==, 0.3);
    g_assert_cmpuint(decision.quota_organization, ==, 1);
    g_assert_cmpstr(decision.quota_term, ==, "all/third");
    g_assert_cmpfloat(decision.bytes_per_s, ==, 1e6);
    g_assert_true(isinf(decision.cores));
    g_assert_cmpint(orca_agreements_next_change_ns(agreements, 0), ==, 60 * NS_PER_S);
    g_assert_cmpint(orca_agreements_next_change_ns(agreements, 60 * NS_PER_S), ==, 120 * NS_PER_S);
    g_assert_cmpint(orca_agreements_next_change_ns(agreements, 120 * NS_PER_S), ==, NEVER_NS);
    g_assert_true(orca_agreements_grants_by(agreements, 2, "all/third"));
    g_assert_false(orca_agreements_grants_by(agreements, 2, "own"));
}

static void test_links(void)
{
    g_autoptr(OrcaAgreements) agreements = agreements_of(
        SITES "<organization name='v' members='a b'/>"
              "<link between='v' latency='1ms'/><link between='c v' loss='10%'/>"
              "<link between='a c' latency='9ms'/><link latency='40ms' bandwidth='8Mbit/s'/>");

    g_assert_cmpint(orca_agreements_link(agreements, 1, 0).latency_ns, ==, 1000000);
    g_assert_cmpint(orca_agreements_link(agreements, 1, 2).latency_ns, ==, 40000000);
    g_assert_cmpint(orca_agreements_link(agreements, 2, 0).latency_ns, ==, 9000000);
    g_assert_cmpfloat(orca_agreements_link(agreements, 2, 0).loss, ==, 0.1);
    g_assert_cmpfloat(orca_agreements_link(agreements, 0, 1).bytes_per_s, ==, 1e6);
    g_assert_cmpint(orca_agreements_link(agreements, 0, 0).latency_ns, ==, 0);
}

static void assert_steps(const OrcaAgreements *agreements, uint32_t from, const char *type,
                         uint32_t to, const char *wanted, const char *expected)
{
    g_autoptr(GPtrArray) steps = g_ptr_array_new();
    g_autoptr(GString) text = g_string_new(NULL);

    if (!orca_agreements_converts(agreements, from, type, to, wanted, "zip:int,n:int", steps))
        g_string_append(text, "never");
    for (guint i = 0; i < steps->len; i++) {
        g_string_append_printf(text, "[%s|%s]", orca_node_get(steps->pdata[i], "fields"),
                               orca_node_get(steps->pdata[i], "rules"));
        orca_node_free(steps->pdata[i]);
    }
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_mappings(void)
{
    g_autoptr(OrcaAgreements) agreements = agreements_of(
        SITES
        "<mapping from='a' to='a'><type from='S@1' to='S@2'>"
        "<field name='zip' type='text' pad-left='5'/></type></mapping>"
        "<mapping from='a' to='b'><type from='S@2' to='I'><field name='zip' to='zip9' pad='9'/>"
        "<field name='n' drop='true'/><field name='by' value='a; ${b}'/></type>"
        "<type from='I' to='Other'/><type from='Z' to='Z'><field name='n' scale='2'/></type>"
        "<operator-name from='count@1' to='count@2'/><operator-name from='count@2' to='tally'/>"
        "<user-name from='al' to='bo'/><user-name from='bo' to='root'/></mapping>");
    g_autoptr(GPtrArray) aliases = g_ptr_array_new();

    assert_steps(agreements, 0, "S@1", 1, "I",
                 "[zip:text,n:int|zip from=zip pad-left=5]"
                 "[zip9:text,by:text|zip9 from=zip pad=9; by value=a%3B%20%24%7Bb%7D]");
    assert_steps(agreements, 0, "S@1", 0, "S@2", "[zip:text,n:int|zip from=zip pad-left=5]");
    assert_steps(agreements, 0, "S@1", 2, "S@1", "");
    assert_steps(agreements, 0, "S@1", 2, "I", "never");
    assert_steps(agreements, 0, "S@2", 1, "Other", "never");
    assert_steps(agreements, 1, "I", 0, "S@2", "never");
    assert_steps(agreements, 0, "Z", 1, "Z", "[zip:int,n:int|n from=n scale=2]");
    assert_steps(agreements, 0, "Z", 0, "Z", "");

    orca_agreements_add_aliases(agreements, 1, "I", aliases);
    g_ptr_array_add(aliases, NULL);
    g_assert_cmpstrv(aliases->pdata, WORDS("I", "S@2", "S@1"));
    g_assert_cmpstr(orca_agreements_translate(agreements, ORCA_NAME_OPERATOR, 0, "count@1", 1), ==,
                    "tally");
    g_assert_cmpstr(orca_agreements_translate(agreements, ORCA_NAME_USER, 0, "al", 1), ==, "bo");
    g_assert_cmpstr(orca_agreements_translate(agreements, ORCA_NAME_USER, 0, "al", 2), ==, "al");
}

static void test_review(void)
{
    static const char *const kinds[] = {"conflict", "dead", "settled"};
    g_autoptr(OrcaAgreements) agreements = agreements_of(
        "<site name='a'><source name='payroll' type='Pay'/></site><site name='b'/>"
        "<cip name='top' grantor='a' grantee='*'><deny name='private' ask='read' class='private'/>"
        "<deny name='slip' ask='read' source='payrol'/></cip>"
        "<cip name='sub' grantor='a' grantee='b' under='top' until='1h'>"
        "<allow name='inner' ask='read' class='private'/><allow name='run' ask='run'/>"
        "<allow name='second' ask='run' models='lend'/><allow name='late' ask='store' from='2h'/>"
        "<allow name='all' ask='read' source='payroll'/></cip>"
        "<cip name='peer' grantor='a' grantee='b'><deny name='lend' ask='run' "
        "models='lend'/></cip>");
    g_autoptr(GArray) diagnostics = orca_agreements_review(agreements);
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < diagnostics->len; i++) {
        const OrcaDiagnostic *diagnostic = &g_array_index(diagnostics, OrcaDiagnostic, i);

        g_string_append_printf(text, "%s %s %s\n", kinds[diagnostic->kind], diagnostic->term,
                               diagnostic->other != NULL ? diagnostic->other : "-");
    }
    g_assert_cmpstr(text->str, ==,
                    "dead top/slip -\n"
                    "dead sub/inner top/private\n"
                    "conflict sub/run peer/lend\n"
                    "dead sub/second sub/run\n"
                    "dead sub/late -\n"
                    "settled sub/all top/private\n");
}

static void test_bad_agreements(void)
{
    static const char *const cases[][2] = {
        {CIP("\n\n<allow/>"), "test.xml:3: <allow> has no ask"},
        {CIP("<deny ask='raed'/>"), "did you mean 'read'"},
        {CIP("<deny ask='read' class='privat'/>"), "did you mean 'private'"},
        {CIP("<allow ask='read' source=''/>"), "source is empty"},
        {CIP("<allow ask='run' class='global'/>"), "class means nothing"},
        {CIP("<deny ask='run' cores='2'/>"), "cores means nothing"},
        {CIP("<deny ask='read' sanitized='x'/>"), "sanitized means nothing"},
        {CIP("<permit ask='read'/>"), "no element <permit>"},
        {CIP("<allow ask='read' quota='30'/>"), "not a share"},
        {CIP("<allow ask='read' quota='30%'/>"), "no Accounting Center"},
        {CIP("<allow ask='read' price-per-gb='-1'/>"), "out of range"},
        {CIP("<allow ask='read' from='2s' until='1s'/>"), "ends before it begins"},
        {CIP("<allow name='default' ask='read'/>"), "is taken"},
        {SITES "<cip name='p' grantor='a' grantee='z'/>", "no site or organization 'z'"},
        {SITES "<cip name='p' grantor='a' grantee='b' default='alow'/>", "did you mean"},
        {SITES "<cip name='p' grantor='a' grantee='b' under='q'/>", "no CIP 'q'"},
        {CIP("") "<cip name='q' grantor='c' grantee='b' under='p'/>", "could never bind"},
        {SITES "<cip name='p' grantor='a' grantee='b' under='q'/>"
               "<cip name='q' grantor='a' grantee='b' under='p'/>",
         "under itself"},
        {SITES "<organization name='v' members='a' accounting='a'/>"
               "<cip name='p' grantor='v' grantee='b'><allow ask='read' quota='0.5'/></cip>"
               "<cip name='q' grantor='v' grantee='*'><allow ask='read' quota='0.3'/></cip>",
         "puts a quota on some of the same"},
        {SITES "<organization name='v' members='w'/><organization name='w' members='v'/>",
         "member of itself"},
        {SITES "<organization name='v' members='a' accounting='b'/>", "not a member"},
        {SITES "<organization name='a' members='b'/>", "already named"},
        {"<site name='a' parent='b'/><site name='b' parent='a'/>", "its own ancestor"},
        {SITES "<link between='a b c'/>", "two ends"},
        {SITES "<link bandwidth='0Mbit/s'/>", "must carry something"},
        {"<site name='a'><user name='u' secrecy='top'/></site>", "no secrecy level 'top'"},
        {SITES "<mapping><label secrecy='x' to-secrecy='public'/></mapping>", "has that level"},
        {SITES "<mapping><label secrecy='public' to-secrecy='public'/></mapping>", "lowest level"},
        {SITES "<mapping><type from='A' to='B'><field name='x' to='z'/><field name='y' to='z'/>"
               "</type></mapping>",
         "two rules make"},
    };

    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(cip_model_parse(cases[i][0], &error));
        fixture_assert_refused(error, cases[i][1]);
        g_assert_true(g_str_has_prefix(error->message, "test.xml:"));
    }
}

static void test_many_sites(void)
{
    g_autoptr(GString) xml = g_string_new("<organization name='most' members='");

    for (int site = 1; site < 1000; site++)
        g_string_append_printf(xml, "s%d ", site);
    g_string_append(xml,
                    "'/><cip name='p' grantor='most' grantee='most'><allow ask='store'/></cip>");
    for (int site = 0; site < 1000; site++)
        g_string_append_printf(xml, "<site name='s%d'/>", site);

    g_autoptr(OrcaAgreements) agreements = agreements_of(xml->str);
    g_autoptr(GArray) diagnostics = orca_agreements_review(agreements);
    for (uint32_t site = 0; site < 999; site++)
        g_assert_cmpint(
            orca_agreements_decide(agreements, &(OrcaQuestion){ORCA_ASK_STORE, 999, .asker = site})
                .allowed,
            ==, site > 0);
    g_assert_cmpuint(diagnostics->len, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cips/nda", test_nda);
    g_test_add_func("/cips/integrity", test_integrity);
    g_test_add_func("/cips/discovery-needs-a-sanitizer", test_discovery_needs_a_sanitizer);
    g_test_add_func("/cips/quota-and-times", test_quota_and_times);
    g_test_add_func("/cips/links", test_links);
    g_test_add_func("/cips/mappings", test_mappings);
    g_test_add_func("/cips/review", test_review);
    g_test_add_func("/cips/bad", test_bad_agreements);
    g_test_add_func("/cips/many-sites", test_many_sites);
    return g_test_run();
}
