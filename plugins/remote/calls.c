/* The calls that a remote policy can make: one for each member of OrcaPolicyHost. */
#include "base/error.h"
#include "orca/service/service.h"
#include "plugins/remote/peer.h"

enum {
    MAX_ARGUMENTS = 12
};

typedef struct {
    const char *text;
    const char **texts;
    int64_t integer;
    uint32_t id;
    double number;
} Argument;

typedef struct {
    Remote *remote;
    Orca *orca;
    const OrcaPolicyHost *host;
    GString *answer;
    Argument at[MAX_ARGUMENTS];
} Call;

static void answer_integer(const Call *call, int64_t integer)
{
    g_string_append_printf(call->answer, "%" G_GINT64_FORMAT, integer);
}

static void answer_param(const Call *call, const OrcaValue *value)
{
    g_string_append_c(call->answer, '[');
    json_append_text(call->answer, value->text);
    g_string_append_c(call->answer, ',');
    json_append_number(call->answer, value->number);
    g_string_append_c(call->answer, ']');
}

static void answer_survey(const Call *call, OrcaId job)
{
    GArray *surveyed = call->remote->surveyed;
    guint at = 0;

    while (at < surveyed->len && g_array_index(surveyed, OrcaId, at) != job)
        at++;
    if (at == surveyed->len)
        g_array_append_val(surveyed, job);
    remote_put_survey(call->answer, orca_survey(call->orca, job));
}

static void note_debugger(const Remote *remote)
{
    if (remote->on_debug != NULL)
        remote->on_debug();
}

static OrcaScope scope_of(const Argument *a)
{
    return (OrcaScope){a[0].id,   a[1].text, a[2].text, a[3].text, a[4].text,  a[5].text,
                       a[6].text, a[7].text, a[8].text, a[9].text, a[10].text, a[11].text};
}

static OrcaConfig config_of(const Argument *a)
{
    return (OrcaConfig){a[0].text, a[1].text,    a[2].texts, a[3].texts,
                        a[4].id,   a[5].integer, a[6].id,    a[7].id};
}

/* The calls that are not actions: a name, its arguments (i integer, n number or null, s text, ?
 * text or null, l list of texts), and what to do. Those that put nothing in `answer` get no reply.
 */
#define CALLS(X)                                                                                   \
    X(param, "s", answer_param(c, h->param(o, a[0].text)))                                         \
    X(random, "", json_append_number(c->answer, h->random(o)))                                     \
    X(date, "?", json_append_number(c->answer, h->date(o, a[0].text)))                             \
    X(problem, "", json_append_text(c->answer, h->problem(o)))                                     \
    X(give_up, "s", h->give_up(o, a[0].text))                                                      \
    X(crash, "s", orca_service_crash(o, a[0].text))                                                \
    X(debug, "", note_debugger(c->remote))                                                         \
    X(transaction, "", answer_integer(c, (int64_t)h->transaction(o)))                              \
    X(subscribe, "i???????????", orca_subscribe(o, scope_of(a)))                                   \
    X(unsubscribe, "s", answer_integer(c, h->unsubscribe(o, a[0].text)))                           \
    X(timer, "sii", h->timer(o, a[0].text, a[1].integer, a[2].integer))                            \
    X(poll, "i", answer_integer(c, h->poll(o, a[0].integer)))                                      \
    X(applications, "", json_append_texts(c->answer, h->applications(o)))                          \
    X(list, "ii", remote_put_ids(c->answer, h->list(o, a[0].id, a[1].id)))                         \
    X(neighbours, "ii", remote_put_ids(c->answer, h->neighbours(o, a[0].id, a[1].id)))             \
    X(find, "iis", answer_integer(c, h->find(o, a[0].id, a[1].id, a[2].text)))                     \
    X(info, "i", remote_put_info(c->answer, h->info(o, a[0].id)))                                  \
    X(measure, "iisii",                                                                            \
      json_append_number(c->answer,                                                                \
                         h->measure(o, a[0].id, a[1].id, a[2].text, a[3].id, a[4].integer)))       \
    X(survey, "i", answer_survey(c, a[0].id))                                                      \
    X(because, "s", h->because(o, a[0].text))                                                      \
    X(note, "sn", h->note(o, a[0].text, a[1].number))                                              \
    X(hold, "i", h->hold(o, a[0].id))                                                              \
    X(hold_for_metrics, "i?", h->hold_for_metrics(o, a[0].id, a[1].text))                          \
    X(warn, "ss", h->warn(o, a[0].text, a[1].text))                                                \
    X(publish, "sn", h->publish(o, a[0].text, a[1].number))                                        \
    X(outcome, "i", answer_integer(c, h->outcome(o, a[0].id)))                                     \
    X(configure, "s?lliiii", answer_integer(c, orca_configure(o, config_of(a))))                   \
    X(depend, "ssi", answer_integer(c, h->depend(o, a[0].text, a[1].text, a[2].integer)))          \
    X(site, "", json_append_text(c->answer, h->site(o)))                                           \
    X(restart_failures, "i", h->restart_failures(o, a[0].id))

