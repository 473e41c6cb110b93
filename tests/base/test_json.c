/* Tests the JSON helpers against RFC 8259. */
#include <math.h>

#include "base/json.h"
#include "base/json_text.h"

static void test_access(void)
{
    g_autoptr(JsonNode) root = json_parse_text(
        "{\"app\": \"a\", \"App\": \"b\", \"list\": [1, \"2.5\", \"NaN\", null, NaN]}\n", "", NULL);
    JsonNode *list = json_member(root, "list");

    g_assert_cmpstr(json_text(root, "App"), ==, "b");
    g_assert_null(json_member(root, "LIST"));
    g_assert_true(json_member_any_case(root, "LIST") == list);
    g_assert_cmpstr(json_text(list, "app"), ==, "");
    g_assert_cmpuint(json_length(root), ==, 0);
    g_assert_cmpuint(json_length(list), ==, 5);
    g_assert_cmpfloat(json_as_number(json_item(list, 0)), ==, 1);
    g_assert_cmpfloat(json_as_number(json_item(list, 1)), ==, 2.5);
    for (guint i = 2; i <= 5; i++)
        g_assert_true(isnan(json_as_number(json_item(list, i))));
}

static void test_refusals(void)
{
    g_autofree char *deep = g_strnfill(100000, '[');
    const char *const cases[][2] = {
        {"{\n\"a\": [1", "f:2: the JSON is cut off"},
        {"{\n\"a\" 1}", "f:2: the JSON is malformed"},
        {"{}\n{}", "f:1: text follows"},
        {deep, "f:1: nested deeper"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(json_parse_text(cases[i][0], "f", &error));
        g_assert_true(g_str_has_prefix(error->message, cases[i][1]));
    }
}

static void test_escaping(void)
{
    g_autoptr(GString) json = g_string_new(NULL);

    json_append_texts(json, (const char *const[]){"\"\\\n", "\xff", NULL});
    json_append_number(json, INFINITY);
    json_append_number(json, 0.25);
    g_assert_cmpstr(json->str, ==, "[\"\\\"\\\\\\u000a\", \"\xef\xbf\xbd\"]null0.25");
}

static void test_numbers_with_one_digit(void)
{
    static const double numbers[] = {6e-9, -6e-9, 1e22};

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        g_autoptr(JsonBuilder) builder = json_builder_new();

        json_add_number(json_builder_begin_object(builder), "x", numbers[i]);

        g_autoptr(JsonNode) root = json_builder_get_root(json_builder_end_object(builder));
        g_autofree char *text = json_to_string(root, FALSE);
        char *end = NULL;
        g_assert_cmpfloat_with_epsilon(g_ascii_strtod(strchr(text, ':') + 1, &end) / numbers[i], 1,
                                       1e-15);
        g_assert_cmpstr(end, ==, "}");
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/json/access", test_access);
    g_test_add_func("/json/refusals", test_refusals);
    g_test_add_func("/json/escaping", test_escaping);
    g_test_add_func("/json/numbers-with-one-digit", test_numbers_with_one_digit);
    return g_test_run();
}
