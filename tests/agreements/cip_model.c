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

static CipModelTerm draw_term(GRand *random)
{
    CipModelTerm term = {.allows = chance(random, 0.7),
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
        term.methods = maybe_some_of(random, METHODS);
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

unsigned cip_model_sites_of(const CipModel *model, unsigned parties)
{
    unsigned sites = parties & ((1U << MAX_SITES) - 1);

    for (int i = 0; i < ORGANIZATIONS; i++)
        sites |= HAS(parties, MAX_SITES + i) ? model->members[i] : 0;
    return sites;
}

static unsigned draw_parties(const CipModel *model, GRand *random)
{
    return (chance(random, 0.5) ? some_of(random, model->site_count) : 0) |
           1U << (MAX_SITES + g_rand_int_range(random, 0, ORGANIZATIONS));
}

static void draw_cip(CipModel *model, GRand *random)
{
    CipModelCip *cip = &model->cips[model->cip_count];

    *cip = (CipModelCip){.superior = UNSTATED};
    cip->grantor_parties = draw_parties(model, random);
    cip->grantee_parties = draw_parties(model, random);
    cip->allows_by_default = chance(random, 0.15);
    draw_period(random, &cip->from_s, &cip->until_s);
    for (int count = g_rand_int_range(random, 0, MAX_TERMS + 1); cip->term_count < count;)
        cip->terms[cip->term_count++] = draw_term(random);
    if (model->cip_count > 0 && chance(random, 0.6)) {
        cip->superior = g_rand_int_range(random, 0, model->cip_count);
        cip->grantor_parties |= model->cips[cip->superior].grantor_parties & ~0U << MAX_SITES;
        cip->grantee_parties |= model->cips[cip->superior].grantee_parties & ~0U << MAX_SITES;
    }
    model->cip_count++;
}

CipModelLabel cip_model_draw_label(GRand *random)
{
    CipModelLabel label = {chance(random, 0.5) ? 0 : g_rand_int_range(random, 1, LEVELS), 0};

    label.categories = maybe_some_of(random, CATEGORIES);
    return label;
}

void cip_model_draw(CipModel *model, GRand *random)
{
    *model = (CipModel){.site_count = g_rand_int_range(random, 3, MAX_SITES + 1)};
    for (int site = 0; site < model->site_count; site++) {
        model->lattices[site] = site < 2 ? site : g_rand_boolean(random);
        for (int user = 0; user < NAMES; user++)
            model->clearances[site][user] =
                user == 0 ? (CipModelLabel){LEVELS - 1, 3} : cip_model_draw_label(random);
    }
    for (int lattice = 0; lattice < 2; lattice++) {
        for (int i = 0; i < LEVELS + CATEGORIES; i++) {
            CipModelLabel *rule = i < LEVELS ? &model->level_rules[lattice][i]
                                             : &model->category_rules[lattice][i - LEVELS];

            *rule = i > 0 && chance(random, 0.7) ? cip_model_draw_label(random)
                                                 : (CipModelLabel){UNSTATED, 0};
        }
    }
    for (int i = 0; i < ORGANIZATIONS; i++)
        model->members[i] = some_of(random, model->site_count);
    model->members[2] |= model->members[0];
    for (int count = g_rand_int_range(random, 1, MAX_CIPS + 1); model->cip_count < count;)
        draw_cip(model, random);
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

static void write_label(GString *xml, const char *side, int lattice, CipModelLabel label)
{
    g_autofree char *categories = g_strconcat(side, "categories", NULL);

    g_string_append_printf(xml, " %ssecrecy='%c%d'", side, "ab"[lattice], label.secrecy);
    write_list(xml, categories, label.categories, lattice == 0 ? "x" : "y", NULL);
}

void cip_model_write_label(const CipModel *model, int site, CipModelLabel label, GString *xml)
{
    write_label(xml, "", model->lattices[site], label);
}

void cip_model_write_site(const CipModel *model, int site, GString *xml)
{
    g_string_append(xml, model->lattices[site] == 0
                             ? "<security secrecy='a0 a1 a2' categories='x0 x1'/>\n"
                             : "<security secrecy='b0 b1 b2' categories='y0 y1'/>\n");
    for (int user = 0; user < NAMES; user++) {
        g_string_append_printf(xml, "<user name='u%d'", user);
        cip_model_write_label(model, site, model->clearances[site][user], xml);
        g_string_append(xml, "/>\n");
    }
}

static void write_mapping(const CipModel *model, int lattice, GString *xml)
{
    unsigned speakers = 0;

    for (int site = 0; site < model->site_count; site++)
        speakers |= (unsigned)(model->lattices[site] == lattice) << site;
    g_string_append(xml, "<mapping");
    write_parties(xml, "from", speakers);
    g_string_append(xml, ">\n");
    for (int i = 1; i < LEVELS + CATEGORIES; i++) {
        CipModelLabel rule = i < LEVELS ? model->level_rules[lattice][i]
                                        : model->category_rules[lattice][i - LEVELS];

        if (rule.secrecy == UNSTATED)
            continue;
        if (i < LEVELS)
            g_string_append_printf(xml, "<label secrecy='%c%d'", "ab"[lattice], i);
        else
            g_string_append_printf(xml, "<label category='%c%d'", "xy"[lattice], i - LEVELS);
        write_label(xml, "to-", 1 - lattice, rule);
        g_string_append(xml, "/>\n");
    }
    g_string_append(xml, "</mapping>\n");
}

static void write_term(const CipModelTerm *term, GString *xml)
{
    g_string_append(xml, term->allows ? "<allow" : "<deny");
    write_list(xml, "ask", term->asks, NULL, orca_ask_names);
    write_list(xml, "class", term->classes, NULL, orca_class_names);
    write_list(xml, "models", term->models, NULL, orca_model_names);
    write_list(xml, "type", term->types, "t", NULL);
    write_list(xml, "source", term->sources, "s", NULL);
    write_list(xml, "users", term->users, "u", NULL);
    write_list(xml, "operators", term->operators, "p", NULL);
    write_list(xml, term->allows ? "sanitized" : "unless-sanitized", term->methods, "w", NULL);
    if (term->stored != UNSTATED)
        g_string_append_printf(xml, " stored='%s'", term->stored ? "true" : "false");
    write_number(xml, "cores", term->cores, "");
    write_number(xml, "price-per-gb", term->price, "");
    write_number(xml, "quota", term->quota_percent, "%");
    g_string_append_printf(xml, " from='%ds' until='%ds'/>\n", term->from_s, term->until_s);
}

void cip_model_write_agreements(const CipModel *model, GString *xml)
{
    for (int i = ORGANIZATIONS; i-- > 0;) {
        unsigned members = model->members[i];

        g_string_append_printf(xml, "<organization name='org%d' accounting='site%d'", i,
                               __builtin_ctz(members));
        write_parties(xml, "members",
                      i == 2 ? (members & ~model->members[0]) | 1U << MAX_SITES : members);
        g_string_append(xml, "/>\n");
    }
    write_mapping(model, 0, xml);
    write_mapping(model, 1, xml);
    for (int i = 0; i < model->cip_count; i++) {
        const CipModelCip *cip = &model->cips[i];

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

static gboolean is_about(const CipModelTerm *term, const CipModelCase *question)
{
    if (!HAS(term->asks, question->ask) || question->now_s < term->from_s ||
        question->now_s >= term->until_s)
        return FALSE;
    if (question->ask == ORCA_ASK_STORE)
        return TRUE;
    if (question->ask != ORCA_ASK_READ)
        return among(term->operators, question->operator_number) &&
               (question->ask != ORCA_ASK_RUN || among(term->models, question->model));

    gboolean clean = (term->methods & ~question->methods) == 0;
    return among(term->classes, question->class) && among(term->types, question->type) &&
           among(term->sources, question->source) &&
           (among(term->users, question->user) || (question->discovers && term->allows)) &&
           (term->stored == UNSTATED || term->stored == question->stored) &&
           (term->allows ? clean : term->methods == 0 || !clean);
}

static gboolean applies(const CipModel *model, const CipModelCip *cip, const CipModelCase *question)
{
    return HAS(cip_model_sites_of(model, cip->grantor_parties), question->owner) &&
           HAS(cip_model_sites_of(model, cip->grantee_parties), question->asker) &&
           question->now_s >= cip->from_s && question->now_s < cip->until_s;
}

static int first_term(const CipModelCip *cip, gboolean allows, const CipModelCase *question)
{
    for (int i = 0; i < cip->term_count; i++) {
        if (cip->terms[i].allows == allows && is_about(&cip->terms[i], question))
            return i;
    }
    return UNSTATED;
}

static CipModelAnswer by_cips(const CipModel *model, const CipModelCase *question)
{
    CipModelAnswer answer = {.cores = INFINITY, .term = "no agreement"};
    gboolean settled[MAX_CIPS] = {0}; /* it or a superior has spoken */
    int depths[MAX_CIPS] = {0};
    int price_depth = MAX_CIPS;
    int strength = 0; /* default deny, default allow, allow, deny */

    for (int i = 0; i < model->cip_count; i++) {
        const CipModelCip *cip = &model->cips[i];
        gboolean silenced = cip->superior != UNSTATED && settled[cip->superior];
        gboolean grants = !HAS(question->withdrawn, i);
        int deny = first_term(cip, FALSE, question);
        int allow = deny == UNSTATED ? first_term(cip, TRUE, question) : UNSTATED;

        depths[i] = cip->superior != UNSTATED ? depths[cip->superior] + 1 : 0;
        settled[i] = silenced;
        if (!applies(model, cip, question))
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

static gboolean by_labels(const CipModel *model, const CipModelCase *question)
{
    int lattice = model->lattices[question->owner];
    CipModelLabel label = question->label;

    if (lattice != model->lattices[question->asker]) {
        label = label.secrecy > 0 ? model->level_rules[lattice][label.secrecy] : (CipModelLabel){0};
        for (int i = 0; i < CATEGORIES && label.secrecy != UNSTATED; i++) {
            CipModelLabel rule = model->category_rules[lattice][i];

            if (!HAS(question->label.categories, i))
                continue;
            label.secrecy = rule.secrecy == UNSTATED ? UNSTATED : MAX(label.secrecy, rule.secrecy);
            label.categories |= rule.categories;
        }
    }
    if (label.secrecy == UNSTATED || question->user == UNSTATED)
        return label.secrecy != UNSTATED;

    CipModelLabel clearance = question->user < NAMES
                                  ? model->clearances[question->asker][question->user]
                                  : (CipModelLabel){0};
    return label.secrecy <= clearance.secrecy && (label.categories & ~clearance.categories) == 0;
}

CipModelAnswer cip_model_decide(const CipModel *model, const CipModelCase *question)
{
    CipModelAnswer answer = {TRUE, "own site", .cores = INFINITY};

    if (question->owner != question->asker)
        answer = by_cips(model, question);
    if (answer.allowed && question->ask == ORCA_ASK_READ && !by_labels(model, question))
        return (CipModelAnswer){FALSE, "labels", .cores = INFINITY};
    return answer;
}

OrcaAgreements *cip_model_parse(const char *xml, GError **error)
{
    g_autofree char *text = g_strconcat("<scenario>", xml, "</scenario>", NULL);
    g_autoptr(OrcaNode) root = document_parse(text, "test.xml", error);

    return root != NULL ? orca_agreements_new(root, error) : NULL;
}