#define DEFINE(name, signature, body)                                                              \
    static void call_##name(const Call *c)                                                         \
    {                                                                                              \
        G_GNUC_UNUSED const Argument *a = c->at;                                                   \
        G_GNUC_UNUSED const OrcaPolicyHost *h = c->host;                                           \
        G_GNUC_UNUSED Orca *o = c->orca;                                                           \
        body;                                                                                      \
    }
CALLS(DEFINE)

/* An action's call is made from the types of its arguments, of which it has at most four. */
#define LETTER_ID "i"
#define LETTER_INTEGER "i"
#define LETTER_NUMBER "n"
#define LETTER_TEXT "s"
#define LETTER_OPTIONAL_TEXT "?"
#define LETTER_TEXTS "l"
#define LETTER_
#define PASS_ID(at) , a[at].id
#define PASS_INTEGER(at) , a[at].integer
#define PASS_NUMBER(at) , a[at].number
#define PASS_TEXT(at) , a[at].text
#define PASS_OPTIONAL_TEXT(at) , a[at].text
#define PASS_TEXTS(at) , a[at].texts
#define PASS_(at)
#define LETTERS(w, x, y, z, ...) LETTER_##w LETTER_##x LETTER_##y LETTER_##z
#define PASS(w, x, y, z, ...) PASS_##w(0) PASS_##x(1) PASS_##y(2) PASS_##z(3)
#define DEFINE_ACTION(kind, call, name, route, ...)                                                \
    DEFINE(call, "", answer_integer(c, h->call(o PASS(__VA_ARGS__, , , , ))))
ORCA_ACTIONS(DEFINE_ACTION)

static const struct {
    const char *name;
    const char *signature;
    void (*run)(const Call *call);
} calls[] = {
#define ROW(name, signature, body) {#name, signature, call_##name},
#define ACTION_ROW(kind, call, name, route, ...) ROW(call, LETTERS(__VA_ARGS__, , , , ), )
    CALLS(ROW) ORCA_ACTIONS(ACTION_ROW)};

static gboolean read_texts(JsonNode *node, Argument *argument)
{
    argument->texts = g_new0(const char *, json_length(node) + 1);
    for (guint i = 0; i < json_length(node); i++) {
        argument->texts[i] = json_as_text(json_item(node, i));
        if (argument->texts[i] == NULL)
            return FALSE;
    }
    return json_as_array(node) != NULL;
}

static gboolean read_argument(char kind, JsonNode *node, Argument *argument)
{
    GType type = json_scalar_type(node);

    argument->number = NAN;
    if (kind == 'l')
        return read_texts(node, argument);
    if (JSON_NODE_HOLDS_NULL(node))
        return kind == '?' || kind == 'n';
    if (type == G_TYPE_STRING) {
        argument->text = json_node_get_string(node);
        return kind == 's' || kind == '?';
    }
    if (type != G_TYPE_INT64 && type != G_TYPE_DOUBLE)
        return FALSE;

    argument->number = json_node_get_double(node);
    if (type == G_TYPE_INT64) {
        argument->integer = json_node_get_int(node);
        argument->id = (uint32_t)argument->integer;
    }
    return kind == 'n' || (kind == 'i' && type == G_TYPE_INT64);
}

gboolean remote_call(Remote *remote, Orca *orca, JsonArray *message, GError **error)
{
    const char *name = json_array_get_string_element(message, 0);
    size_t row = 0;

    while (row < G_N_ELEMENTS(calls) && !g_str_equal(calls[row].name, name))
        row++;
    if (row == G_N_ELEMENTS(calls))
        return spyhop_run_broke(error, "there is no call '%s'; see docs/python.md", name);

    const char *signature = calls[row].signature;
    Call call = {remote, orca, orca->host, remote->output, {{0}}};
    gboolean valid = json_array_get_length(message) == strlen(signature) + 1;

    for (guint i = 0; valid && signature[i] != '\0'; i++)
        valid = read_argument(signature[i], json_array_get_element(message, i + 1), &call.at[i]);
    if (valid)
        calls[row].run(&call);
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        g_free(call.at[i].texts);
    return valid || spyhop_run_broke(error,
                                     "the call '%s' has the wrong arguments: %s; see "
                                     "docs/python.md",
                                     name, g_strchomp(remote->line));
}
