/* CauseMiner finds the topics that many complaints share. When its input ends, it writes them as
 * the new model. */
#include <stdlib.h>

#include "../text.h"
#include "sentiment.h"

/* Words first seen after this many others are too rare to matter. */
#define MAX_TOPICS 4096

typedef struct {
    char word[WORD_SIZE];
    uint64_t posts;
    uint64_t last_post; /* a post that repeats a word counts once */
} Topic;

typedef struct {
    uint64_t posts;
    size_t count;
    Topic topics[MAX_TOPICS];
} Counts;

typedef struct {
    const OrcaField *text;
    const OrcaField *product;
    Counts counts;
} Miner;

static void open_miner(OrcaOperator *op)
{
    Miner *miner = op->state;

    miner->text = orca_field(op, ORCA_INPUT, 0, "text", ORCA_FIELD_TEXT);
    miner->product = orca_field(op, ORCA_INPUT, 0, "product", ORCA_FIELD_TEXT);
    if (orca_operator_info(op)->parallelism > 1)
        orca_fail(op, "it has to see every post; set max-parallelism=\"1\"");
}

static void count_word(Counts *counts, const char word[WORD_SIZE])
{
    size_t i = 0;

    while (i < counts->count && strcmp(counts->topics[i].word, word) != 0)
        i++;
    if (i == MAX_TOPICS)
        return;

    Topic *topic = &counts->topics[i];

    if (i == counts->count) {
        memcpy(topic->word, word, strlen(word) + 1);
        counts->count++;
    }
    topic->posts += topic->last_post != counts->posts;
    topic->last_post = counts->posts;
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Miner *miner = op->state;
    const char *text = orca_get_text(tuple, miner->text);
    char word[WORD_SIZE];

    (void)port;
    miner->counts.posts++;
    while (word_next(&text, word))
        if (word_is_topic(word) && strcmp(word, orca_get_text(tuple, miner->product)) != 0)
            count_word(&miner->counts, word);
}

/* Without any cause, the old model stays. */
static void finish(OrcaOperator *op)
{
    const Counts *counts = &((const Miner *)op->state)->counts;
    double min_posts = orca_operator_param(op, "support")->number * (double)counts->posts;
    double *causes = orca_metric(op, "causes", ORCA_COUNTER);
    Text model = {0};

    for (size_t i = 0; i < counts->count; i++) {
        if ((double)counts->topics[i].posts >= min_posts) {
            text_add_string(&model, model.length > 0 ? " " : "");
            text_add_string(&model, counts->topics[i].word);
            *causes += 1;
        }
    }
    if (model.length > 0) {
        uint32_t file = orca_io_open(op, ORCA_IO_REPLACE, orca_operator_param(op, "file")->text);

        text_add_string(&model, "\n");
        orca_io_write(op, file, model.chars, model.length);
    }
    free(model.chars);
}

static void fail_on_error(OrcaOperator *op, const OrcaIoEvent *event)
{
    if (event->status == ORCA_IO_ERROR)
        orca_fail(op, "%s", event->values[0]);
}

static void save(OrcaOperator *op)
{
    const Counts *counts = &((const Miner *)op->state)->counts;

    orca_save(op, 0, counts, offsetof(Counts, topics) + counts->count * sizeof(Topic));
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Miner *miner = op->state;

    if (key != NULL && size <= sizeof miner->counts)
        memcpy(&miner->counts, data, size);
}

static const OrcaParam params[] = {
    {"file", ORCA_PARAM_TEXT, "model/causes.txt", .help = "where the causes go"},
    {"support", ORCA_PARAM_NUMBER, "0.05", "the share of posts that makes a cause", .max = 1},
    {0},
};

const OrcaOperatorKind cause_miner_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_SINK,
    .name = "CauseMiner",
    .summary = "Finds the topics that many complaints share, and writes them for a CauseMatcher",
    .params = params,
    .state_size = sizeof(Miner),
    .open = open_miner,
    .process = process,
    .io = fail_on_error,
    .finish = finish,
    .save = save,
    .restore = restore,
};
