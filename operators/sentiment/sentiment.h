/* The operators of sentiment analysis, and the words that they know. */
#pragma once

#include <orca/operator.h>

/* With the NUL. Longer words are cut. */
#define WORD_SIZE 32

extern const OrcaOperatorKind post_generator_kind;
extern const OrcaOperatorKind sentiment_classifier_kind;
extern const OrcaOperatorKind cause_matcher_kind;
extern const OrcaOperatorKind cause_miner_kind;

/* Copies the next word of `*text` in lower case, and moves past it. False at the end. */
bool word_next(const char **text, char word[WORD_SIZE]);

/* 1 for praise, -1 for blame, 0 for any other word. */
int word_sentiment(const char *word);
bool word_negates(const char *word);

/* Whether it could name what a post is about: it is no feeling, and not one that every text has. */
bool word_is_topic(const char *word);
