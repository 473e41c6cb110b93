/* CIP decisions against an independent oracle, over random federations. */
#include "base/quantity.h"
#include "tests/agreements/cip_model.h"

enum {
    FEDERATIONS = 1000,
    QUESTIONS = 500
};

static OrcaAgreements *agreements_of(const CipModel *model, GString *xml)
{
    g_autoptr(GError) error = NULL;

    for (int site = 0; site < model->site_count; site++) {
        g_string_append_printf(xml, "<site name='site%d'>", site);
        cip_model_write_site(model, site, xml);
        g_string_append(xml, "</site>\n");
    }
    cip_model_write_agreements(model, xml);

    OrcaAgreements *agreements = cip_model_parse(xml->str, &error);
    g_assert_no_error(error);
    return agreements;
}

/* The name numbered NAMES is one that no term lists. */
static CipModelCase draw_case(const CipModel *model, GRand *random)
{
    CipModelCase drawn = {0};

    drawn.ask = g_rand_boolean(random) ? ORCA_ASK_READ : g_rand_int_range(random, 2, 6);
    drawn.owner = g_rand_int_range(random, 0, model->site_count);
    drawn.asker = g_rand_int_range(random, 0, model->site_count);
    drawn.now_s = 5 * g_rand_int_range(random, 0, LAST_S / 5);
    drawn.class = g_rand_int_range(random, 0, 3);
    drawn.type = g_rand_int_range(random, 0, NAMES + 1);
    drawn.source = g_rand_int_range(random, 0, NAMES + 1);
    drawn.stored = g_rand_boolean(random);
    drawn.methods = g_rand_int_range(random, 0, 1 << METHODS);
    drawn.label = cip_model_draw_label(random);
    drawn.user = g_rand_int_range(random, UNSTATED, NAMES + 1);
    drawn.model = g_rand_int_range(random, ORCA_MODEL_LEND, ORCA_MODEL_COUNT);
    drawn.operator_number = g_rand_int_range(random, 0, NAMES + 1);
    return drawn;
}

static OrcaDecision ask(const OrcaAgreements *agreements, const CipModelCase *drawn)
{
    static const char *const types[] = {"t0", "t1@2", "t2", "t3"};
    static const char *const sources[] = {"s0", "s1", "s2", "s3"};
    static const char *const operators[] = {"p0", "p1", "p2", "p3"};
    static const char *const users[] = {"u0", "u1", "u2", NULL};
    static const char *const cips[] = {"c0", "c1", "c2", "c3", "c4", "c5"};
    static const char *const methods[][3] = {{NULL}, {"w0"}, {"w1"}, {"w1", "w0"}};
    const char *withdrawn[] = {drawn->withdrawn ? cips[__builtin_ctz(drawn->withdrawn)] : NULL,
                               NULL};
    OrcaOrigin origin = {drawn->owner,           sources[drawn->source],
                         types[drawn->type],     drawn->stored,
                         drawn->class,           {drawn->label.secrecy, 0, drawn->label.categories},
                         methods[drawn->methods]};

    return orca_agreements_decide(
        agreements, &(OrcaQuestion){.ask = drawn->ask,
                                    .owner = drawn->owner,
                                    .asker = drawn->asker,
                                    .now_ns = (int64_t)drawn->now_s * NS_PER_S,
                                    .origin = &origin,
                                    .model = drawn->model,
                                    .operator_name = operators[drawn->operator_number],
                                    .for_user = drawn->user != UNSTATED,
                                    .user = drawn->user >= 0 ? users[drawn->user] : NULL,
                                    .withdrawn = withdrawn});
}

static void test_decisions(void)
{
    int allowed = 0;

    for (guint32 seed = 0; seed < FEDERATIONS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) xml = g_string_new(NULL);
        CipModel model;

        cip_model_draw(&model, random);

        g_autoptr(OrcaAgreements) agreements = agreements_of(&model, xml);
        for (int i = 0; i < QUESTIONS; i++) {
            CipModelCase drawn = draw_case(&model, random);
            OrcaDecision whole = ask(agreements, &drawn);

            drawn.withdrawn = i % 4 == 0 ? 1U << g_rand_int_range(random, 0, model.cip_count) : 0;

            CipModelAnswer expected = cip_model_decide(&model, &drawn);
            OrcaDecision decision = ask(agreements, &drawn);
            if (decision.allowed != expected.allowed || strcmp(decision.term, expected.term) != 0)
                g_error("seed %u, question %d: %s, not %s\n%s", seed, i, decision.term,
                        expected.term, xml->str);
            if (!decision.allowed)
                continue;
            allowed += drawn.owner != drawn.asker;
            g_assert_true(whole.allowed);
            g_assert_cmpfloat(decision.cores, ==, expected.cores);
            g_assert_cmpfloat(decision.price_per_gb, ==, expected.price);
        }
    }
    g_assert_cmpint(allowed, >, FEDERATIONS * QUESTIONS / 10);
}

static gboolean is_called_dead(const GArray *diagnostics, const char *term)
{
    for (guint i = 0; i < diagnostics->len; i++) {
        const OrcaDiagnostic *diagnostic = &g_array_index(diagnostics, OrcaDiagnostic, i);

        if (diagnostic->kind == ORCA_DIAGNOSTIC_DEAD && strcmp(diagnostic->term, term) == 0)
            return TRUE;
    }
    return FALSE;
}

static void test_dead_terms_never_decide(void)
{
    guint dead = 0;

    for (guint32 seed = 0; seed < FEDERATIONS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) xml = g_string_new(NULL);
        CipModel model;

        cip_model_draw(&model, random);

        g_autoptr(OrcaAgreements) agreements = agreements_of(&model, xml);
        g_autoptr(GArray) diagnostics = orca_agreements_review(agreements);
        for (guint i = 0; i < diagnostics->len; i++)
            dead += g_array_index(diagnostics, OrcaDiagnostic, i).kind == ORCA_DIAGNOSTIC_DEAD;
        for (int i = 0; i < QUESTIONS; i++) {
            CipModelCase drawn = draw_case(&model, random);
            CipModelAnswer answer = cip_model_decide(&model, &drawn);

            if (is_called_dead(diagnostics, answer.term))
                g_error("seed %u: %s decides question %d\n%s", seed, answer.term, i, xml->str);
        }
    }
    g_assert_cmpuint(dead, >, FEDERATIONS / 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/oracle/verdicts", test_decisions);
    g_test_add_func("/oracle/dead-terms-never-decide", test_dead_terms_never_decide);
    return g_test_run();
}
