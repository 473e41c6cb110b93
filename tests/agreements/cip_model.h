/* A random federation as plain numbers, its XML, and an oracle for it that shares no code with the
 * agreements: it is written from docs/cips.md. Sets are bit masks, and times are whole seconds. */
#pragma once

#include "orca/federation/cip/agreements.h"

enum {
    MAX_SITES = 6,
    ORGANIZATIONS = 3, /* the third contains the first */
    MAX_CIPS = 6,
    MAX_TERMS = 4,
    NAMES = 3,   /* of types, sources, operators and users: t0, s0, p0, u0 and so on */
    METHODS = 2, /* w0 and w1 */
    LEVELS = 3,
    CATEGORIES = 2,
    LAST_S = 40,
    UNSTATED = -1,
};

typedef struct {
    gboolean allows;
    unsigned asks;    /* a bit for each OrcaAsk */
    unsigned classes; /* these are 0 for any */
    unsigned types;
    unsigned sources;
    unsigned users;
    unsigned models;
    unsigned operators;
    unsigned methods;
    int stored; /* these may be UNSTATED */
    int cores;
    int price;
    int quota_percent;
    int from_s;
    int until_s;
} CipModelTerm;

typedef struct {
    unsigned grantor_parties; /* a bit for each site, then for each organization */
    unsigned grantee_parties;
    gboolean allows_by_default;
    int superior; /* or UNSTATED */
    int from_s;
    int until_s;
    int term_count;
    CipModelTerm terms[MAX_TERMS];
} CipModelCip;

typedef struct {
    int secrecy;
    unsigned categories;
} CipModelLabel;

/* Sites use one of two lattices of labels. A rule's secrecy is UNSTATED if there is none. */
typedef struct {
    int site_count;
    int lattices[MAX_SITES];
    CipModelLabel clearances[MAX_SITES][NAMES];
    CipModelLabel level_rules[2][LEVELS]; /* by the lattice that they translate from */
    CipModelLabel category_rules[2][CATEGORIES];
    unsigned members[ORGANIZATIONS];
    int cip_count;
    CipModelCip cips[MAX_CIPS];
} CipModel;

typedef struct {
    OrcaAsk ask; /* not ORCA_ASK_DISCOVER */
    int owner;
    int asker;
    double now_s;
    int class;
    int type;
    int source;
    int stored;
    unsigned methods;
    CipModelLabel label;
    int user;           /* UNSTATED if the asker only carries it; NAMES for no user in particular */
    gboolean discovers; /* it is enough that one of its users could read it */
    int model;
    int operator_number;
    unsigned withdrawn; /* a bit for each CIP */
} CipModelCase;

typedef struct {
    gboolean allowed;
    char term[32];
    double cores;
    int price;
    gboolean under_quota;
} CipModelAnswer;

void cip_model_draw(CipModel *model, GRand *random);
unsigned cip_model_sites_of(const CipModel *model, unsigned parties);
CipModelLabel cip_model_draw_label(GRand *random);

/* The <security> and <user>s of a site; a label's attributes; all that follows the sites. */
void cip_model_write_site(const CipModel *model, int site, GString *xml);
void cip_model_write_label(const CipModel *model, int site, CipModelLabel label, GString *xml);
void cip_model_write_agreements(const CipModel *model, GString *xml);

CipModelAnswer cip_model_decide(const CipModel *model, const CipModelCase *question);

/* Agreements from the children of a <scenario>, as the file "test.xml". */
OrcaAgreements *cip_model_parse(const char *xml, GError **error);
