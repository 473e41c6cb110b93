/* Stands in for a remote policy: passes each callback on, and serves the peer's calls until it
 * says that it is done. */
#include <errno.h>
#include <sys/socket.h>

#include "base/error.h"
#include "orca/service/service.h"
#include "plugins/remote/peer.h"

enum {
    PROTOCOL_VERSION = 1
};

Remote *remote_new(int socket)
{
    Remote *remote = g_new0(Remote, 1);

    remote->socket = socket;
    remote->input = fdopen(socket, "r");
    ORCA_CHECK(remote->input != NULL);
    remote->parser = json_parser_new();
    remote->output = g_string_new("");
    remote->texts = g_string_chunk_new(256);
    remote->params = g_array_new(TRUE, TRUE, sizeof(OrcaParam));
    remote->modules = g_ptr_array_new_with_free_func(g_free);
    remote->surveyed = g_array_new(FALSE, FALSE, sizeof(OrcaId));
    return remote;
}

void remote_free(Remote *remote)
{
    (void)fclose(remote->input);
    free(remote->line);
    g_object_unref(remote->parser);
    g_string_free(remote->output, TRUE);
    g_string_chunk_free(remote->texts);
    g_array_unref(remote->params);
    g_ptr_array_unref(remote->modules);
    g_array_unref(remote->surveyed);
    g_free(remote);
}

static gboolean flush(Remote *remote)
{
    GString *output = g_string_append_c(remote->output, '\n');
    size_t sent = 0;

    while (sent < output->len) {
        ssize_t count = send(remote->socket, output->str + sent, output->len - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            break;
        sent += (size_t)MAX(count, 0);
    }

    gboolean whole = sent == output->len;
    g_string_truncate(output, 0);
    return whole;
}

gboolean remote_send(Remote *remote, const char *line)
{
    g_string_assign(remote->output, line);
    return flush(remote);
}

static gboolean read_line(Remote *remote, GError **error)
{
    while (getline(&remote->line, &remote->line_size, remote->input) < 0) {
        if (feof(remote->input) || errno != EINTR)
            return spyhop_run_broke(error, "its process ended without an answer; see what it "
                                           "printed, and do not exit from a policy");
        clearerr(remote->input);
    }
    return TRUE;
}

static JsonArray *parse_line(Remote *remote, GError **error)
{
    JsonNode *root = json_parser_load_from_data(remote->parser, remote->line, -1, NULL)
                         ? json_parser_get_root(remote->parser)
                         : NULL;

    if (json_as_text(json_item(root, 0)) != NULL)
        return json_as_array(root);
    spyhop_run_broke(error,
                     "it sent '%.80s', which is no call; send a JSON array that begins with "
                     "the call's name",
                     g_strchomp(remote->line));
    return NULL;
}

JsonArray *remote_receive(Remote *remote, GError **error)
{
    return read_line(remote, error) ? parse_line(remote, error) : NULL;
}

static gboolean serve(Remote *remote, Orca *orca, GError **error)
{
    flush(remote);
    while (read_line(remote, error)) {
        if (g_str_equal(remote->line, "[\"done\"]\n"))
            return TRUE;

        JsonArray *message = parse_line(remote, error);
        if (message == NULL)
            return FALSE;
        if (g_str_equal(json_array_get_string_element(message, 0), "done"))
            return TRUE;
        if (!remote_call(remote, orca, message, error))
            return FALSE;
        if (remote->output->len > 0)
            flush(remote);
    }
    return FALSE;
}

/* Sends the output, which holds a callback. */
static void serve_calls(Orca *orca)
{
    g_autoptr(GError) error = NULL;

    if (!serve((Remote *)orca->policy->data, orca, &error))
        orca_service_crash(orca, error->message);
}

static void check(Orca *orca)
{
    g_string_assign(((Remote *)orca->policy->data)->output, "[\"check\"]");
    serve_calls(orca);
}

static void start(Orca *orca)
{
    Remote *remote = (Remote *)orca->policy->data;

    g_array_set_size(remote->surveyed, 0);
    g_string_printf(remote->output, "[\"start\",%" G_GINT64_FORMAT "]", orca_now(orca));
    serve_calls(orca);
}

static void put_surveys(Remote *remote, Orca *orca)
{
    guint kept = 0;

    for (guint i = 0; i < remote->surveyed->len; i++) {
        OrcaId job = g_array_index(remote->surveyed, OrcaId, i);
        const OrcaSurvey *survey = orca_survey(orca, job);
        if (survey->count == 0)
            continue;
        if (kept > 0)
            g_string_append_c(remote->output, ',');
        remote_put_survey(remote->output, survey);
        g_array_index(remote->surveyed, OrcaId, kept++) = job;
    }
    g_array_set_size(remote->surveyed, kept);
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    Remote *remote = (Remote *)orca->policy->data;

    g_string_assign(remote->output, "[\"event\",");
    remote_put_event(remote->output, event);
    g_string_append(remote->output, ",[");
    if (event->kind == ORCA_EVENT_EPOCH)
        put_surveys(remote, orca);
    g_string_append(remote->output, "],");
    remote_put_ids(remote->output, orca_list(orca, ORCA_JOB, 0));
    if (remote->add_extra != NULL)
        remote->add_extra(g_string_append_c(remote->output, ','), remote->extra_data);
    g_string_append_c(remote->output, ']');
    serve_calls(orca);
}

static const char *text_member(Remote *remote, JsonNode *object, const char *name,
                               const char *fallback)
{
    const char *text = json_as_text(json_member(object, name));

    return text != NULL ? g_string_chunk_insert(remote->texts, text) : fallback;
}

static gboolean read_param(Remote *remote, JsonNode *object, GError **error)
{
    static const char *const types[] = {"text",     "integer", "number", "boolean",
                                        "duration", "choice",  "file"};
    const char *type = json_text(object, "type");

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (!g_str_equal(type, types[i]))
            continue;

        OrcaParam param = {
            .name = text_member(remote, object, "name", "?"),
            .type = (OrcaParamType)i,
            .fallback = text_member(remote, object, "default", NULL),
            .help = text_member(remote, object, "help", ""),
            .min = fmax(json_number(object, "min"), -INFINITY),
            .max = fmin(json_number(object, "max"), INFINITY),
            .choices = text_member(remote, object, "choices", ""),
        };
        if (isinf(param.min) && isinf(param.max))
            param.min = param.max = 0;
        g_array_append_val(remote->params, param);
        return TRUE;
    }
    return spyhop_bad_input(error,
                            "a param has the type '%s'; use text, integer, number, boolean, "
                            "duration, choice or file",
                            type);
}

