/* TradeGenerator makes up a stock trade for each tuple. */
#include <math.h>

#include "../own_fields.h"
#include "../scramble.h"
#include "market.h"

/* The shortest and the longest swing of a price, in trades. */
#define MIN_SWING 16
#define MAX_SWING 16384

/* In the order of the kind's `fields`. */
enum {
    SYMBOL,
    PRICE
};

static const char *const symbols[] = {"ALFA", "BRVO", "CHRL", "DLTA", "ECHO"};

/* Noise at ever longer scales adds up to something like a random walk, with no state to keep. */
static double wander(uint64_t serial, uint64_t symbol)
{
    double sum = 0;

    for (uint64_t swing = MIN_SWING; swing <= MAX_SWING; swing *= 2) {
        double part = (double)(serial % swing) / (double)swing;
        double from = scramble(serial / swing, swing + symbol);
        double to = scramble(serial / swing + 1, swing + symbol);

        sum += (from + (to - from) * part - 0.5) * sqrt((double)swing / MAX_SWING);
    }
    return sum;
}

static void open_generator(OrcaOperator *op)
{
    check_own_fields(op, &trade_generator_kind);
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    const OrcaField *out = orca_fields(op, ORCA_OUTPUT, 0);
    OrcaTuple *trade = orca_draft(op, 0, tuple);
    uint64_t symbol = (uint64_t)(&SCRAMBLE_PICK(symbols, tuple->serial, 0) - symbols);
    double cents = 4000.0 * (double)(symbol + 1) * (1 + 0.1 * wander(tuple->serial, symbol));

    (void)port;
    orca_set_text(op, trade, &out[SYMBOL], symbols[symbol]);
    orca_set_real(trade, &out[PRICE], round(cents) / 100);
    orca_emit(op, 0, trade);
}

const OrcaOperatorKind trade_generator_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "TradeGenerator",
    .summary = "Generates a trade in one of five made-up stocks for each tuple",
    .fields = "symbol:text,price:real",
    .open = open_generator,
    .process = process,
};
