/* Trend gives, with each trade, the minimum, maximum, mean and Bollinger bands of its symbol over
 * the window that ends with it.
 *
 * A window is a queue made of two stacks: each of the older trades knows the statistics of itself
 * and the older trades after it, and the newer ones have one running total. Nothing is ever
 * subtracted, so rounding does not build up, and a trade costs the same however long the window. */
#include <math.h>
#include <stdlib.h>

#include "../own_fields.h"
#include "../stats.h"
#include "market.h"

/* In the order of the kind's `fields`. */
enum {
    REPLICA,
    SYMBOL,
    TRADES,
    MIN,
    MAX,
    MEAN,
    LOWER,
    UPPER
};

typedef struct {
    int64_t due_ns;
    double price;
} Trade;

typedef struct {
    Trade trade;
    Stats onward; /* of this trade and the later ones in the older stack */
} Entry;

typedef struct {
    Entry *entries;
    size_t room;
    size_t first;
    size_t newer_from;
    size_t end;
    Stats newer;
} Window;

typedef struct {
    const OrcaField *symbol;
    const OrcaField *price;
    int64_t window_ns;
    double deviations;
    StatsTable keys; /* a key's row number is its window's */
    Window *windows;
} Trend;

static const Stats nothing = {.min = INFINITY, .max = -INFINITY};

static void open_trend(OrcaOperator *op)
{
    check_own_fields(op, &trend_kind);
    *(Trend *)op->state = (Trend){
        .symbol =
            orca_field(op, ORCA_INPUT, 0, orca_operator_param(op, "symbol")->text, ORCA_FIELD_TEXT),
        .price =
            orca_field(op, ORCA_INPUT, 0, orca_operator_param(op, "price")->text, ORCA_FIELD_REAL),
        .window_ns = orca_operator_param(op, "window")->ns,
        .deviations = orca_operator_param(op, "deviations")->number,
    };
}

/* NULL when memory runs out. */
static Window *window_of(Trend *trend, uint64_t key)
{
    const StatsRow *row = stats_find(&trend->keys, key);
    size_t count = trend->keys.count;

    if (row != NULL)
        return &trend->windows[row - trend->keys.rows];

    Window *windows = realloc(trend->windows, (count + 1) * sizeof *windows);

    if (windows == NULL)
        return NULL;
    trend->windows = windows;
    windows[count] = (Window){.newer = nothing};
    return stats_insert(&trend->keys, key, NULL) != NULL ? &windows[count] : NULL;
}

static void drop_oldest(Window *window)
{
    if (window->first == window->newer_from) {
        Stats onward = nothing;

        window->end -= window->first;
        memmove(window->entries, window->entries + window->first, window->end * sizeof(Entry));
        for (size_t i = window->end; i-- > 0;) {
            stats_add_value(&onward, window->entries[i].trade.price);
            window->entries[i].onward = onward;
        }
        window->first = 0;
        window->newer_from = window->end;
        window->newer = nothing;
    }
    window->first++;
}

static Window *add_trade(OrcaOperator *op, uint64_t key, Trade trade)
{
    Trend *trend = op->state;
    Window *window = window_of(trend, key);

    while (window != NULL && window->first < window->end &&
           window->entries[window->first].trade.due_ns <= trade.due_ns - trend->window_ns)
        drop_oldest(window);
    if (window != NULL && window->end == window->room) {
        Entry *entries = realloc(window->entries, (2 * window->room + 8) * sizeof *entries);

        if (entries != NULL) {
            window->entries = entries;
            window->room = 2 * window->room + 8;
        }
    }
    if (window == NULL || window->end == window->room) {
        orca_fail(op, "its windows do not fit in memory; shorten them, or use more replicas");
        return NULL;
    }
    window->entries[window->end++].trade = trade;
    stats_add_value(&window->newer, trade.price);
    return window;
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    const Trend *trend = op->state;
    Trade trade = {tuple->due_ns, orca_get_real(tuple, trend->price)};
    const Window *window = isnan(trade.price) ? NULL : add_trade(op, tuple->key, trade);

    (void)port;
    if (window == NULL)
        return;

    Stats all = window->newer;

    if (window->first < window->newer_from)
        stats_combine(&all, &window->entries[window->first].onward);

    double band = trend->deviations * sqrt(all.squares / (double)all.values);
    const OrcaField *out = orca_fields(op, ORCA_OUTPUT, 0);
    OrcaTuple *result = orca_draft(op, 0, tuple);

    orca_set_text(op, result, &out[REPLICA], orca_operator_info(op)->job);
    orca_set_text(op, result, &out[SYMBOL], orca_get_text(tuple, trend->symbol));
    orca_set_int(result, &out[TRADES], (int64_t)all.values);
    orca_set_real(result, &out[MIN], all.min);
    orca_set_real(result, &out[MAX], all.max);
    orca_set_real(result, &out[MEAN], all.mean);
    orca_set_real(result, &out[LOWER], all.mean - band);
    orca_set_real(result, &out[UPPER], all.mean + band);
    orca_emit(op, 0, result);
}

static void save(OrcaOperator *op)
{
    const Trend *trend = op->state;

    for (size_t k = 0; k < trend->keys.count; k++) {
        const Window *window = &trend->windows[k];
        size_t count = window->end - window->first;
        Trade *trades = malloc(count * sizeof *trades);

        if (trades == NULL) {
            orca_fail(op, "out of memory");
            return;
        }
        for (size_t i = 0; i < count; i++)
            trades[i] = window->entries[window->first + i].trade;
        orca_save(op, trend->keys.rows[k].stats.key, trades, count * sizeof *trades);
        free(trades);
    }
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    for (size_t at = 0; key != NULL && at + sizeof(Trade) <= size; at += sizeof(Trade)) {
        Trade trade;

        memcpy(&trade, (const char *)data + at, sizeof trade);
        add_trade(op, *key, trade);
    }
}

static void close_trend(OrcaOperator *op)
{
    Trend *trend = op->state;

    for (size_t k = 0; k < trend->keys.count; k++)
        free(trend->windows[k].entries);
    free(trend->windows);
    stats_clear(&trend->keys);
}

static const OrcaParam params[] = {
    {"window", ORCA_PARAM_DURATION, "600s", .help = "how far back it looks"},
    {"deviations", ORCA_PARAM_NUMBER, "2", "from the mean to each band", .max = 100},
    {"symbol", ORCA_PARAM_TEXT, "symbol", .help = "the field with the symbol; make it the key too"},
    {"price", ORCA_PARAM_TEXT, "price", .help = "the field with the price"},
    {0},
};

const OrcaOperatorKind trend_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "Trend",
    .summary = "Gives the range, mean and Bollinger bands of each trade's symbol",
    .params = params,
    .flags = ORCA_KEYED,
    .fields = "replica:text,symbol:text,trades:int,min:real,max:real,mean:real,lower:real,"
              "upper:real",
    .state_size = sizeof(Trend),
    .open = open_trend,
    .process = process,
    .save = save,
    .restore = restore,
    .close = close_trend,
};
