/* SentimentClassifier says whether a post praises (1), blames (-1) or does neither (0). */
#include "sentiment.h"

typedef struct {
    const OrcaField *text;
    const OrcaField *sentiment;
    bool reads_negation;
} Classifier;

static void open_classifier(OrcaOperator *op)
{
    *(Classifier *)op->state = (Classifier){
        .text = orca_field(op, ORCA_INPUT, 0, "text", ORCA_FIELD_TEXT),
        .sentiment = orca_field(op, ORCA_OUTPUT, 0, "sentiment", ORCA_FIELD_INT),
        .reads_negation = strcmp(orca_operator_param(op, "method")->text, "phrases") == 0,
    };
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    const Classifier *classifier = op->state;
    const char *text = orca_get_text(tuple, classifier->text);
    char word[WORD_SIZE];
    bool negated = false;
    int score = 0;

    (void)port;
    while (word_next(&text, word)) {
        int sentiment = word_sentiment(word);

        score += negated ? -sentiment : sentiment;
        negated = classifier->reads_negation && sentiment == 0 && (negated || word_negates(word));
    }

    OrcaTuple *result = orca_draft(op, 0, tuple);

    orca_set_int(result, classifier->sentiment, (score > 0) - (score < 0));
    orca_emit(op, 0, result);
}

static const OrcaParam params[] = {
    {"method", ORCA_PARAM_CHOICE, "phrases", "only phrases knows that 'not bad' is praise",
     .choices = "phrases,keywords"},
    {0},
};

const OrcaOperatorKind sentiment_classifier_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "SentimentClassifier",
    .summary = "Adds the sentiment of a post's text",
    .params = params,
    .flags = ORCA_EXTENDS,
    .fields = "sentiment:int",
    .state_size = sizeof(Classifier),
    .open = open_classifier,
    .process = process,
};
