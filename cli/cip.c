/* spyhop cip: reviews a scenario's agreements, and says what they allow and why. */
#include <math.h>
#include <stdio.h>

#include "base/each.h"
#include "base/strv.h"
#include "base/suggest.h"
#include "cli/command.h"
#include "cli/table.h"
#include "experiment/launch.h"
#include "orca/federation/cip/agreements.h"
#include "orca/model/attributes.h"

static struct {
    char *at;
    char *model;
    char *user;
    char *sanitized;
    char **sets;
} settings;

static const GOptionEntry options[] = {
    TEXT_OPTION("at", &settings.at, "Ask at this time of the run (default 0)", "TIME"),
    TEXT_OPTION("model", &settings.model, "For run: lend, remote (the default) or plan", "MODEL"),
    TEXT_OPTION("user", &settings.user, "For read and discover: the asker's user who gets it",
                "NAME"),
    TEXT_OPTION("sanitized", &settings.sanitized,
                "For read: the ways in which its owner has sanitized it", "WAY,..."),
    LIST_OPTION("set", &settings.sets, "Change an attribute or a param", "NAME.ATTRIBUTE=VALUE"),
    {0},
};

static const char *const diagnostic_names[] = {
    [ORCA_DIAGNOSTIC_CONFLICT] = "conflict",
    [ORCA_DIAGNOSTIC_DEAD] = "dead",
    [ORCA_DIAGNOSTIC_SETTLED] = "settled",
};

static void print_diagnostics_json(const GArray *diagnostics, guint problems)
{
    g_autoptr(JsonBuilder) json = json_builder_begin_object(json_builder_new());

    json_add_boolean(json, "ok", problems == 0);
    json_open_array(json, "findings");
    FOR_EACH_VALUE (const OrcaDiagnostic, diagnostic, diagnostics) {
        json_builder_begin_object(json);
        json_add_text(json, "kind", diagnostic_names[diagnostic->kind]);
        json_add_text(json, "term", diagnostic->term);
        json_add_text(json, "other", diagnostic->other);
        json_add_text(json, "file", diagnostic->file);
        json_add_number(json, "line", (double)diagnostic->line);
        json_add_text(json, "text", diagnostic->text);
        json_builder_end_object(json);
    }
    command_print_json(json_builder_end_object(json_builder_end_array(json)));
}

static Status check(const OrcaAgreements *agreements)
{
    g_autoptr(GArray) diagnostics = orca_agreements_review(agreements);
    guint problems = 0;

    FOR_EACH_VALUE (const OrcaDiagnostic, diagnostic, diagnostics) {
        gboolean settled = diagnostic->kind == ORCA_DIAGNOSTIC_SETTLED;

        problems += !settled;
        if (!command_wants_json())
            style_print(settled ? STYLE_PLAIN : STYLE_WARNING, "%s:%ld: %s: %s: %s\n",
                        diagnostic->file, diagnostic->line, diagnostic_names[diagnostic->kind],
                        diagnostic->term, diagnostic->text);
    }
    if (command_wants_json())
        print_diagnostics_json(diagnostics, problems);
    else if (problems == 0)
        style_print(STYLE_GOOD, "No conflicts and no dead terms.\n");
    return problems == 0 ? STATUS_DONE : STATUS_UNMET;
}

static gboolean choose(const char *complaint, const char *typed, const char *const *names,
                       uint32_t *index, GError **error)
{
    for (*index = 0; names[*index] != NULL && !g_str_equal(names[*index], typed);)
        (*index)++;
    return suggest_check(complaint, typed, names, error);
}

static gboolean choose_site(const OrcaAgreements *agreements, const char *typed, uint32_t *site,
                            GError **error)
{
    uint32_t count = orca_agreements_site_count(agreements);
    g_autofree const char **names = g_new0(const char *, count + 1);

    for (uint32_t i = 0; i < count; i++)
        names[i] = orca_agreements_site(agreements, i)->name;
    return choose("no site", typed, names, site, error);
}

static gboolean choose_origin(const OrcaAgreements *agreements, uint32_t site, const char *typed,
                              const char *const *ways, OrcaOrigin *origin, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    uint32_t index = 0;

    if (typed == NULL)
        return spyhop_bad_input(error, "which source? Give its name after the owner's");
    while (orca_agreements_origin(agreements, site, names->len) != NULL)
        g_ptr_array_add(names, (char *)orca_agreements_origin(agreements, site, names->len)->name);
    if (!choose("no source", typed, strv_of(names), &index, error))
        return FALSE;

    *origin = *orca_agreements_origin(agreements, site, index);
    origin->sanitized = ways;
    for (; ways != NULL && *ways != NULL; ways++)
        orca_agreements_relabel(agreements, site, *ways, &origin->label);
    return TRUE;
}

static gboolean check_options(const OrcaQuestion *question, const char *name, GError **error)
{
    if (question->ask > ORCA_ASK_READ && (settings.user != NULL || settings.sanitized != NULL))
        return spyhop_bad_input(error, "--user and --sanitized are for read and discover; "
                                       "remove them");
    if (question->ask != ORCA_ASK_RUN && settings.model != NULL)
        return spyhop_bad_input(error, "--model is for run; remove it");
    if (question->ask == ORCA_ASK_STORE && name != NULL)
        return spyhop_bad_input(error, "store takes no name; remove '%s'", name);
    return TRUE;
}

