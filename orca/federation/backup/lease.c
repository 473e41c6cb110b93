/* The owner's side of the correspondence about a ward. */
#include <math.h>

#include "orca/federation/backup/protected_job.h"

static char *dismissal_key(const Ward *ward)
{
    return g_strconcat("dismiss ", ward->name, NULL);
}

static void begin_anew(OrcaFederation *federation, Ward *ward)
{
    ward->epoch = wards_next_epoch(federation);
    ward->want = WANT_STANDBY;
    ward->accepted = FALSE;
    ward->armed = FALSE;
    ward->hosted = FALSE;
    ward->heard_ns = federation->now_ns;
    ward->guard_ns = federation->now_ns;
    ward->copy.send_ns = 0;
    ward->kept_number = 0;
    federation->unsettled = TRUE;
}

void keeping_engage(OrcaFederation *federation, Ward *ward, uint32_t keeper, OrcaAsk external)
{
    ward->keeper = keeper;
    ward->external = external;
    begin_anew(federation, ward);
}

void keeping_dismiss(OrcaFederation *federation, Ward *ward)
{
    g_autofree char *key = dismissal_key(ward);

    if (ward->keeper == ORCA_NO_INDEX)
        return;
    post_send_surely(
        federation, ward->keeper, key,
        letter_put_number(letter_new("dismiss", "name", ward->name, NULL), "epoch", ward->epoch));
    if (ward->armed || ward->want != WANT_STANDBY)
        ward->dismissed = ward->keeper;
    keeping_engage(federation, ward, ORCA_NO_INDEX, ward->external);
}

gboolean keeping_is_clear(const OrcaFederation *federation, const Ward *ward)
{
    g_autofree char *key = dismissal_key(ward);

    return ward->dismissed == ORCA_NO_INDEX ||
           post_unheard_since_ns(federation, ward->dismissed, key) == NEVER_NS;
}

