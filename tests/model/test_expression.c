/* The expression language: values, refusals, subscriptions and seeded fuzzing. */
#include "orca/model/expression.h"

#include "tests/support/fixture.h"

static const OrcaField fields[] = {
    {"price", ORCA_FIELD_REAL, 0},
    {"volume", ORCA_FIELD_INT, 1},
    {"symbol", ORCA_FIELD_TEXT, 2},
    {"odd name", ORCA_FIELD_INT, 3},
    {0},
};

typedef struct {
    OrcaTuple header;
    OrcaSlot slots[4];
    char text[8];
} Trade;

static const Trade trade = {
    .header = {.key = UINT64_MAX, .serial = 7, .length = sizeof(Trade)},
    .slots = {{.real = 12.5},
              {.integer = 100},
              {.text = {offsetof(Trade, text), 3}},
              {.integer = 9007199254740993}},
    .text = "IBM",
};

static gboolean holds(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(OrcaExpression) expression = orca_expression_for_tuples(text, fields, &error);

    g_assert_no_error(error);
    return orca_condition_test((const OrcaCondition *)expression, &trade.header);
}

static void test_conditions(void)
{
    static const char *const truths[] = {
        "price * volume == 1250",
        "1 + 2 * 3 == 7 && (1 + 2) * 3 == 9 && 10 - 3 - 2 == 5 && 7 / 2 == 3.5",
        "symbol == 'IBM' && symbol != \"F\" && symbol < 'J'",
        "symbol in ['F', 'IBM'] and not volume in [1, -2]",
        "true || false && false",
        "!(price > 13) && -price < 0 && price >= 12.5 && price <= 12.5",
        "serial % 2 == 1 && -7 % 4 == 1 && key % 4 == 3",
        "`odd name` != 9007199254740992",
        "9223372036854775807 + 1 > 0",
        "1m30s == 90 && 500ms == 0.5 && 1e-3 == 0.001",
        "[4, 5][1] == 5",
        "1 / 0 == 1 || true",
        "'it\\'s' == \"it's\"",
    };
    static const char *const untruths[] = {
        "volume in []", "price > 12.5", "1 / 0 == 1", "!(1 / 0 == 1)", "[4][3] == 4", "volume % 0",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(truths); i++) {
        if (!holds(truths[i]))
            g_error("should hold: %s", truths[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(untruths); i++) {
        if (holds(untruths[i]))
            g_error("should not hold: %s", untruths[i]);
    }
}

static void expect_refused(const char *text, const char *pattern)
{
    g_autoptr(GError) error = NULL;

    g_assert_null(orca_expression_for_tuples(text, fields, &error));
    fixture_assert_refused(error, pattern);
}

static void test_refusals(void)
{
    g_autofree char *deep = g_strnfill(10000, '(');
    g_autoptr(GString) chain = g_string_new("1");

    expect_refused("prize > 1", "no field 'prize'*did you mean 'price'?");
    expect_refused("price = 1", "character 7*compare with ==");
    expect_refused("symbol > 1", "unlike values");
    expect_refused("symbol in [1]", "text is compared with a number");
    expect_refused("volume in 3", "'in' has no list");
    expect_refused("1 < price < 3", "chained");
    expect_refused("symbol == 'IBM", "quote is left open");
    expect_refused("(price > 1", "bracket is left open");
    expect_refused("symbol", "not a condition");
    expect_refused("1x > 0", "bad number");
    expect_refused("", "value is missing");
    expect_refused(deep, "nesting over 64");

    for (int i = 0; i < 2000; i++)
        g_string_append(chain, "+1");
    expect_refused(chain->str, "over 1000 operations");
}

static void test_subscriptions(void)
{
    const char *const properties[] = {"sector=Pharma", "symbols=[\"PFE\", \"LLY\"]", "tier=2",
                                      "code='7'", NULL};

    g_assert_true(orca_subscription_matches("sector == 'Pharma' && tier > 1", properties, NULL));
    g_assert_true(
        orca_subscription_matches("'F' in symbols || 'LLY' in symbols", properties, NULL));
    g_assert_true(orca_subscription_matches("code == '7' && tier in [1, 2]", properties, NULL));
    g_assert_true(orca_subscription_matches("region == 'eu' || tier == 2", properties, NULL));
    g_assert_false(orca_subscription_matches("'F' in symbols", properties, NULL));
    g_assert_false(orca_subscription_matches("region != 'eu'", properties, NULL));
    g_assert_false(orca_subscription_matches("code == 7", properties, NULL));
}

/* Writes a random sum with only the brackets that precedence needs, and computes it in C. */
static int64_t write_sum(GRand *random, GString *text, int depth)
{
    int64_t sum = 0;

    for (int term = g_rand_int_range(random, 1, 4), sign = 1; term > 0; term--) {
        int64_t product = 1;

        for (int factor = g_rand_int_range(random, 1, 3); factor > 0; factor--) {
            int64_t value = g_rand_int_range(random, -9, 10);

            if (depth > 0 && value % 3 == 0) {
                g_string_append_c(text, '(');
                value = write_sum(random, text, depth - 1);
                g_string_append_c(text, ')');
            } else {
                g_string_append_printf(text, "%" G_GINT64_FORMAT, value);
            }
            product *= value;
            g_string_append(text, factor > 1 ? " * " : "");
        }
        sum += sign * product;
        sign = g_rand_boolean(random) ? 1 : -1;
        g_string_append(text, term == 1 ? "" : sign > 0 ? " + " : " - ");
    }
    return sum;
}

static void test_arithmetic_against_c(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int i = 0; i < 3000; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        int64_t expected = write_sum(random, text, 2);
        g_autoptr(OrcaExpression) expression = orca_expression_compile(text->str, NULL, NULL, NULL);

        g_assert_cmpint(orca_expression_evaluate(expression, NULL, NULL).integer, ==, expected);
    }
}

/* Any text either compiles and runs, or is refused with a message. */
static void test_fuzz(void)
{
    static const char *const pieces[] = {
        "price", "volume", "symbol",
        "key",   "(",      ")",
        "[",     "]",      ",",
        "'a'",   "\"",     "`",
        "\\",    "0",      "1",
        ".",     "1e",     "1e308",
        "-",     "+",      "*",
        "/",     "%",      "==",
        "<",     "!",      "&&",
        "||",    " in ",   "not ",
        " ",     "true",   "\xff",
        "é",     "[1]",    "5s",
        "1.5",   "[]",     "9223372036854775807",
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int compiled = 0;

    for (int i = 0; i < 100000; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GError) error = NULL;

        for (int left = g_rand_int_range(random, 1, 9); left > 0; left--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);

        g_autoptr(OrcaExpression) expression =
            orca_expression_for_tuples(text->str, fields, &error);
        g_assert_true((expression == NULL) != (error == NULL));
        if (expression != NULL) {
            orca_condition_test((const OrcaCondition *)expression, &trade.header);
            compiled++;
        }
    }
    g_assert_cmpint(compiled, >, 1000);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/expression/conditions", test_conditions);
    g_test_add_func("/expression/refusals", test_refusals);
    g_test_add_func("/expression/subscriptions", test_subscriptions);
    g_test_add_func("/expression/arithmetic-against-c", test_arithmetic_against_c);
    g_test_add_func("/expression/fuzz", test_fuzz);
    return g_test_run();
}