/* ASKER ASK OWNER [NAME] */
static gboolean read_question(const OrcaAgreements *agreements, char **words,
                              OrcaQuestion *question, GError **error)
{
    uint32_t ask = 0;
    uint32_t model = 0;

    if (!choose_site(agreements, words[0], &question->asker, error) ||
        !choose("no ask", words[1], orca_ask_names, &ask, error) ||
        !choose_site(agreements, words[2], &question->owner, error) ||
        !choose("no model", settings.model != NULL ? settings.model : "remote",
                orca_model_names + ORCA_MODEL_LEND, &model, error) ||
        !command_parse_duration("--at", settings.at, &question->now_ns, error))
        return FALSE;
    question->ask = (OrcaAsk)ask;
    question->model = (OrcaModel)(ORCA_MODEL_LEND + model);
    question->operator_name = words[3];
    question->for_user = settings.user != NULL;
    question->user = settings.user;
    return check_options(question, words[3], error);
}

typedef struct {
    const char *name;
    const char *words;
    double value;
} Amount;

static void print_verdict_json(const OrcaDecision *verdict, GPtrArray *reasons,
                               const Amount *amounts)
{
    g_autoptr(JsonBuilder) json = json_builder_begin_object(json_builder_new());

    json_add_boolean(json, "allowed", verdict->allowed);
    json_add_text(json, "term", verdict->term);
    json_add_texts(json, "reasons", strv_of(reasons));
    for (; amounts->name != NULL; amounts++)
        json_add_number(json, amounts->name, amounts->value);
    json_add_text(json, "currency", verdict->currency);
    command_print_json(json_builder_end_object(json));
}

static void print_verdict(const OrcaDecision *verdict, GPtrArray *reasons)
{
    const Amount amounts[] = {
        {"cores", "cores, at most", verdict->cores},
        {"hosts", "hosts, at most", verdict->hosts},
        {"bytes_per_s", "bytes a second, at most", verdict->bytes_per_s},
        {"bytes", "bytes stored, at most", verdict->bytes},
        {"priority", "priority, at most", verdict->priority},
        {"credit", "debt, at most", verdict->credit},
        {"quota", "share of the organization's sources", verdict->quota},
        {"price_per_gb", "price per GB", verdict->price_per_gb},
        {"price_per_core_hour", "price per core and hour", verdict->price_per_core_h},
        {"price_per_host_hour", "price per host and hour", verdict->price_per_host_h},
        {0},
    };

    if (command_wants_json()) {
        print_verdict_json(verdict, reasons, amounts);
        return;
    }
    style_print(verdict->allowed ? STYLE_GOOD : STYLE_BAD, "%s: %s\n",
                verdict->allowed ? "Allowed" : "Refused", verdict->term);
    for (guint i = 0; i < reasons->len; i++)
        printf("  %u. %s\n", i + 1, (const char *)reasons->pdata[i]);
    for (const Amount *amount = amounts; amount->name != NULL; amount++) {
        gboolean is_price = g_str_has_prefix(amount->name, "price");
        g_autofree char *number = style_number(amount->value);

        if (is_price ? amount->value > 0 : isfinite(amount->value))
            printf("  %s: %s%s%s\n", amount->words, number, is_price ? " " : "",
                   is_price ? verdict->currency : "");
    }
}

static Status explain(const OrcaAgreements *agreements, char **words, GError **error)
{
    g_autoptr(GPtrArray) reasons = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) ways = orca_split_words(settings.sanitized);
    OrcaOrigin origin = {0};
    OrcaQuestion question = {.origin = &origin};

    if (!read_question(agreements, words, &question, error))
        return STATUS_BAD_INPUT;
    if (question.ask <= ORCA_ASK_READ && !choose_origin(agreements, question.owner, words[3],
                                                        (const char *const *)ways, &origin, error))
        return STATUS_BAD_INPUT;

    OrcaDecision verdict = orca_agreements_explain(agreements, &question, reasons);
    print_verdict(&verdict, reasons);
    return verdict.allowed ? STATUS_DONE : STATUS_UNMET;
}

static Status dispatch(char **arguments, GError **error)
{
    ScenarioOptions loading = {.sets = (const char *const *)settings.sets,
                               .find_kinds = launch_find_kinds};
    guint count = g_strv_length(arguments);
    uint32_t explains = 0;

    if (!choose("no cip command", arguments[0], (const char *const[]){"check", "explain", NULL},
                &explains, error))
        return STATUS_BAD_INPUT;
    if (explains ? count < 5 : count > 2)
        return command_refuse(error, "wrong arguments; write: spyhop cip %s",
                              explains ? "explain SCENARIO ASKER ASK OWNER [NAME]"
                                       : "check SCENARIO");

    g_autoptr(Scenario) scenario = scenario_load(arguments[1], &loading, error);
    if (scenario == NULL)
        return STATUS_BAD_INPUT;
    if (scenario->setup->agreements == NULL) {
        orca_node_error(scenario->root, error, "there is no <site>, and so no CIP; add sites");
        return STATUS_BAD_INPUT;
    }
    return explains ? explain(scenario->setup->agreements, arguments + 2, error)
                    : check(scenario->setup->agreements);
}

const Command cip_command = {
    .name = "cip",
    .usage = "check SCENARIO | explain SCENARIO ASKER ASK OWNER [NAME]",
    .summary = "Find conflicts and dead terms in CIPs, or say what they allow and why",
    .details = "ASK is discover or read, with a source's NAME; run, offload or backup, with an\n"
               "operator's NAME or none for any; or store. The exit status is 1 if check finds\n"
               "a conflict or a dead term, or if explain finds the request refused.\n\n"
               "Example:\n  spyhop cip explain relief.xml fema read ibm stock --user ana\n",
    .min_arguments = 2,
    .max_arguments = 6,
    .options = options,
    .offers_json = TRUE,
    .run = dispatch,
};
