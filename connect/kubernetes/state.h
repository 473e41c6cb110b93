/* What the parts of Kubernetes' drivers share. docs/kubernetes.md is the guide.
 *
 * A workload is a job of one operator, and each of its pods is a replica. */
#pragma once

#include <math.h>

#include "connect/consumer_group.h"
#include "connect/kubernetes/api.h"
#include "connect/kubernetes/lease.h"

#define MAX_REPLICAS 32768

typedef struct {
    char *name;
    double created_s;
    double restarts;
    double ready_s; /* since when; NaN if it is not ready */
    gboolean is_unplaced;
    double request; /* cores; NaN unless each container has one */
} Pod;

typedef struct {
    KubeResource resource;
    char *namespace;
    char *name;
    char *path;
    char *subject; /* "deployments/orders", in messages */
    Lease *lease;
    ConsumerGroup *group; /* NULL without Prometheus */

    /* What its graph says. */
    double request;
    uint32_t partitions; /* 0 if they are not known */
    uint32_t topics;
    guint incomplete_readings; /* in a row, with fewer topics */

    /* As last seen. */
    uint32_t replicas;
    char *selector;
    GArray *pods;        /* of Pod: those that are ready, and then by age */
    gboolean up_to_date; /* the last listing of it succeeded */
    int64_t listed_ns;
    int64_t changed_ns;
} Workload;

typedef enum {
    QUERY_PROMETHEUS,
    QUERY_EXTERNAL,
    QUERY_CUSTOM,
} QuerySource;

/* A --query. */
typedef struct {
    const char *metric; /* interned */
    QuerySource source;
    char *text;     /* PromQL, or a metric of an API */
    char *prefix;   /* of that API */
    char *selector; /* or NULL */
} MetricQuery;

typedef struct {
    Kubeconfig *config;
    GArray *queries;         /* of MetricQuery */
    GHashTable *autoscalers; /* the path of a list to its HttpReply, during one reading */

    /* These have not answered in this reading, and are not asked again. */
    gboolean prometheus_is_silent;
    gboolean metrics_apis_are_silent;
} Kubernetes;

static inline Workload *workload_of(const Attachment *attachment, const OrcaAttachedJob *job)
{
    return running_job(attachment, job)->state;
}

/* Before the run, a request is made several times if need be. */
static inline HttpRequest reading_request(const Attachment *attachment)
{
    return (HttpRequest){.retries = attachment->core == NULL};
}

/* describe.c */
OrcaNode *kubernetes_describe(Attachment *attachment, RunningJob *job, GError **error);
void workload_free(void *data);

/* pods.c */
/* FALSE if it failed. A failure that is only this workload's is a warning, and no outage. */
gboolean workload_got(Attachment *attachment, const Workload *workload, const HttpReply *reply);
uint32_t replicas_in_scale(JsonNode *scale);
double pod_spec_request(JsonNode *spec);
HttpReply *workload_list_pods(Attachment *attachment, Workload *workload, JsonNode *scale);
GArray *pods_parse(JsonNode *items);
void kubernetes_observe(Attachment *attachment);
void kubernetes_observe_job(Attachment *attachment, const OrcaAttachedJob *job);

/* rivals.c */
char *kubernetes_find_rival(Attachment *attachment, RunningJob *job);
/* That of the Kafka trigger of a ScaledObject on it; or NULL. Free it with g_free(). */
char *workload_find_consumer_group(Attachment *attachment, const Workload *workload);

/* queries.c */
gboolean queries_parse(Attachment *attachment, GError **error);
void query_clear(void *data);
gboolean queries_have(const Kubernetes *kubernetes, const char *metric);

/* One series of a query's reply. */
typedef struct {
    const char *pod; /* NULL if it is not of one */
    double value;
} QueryValue;

/* Adds to `values`, which borrow from the reply. */
HttpReply *query_run(Attachment *attachment, const Workload *workload, const MetricQuery *query,
                     GArray *values);

/* FALSE for an item of a metrics API that is so old that it counts as missing. */
gboolean metric_is_recent(JsonNode *item);