void keeping_answer_policy(OrcaFederation *federation, Ward *ward, OrcaOutcome outcome,
                           const char *text)
{
    federation_answer(federation, ward->orchestrator, ward->asked, outcome, text);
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

static void send_copy(OrcaFederation *federation, Ward *ward)
{
    OrcaNode *letter = letter_about(ward, "copy");

    if (ward->data != NULL) {
        letter_put_number(letter, "bytes", ward->data->bytes);
        letter_put_number(letter, "value", ward->data->value);
        letter_put_number(letter, "half-life", (double)ward->data->half_life_ns);
        letter_put_number(letter, "since", (double)ward->data->from_ns);
    }
    copy_send(federation, &ward->copy, ward->keeper, letter);
}

void keeping_write(OrcaFederation *federation, Ward *ward)
{
    int64_t lease_ns = federation->inventory->lease_ns;

    if (ward->accepted && ward->want != WANT_RETURN && ward->kept_number < ward->copy.number &&
        ward->heard_ns + lease_ns > federation->now_ns && is_due(federation, ward->copy.send_ns)) {
        send_copy(federation, ward);
        is_due(federation, ward->copy.send_ns);
    }
    if (!comes_round(federation, &ward->guard_ns, lease_ns / RENEWALS_PER_LEASE))
        return;

    OrcaNode *guard = letter_about(ward, "guard");
    orca_node_set(guard, "errand", orca_ask_names[ward->external]);
    orca_node_set(guard, "want", want_names[ward->want]);
    orca_node_set(guard, "armed", ward->armed ? "yes" : NULL);
    orca_node_set(guard, "active", ward->away ? NULL : "yes");
    letter_put_number(guard, "sent", (double)federation->now_ns);
    letter_put_number(guard, "lease", (double)lease_ns);
    letter_put_number(guard, "checkpoint", ward->copy.number);
    if (ward->away)
        letter_put_number(guard, "left", (double)ward->left_ns);
    if (ward->graph != NULL && !ward->accepted)
        describe_job(ward, guard);
    post_send(federation, ward->keeper, guard);
}

void keeping_ask_for(const OrcaFederation *federation, Ward *ward, Want want)
{
    if (ward->want != want)
        ward->guard_ns = federation->now_ns;
    ward->want = want;
}

static void hear_ready(OrcaFederation *federation, Ward *ward, const OrcaNode *node)
{
    int64_t sent_ns = (int64_t)fmin(letter_amount(node, "sent"), (double)federation->now_ns);

    if (!ward->accepted)
        federation_tell(federation, "guarded", ward->name, ward->keeper, "%s",
                        orca_ask_names[ward->external]);
    ward->accepted = TRUE;
    if (ward->external != ORCA_ASK_BACKUP)
        return;
    ward->lease_until_ns = MAX(ward->lease_until_ns, sent_ns + federation->inventory->lease_ns);
    if (!ward->armed)
        ward->guard_ns = federation->now_ns;
    ward->armed = TRUE;
    if (ward->graph->backup == ORCA_BACKUP_PAIR)
        keeping_ask_for(federation, ward, WANT_RUN);
}

static void hear_running(OrcaFederation *federation, Ward *ward)
{
    if (ward->external == ORCA_ASK_OFFLOAD && ward->want == WANT_RUN && !ward->hosted) {
        federation_tell(federation, "offloaded", ward->name, ward->keeper, "%s", "");
        keeping_answer_policy(federation, ward, ORCA_OUTCOME_DONE,
                              site_name(federation, ward->keeper));
    }
    ward->hosted = TRUE;
    if (ward->want == WANT_STANDBY && !ward->away)
        keeping_ask_for(federation, ward, WANT_RETURN);
}

/* The copy that ran here all along is the one that counts. */
static void take_back(OrcaFederation *federation, Ward *ward, const Letter *letter)
{
    if (ward->data != NULL && orca_node_get(letter->node, "whole") != NULL) {
        OrcaRetained item = vault_item(federation, ward->data);

        if (vault_put(federation, &item))
            federation_tell(federation, "restored", ward->name, ward->keeper, "%s", "");
    }
    if (ward->away && orca_node_get(letter->node, "left") != NULL) {
        copy_take(&ward->copy, letter->enclosure);
        ward->left_ns =
            (int64_t)fmin(letter_amount(letter->node, "left"), (double)federation->now_ns);
    }
}

void keeping_shun(OrcaFederation *federation, Ward *ward)
{
    g_array_append_val(ward->shunned, ward->keeper);
    ward->forgive_ns = federation->now_ns + 2 * federation->inventory->refresh_ns;
    keeping_dismiss(federation, ward);
}

static void hear_refusal(OrcaFederation *federation, Ward *ward, const char *reason)
{
    federation_tell(federation, "refused", ward->name, ward->keeper, "%s", reason);
    if (ward->directed && ward->destination == ward->keeper)
        keeping_answer_policy(federation, ward, ORCA_OUTCOME_REFUSED, reason);
    keeping_shun(federation, ward);
}

void keeping_hear(OrcaFederation *federation, const Letter *letter)
{
    const OrcaNode *node = letter->node;
    Ward *ward = wards_find(federation, letter_text(node, "name"));
    Keeping keeping = letter_choice(node, "state", keeping_names, KEEPING_REFUSED);

    if (ward == NULL || ward->keeper != letter->from || ward->epoch != letter_count(node, "epoch"))
        return;
    ward->heard_ns = federation->now_ns;
    if (orca_node_is(node, "progress")) {
        ward->hosted |= ward->external == ORCA_ASK_BACKUP;
        take_back(federation, ward, letter);
        return;
    }
    if (letter_count(node, "has") > ward->kept_number)
        ward->copy.send_ns = 0;
    ward->kept_number = letter_count(node, "has");

    if (keeping == KEEPING_READY) {
        hear_ready(federation, ward, node);
    } else if (keeping == KEEPING_STARTING) {
        ward->hosted |= ward->external == ORCA_ASK_BACKUP;
    } else if (keeping == KEEPING_RUNNING) {
        hear_running(federation, ward);
    } else {
        take_back(federation, ward, letter);
        ward->armed = FALSE;
        ward->want = WANT_STANDBY;
        if (keeping == KEEPING_REFUSED)
            hear_refusal(federation, ward, letter_text(node, "reason"));
        else if (ward->external == ORCA_ASK_OFFLOAD)
            keeping_dismiss(federation, ward);
        else
            begin_anew(federation, ward);
    }
}
