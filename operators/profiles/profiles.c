/* A made-up population, for building user profiles: who mentions a product, and what each website
 * knows of them. Everything about a user is a function of their number. */
#include <orca/operator.h>

#include "../own_fields.h"
#include "../scramble.h"

/* The purposes of random draws. Those that differ by website add the website's number, in steps of
 * PURPOSES. */
enum {
    AGE,
    GENDER,
    LOCATION,
    ATTRIBUTES,
    KNOWS = ATTRIBUTES,
    MOOD = 2 * ATTRIBUTES,
    WHO,
    PURPOSES
};

static const char *const attribute_names[ATTRIBUTES] = {"age", "gender", "location"};
static const char *const ages[] = {"18-24", "25-34", "35-49", "50-64", "65+"};
static const char *const genders[] = {"female", "male"};
static const char *const locations[] = {"north", "east", "south", "west"};

typedef struct {
    uint64_t website_purposes; /* added to a purpose, so that each website has its own draws */
    double users;
    double coverage[ATTRIBUTES];
    const OrcaField *user;
} Website;

static const OrcaOperatorKind mention_generator_kind;
static const OrcaOperatorKind profile_search_kind;

/* ---- MentionGenerator ---- */

static void open_generator(OrcaOperator *op)
{
    Website *website = op->state;

    website->website_purposes = PURPOSES * (uint64_t)orca_operator_param(op, "site-number")->number;
    check_own_fields(op, &mention_generator_kind);
    website->users = orca_operator_param(op, "users")->number;
}

/* From -1 to 1. The older a user, the less pleased: this is what segmenting by age should find. */
static double sentiment_of(uint64_t user)
{
    return 1 - scramble(user, AGE) - scramble(user, MOOD);
}

static void mention(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    enum {
        USER,
        SENTIMENT
    };
    const Website *website = op->state;
    const OrcaField *out = orca_fields(op, ORCA_OUTPUT, 0);
    OrcaTuple *result = orca_draft(op, 0, tuple);
    uint64_t user =
        (uint64_t)(scramble(tuple->serial, WHO + website->website_purposes) * website->users);

    (void)port;
    result->key = user;
    orca_set_int(result, &out[USER], (int64_t)user);
    orca_set_real(result, &out[SENTIMENT], sentiment_of(user));
    orca_emit(op, 0, result);
}

static const OrcaParam generator_params[] = {
    {"site-number", ORCA_PARAM_INTEGER, NULL, "tells sites apart", .max = 1000},
    {"users", ORCA_PARAM_INTEGER, "50000", "the population", .min = 1, .max = 1e12},
    {0},
};

static const OrcaOperatorKind mention_generator_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "MentionGenerator",
    .summary = "Generates a user's mention of a product for each tuple",
    .params = generator_params,
    .fields = "user:int,sentiment:real",
    .state_size = sizeof(Website),
    .open = open_generator,
    .process = mention,
};

/* ---- ProfileSearch ---- */

static void open_search(OrcaOperator *op)
{
    Website *website = op->state;

    website->website_purposes = PURPOSES * (uint64_t)orca_operator_param(op, "site-number")->number;
    check_own_fields(op, &profile_search_kind);
    website->user = orca_field(op, ORCA_INPUT, 0, "user", ORCA_FIELD_INT);
    orca_field(op, ORCA_INPUT, 0, "sentiment", ORCA_FIELD_REAL);
    for (int i = 0; i < ATTRIBUTES; i++)
        website->coverage[i] = orca_operator_param(op, attribute_names[i])->number;
}

static const char *value_of(uint64_t user, uint64_t attribute)
{
    if (attribute == AGE)
        return SCRAMBLE_PICK(ages, user, AGE);
    return attribute == GENDER ? SCRAMBLE_PICK(genders, user, GENDER)
                               : SCRAMBLE_PICK(locations, user, LOCATION);
}

static void search(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    enum {
        USER,
        SENTIMENT,
        ATTRIBUTE,
        VALUE
    };
    const Website *website = op->state;
    const OrcaField *out = orca_fields(op, ORCA_OUTPUT, 0);
    uint64_t user = (uint64_t)orca_get_int(tuple, website->user);

    (void)port;
    for (uint64_t i = 0; i < ATTRIBUTES; i++) {
        if (scramble(user, KNOWS + i + website->website_purposes) < website->coverage[i]) {
            OrcaTuple *found = orca_draft(op, 0, tuple);

            orca_set_text(op, found, &out[ATTRIBUTE], attribute_names[i]);
            orca_set_text(op, found, &out[VALUE], value_of(user, i));
            orca_emit(op, 0, found);
        }
    }
}

static const OrcaParam search_params[] = {
    {"site-number", ORCA_PARAM_INTEGER, NULL, "tells sites apart", .max = 1000},
    {"age", ORCA_PARAM_NUMBER, "0", "the share of users whose age the site has", .max = 1},
    {"gender", ORCA_PARAM_NUMBER, "0", "the same for their gender", .max = 1},
    {"location", ORCA_PARAM_NUMBER, "0", "the same for their location", .max = 1},
    {0},
};

static const OrcaOperatorKind profile_search_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "ProfileSearch",
    .summary = "Looks a user up on a made-up site, and gives a tuple per attribute that it finds",
    .params = search_params,
    .fields = "user:int,sentiment:real,attribute:text,value:text",
    .state_size = sizeof(Website),
    .open = open_search,
    .process = search,
};

ORCA_OPERATORS(&mention_generator_kind, &profile_search_kind);
