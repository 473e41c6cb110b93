/* Draws random federations, writes them as XML, and answers questions about them the slow way. */
#include "tests/agreements/cip_model.h"

#include <math.h>

#include "scenarios/loader/document.h"

#define HAS(mask, bit) ((((mask) >> (bit)) & 1) != 0)

static gboolean chance(GRand *random, double probability)
{
    return g_rand_double(random) < probability;
}

static unsigned some_of(GRand *random, int count)
{
    return (unsigned)g_rand_int_range(random, 1, 1 << count);
}

static unsigned maybe_some_of(GRand *random, int count)
{
    return chance(random, 0.25) ? some_of(random, count) : 0;
}

static void draw_period(GRand *random, int *from_s, int *until_s)
{
    *from_s = chance(random, 0.15) ? 10 * g_rand_int_range(random, 1, 3) : 0;
    *until_s = chance(random, 0.15) ? *from_s + 10 : LAST_S + 100;
}

static AccordTerm draw_term(GRand *random)
{
    AccordTerm term = {.allows = chance(random, 0.7),
                       .asks = chance(random, 0.4) ? 1 << ORCA_ASK_READ : some_of(random, 5) << 1,
                       .stored = UNSTATED,
                       .cores = UNSTATED,
                       .price = UNSTATED,
                       .quota_percent = UNSTATED};

    draw_period(random, &term.from_s, &term.until_s);
    if (HAS(term.asks, ORCA_ASK_READ)) {
        term.classes = maybe_some_of(random, 3);
        term.types = maybe_some_of(random, NAMES);
        term.sources = maybe_some_of(random, NAMES);
        term.users = chance(random, 0.5) ? maybe_some_of(random, NAMES) : 0;
        term.ways = maybe_some_of(random, WAYS);
        term.stored = chance(random, 0.1) ? g_rand_boolean(random) : UNSTATED;
        term.price = term.allows && chance(random, 0.5) ? g_rand_int_range(random, 1, 9) : UNSTATED;
    }
    if (HAS(term.asks, ORCA_ASK_RUN)) {
        term.models = maybe_some_of(random, 3) << 1;
        term.operators = maybe_some_of(random, NAMES);
        term.cores = term.allows && chance(random, 0.5) ? g_rand_int_range(random, 1, 9) : UNSTATED;
    }
    return term;
}

unsigned accord_sites_of(const Accord *accord, unsigned parties)
{
    unsigned sites = parties & ((1U << MOST_SITES) - 1);

    for (int i = 0; i < ORGANIZATIONS; i++)
        sites |= HAS(parties, MOST_SITES + i) ? accord->members[i] : 0;
    return sites;
}

static unsigned draw_parties(const Accord *accord, GRand *random)
{
    return (chance(random, 0.5) ? some_of(random, accord->site_count) : 0) |
           1U << (MOST_SITES + g_rand_int_range(random, 0, ORGANIZATIONS));
}

static void draw_cip(Accord *accord, GRand *random)
{
    AccordCip *cip = &accord->cips[accord->cip_count];

    *cip = (AccordCip){.superior = UNSTATED};
    cip->grantor_parties = draw_parties(accord, random);
    cip->grantee_parties = draw_parties(accord, random);
    cip->allows_by_default = chance(random, 0.15);
    draw_period(random, &cip->from_s, &cip->until_s);
    for (int count = g_rand_int_range(random, 0, MOST_TERMS + 1); cip->term_count < count;)
        cip->terms[cip->term_count++] = draw_term(random);
    if (accord->cip_count > 0 && chance(random, 0.6)) {
        cip->superior = g_rand_int_range(random, 0, accord->cip_count);
        cip->grantor_parties |= accord->cips[cip->superior].grantor_parties & ~0U << MOST_SITES;
        cip->grantee_parties |= accord->cips[cip->superior].grantee_parties & ~0U << MOST_SITES;
    }
    accord->cip_count++;
}

AccordLabel accord_draw_label(GRand *random)
{
    AccordLabel label = {chance(random, 0.5) ? 0 : g_rand_int_range(random, 1, LEVELS), 0};

    label.categories = maybe_some_of(random, CATEGORIES);
    return label;
}

