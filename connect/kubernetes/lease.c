/* Takes, renews and releases a Lease. Each write names the version that it read, so of two steerers
 * only one succeeds.
 *
 * No clock of another machine is trusted: a standby takes over once it has itself seen the Lease
 * stay the same for its whole duration. */
#include "connect/kubernetes/lease.h"

#include <math.h>

#include "connect/kubernetes/api.h"

#define GROUP "coordination.k8s.io"
#define BUDGET_ANNOTATION "spyhop-rescales"

enum {
    READINGS_PER_LEASE = 4, /* it is renewed with each */
    MIN_DURATION_S = 8,
    MAX_NAME_LENGTH = 200,
};

struct Lease {
    HttpClient *http;
    char *namespace;
    char *name;
    char *collection;

    int64_t held_until_ns; /* by the boot clock, which goes on while the machine sleeps */
    char *seen_version;    /* of another's; or NULL */
    int64_t seen_ns;       /* since when that has been read without a gap */
};

/* Another for each process, even in a pod that restarts. */
static const char *identity(void)
{
    static char *own;

    if (own == NULL) {
        g_autofree char *unique = g_uuid_string_random();

        own = g_strdup_printf("%s_%s", g_get_host_name(), unique);
    }
    return own;
}

Lease *lease_new(HttpClient *http, const char *namespace, const char *plural, const char *name)
{
    Lease *lease = g_new(Lease, 1);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);

    *lease = (Lease){
        http, g_strdup(namespace),
        g_strjoin(".", "spyhop", plural, strlen(name) > MAX_NAME_LENGTH ? hash : name, NULL),
        .collection = g_strdup_printf("/apis/" GROUP "/v1/namespaces/%s/leases", namespace)};
    return lease;
}

void lease_free(Lease *lease)
{
    g_free(lease->namespace);
    g_free(lease->name);
    g_free(lease->collection);
    g_free(lease->seen_version);
    g_free(lease);
}

gboolean lease_check_access(const Lease *lease, GError **error)
{
    static const char *const verbs[] = {"get", "update", "create"};

    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        const char *name = g_str_equal(verbs[i], "create") ? NULL : lease->name;

        if (!kube_check_access(
                lease->http, (KubeAccess){verbs[i], GROUP, "leases", NULL, lease->namespace, name},
                error))
            return FALSE;
    }
    return TRUE;
}

static JsonObject *object_in(JsonObject *parent, const char *name)
{
    if (json_as_object(json_object_get_member(parent, name)) == NULL)
        json_object_set_object_member(parent, name, json_object_new());
    return json_object_get_object_member(parent, name);
}

static HttpReply *write_lease(const Lease *lease, JsonNode *object)
{
    g_autofree char *body = json_to_string(object, FALSE);

    if (*kube_text(object, "metadata.resourceVersion") == '\0')
        return http_send(lease->http, (HttpRequest){"POST", .json = body}, "%s", lease->collection);
    return http_send(lease->http, (HttpRequest){"PUT", .json = body}, "%s/%s", lease->collection,
                     lease->name);
}

static gboolean has_expired(Lease *lease, JsonNode *object)
{
    const char *version = kube_text(object, "metadata.resourceVersion");
    double duration_s = json_as_number(kube_member(object, "spec.leaseDurationSeconds"));

    if (g_strcmp0(version, lease->seen_version) != 0) {
        g_free(lease->seen_version);
        lease->seen_version = g_strdup(version);
        lease->seen_ns = clock_real_ns();
    }
    return ns_to_seconds(clock_real_ns() - lease->seen_ns) > fmax(duration_s, MIN_DURATION_S);
}

/* The holder could not have renewed it either, so a standby's wait begins again. */
static Claim deny(Lease *lease, Attachment *attachment, const HttpReply *reply)
{
    g_clear_pointer(&lease->seen_version, g_free);
    if (reply->worth_retrying || reply->status == 0 || reply->status == HTTP_UNAUTHORIZED)
        attachment_got(attachment, reply);
    if (reply->status == HTTP_CONFLICT)
        return (Claim){CLAIM_DENIED,
                       g_strdup_printf("another steerer has taken the Lease %s", lease->name)};
    return (Claim){CLAIM_DENIED, g_strdup_printf("its Lease cannot be held (%s)", reply->problem)};
}

