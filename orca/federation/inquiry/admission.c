/* Decides whether this site will carry out a fragment, or go on with it.
 *
 * Nothing in a subplan is trusted. The site works out for itself which of its sources the output
 * derives from and what has sanitized them, and asks its CIPs about every site on the way home. */
#include <math.h>

#include "base/format.h"
#include "orca/federation/inquiry/fragment.h"

typedef struct {
    OrcaFederation *federation;
    Fragment *fragment;
    Refusal *refusal;
    GArray *origins;  /* of this site */
    GPtrArray *lists; /* that they point to */
    gboolean pending;

    OrcaDecision limits; /* the tightest of the decisions */
    double price_sum;    /* changes when any of their prices does */
    const char *cores_term;
    const char *bandwidth_term;
} Review;

/* A step's output. */
typedef struct {
    const char *type; /* NULL while an inlet's is not known */
    uint32_t site;    /* whose name for the type that is */
    double rate_per_s;
    double bytes_per_s;
} Output;

G_GNUC_PRINTF(3, 4)
static gboolean refuse(const Review *review, const char *subject, const char *format, ...)
{
    *review->refusal = (Refusal){g_strdup(subject), FORMATTED(format)};
    return FALSE;
}

static gboolean refuse_by(const Review *review, const char *request, const char *subject,
                          const char *term)
{
    access_log(review->federation, site_name(review->federation, review->fragment->home), request,
               subject, FALSE, term);
    return refuse(review, subject, "the %s under %s would be exceeded", request, term);
}

static gboolean has_inlet(const OrcaNode *step)
{
    FOR_EACH (OrcaNode, input, step->children) {
        if (has_inlet(input))
            return TRUE;
    }
    return orca_node_is(step, "inlet");
}

static gboolean is_own_sanitizer(const OrcaFederation *federation, const OrcaNode *step)
{
    const OrcaInstalled *installed =
        orca_inventory_processor(federation->inventory, message_text(step, "name"));

    return installed != NULL && installed->processor.sanitizes != NULL && !has_inlet(step);
}

gboolean admission_needs_permission(const OrcaFederation *federation, const Fragment *fragment,
                                    const OrcaNode *step)
{
    if (fragment->home == federation->site || !orca_node_is(step, "processor"))
        return FALSE;
    FOR_EACH (OrcaNode, input, step->children) {
        if (admission_needs_permission(federation, fragment, input))
            return TRUE;
    }
    return !is_own_sanitizer(federation, step);
}

static OrcaQuestion question_to_run(const Fragment *fragment, const OrcaNode *step)
{
    return (OrcaQuestion){ORCA_ASK_RUN, .asker = fragment->home, .model = fragment->model,
                          .operator_name = message_text(step, "name"),
                          .user = orca_node_get(fragment->subplan, "user")};
}

OrcaDecision admission_terms_of(const OrcaFederation *federation, const Fragment *fragment,
                                const OrcaNode *step)
{
    if (fragment->home == federation->site || is_own_sanitizer(federation, step))
        return (OrcaDecision){.allowed = TRUE, .currency = ""};
    return access_check(federation, question_to_run(fragment, step));
}

static gboolean apply_limits(Review *review, const OrcaDecision *decision, const char *subject)
{
    OrcaDecision *limits = &review->limits;

    if (decision->cores < limits->cores || decision->hosts < limits->hosts)
        review->cores_term = decision->term;
    if (decision->bytes_per_s < limits->bytes_per_s)
        review->bandwidth_term = decision->term;
    limits->cores = fmin(limits->cores, decision->cores);
    limits->hosts = fmin(limits->hosts, decision->hosts);
    limits->bytes_per_s = fmin(limits->bytes_per_s, decision->bytes_per_s);
    limits->priority = fmin(limits->priority, decision->priority);
    return !accounts_is_overdrawn(review->federation, review->fragment->home, decision) ||
           refuse_by(review, "credit", subject, decision->term);
}

static gboolean check_source(Review *review, const OrcaNode *step, Output *output)
{
    const char *name = message_text(step, "name");
    const OrcaSource *source = find_source(review->federation, name);

    if (source == NULL || step->children->len > 0 ||
        !source_is_available(review->federation, source))
        return refuse(review, name, "it has no source '%s' now", name);

    const OrcaSourceRecord *record = &source->record;
    g_array_append_vals(review->origins, &record->origin, 1);
    *output = (Output){record->origin.type, review->federation->site, record->rate_per_s,
                       record->rate_per_s * record->tuple_bytes};
    return TRUE;
}

