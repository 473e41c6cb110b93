/* Tests how tuples are projected, checked and hashed. */
#include "orca/pe/tuple_format.h"

static OrcaField trade_fields[] = {{"symbol", ORCA_FIELD_TEXT, 0},
                                   {"price", ORCA_FIELD_INT, 1},
                                   {"note", ORCA_FIELD_TEXT, 2},
                                   {0}};
static OrcaField quote_fields[] = {{"price", ORCA_FIELD_REAL, 0},
                                   {"venue", ORCA_FIELD_TEXT, 1},
                                   {"symbol", ORCA_FIELD_TEXT, 2},
                                   {0}};
static const OrcaSchema trades = {3, trade_fields};
static const OrcaSchema quotes = {3, quote_fields};

static OrcaTuple *new_trade(const char *symbol, const char *note)
{
    OrcaTuple *tuple = g_malloc0(256);

    orca_tuple_empty(tuple, &trades);
    orca_tuple_put_text(tuple, 2, note, strlen(note));
    orca_tuple_put_text(tuple, 0, symbol, strlen(symbol));
    orca_set_int(tuple, &trade_fields[1], 42);
    tuple->due_ns = 7;
    return tuple;
}

static void test_projection_goes_by_name(void)
{
    g_autofree OrcaTuple *trade = new_trade("EIGHTLEN", "left behind");
    g_autofree OrcaProjection *projection = orca_projection_new(&trades, &quotes);
    size_t length = orca_projection_length(projection, trade);
    g_autofree OrcaTuple *quote = g_malloc(length);

    orca_project(projection, trade, quote);
    g_assert_cmpuint(quote->length, ==, length);
    g_assert_true(orca_tuple_is_valid(quote, length, &quotes));
    g_assert_cmpint(quote->due_ns, ==, 7);
    g_assert_cmpfloat(orca_get_real(quote, &quote_fields[0]), ==, 42);
    g_assert_cmpstr(orca_get_text(quote, &quote_fields[1]), ==, "");
    g_assert_cmpstr(orca_get_text(quote, &quote_fields[2]), ==, "EIGHTLEN");
}

static void test_invalid_tuples_are_refused(void)
{
    g_autofree OrcaTuple *trade = new_trade("A", "note");
    OrcaSlot *symbol = (OrcaSlot *)(trade + 1);

    g_assert_true(orca_tuple_is_valid(trade, trade->length, &trades));
    g_assert_false(orca_tuple_is_valid(trade, trade->length - 1, &trades));
    symbol->text.length = 0;
    g_assert_false(orca_tuple_is_valid(trade, trade->length, &trades));
    symbol->text.length = UINT32_MAX;
    g_assert_false(orca_tuple_is_valid(trade, trade->length, &trades));
}

static void test_keys_depend_on_the_field_alone(void)
{
    g_autofree OrcaTuple *first = new_trade("A", "short");
    g_autofree OrcaTuple *second = new_trade("A", "a much longer note");
    g_autofree OrcaTuple *other = new_trade("B", "short");
    uint64_t key = orca_tuple_hash(first, &trade_fields[0]);

    g_assert_cmpuint(orca_tuple_hash(second, &trade_fields[0]), ==, key);
    g_assert_cmpuint(orca_tuple_hash(other, &trade_fields[0]), !=, key);

    orca_set_real(first, &quote_fields[0], 0.0);
    orca_set_real(second, &quote_fields[0], -0.0);
    g_assert_cmpuint(orca_tuple_hash(first, &quote_fields[0]), ==,
                     orca_tuple_hash(second, &quote_fields[0]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/layout/projection", test_projection_goes_by_name);
    g_test_add_func("/layout/unsound", test_invalid_tuples_are_refused);
    g_test_add_func("/layout/keys", test_keys_depend_on_the_field_alone);
    return g_test_run();
}
