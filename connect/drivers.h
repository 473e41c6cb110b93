/* The two tables of drivers. connect/driver.h says what one supplies. */
#pragma once

/* What is scaled. A row NAME is the driver NAME_target, and the world for `spyhop run --on NAME`.
 * Then come its name in sentences, and any of the traits in experiment/worlds.h. */
#define TARGET_DRIVERS(X) X(flink, "Flink", .has_twin = TRUE) X(kubernetes, "Kubernetes")

/* What reports metrics. A row NAME is the driver NAME_metrics, which any target may name. One that
 * serves only the target in its own file needs no row. */
#define METRICS_DRIVERS(X) X(flink) X(kubernetes)

typedef struct TargetDriver TargetDriver;
typedef struct MetricsDriver MetricsDriver;

#define DECLARE_TARGET(name, ...) extern const TargetDriver name##_target;
#define DECLARE_METRICS(name) extern const MetricsDriver name##_metrics;

TARGET_DRIVERS(DECLARE_TARGET)
METRICS_DRIVERS(DECLARE_METRICS)
