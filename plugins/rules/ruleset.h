/* Rules as they are kept once read. A rule set never changes; what a run remembers is its policy's.
 */
#pragma once

#include "orca/model/expression.h"
#include "plugins/rules/rules.h"

typedef struct RuleSet RuleSet;
typedef struct RuleStep RuleStep; /* one action of a rule */

/* What a rule is looking at. */
typedef struct {
    Orca *orca;
    const RuleSet *set;
    const OrcaEvent *event; /* all zeros at the start */
    OrcaId op;              /* the event's, or the first of its PE; or 0 */
    gboolean explains;      /* each number that is read is added to the reason */
} RuleContext;

/* An expression, or text with expressions in braces. NULL stands for an absent attribute. */
typedef struct {
    GPtrArray *literals;    /* for text: one before each expression, and one after the last */
    GPtrArray *expressions; /* of OrcaExpression */
} RuleText;

#define RULE_STEP_TEXTS 3

typedef struct {
    const char *name;
    gboolean computed; /* an expression rather than text */
    gboolean required;
} RuleStepAttribute;

typedef enum {
    RULE_NEEDS_NOTHING,
    RULE_NEEDS_JOB, /* from the event, unless the first attribute names one */
    RULE_NEEDS_OPERATOR,
} RuleNeed;

/* What a rule can wait for, what is then known, and the attributes that narrow it. */
typedef struct {
    const char *name;
    uint32_t event;
    RuleNeed gives; /* what its event has for an action to act on */
    const char *attributes;
} RuleTrigger;

/* One kind of action. `take` returns FALSE if there was nothing to do. */
typedef struct {
    const char *element;
    RuleNeed need;
    gboolean needs_complete_epoch; /* a metric rule with it skips epochs that are not complete */
    RuleStepAttribute attributes[RULE_STEP_TEXTS];
    gboolean (*take)(const RuleContext *context, const RuleStep *step);
} RuleStepKind;

struct RuleStep {
    const RuleStepKind *kind;
    const OrcaNode *node;
    RuleText *texts[RULE_STEP_TEXTS]; /* by attribute */
};

typedef struct {
    const OrcaNode *node;
    char *key; /* of its scope and its timer */
    OrcaScope scope;
    RuleText *when;
    RuleText *duration;
    RuleText *cooldown;
    RuleText *at;
    RuleText *every;
    GArray *steps; /* of RuleStep */
} Rule;

typedef enum {
    RULE_NAME_PARAM,
    RULE_NAME_EVENT, /* of the event or the clock */
    RULE_NAME_STAGE, /* a member of OrcaStage */
    RULE_NAME_METRIC,
} RuleNameKind;

/* A name that expressions may use. Texts are borrowed from the rule set's tree. */
typedef struct {
    const char *name;
    RuleNameKind kind;
    size_t index;
    const char *metric;
    const char *operator_name; /* NULL: the rule's subject */
    OrcaStatistic statistic;
    int64_t window_ns;
    gboolean used;
} RuleName;

struct RuleSet {
    OrcaNode *root;
    gboolean submits_all;
    gboolean restarts;
    int64_t poll_ns; /* 0 leaves the scenario's */
    GArray *params;  /* of OrcaParam, zero-terminated */
    GString *ranges; /* as OrcaPolicy has them */
    GArray *names;   /* of RuleName */
    GArray *rules;   /* of Rule */
};

/* Each ends with a row of zeros. */
extern const RuleTrigger rule_triggers[];
extern const RuleStepKind rule_step_kinds[];

/* Takes `root`. */
RuleSet *rule_set_new(OrcaNode *root, GError **error);

/* `known` ends with NULL. */
gboolean rule_check_attributes(const OrcaNode *node, const char *const *known, GError **error);

void rule_names_add_built_in(RuleSet *set);
gboolean rule_names_add_param(RuleSet *set, const OrcaNode *node, GError **error);
gboolean rule_names_add_metric(RuleSet *set, const OrcaNode *node, GError **error);

/* An OrcaNameFinder on a RuleSet, and an OrcaNameReader on a RuleContext. */
gboolean rule_name_find(const char *name, void *data, uint32_t *index, OrcaTermType *type,
                        GError **error);
OrcaTerm rule_name_read(uint32_t index, const void *data);

/* Reads every windowed metric that is used, since a window fills only once it is asked for. */
void rule_names_fill_windows(const RuleContext *context);

/* By name, in the event's job or else in any; 0 if there is none. */
OrcaId rule_find_operator(const RuleContext *context, const char *name);

/* Leaves `*text` NULL if the node lacks the attribute. */
gboolean rule_text_read(RuleSet *set, const OrcaNode *node, const char *attribute,
                        gboolean computed, RuleText **text, GError **error);
void rule_text_free(RuleText *text);

/* NaN if it is missing or not a number. */
double rule_text_number(const RuleText *text, const RuleContext *context);

/* Of a number of seconds; 0 if it is missing or negative. */
int64_t rule_text_duration(const RuleText *text, const RuleContext *context);

/* NULL if `text` is, or if a value in it is missing. Free it with g_free(). */
char *rule_text_format(const RuleText *text, const RuleContext *context);