gboolean remote_greet(Remote *remote, OrcaPolicy *table, GError **error)
{
    g_autoptr(GError) problem = NULL;
    JsonArray *message = remote_receive(remote, &problem);

    if (problem != NULL)
        return spyhop_bad_input(error, "%s", problem->message);

    JsonNode *body = json_array_get_element(message, json_array_get_length(message) - 1);
    if (g_strv_contains(ORCA_TEXTS("give_up", "crash"), json_array_get_string_element(message, 0)))
        return spyhop_bad_input(error, "%s", json_node_get_string(body));

    if (json_number(body, "protocol") != PROTOCOL_VERSION)
        return spyhop_bad_input(error, "it does not speak protocol %d; see docs/python.md",
                                PROTOCOL_VERSION);

    JsonNode *params = json_member(body, "params");
    for (guint i = 0; i < json_length(params); i++)
        if (!read_param(remote, json_item(params, i), error))
            return FALSE;

    JsonNode *modules = json_member(body, "modules");
    for (guint i = 0; i < json_length(modules); i++) {
        if (json_as_text(json_item(modules, i)) != NULL)
            g_ptr_array_add(remote->modules, g_strdup(json_as_text(json_item(modules, i))));
    }
    remote->interpreter = text_member(remote, body, "interpreter", "unknown");
    *table = (OrcaPolicy){
        .size = sizeof *table,
        .name = text_member(remote, body, "name", "remote"),
        .summary = text_member(remote, body, "summary", ""),
        .params = (const OrcaParam *)remote->params->data,
        .data = remote,
        .check = check,
        .start = start,
        .event = handle,
        .ranges = text_member(remote, body, "ranges", NULL),
    };
    return TRUE;
}

const char *remote_interpreter(const Remote *remote)
{
    return remote->interpreter;
}

const GPtrArray *remote_modules(const Remote *remote)
{
    return remote->modules;
}

void remote_set_extra(Remote *remote, void (*add)(GString *line, void *data), void *data)
{
    remote->add_extra = add;
    remote->extra_data = data;
}

void remote_set_debug_hook(Remote *remote, void (*on_debug)(void))
{
    remote->on_debug = on_debug;
}
