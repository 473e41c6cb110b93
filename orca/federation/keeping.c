/* The owner's side of the correspondence about a ward. */
#include <math.h>

#include "orca/federation/ward.h"

static char *dismissal_key(const Ward *ward)
{
    return g_strconcat("dismiss ", ward->name, NULL);
}

static void begin_anew(OrcaEnvoy *envoy, Ward *ward)
{
    ward->epoch = wards_next_epoch(envoy);
    ward->want = WANT_STANDBY;
    ward->accepted = FALSE;
    ward->armed = FALSE;
    ward->hosted = FALSE;
    ward->heard_ns = envoy->now_ns;
    ward->guard_ns = envoy->now_ns;
    ward->copy.send_ns = 0;
    ward->kept_number = 0;
    envoy->unsettled = TRUE;
}

void keeping_engage(OrcaEnvoy *envoy, Ward *ward, uint32_t keeper, OrcaAsk errand)
{
    ward->keeper = keeper;
    ward->errand = errand;
    begin_anew(envoy, ward);
}

void keeping_dismiss(OrcaEnvoy *envoy, Ward *ward)
{
    g_autofree char *key = dismissal_key(ward);

    if (ward->keeper == ORCA_NO_INDEX)
        return;
    post_send_surely(
        envoy, ward->keeper, key,
        letter_put_number(letter_new("dismiss", "name", ward->name, NULL), "epoch", ward->epoch));
    if (ward->armed || ward->want != WANT_STANDBY)
        ward->dismissed = ward->keeper;
    keeping_engage(envoy, ward, ORCA_NO_INDEX, ward->errand);
}

gboolean keeping_is_clear(const OrcaEnvoy *envoy, const Ward *ward)
{
    g_autofree char *key = dismissal_key(ward);

    return ward->dismissed == ORCA_NO_INDEX ||
           post_unheard_since_ns(envoy, ward->dismissed, key) == NEVER_NS;
}

void keeping_answer_policy(OrcaEnvoy *envoy, Ward *ward, OrcaOutcome outcome, const char *text)
{
    envoy_answer(envoy, ward->orchestrator, ward->asked, outcome, text);
    ward->asked = 0;
}

static OrcaNode *letter_about(const Ward *ward, const char *element)
{
    return letter_put_number(letter_new(element, "name", ward->name, NULL), "epoch", ward->epoch);
}

static void describe_job(const Ward *ward, OrcaNode *guard)
{
    const OrcaSubmission *submission = &ward->submitted.submission;
    g_autofree char *origin = g_strdup_printf("%" G_GINT64_FORMAT, ward->origin_ns);

    orca_node_set(guard, "origin", origin);
    orca_node_append(guard, letter_quote(submission->application));
    for (const char *const *param = submission->params; param != NULL && *param != NULL; param++)
        letter_add(guard, "param", "value", *param, NULL);
    for (const char *const *rule = submission->fusion; rule != NULL && *rule != NULL; rule++)
        letter_add(guard, "fusion", "value", *rule, NULL);
}

static void send_copy(OrcaEnvoy *envoy, Ward *ward)
{
    OrcaNode *letter = letter_about(ward, "copy");

    if (ward->data != NULL) {
        letter_put_number(letter, "bytes", ward->data->bytes);
        letter_put_number(letter, "value", ward->data->value);
        letter_put_number(letter, "half-life", (double)ward->data->half_life_ns);
        letter_put_number(letter, "since", (double)ward->data->from_ns);
    }
    copy_send(envoy, &ward->copy, ward->keeper, letter);
}

void keeping_write(OrcaEnvoy *envoy, Ward *ward)
{
    int64_t lease_ns = envoy->holdings->lease_ns;

    if (ward->accepted && ward->want != WANT_RETURN && ward->kept_number < ward->copy.number &&
        ward->heard_ns + lease_ns > envoy->now_ns && is_due(envoy, ward->copy.send_ns)) {
        send_copy(envoy, ward);
        is_due(envoy, ward->copy.send_ns);
    }
    if (!comes_round(envoy, &ward->guard_ns, lease_ns / RENEWALS_PER_LEASE))
        return;

    OrcaNode *guard = letter_about(ward, "guard");
    orca_node_set(guard, "errand", orca_ask_names[ward->errand]);
    orca_node_set(guard, "want", want_names[ward->want]);
    orca_node_set(guard, "armed", ward->armed ? "yes" : NULL);
    orca_node_set(guard, "active", ward->away ? NULL : "yes");
    letter_put_number(guard, "sent", (double)envoy->now_ns);
    letter_put_number(guard, "lease", (double)lease_ns);
    letter_put_number(guard, "checkpoint", ward->copy.number);
    if (ward->away)
        letter_put_number(guard, "left", (double)ward->left_ns);
    if (ward->graph != NULL && !ward->accepted)
        describe_job(ward, guard);
    post_send(envoy, ward->keeper, guard);
}

