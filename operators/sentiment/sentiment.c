/* Lists the operators of sentiment analysis for the loader. */
#include "sentiment.h"

ORCA_OPERATORS(&post_generator_kind, &sentiment_classifier_kind, &cause_matcher_kind,
               &cause_miner_kind);
