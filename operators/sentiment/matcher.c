/* CauseMatcher names the known cause of each complaint. It reloads the causes whenever a file in
 * the model's folder changes, and after a restart, so it has no state to save. */
#include <stdio.h>

#include "sentiment.h"

#define MAX_CAUSES 64

typedef struct {
    char word[WORD_SIZE];
    double *complaints;
} Cause;

typedef struct {
    const OrcaField *text;
    const OrcaField *cause;
    size_t cause_count;
    Cause causes[MAX_CAUSES];
    double *known;
    double *unknown;
    double *reloads;
} Matcher;

static void add_causes(OrcaOperator *op, const char *text)
{
    Matcher *matcher = op->state;
    char word[WORD_SIZE];

    while (matcher->cause_count < MAX_CAUSES && word_next(&text, word)) {
        Cause *cause = &matcher->causes[matcher->cause_count++];
        char metric[sizeof "cause_" + WORD_SIZE];

        snprintf(metric, sizeof metric, "cause_%s", word);
        memcpy(cause->word, word, sizeof word);
        cause->complaints = orca_metric(op, metric, ORCA_COUNTER);
    }
}

static void open_matcher(OrcaOperator *op)
{
    Matcher *matcher = op->state;

    matcher->text = orca_field(op, ORCA_INPUT, 0, "text", ORCA_FIELD_TEXT);
    matcher->cause = orca_field(op, ORCA_OUTPUT, 0, "cause", ORCA_FIELD_TEXT);
    matcher->known = orca_metric(op, "known", ORCA_COUNTER);
    matcher->unknown = orca_metric(op, "unknown", ORCA_COUNTER);
    matcher->reloads = orca_metric(op, "reloads", ORCA_COUNTER);
    add_causes(op, orca_operator_param(op, "causes")->text);
    orca_io_open(op, ORCA_IO_SCAN, orca_operator_param(op, "model")->text);
}

static void reload(OrcaOperator *op, const OrcaIoEvent *event)
{
    Matcher *matcher = op->state;

    if (event->status == ORCA_IO_ERROR) {
        orca_fail(op, "%s", event->values[0]);
        return;
    }
    if (event->tag == 1) {
        matcher->cause_count = 0;
        *matcher->reloads += 1;
    }
    add_causes(op, event->values[0]);
}

static const Cause *find_cause(const Matcher *matcher, const char *text)
{
    char word[WORD_SIZE];

    while (word_next(&text, word)) {
        for (size_t i = 0; i < matcher->cause_count; i++)
            if (strcmp(matcher->causes[i].word, word) == 0)
                return &matcher->causes[i];
    }
    return NULL;
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    const Matcher *matcher = op->state;
    const Cause *cause = find_cause(matcher, orca_get_text(tuple, matcher->text));
    OrcaTuple *result = orca_draft(op, 0, tuple);

    (void)port;
    if (cause != NULL) {
        *matcher->known += 1;
        *cause->complaints += 1;
    } else {
        *matcher->unknown += 1;
    }
    orca_set_text(op, result, matcher->cause, cause != NULL ? cause->word : "unknown");
    orca_emit(op, 0, result);
}

static const OrcaParam params[] = {
    {"causes", ORCA_PARAM_TEXT, "", .help = "the words that are known at first"},
    {"model", ORCA_PARAM_TEXT, "model", .help = "the folder in which new causes appear"},
    {0},
};

const OrcaOperatorKind cause_matcher_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "CauseMatcher",
    .summary = "Adds the known cause that a complaint names, and counts those that name none",
    .params = params,
    .flags = ORCA_EXTENDS,
    .fields = "cause:text",
    .state_size = sizeof(Matcher),
    .open = open_matcher,
    .process = process,
    .io = reload,
};