/* `budget` is NULL for a Lease that is being taken. */
static void set_holder(const Lease *lease, JsonNode *object, int duration_s, const char *budget)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%FT%T.%fZ");
    JsonObject *metadata = object_in(json_as_object(object), "metadata");
    JsonObject *spec = object_in(json_as_object(object), "spec");

    json_object_set_string_member(metadata, "name", lease->name);
    json_object_set_string_member(spec, "holderIdentity", identity());
    json_object_set_int_member(spec, "leaseDurationSeconds", duration_s);
    json_object_set_string_member(spec, "renewTime", time);
    if (budget != NULL)
        json_object_set_string_member(object_in(metadata, "annotations"), BUDGET_ANNOTATION,
                                      budget);
    else
        json_object_set_string_member(spec, "acquireTime", time);
}

Claim lease_claim(Lease *lease, Attachment *attachment, const char *budget)
{
    double reading_s = ns_to_seconds(attachment->loop.sites[0].spec->platform.push_ns);
    int duration_s =
        (int)fmin(fmax(ceil(READINGS_PER_LEASE * reading_s), MIN_DURATION_S), G_MAXINT32);
    g_autoptr(HttpReply) read = http_get(lease->http, "%s/%s", lease->collection, lease->name);

    if (read->problem != NULL && read->status != HTTP_NOT_FOUND)
        return deny(lease, attachment, read);

    g_autoptr(JsonNode) object = read->problem == NULL && json_as_object(read->json) != NULL
                                     ? json_node_ref(read->json)
                                     : json_from_string("{}", NULL);
    const char *holder = kube_text(object, "spec.holderIdentity");
    gboolean is_ours = g_str_equal(holder, identity());
    if (!is_ours && *holder != '\0' && !has_expired(lease, object))
        return (Claim){CLAIM_DENIED, g_strdup_printf("%s holds the Lease %s", holder, lease->name)};

    /* It is ours too if the reply to our taking it was lost, but then its budget is yet unread.
     * One that someone has deleted is made again with the budget that we know. */
    gboolean renews = (is_ours || read->status == HTTP_NOT_FOUND) && lease->held_until_ns > 0;
    int64_t sent_ns = clock_read_ns(CLOCK_BOOTTIME);
    lease->held_until_ns = renews ? lease->held_until_ns : 0;
    set_holder(lease, object, duration_s, renews ? budget : NULL);

    g_autoptr(HttpReply) written = write_lease(lease, object);
    if (written->problem != NULL)
        return deny(lease, attachment, written);
    lease->held_until_ns = sent_ns + duration_s * NS_PER_S;
    if (renews)
        return (Claim){.result = CLAIM_RENEWED};
    return (Claim){CLAIM_TAKEN, g_strdup(json_text(kube_member(object, "metadata.annotations"),
                                                   BUDGET_ANNOTATION))};
}

void lease_release(Lease *lease, Attachment *attachment)
{
    if (lease->held_until_ns == 0 || attachment->is_silent)
        return;
    lease->held_until_ns = 0;

    g_autoptr(HttpReply) read = http_get(lease->http, "%s/%s", lease->collection, lease->name);
    if (!attachment_got(attachment, read) ||
        !g_str_equal(kube_text(read->json, "spec.holderIdentity"), identity()))
        return;
    json_object_remove_member(object_in(json_as_object(read->json), "spec"), "holderIdentity");
    http_reply_free(write_lease(lease, read->json));
}

int lease_seconds_left(const Lease *lease)
{
    return (int)(MAX(lease->held_until_ns - clock_read_ns(CLOCK_BOOTTIME), 0) / 2 / NS_PER_S);
}