/* The sender has cleared its stream for a list of sites, and it must go to no other. */
static gboolean check_inlet(Review *review, const OrcaNode *step, Output *output)
{
    const OrcaFederation *federation = review->federation;
    const OrcaNode *subplan = review->fragment->subplan;
    uint32_t site = site_in(federation, step, "site");

    if (site == ORCA_NO_INDEX || site == federation->site || step->children->len > 0)
        return refuse(review, NULL, "the order is malformed");

    const OrcaNode *offer =
        fragments_offer(federation, review->fragment, site, message_count(step, "part"));
    *output = (Output){.site = site};
    review->pending |= offer == NULL;
    if (offer == NULL)
        return TRUE;

    g_autofree char *route = g_strchomp(g_strjoin(" ", site_name(federation, federation->site),
                                                  message_text(subplan, "audience"), NULL));
    if (!g_str_equal(route, message_text(offer, "audience")) ||
        !g_str_equal(message_text(subplan, "user"), message_text(offer, "user"))) {
        access_log(review->federation, site_name(federation, review->fragment->home), "read",
                   message_text(offer, "name"), FALSE, "audience");
        return refuse(review, NULL, "%s has not cleared its stream for that way home",
                      site_name(federation, site));
    }
    *output = (Output){message_text(offer, "type"), site, message_amount(offer, "rate"),
                       message_amount(offer, "bytes")};
    return TRUE;
}

static gboolean check(Review *review, const OrcaNode *step, Output *output);

static gboolean check_inputs(Review *review, const OrcaNode *step, const char *const *takes,
                             Output *sum)
{
    const OrcaFederation *federation = review->federation;

    *sum = (Output){.site = federation->site};
    if (step->children->len != g_strv_length((char **)takes))
        return refuse(review, message_text(step, "name"), "'%s' takes other inputs",
                      message_text(step, "name"));
    FOR_EACH (OrcaNode, input, step->children) {
        Output given = {0};

        if (!check(review, input, &given))
            return FALSE;
        if (given.type != NULL &&
            !orca_agreements_converts(federation->agreements, given.site, given.type,
                                      federation->site, *takes, "", NULL))
            return refuse(review, message_text(step, "name"), "it cannot make a %s of a %s", *takes,
                          given.type);
        sum->rate_per_s += given.rate_per_s;
        sum->bytes_per_s += given.bytes_per_s;
        takes++;
    }
    return TRUE;
}

static void sanitize(Review *review, guint first, const OrcaProcessor *processor)
{
    for (guint i = first; i < review->origins->len; i++) {
        OrcaOrigin *origin = &g_array_index(review->origins, OrcaOrigin, i);
        g_autoptr(GStrvBuilder) methods = g_strv_builder_new();

        if (origin->sanitized != NULL)
            g_strv_builder_addv(methods, (const char **)origin->sanitized);
        g_strv_builder_add(methods, processor->sanitizes);
        origin->sanitized = (const char *const *)g_strv_builder_end(methods);
        g_ptr_array_add(review->lists, (void *)origin->sanitized);
        if (processor->relabels)
            origin->label = processor->label;
    }
}

static gboolean check_processor(Review *review, const OrcaNode *step, Output *output)
{
    OrcaFederation *federation = review->federation;
    const char *name = message_text(step, "name");
    const OrcaInstalled *installed = orca_inventory_processor(federation->inventory, name);
    guint first = review->origins->len;

    if (installed == NULL) {
        access_log(federation, site_name(federation, review->fragment->home), "run", name, FALSE,
                   "not installed");
        return refuse(review, name, "it has not installed '%s'", name);
    }

    const OrcaProcessor *processor = &installed->processor;
    if (!check_inputs(review, step, processor->takes, output))
        return FALSE;

    double cores = output->rate_per_s * processor->cost_s;
    *output =
        (Output){processor->gives, federation->site, output->rate_per_s * processor->selectivity,
                 output->bytes_per_s * processor->selectivity};
    if (is_own_sanitizer(federation, step)) {
        sanitize(review, first, processor);
        return TRUE;
    }

    OrcaDecision decision =
        access_check_and_log(federation, question_to_run(review->fragment, step), name);
    review->fragment->cores += cores;
    review->price_sum += decision.price_per_core_h + decision.price_per_host_h;
    return decision.allowed
               ? apply_limits(review, &decision, name)
               : refuse(review, name, "running '%s' is refused (%s)", name, decision.term);
}

