/* Lists the operators of the trend calculator for the loader. */
#include "market.h"

ORCA_OPERATORS(&trade_generator_kind, &trend_kind, &trend_viewer_kind);