void accord_draw(Accord *accord, GRand *random)
{
    *accord = (Accord){.site_count = g_rand_int_range(random, 3, MOST_SITES + 1)};
    for (int site = 0; site < accord->site_count; site++) {
        accord->dialects[site] = site < 2 ? site : g_rand_boolean(random);
        for (int user = 0; user < NAMES; user++)
            accord->clearances[site][user] =
                user == 0 ? (AccordLabel){LEVELS - 1, 3} : accord_draw_label(random);
    }
    for (int dialect = 0; dialect < 2; dialect++) {
        for (int i = 0; i < LEVELS + CATEGORIES; i++) {
            AccordLabel *rule = i < LEVELS ? &accord->level_rules[dialect][i]
                                           : &accord->category_rules[dialect][i - LEVELS];

            *rule = i > 0 && chance(random, 0.7) ? accord_draw_label(random)
                                                 : (AccordLabel){UNSTATED, 0};
        }
    }
    for (int i = 0; i < ORGANIZATIONS; i++)
        accord->members[i] = some_of(random, accord->site_count);
    accord->members[2] |= accord->members[0];
    for (int count = g_rand_int_range(random, 1, MOST_CIPS + 1); accord->cip_count < count;)
        draw_cip(accord, random);
}

/* By `names`, or else as `prefix` and a number. */
static void write_list(GString *xml, const char *attribute, unsigned mask, const char *prefix,
                       const char *const *names)
{
    if (mask == 0)
        return;
    g_string_append_printf(xml, " %s='", attribute);
    for (int bit = 0; mask >> bit != 0; bit++) {
        if (HAS(mask, bit) && names != NULL)
            g_string_append_printf(xml, "%s ", names[bit]);
        else if (HAS(mask, bit))
            g_string_append_printf(xml, "%s%d ", prefix, bit);
    }
    g_string_append_c(xml, '\'');
}

static void write_parties(GString *xml, const char *attribute, unsigned parties)
{
    static const char *const names[] = {"site0", "site1", "site2", "site3", "site4",
                                        "site5", "org0",  "org1",  "org2"};

    write_list(xml, attribute, parties, NULL, names);
}

static void write_number(GString *xml, const char *attribute, int number, const char *unit)
{
    if (number != UNSTATED)
        g_string_append_printf(xml, " %s='%d%s'", attribute, number, unit);
}

static void write_label(GString *xml, const char *side, int dialect, AccordLabel label)
{
    g_autofree char *categories = g_strconcat(side, "categories", NULL);

    g_string_append_printf(xml, " %ssecrecy='%c%d'", side, "ab"[dialect], label.secrecy);
    write_list(xml, categories, label.categories, dialect == 0 ? "x" : "y", NULL);
}

void accord_write_label(const Accord *accord, int site, AccordLabel label, GString *xml)
{
    write_label(xml, "", accord->dialects[site], label);
}

void accord_write_site(const Accord *accord, int site, GString *xml)
{
    g_string_append(xml, accord->dialects[site] == 0
                             ? "<security secrecy='a0 a1 a2' categories='x0 x1'/>\n"
                             : "<security secrecy='b0 b1 b2' categories='y0 y1'/>\n");
    for (int user = 0; user < NAMES; user++) {
        g_string_append_printf(xml, "<user name='u%d'", user);
        accord_write_label(accord, site, accord->clearances[site][user], xml);
        g_string_append(xml, "/>\n");
    }
}

static void write_mapping(const Accord *accord, int dialect, GString *xml)
{
    unsigned speakers = 0;

    for (int site = 0; site < accord->site_count; site++)
        speakers |= (unsigned)(accord->dialects[site] == dialect) << site;
    g_string_append(xml, "<mapping");
    write_parties(xml, "from", speakers);
    g_string_append(xml, ">\n");
    for (int i = 1; i < LEVELS + CATEGORIES; i++) {
        AccordLabel rule = i < LEVELS ? accord->level_rules[dialect][i]
                                      : accord->category_rules[dialect][i - LEVELS];

        if (rule.secrecy == UNSTATED)
            continue;
        if (i < LEVELS)
            g_string_append_printf(xml, "<label secrecy='%c%d'", "ab"[dialect], i);
        else
            g_string_append_printf(xml, "<label category='%c%d'", "xy"[dialect], i - LEVELS);
        write_label(xml, "to-", 1 - dialect, rule);
        g_string_append(xml, "/>\n");
    }
    g_string_append(xml, "</mapping>\n");
}

