/* PostGenerator writes a short post about a product for each tuple. */
#include <math.h>
#include <stdio.h>

#include "../own_fields.h"
#include "../scramble.h"
#include "sentiment.h"

#define COMPLAINT_SHARE 0.6
#define RARE_TOPIC_SHARE 0.1
#define NEGATED_SHARE 0.2 /* say "not good" for "bad" */

/* In the order of the kind's `fields`. */
enum {
    PRODUCT,
    TEXT,
    MOOD
};

/* The purposes of random draws. */
enum {
    WHICH_PRODUCT,
    COMPLAINS,
    IS_NEW,
    IS_RARE,
    WHICH_TOPIC,
    NEGATES,
    WHICH_SENTIMENT,
    WHICH_START
};

static const char *const products[] = {"phone", "phone", "tablet", "laptop"};
static const char *const usual_topics[] = {"flash", "screen"};
static const char *const rare_topics[] = {"box",   "cable",  "camera", "charger", "colour",
                                          "price", "manual", "shop",   "speaker", "weight"};
static const char *const praise[] = {"excellent", "fine", "good", "great", "superb"};
static const char *const blame[] = {"awful", "bad", "broken", "terrible", "useless"};
static const char *const starts[] = {"The", "Today the", "After all this, the", "So the"};

typedef struct {
    const char *new_topic;
    double from_serial;
    double spread; /* the posts over which the new topic rises to its `share` */
    double share;
} Generator;

static void open_generator(OrcaOperator *op)
{
    check_own_fields(op, &post_generator_kind);
    *(Generator *)op->state = (Generator){
        .new_topic = orca_operator_param(op, "new-cause")->text,
        .from_serial = orca_operator_param(op, "from-post")->number,
        .spread = orca_operator_param(op, "spread-posts")->number,
        .share = orca_operator_param(op, "share")->number,
    };
}

static const char *choose_topic(const Generator *generator, uint64_t serial, bool complains)
{
    double risen = fmin(1, ((double)serial - generator->from_serial) / generator->spread);

    if (complains && generator->new_topic[0] != '\0' &&
        scramble(serial, IS_NEW) < risen * generator->share)
        return generator->new_topic;
    if (scramble(serial, IS_RARE) < RARE_TOPIC_SHARE)
        return SCRAMBLE_PICK(rare_topics, serial, WHICH_TOPIC);
    return SCRAMBLE_PICK(usual_topics, serial, WHICH_TOPIC);
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    const OrcaField *out = orca_fields(op, ORCA_OUTPUT, 0);
    OrcaTuple *post = orca_draft(op, 0, tuple);
    uint64_t serial = tuple->serial;
    const char *product = SCRAMBLE_PICK(products, serial, WHICH_PRODUCT);
    bool complains = scramble(serial, COMPLAINS) < COMPLAINT_SHARE;
    bool negated = scramble(serial, NEGATES) < NEGATED_SHARE;
    const char *sentiment = complains != negated ? SCRAMBLE_PICK(blame, serial, WHICH_SENTIMENT)
                                                 : SCRAMBLE_PICK(praise, serial, WHICH_SENTIMENT);
    char text[160];

    (void)port;
    snprintf(text, sizeof text, "%s %s on my new %s is %s %s!",
             SCRAMBLE_PICK(starts, serial, WHICH_START), choose_topic(op->state, serial, complains),
             product, negated ? "not" : "really", sentiment);
    orca_set_text(op, post, &out[PRODUCT], product);
    orca_set_text(op, post, &out[TEXT], text);
    orca_set_int(post, &out[MOOD], complains ? -1 : 1);
    orca_emit(op, 0, post);
}

static const OrcaParam params[] = {
    {"new-cause", ORCA_PARAM_TEXT, "", .help = "a word that complaints begin to name"},
    {"from-post", ORCA_PARAM_INTEGER, "0", "the serial at which they begin", .max = 1e15},
    {"spread-posts", ORCA_PARAM_INTEGER, "1", "how long it takes to spread", .min = 1, .max = 1e15},
    {"share", ORCA_PARAM_NUMBER, "0.7", "of complaints, once it has spread", .max = 1},
    {0},
};

const OrcaOperatorKind post_generator_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "PostGenerator",
    .summary =
        "Generates a post about a product for each tuple, with the mood that it was meant in",
    .params = params,
    .fields = "product:text,text:text,mood:int",
    .state_size = sizeof(Generator),
    .open = open_generator,
    .process = process,
};
