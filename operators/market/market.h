/* The operators of the trend calculator. */
#pragma once

#include <orca/operator.h>

extern const OrcaOperatorKind trade_generator_kind;
extern const OrcaOperatorKind trend_kind;
extern const OrcaOperatorKind trend_viewer_kind;