static gboolean check(Review *review, const OrcaNode *step, Output *output)
{
    const Fragment *fragment = review->fragment;

    if (orca_node_is(step, "source"))
        return check_source(review, step, output);
    if (orca_node_is(step, "processor"))
        return check_processor(review, step, output);
    if (orca_node_is(step, "inlet") && step != fragment_top(fragment))
        return check_inlet(review, step, output);
    if (orca_node_is(step, "result") && step == fragment_top(fragment) && fragment->route->len == 0)
        return check_inputs(review, step, (const char *const[]){message_text(step, "type"), NULL},
                            output);
    return refuse(review, NULL, "the order is malformed");
}

static gboolean claim_quota(Review *review, const OrcaDecision *decision, const char *source)
{
    if (decision->quota_organization == ORCA_NO_INDEX)
        return TRUE;

    ClaimState state = accounts_claim(review->federation, decision, source);
    review->pending |= state == CLAIM_PENDING;
    return state != CLAIM_DENIED || refuse_by(review, "quota", source, decision->quota_term);
}

static gboolean check_origin(Review *review, const OrcaOrigin *origin)
{
    Fragment *fragment = review->fragment;
    guint count = fragment->route->len;

    for (guint i = 0; i < MAX(count, 1); i++) {
        uint32_t reader = count > 0 ? g_array_index(fragment->route, uint32_t, i) : fragment->home;
        gboolean last = i + 1 >= count;
        OrcaDecision decision = access_check_and_log(
            review->federation,
            (OrcaQuestion){ORCA_ASK_READ, .asker = reader, .origin = origin, .for_user = last,
                           .user = last ? orca_node_get(fragment->subplan, "user") : NULL},
            origin->name);

        if (!decision.allowed)
            return refuse(review, origin->name, "reading '%s' at %s is refused (%s)", origin->name,
                          site_name(review->federation, reader), decision.term);
        if (!claim_quota(review, &decision, origin->name) ||
            !apply_limits(review, &decision, origin->name))
            return FALSE;
        if (last && decision.price_per_gb > fragment->price_per_gb) {
            fragment->price_per_gb = decision.price_per_gb;
            fragment->currency = decision.currency;
        }
    }
    return TRUE;
}

static gboolean is_within_limits(const Review *review, const GPtrArray *all, guint earlier)
{
    const char *subject = message_text(fragment_top(review->fragment), "name");
    double cores = 0;
    double hosts = 0;
    double bytes_per_s = 0;

    for (guint i = 0; i <= earlier; i++) {
        const Fragment *other = all->pdata[i];

        if (other->home != review->fragment->home)
            continue;
        cores += other->cores;
        hosts += message_count(other->subplan, "hosts");
        bytes_per_s += other->bytes_per_s;
    }
    if (cores > review->limits.cores * (1 + 1e-9) || hosts > review->limits.hosts)
        return refuse_by(review, "capacity", subject, review->cores_term);
    return bytes_per_s <= review->limits.bytes_per_s * (1 + 1e-9) ||
           refuse_by(review, "bandwidth", subject, review->bandwidth_term);
}

Admission admission_check(OrcaFederation *federation, Fragment *fragment, const GPtrArray *all,
                          guint earlier, Refusal *refusal)
{
    g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(OrcaOrigin));
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    Review review = {federation,
                     fragment,
                     refusal,
                     origins,
                     lists,
                     .limits = {.cores = INFINITY,
                                .hosts = INFINITY,
                                .bytes_per_s = INFINITY,
                                .priority = message_priority(fragment->subplan)}};
    Output output = {0};

    fragment->cores = 0;
    fragment->price_per_gb = 0;
    fragment->currency = "";

    gboolean granted = check(&review, fragment_top(fragment), &output);
    for (guint i = 0; granted && i < origins->len; i++)
        granted = check_origin(&review, &g_array_index(origins, OrcaOrigin, i));
    fragment->bytes_per_s = fragment->route->len > 0 ? output.bytes_per_s : 0;
    if (!granted || !is_within_limits(&review, all, earlier))
        return ADMISSION_REFUSED;

    int32_t priority = (int32_t)fmax(review.limits.priority, INT32_MIN);
    double price_sum = review.price_sum + fragment->price_per_gb;
    double limit = isinf(review.limits.bytes_per_s) ? 0 : review.limits.bytes_per_s;
    if (fragment->uses->len > 0 &&
        (priority != fragment->priority || price_sum != fragment->price_sum ||
         limit != fragment->max_bytes_per_s)) {
        *refusal = (Refusal){g_strdup("~terms"),
                             g_strdup("its prices, priorities or bandwidth have changed")};
        return ADMISSION_REFUSED;
    }
    fragment->priority = priority;
    fragment->price_sum = price_sum;
    fragment->max_bytes_per_s = limit;
    return review.pending ? ADMISSION_PENDING : ADMISSION_GRANTED;
}
