/* A Kafka consumer group's offsets, as kafka_exporter gives them to Prometheus. */
#pragma once

#include "connect/http.h"
#include "orca/site/message.h"

#define CONSUMER_LAG "kafka_consumergroup_lag"
#define CONSUMER_OFFSET "kafka_consumergroup_current_offset"

#define CONSUMER_AMBIGUITY                                                                         \
    "Prometheus has its group in several Kafka clusters; choose one by its labels, as in "         \
    "deployment/orders:orders{cluster=\"prod\"}"

typedef struct {
    char *name;
    char *matchers;  /* further ones, each after a comma */
    double scrape_s; /* between samples, as last seen; 0 if that is not known */

    /* Of the last reading. */
    GArray *offsets; /* of OrcaOffsets, by topic and partition; empty if they are not recent */
    uint32_t topics;
    gboolean is_ambiguous; /* two series of a partition cannot be of one log */
    double lag;
    double arrived_per_s; /* NaN unless every partition has two samples, as is the next */
    double committed_per_s;
} ConsumerGroup;

/* `text` is NAME, or NAME{MATCHERS} with those of PromQL. */
ConsumerGroup *consumer_group_new(const char *text);
void consumer_group_free(ConsumerGroup *group);

/* Rates are over about `span_ns`, or over one scrape if that is longer. The reply tells whether it
 * failed. */
HttpReply *consumer_group_read(ConsumerGroup *group, HttpClient *prometheus, HttpRequest request,
                               int64_t span_ns);

/* The same from a reply that has raw samples, at the Unix time `now_s`. */
void consumer_group_take(ConsumerGroup *group, JsonNode *reply, double span_s, double now_s);

/* Some of the groups that Prometheus has, with commas; or "". Free it with g_free(). */
char *consumer_groups_listed(HttpClient *prometheus);