static void write_term(const AccordTerm *term, GString *xml)
{
    g_string_append(xml, term->allows ? "<allow" : "<deny");
    write_list(xml, "ask", term->asks, NULL, orca_ask_names);
    write_list(xml, "class", term->classes, NULL, orca_class_names);
    write_list(xml, "models", term->models, NULL, orca_model_names);
    write_list(xml, "type", term->types, "t", NULL);
    write_list(xml, "source", term->sources, "s", NULL);
    write_list(xml, "users", term->users, "u", NULL);
    write_list(xml, "operators", term->operators, "p", NULL);
    write_list(xml, term->allows ? "sanitized" : "unless-sanitized", term->ways, "w", NULL);
    if (term->stored != UNSTATED)
        g_string_append_printf(xml, " stored='%s'", term->stored ? "true" : "false");
    write_number(xml, "cores", term->cores, "");
    write_number(xml, "price-per-gb", term->price, "");
    write_number(xml, "quota", term->quota_percent, "%");
    g_string_append_printf(xml, " from='%ds' until='%ds'/>\n", term->from_s, term->until_s);
}

void accord_write_agreements(const Accord *accord, GString *xml)
{
    for (int i = ORGANIZATIONS; i-- > 0;) {
        unsigned members = accord->members[i];

        g_string_append_printf(xml, "<organization name='org%d' accounting='site%d'", i,
                               __builtin_ctz(members));
        write_parties(xml, "members",
                      i == 2 ? (members & ~accord->members[0]) | 1U << MOST_SITES : members);
        g_string_append(xml, "/>\n");
    }
    write_mapping(accord, 0, xml);
    write_mapping(accord, 1, xml);
    for (int i = 0; i < accord->cip_count; i++) {
        const AccordCip *cip = &accord->cips[i];

        g_string_append_printf(xml, "<cip name='c%d' default='%s' from='%ds' until='%ds'", i,
                               cip->allows_by_default ? "allow" : "deny", cip->from_s,
                               cip->until_s);
        write_parties(xml, "grantor", cip->grantor_parties);
        write_parties(xml, "grantee", cip->grantee_parties);
        write_list(xml, "under", cip->superior != UNSTATED ? 1U << cip->superior : 0, "c", NULL);
        g_string_append(xml, ">\n");
        for (int j = 0; j < cip->term_count; j++)
            write_term(&cip->terms[j], xml);
        g_string_append(xml, "</cip>\n");
    }
}

static gboolean among(unsigned mask, int value)
{
    return mask == 0 || (value >= 0 && HAS(mask, value));
}

static gboolean is_about(const AccordTerm *term, const AccordCase *question)
{
    if (!HAS(term->asks, question->ask) || question->now_s < term->from_s ||
        question->now_s >= term->until_s)
        return FALSE;
    if (question->ask == ORCA_ASK_STORE)
        return TRUE;
    if (question->ask != ORCA_ASK_READ)
        return among(term->operators, question->operator_number) &&
               (question->ask != ORCA_ASK_RUN || among(term->models, question->model));

    gboolean clean = (term->ways & ~question->ways) == 0;
    return among(term->classes, question->class) && among(term->types, question->type) &&
           among(term->sources, question->source) &&
           (among(term->users, question->user) || (question->discovers && term->allows)) &&
           (term->stored == UNSTATED || term->stored == question->stored) &&
           (term->allows ? clean : term->ways == 0 || !clean);
}

static gboolean applies(const Accord *accord, const AccordCip *cip, const AccordCase *question)
{
    return HAS(accord_sites_of(accord, cip->grantor_parties), question->owner) &&
           HAS(accord_sites_of(accord, cip->grantee_parties), question->asker) &&
           question->now_s >= cip->from_s && question->now_s < cip->until_s;
}