void keeping_ask_for(const OrcaEnvoy *envoy, Ward *ward, Want want)
{
    if (ward->want != want)
        ward->guard_ns = envoy->now_ns;
    ward->want = want;
}

static void hear_ready(OrcaEnvoy *envoy, Ward *ward, const OrcaNode *node)
{
    int64_t sent_ns = (int64_t)fmin(letter_amount(node, "sent"), (double)envoy->now_ns);

    if (!ward->accepted)
        envoy_tell(envoy, "guarded", ward->name, ward->keeper, "%s", orca_ask_names[ward->errand]);
    ward->accepted = TRUE;
    if (ward->errand != ORCA_ASK_BACKUP)
        return;
    ward->lease_until_ns = MAX(ward->lease_until_ns, sent_ns + envoy->holdings->lease_ns);
    if (!ward->armed)
        ward->guard_ns = envoy->now_ns;
    ward->armed = TRUE;
    if (ward->graph->backup == ORCA_BACKUP_PAIR)
        keeping_ask_for(envoy, ward, WANT_RUN);
}

static void hear_running(OrcaEnvoy *envoy, Ward *ward)
{
    if (ward->errand == ORCA_ASK_OFFLOAD && ward->want == WANT_RUN && !ward->hosted) {
        envoy_tell(envoy, "offloaded", ward->name, ward->keeper, "%s", "");
        keeping_answer_policy(envoy, ward, ORCA_OUTCOME_DONE, site_name(envoy, ward->keeper));
    }
    ward->hosted = TRUE;
    if (ward->want == WANT_STANDBY && !ward->away)
        keeping_ask_for(envoy, ward, WANT_RETURN);
}

/* The copy that ran here all along is the one that counts. */
static void take_back(OrcaEnvoy *envoy, Ward *ward, const Letter *letter)
{
    if (ward->data != NULL && orca_node_get(letter->node, "whole") != NULL) {
        OrcaRetained item = vault_item(envoy, ward->data);

        if (vault_put(envoy, &item))
            envoy_tell(envoy, "restored", ward->name, ward->keeper, "%s", "");
    }
    if (ward->away && orca_node_get(letter->node, "left") != NULL) {
        copy_take(&ward->copy, letter->enclosure);
        ward->left_ns = (int64_t)fmin(letter_amount(letter->node, "left"), (double)envoy->now_ns);
    }
}

void keeping_shun(OrcaEnvoy *envoy, Ward *ward)
{
    g_array_append_val(ward->shunned, ward->keeper);
    ward->forgive_ns = envoy->now_ns + 2 * envoy->holdings->refresh_ns;
    keeping_dismiss(envoy, ward);
}

static void hear_refusal(OrcaEnvoy *envoy, Ward *ward, const char *reason)
{
    envoy_tell(envoy, "refused", ward->name, ward->keeper, "%s", reason);
    if (ward->directed && ward->destination == ward->keeper)
        keeping_answer_policy(envoy, ward, ORCA_OUTCOME_REFUSED, reason);
    keeping_shun(envoy, ward);
}

void keeping_hear(OrcaEnvoy *envoy, const Letter *letter)
{
    const OrcaNode *node = letter->node;
    Ward *ward = wards_find(envoy, letter_text(node, "name"));
    Keeping keeping = letter_choice(node, "state", keeping_names, KEEPING_REFUSED);

    if (ward == NULL || ward->keeper != letter->from || ward->epoch != letter_count(node, "epoch"))
        return;
    ward->heard_ns = envoy->now_ns;
    if (orca_node_is(node, "progress")) {
        ward->hosted |= ward->errand == ORCA_ASK_BACKUP;
        take_back(envoy, ward, letter);
        return;
    }
    if (letter_count(node, "has") > ward->kept_number)
        ward->copy.send_ns = 0;
    ward->kept_number = letter_count(node, "has");

    if (keeping == KEEPING_READY) {
        hear_ready(envoy, ward, node);
    } else if (keeping == KEEPING_STARTING) {
        ward->hosted |= ward->errand == ORCA_ASK_BACKUP;
    } else if (keeping == KEEPING_RUNNING) {
        hear_running(envoy, ward);
    } else {
        take_back(envoy, ward, letter);
        ward->armed = FALSE;
        ward->want = WANT_STANDBY;
        if (keeping == KEEPING_REFUSED)
            hear_refusal(envoy, ward, letter_text(node, "reason"));
        else if (ward->errand == ORCA_ASK_OFFLOAD)
            keeping_dismiss(envoy, ward);
        else
            begin_anew(envoy, ward);
    }
}
