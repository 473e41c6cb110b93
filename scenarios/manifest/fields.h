/* What the readers of each kind of manifest share. Private to this folder.
 *
 * A reader goes on after an error, of which the first is kept, and every function takes NULL for a
 * node that is not there. */
#pragma once

#include "base/each.h"
#include "scenarios/manifest/manifest.h"

typedef struct {
    Manifest *manifest;
    const char *const *given;
    GError *error;
    const YamlNode *container;    /* whose request an HPA's target is a share of, or NULL */
    const char *container_metric; /* the suffix of that metric's params, such as "2" */
} Reader;

typedef enum {
    FIELD_TEXT,
    FIELD_QUANTITY, /* as Kubernetes writes numbers: "500m", "2k" */
    FIELD_PERCENT,  /* becomes a share */
    FIELD_OPERATOR, /* a name that the scenario may have for an operator */
    FIELD_IGNORED,  /* has no bearing on scaling */
} FieldType;

/* A field of a manifest, and the param that it becomes. A table of them ends with {0}. */
typedef struct {
    const char *path; /* keys with dots */
    const char *param;
    FieldType type;
} Field;

void reader_refuse(Reader *reader, const YamlNode *node, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void reader_warn(Reader *reader, const YamlNode *node, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The node at a path, which counts as read from now on. One of another kind is refused. */
YamlNode *reader_find(Reader *reader, YamlNode *from, const char *path, YamlKind kind);

/* The same, and one that is not there is refused too. */
YamlNode *reader_require(Reader *reader, YamlNode *from, const char *path, YamlKind kind);

/* The items of a list, which must be mappings. Never NULL. */
const GPtrArray *reader_items(Reader *reader, YamlNode *from, const char *path);

/* Counts all of a node as read. */
void reader_skip(YamlNode *node);

/* A scalar's number; 0 for NULL. */
double reader_quantity(Reader *reader, const YamlNode *scalar);
uint32_t reader_count(Reader *reader, const YamlNode *scalar);

/* The value that the user gives a param, or NULL. */
const char *reader_given(const Reader *reader, const char *name);

/* A later value of a param replaces an earlier one. */
void reader_set(Reader *reader, const YamlNode *field, const char *prefix, const char *name,
                const char *value);
void reader_set_field(Reader *reader, const YamlNode *scalar, const char *prefix, const char *name,
                      FieldType type);
void reader_take(Reader *reader, YamlNode *from, const Field *fields, const char *prefix);

/* Sets `param` to Spyhop's name for a cluster's metric or query, or warns that there is none. */
void reader_set_metric(Reader *reader, const YamlNode *field, const char *param, const char *name);

/* Warns of each field under `node` that nothing has read. */
void reader_warn_of_unread(Reader *reader, const YamlNode *node);

/* hpa.c */
void read_hpa(Reader *reader, YamlNode *object);
void read_hpa_behavior(Reader *reader, YamlNode *behavior);

/* scaled_object.c */
void read_scaled_object(Reader *reader, YamlNode *object);

/* workload.c */
void read_workload(Reader *reader, YamlNode *workload);

/* flink_deployment.c */
void read_flink_deployment(Reader *reader, YamlNode *object);
void read_flink_keys(Reader *reader, YamlNode *documents);
