/* Decides whether this site will carry out a fragment, or go on with it.
 *
 * Nothing in an order is believed. The site works out for itself which of its sources the output
 * derives from and what has sanitized them, and asks its CIPs about every site on the way home. */
#include <math.h>

#include "orca/federation/inquiry/fragment.h"

/* A stream may run this much over its stated rate before its limit is held against it. */
#define RATE_TOLERANCE 1.1

typedef struct {
    OrcaFederation *federation;
    Fragment *fragment;
    Refusal *refusal;
    GArray *origins;  /* of this site */
    GPtrArray *lists; /* that they point to */
    gboolean pending;

    OrcaVerdict limits; /* the tightest of the verdicts */
    double tariff;      /* moves when any of their prices does */
    const char *cores_term;
    const char *bandwidth_term;
} Hearing;

/* A step's output. */
typedef struct {
    const char *type; /* NULL while an inlet's is not known */
    uint32_t site;    /* whose name for the type that is */
    double rate_per_s;
    double bytes_per_s;
} Yield;

G_GNUC_PRINTF(3, 4)
static gboolean refuse(const Hearing *hearing, const char *subject, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    *hearing->refusal = (Refusal){g_strdup(subject), g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    return FALSE;
}

static gboolean refuse_by(const Hearing *hearing, const char *request, const char *subject,
                          const char *term)
{
    terms_log(hearing->federation, site_name(hearing->federation, hearing->fragment->home), request,
              subject, FALSE, term);
    return refuse(hearing, subject, "the %s under %s would be exceeded", request, term);
}

static gboolean has_inlet(const OrcaNode *step)
{
    FOR_EACH_PART (input, step) {
        if (has_inlet(input))
            return TRUE;
    }
    return orca_node_is(step, "inlet");
}

static gboolean is_own_sanitizer(const OrcaFederation *federation, const OrcaNode *step)
{
    const OrcaInstalled *installed =
        orca_inventory_processor(federation->inventory, letter_text(step, "name"));

    return installed != NULL && installed->processor.sanitizes != NULL && !has_inlet(step);
}

gboolean admission_needs_leave(const OrcaFederation *federation, const Fragment *fragment,
                               const OrcaNode *step)
{
    if (fragment->home == federation->site || !orca_node_is(step, "processor"))
        return FALSE;
    FOR_EACH_PART (input, step) {
        if (admission_needs_leave(federation, fragment, input))
            return TRUE;
    }
    return !is_own_sanitizer(federation, step);
}

static OrcaQuestion question_to_run(const Fragment *fragment, const OrcaNode *step)
{
    return (OrcaQuestion){ORCA_ASK_RUN, .asker = fragment->home, .model = fragment->model,
                          .operator_name = letter_text(step, "name"),
                          .user = orca_node_get(fragment->order, "user")};
}

OrcaVerdict admission_terms_of(const OrcaFederation *federation, const Fragment *fragment,
                               const OrcaNode *step)
{
    if (fragment->home == federation->site || is_own_sanitizer(federation, step))
        return (OrcaVerdict){.allowed = TRUE, .currency = ""};
    return terms_consult(federation, question_to_run(fragment, step));
}

static gboolean heed(Hearing *hearing, const OrcaVerdict *verdict, const char *subject)
{
    OrcaVerdict *limits = &hearing->limits;

    if (verdict->cores < limits->cores || verdict->hosts < limits->hosts)
        hearing->cores_term = verdict->term;
    if (verdict->bytes_per_s < limits->bytes_per_s)
        hearing->bandwidth_term = verdict->term;
    limits->cores = fmin(limits->cores, verdict->cores);
    limits->hosts = fmin(limits->hosts, verdict->hosts);
    limits->bytes_per_s = fmin(limits->bytes_per_s, verdict->bytes_per_s);
    limits->priority = fmin(limits->priority, verdict->priority);
    return !accounts_is_overdrawn(hearing->federation, hearing->fragment->home, verdict) ||
           refuse_by(hearing, "credit", subject, verdict->term);
}

static gboolean examine_source(Hearing *hearing, const OrcaNode *step, Yield *yield)
{
    const char *name = letter_text(step, "name");
    const OrcaSource *source = orca_inventory_source(hearing->federation->inventory, name);

    if (source == NULL || step->children->len > 0 ||
        !offers_is_available(hearing->federation, source))
        return refuse(hearing, name, "it has no source '%s' now", name);

    const OrcaListing *listing = &source->listing;
    g_array_append_vals(hearing->origins, &listing->origin, 1);
    *yield = (Yield){listing->origin.type, hearing->federation->site, listing->rate_per_s,
                     listing->rate_per_s * listing->tuple_bytes};
    return TRUE;
}

/* The sender has cleared its stream for a list of sites, and it must go to no other. */
static gboolean examine_inlet(Hearing *hearing, const OrcaNode *step, Yield *yield)
{
    const OrcaFederation *federation = hearing->federation;
    const OrcaNode *order = hearing->fragment->order;
    uint32_t site = site_in(federation, step, "site");

    if (site == ORCA_NO_INDEX || site == federation->site || step->children->len > 0)
        return refuse(hearing, NULL, "the order is malformed");

    const OrcaNode *offer =
        fragments_offer(federation, hearing->fragment, site, letter_count(step, "part"));
    *yield = (Yield){.site = site};
    hearing->pending |= offer == NULL;
    if (offer == NULL)
        return TRUE;

    g_autofree char *audience = g_strchomp(g_strjoin(" ", site_name(federation, federation->site),
                                                     letter_text(order, "audience"), NULL));
    if (!g_str_equal(audience, letter_text(offer, "audience")) ||
        !g_str_equal(letter_text(order, "user"), letter_text(offer, "user"))) {
        terms_log(hearing->federation, site_name(federation, hearing->fragment->home), "read",
                  letter_text(offer, "name"), FALSE, "audience");
        return refuse(hearing, NULL, "%s has not cleared its stream for that way home",
                      site_name(federation, site));
    }
    *yield = (Yield){letter_text(offer, "type"), site, letter_amount(offer, "rate"),
                     letter_amount(offer, "bytes")};
    return TRUE;
}

static gboolean examine(Hearing *hearing, const OrcaNode *step, Yield *yield);

static gboolean examine_inputs(Hearing *hearing, const OrcaNode *step, const char *const *takes,
                               Yield *sum)
{
    const OrcaFederation *federation = hearing->federation;

    *sum = (Yield){.site = federation->site};
    if (step->children->len != g_strv_length((char **)takes))
        return refuse(hearing, letter_text(step, "name"), "'%s' takes other inputs",
                      letter_text(step, "name"));
    FOR_EACH_PART (input, step) {
        Yield given = {0};

        if (!examine(hearing, input, &given))
            return FALSE;
        if (given.type != NULL &&
            !orca_agreements_converts(federation->agreements, given.site, given.type,
                                      federation->site, *takes, "", NULL))
            return refuse(hearing, letter_text(step, "name"), "it cannot make a %s of a %s", *takes,
                          given.type);
        sum->rate_per_s += given.rate_per_s;
        sum->bytes_per_s += given.bytes_per_s;
        takes++;
    }
    return TRUE;
}

static void sanitize(Hearing *hearing, guint first, const OrcaProcessor *processor)
{
    for (guint i = first; i < hearing->origins->len; i++) {
        OrcaOrigin *origin = &g_array_index(hearing->origins, OrcaOrigin, i);
        g_autoptr(GStrvBuilder) ways = g_strv_builder_new();

        if (origin->sanitized != NULL)
            g_strv_builder_addv(ways, (const char **)origin->sanitized);
        g_strv_builder_add(ways, processor->sanitizes);
        origin->sanitized = (const char *const *)g_strv_builder_end(ways);
        g_ptr_array_add(hearing->lists, (void *)origin->sanitized);
        if (processor->relabels)
            origin->label = processor->label;
    }
}

static gboolean examine_processor(Hearing *hearing, const OrcaNode *step, Yield *yield)
{
    OrcaFederation *federation = hearing->federation;
    const char *name = letter_text(step, "name");
    const OrcaInstalled *installed = orca_inventory_processor(federation->inventory, name);
    guint first = hearing->origins->len;

    if (installed == NULL) {
        terms_log(federation, site_name(federation, hearing->fragment->home), "run", name, FALSE,
                  "not installed");
        return refuse(hearing, name, "it has not installed '%s'", name);
    }

    const OrcaProcessor *processor = &installed->processor;
    if (!examine_inputs(hearing, step, processor->takes, yield))
        return FALSE;

    double cores = yield->rate_per_s * processor->cost_s;
    *yield = (Yield){processor->gives, federation->site, yield->rate_per_s * processor->selectivity,
                     yield->bytes_per_s * processor->selectivity};
    if (is_own_sanitizer(federation, step)) {
        sanitize(hearing, first, processor);
        return TRUE;
    }

    OrcaVerdict verdict = terms_decide(federation, question_to_run(hearing->fragment, step), name);
    hearing->fragment->cores += cores;
    hearing->tariff += verdict.price_per_core_h + verdict.price_per_host_h;
    return verdict.allowed
               ? heed(hearing, &verdict, name)
               : refuse(hearing, name, "running '%s' is refused (%s)", name, verdict.term);
}

static gboolean examine(Hearing *hearing, const OrcaNode *step, Yield *yield)
{
    const Fragment *fragment = hearing->fragment;

    if (orca_node_is(step, "source"))
        return examine_source(hearing, step, yield);
    if (orca_node_is(step, "processor"))
        return examine_processor(hearing, step, yield);
    if (orca_node_is(step, "inlet") && step != fragment_top(fragment))
        return examine_inlet(hearing, step, yield);
    if (orca_node_is(step, "result") && step == fragment_top(fragment) &&
        fragment->audience->len == 0)
        return examine_inputs(hearing, step, (const char *const[]){letter_text(step, "type"), NULL},
                              yield);
    return refuse(hearing, NULL, "the order is malformed");
}

static gboolean claim_quota(Hearing *hearing, const OrcaVerdict *verdict, const char *source)
{
    if (verdict->quota_organization == ORCA_NO_INDEX)
        return TRUE;

    ClaimState state = accounts_claim(hearing->federation, verdict, source);
    hearing->pending |= state == CLAIM_PENDING;
    return state != CLAIM_DENIED || refuse_by(hearing, "quota", source, verdict->quota_term);
}

static gboolean clear_origin(Hearing *hearing, const OrcaOrigin *origin)
{
    Fragment *fragment = hearing->fragment;
    guint count = fragment->audience->len;

    for (guint i = 0; i < MAX(count, 1); i++) {
        uint32_t reader =
            count > 0 ? g_array_index(fragment->audience, uint32_t, i) : fragment->home;
        gboolean last = i + 1 >= count;
        OrcaVerdict verdict = terms_decide(
            hearing->federation,
            (OrcaQuestion){ORCA_ASK_READ, .asker = reader, .origin = origin, .for_user = last,
                           .user = last ? orca_node_get(fragment->order, "user") : NULL},
            origin->name);

        if (!verdict.allowed)
            return refuse(hearing, origin->name, "reading '%s' at %s is refused (%s)", origin->name,
                          site_name(hearing->federation, reader), verdict.term);
        if (!claim_quota(hearing, &verdict, origin->name) || !heed(hearing, &verdict, origin->name))
            return FALSE;
        if (last && verdict.price_per_gb > fragment->price_per_gb) {
            fragment->price_per_gb = verdict.price_per_gb;
            fragment->currency = verdict.currency;
        }
    }
    return TRUE;
}

static gboolean is_within_limits(const Hearing *hearing, const GPtrArray *all, guint earlier)
{
    const char *subject = letter_text(fragment_top(hearing->fragment), "name");
    double cores = 0;
    double hosts = 0;
    double bytes_per_s = 0;

    for (guint i = 0; i <= earlier; i++) {
        const Fragment *other = all->pdata[i];

        if (other->home != hearing->fragment->home)
            continue;
        cores += other->cores;
        hosts += letter_count(other->order, "hosts");
        bytes_per_s +=
            fmax(other->bytes_per_s,
                 tolls_measured_bytes_per_s(hearing->federation, other->outlet) / RATE_TOLERANCE);
    }
    if (cores > hearing->limits.cores * (1 + 1e-9) || hosts > hearing->limits.hosts)
        return refuse_by(hearing, "capacity", subject, hearing->cores_term);
    return bytes_per_s <= hearing->limits.bytes_per_s * (1 + 1e-9) ||
           refuse_by(hearing, "bandwidth", subject, hearing->bandwidth_term);
}

Admission admission_judge(OrcaFederation *federation, Fragment *fragment, const GPtrArray *all,
                          guint earlier, Refusal *refusal)
{
    g_autoptr(GArray) origins = g_array_new(FALSE, FALSE, sizeof(OrcaOrigin));
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    Hearing hearing = {federation,
                       fragment,
                       refusal,
                       origins,
                       lists,
                       .limits = {.cores = INFINITY,
                                  .hosts = INFINITY,
                                  .bytes_per_s = INFINITY,
                                  .priority = letter_priority(fragment->order)}};
    Yield yield = {0};

    fragment->cores = 0;
    fragment->price_per_gb = 0;
    fragment->currency = "";

    gboolean granted = examine(&hearing, fragment_top(fragment), &yield);
    for (guint i = 0; granted && i < origins->len; i++)
        granted = clear_origin(&hearing, &g_array_index(origins, OrcaOrigin, i));
    fragment->bytes_per_s = fragment->audience->len > 0 ? yield.bytes_per_s : 0;
    if (!granted || !is_within_limits(&hearing, all, earlier))
        return ADMISSION_REFUSED;

    int32_t priority = (int32_t)fmax(hearing.limits.priority, INT32_MIN);
    double tariff = hearing.tariff + fragment->price_per_gb;
    if (fragment->uses->len > 0 && (priority != fragment->priority || tariff != fragment->tariff)) {
        *refusal = (Refusal){g_strdup("~terms"), g_strdup("its prices or priorities have changed")};
        return ADMISSION_REFUSED;
    }
    fragment->priority = priority;
    fragment->tariff = tariff;
    return hearing.pending ? ADMISSION_PENDING : ADMISSION_GRANTED;
}