static int first_term(const AccordCip *cip, gboolean allows, const AccordCase *question)
{
    for (int i = 0; i < cip->term_count; i++) {
        if (cip->terms[i].allows == allows && is_about(&cip->terms[i], question))
            return i;
    }
    return UNSTATED;
}

static AccordAnswer by_cips(const Accord *accord, const AccordCase *question)
{
    AccordAnswer answer = {.cores = INFINITY, .term = "no agreement"};
    gboolean settled[MOST_CIPS] = {0}; /* it or a superior has spoken */
    int depths[MOST_CIPS] = {0};
    int price_depth = MOST_CIPS;
    int strength = 0; /* default deny, default allow, allow, deny */

    for (int i = 0; i < accord->cip_count; i++) {
        const AccordCip *cip = &accord->cips[i];
        gboolean silenced = cip->superior != UNSTATED && settled[cip->superior];
        gboolean grants = !HAS(question->withdrawn, i);
        int deny = first_term(cip, FALSE, question);
        int allow = deny == UNSTATED ? first_term(cip, TRUE, question) : UNSTATED;

        depths[i] = cip->superior != UNSTATED ? depths[cip->superior] + 1 : 0;
        settled[i] = silenced;
        if (!applies(accord, cip, question))
            continue;
        answer.under_quota |= allow != UNSTATED && cip->terms[allow].quota_percent != UNSTATED;
        if (allow != UNSTATED && cip->terms[allow].cores != UNSTATED)
            answer.cores = MIN(answer.cores, cip->terms[allow].cores);
        if (allow != UNSTATED && grants && cip->terms[allow].price != UNSTATED &&
            depths[i] < price_depth) {
            answer.price = cip->terms[allow].price;
            price_depth = depths[i];
        }

        int own = deny != UNSTATED              ? 4
                  : allow != UNSTATED && grants ? 3
                                                : 1 + (cip->allows_by_default && grants);
        settled[i] |= own >= 3;
        if (silenced || own <= strength)
            continue;
        strength = own;
        g_snprintf(answer.term, sizeof answer.term, own < 3 ? "c%d/default" : "c%d/%s-%d", i,
                   own == 4 ? "deny" : "allow", 1 + (own == 4 ? deny : allow));
    }
    answer.allowed = strength == 2 || strength == 3;
    return answer;
}

static gboolean by_labels(const Accord *accord, const AccordCase *question)
{
    int dialect = accord->dialects[question->owner];
    AccordLabel label = question->label;

    if (dialect != accord->dialects[question->asker]) {
        label = label.secrecy > 0 ? accord->level_rules[dialect][label.secrecy] : (AccordLabel){0};
        for (int i = 0; i < CATEGORIES && label.secrecy != UNSTATED; i++) {
            AccordLabel rule = accord->category_rules[dialect][i];

            if (!HAS(question->label.categories, i))
                continue;
            label.secrecy = rule.secrecy == UNSTATED ? UNSTATED : MAX(label.secrecy, rule.secrecy);
            label.categories |= rule.categories;
        }
    }
    if (label.secrecy == UNSTATED || question->user == UNSTATED)
        return label.secrecy != UNSTATED;

    AccordLabel clearance = question->user < NAMES
                                ? accord->clearances[question->asker][question->user]
                                : (AccordLabel){0};
    return label.secrecy <= clearance.secrecy && (label.categories & ~clearance.categories) == 0;
}

AccordAnswer accord_decide(const Accord *accord, const AccordCase *question)
{
    AccordAnswer answer = {TRUE, "own site", .cores = INFINITY};

    if (question->owner != question->asker)
        answer = by_cips(accord, question);
    if (answer.allowed && question->ask == ORCA_ASK_READ && !by_labels(accord, question))
        return (AccordAnswer){FALSE, "labels", .cores = INFINITY};
    return answer;
}

OrcaAgreements *accord_parse(const char *xml, GError **error)
{
    g_autofree char *text = g_strconcat("<scenario>", xml, "</scenario>", NULL);
    g_autoptr(OrcaNode) root = document_parse(text, "test.xml", error);

    return root != NULL ? orca_agreements_new(root, error) : NULL;
}
