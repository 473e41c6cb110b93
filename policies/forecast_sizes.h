/* What a job's operators can take at each size, in tuples of the job's input. */
#ifndef POLICIES_FORECAST_SIZES_H
#define POLICIES_FORECAST_SIZES_H

#include <orca/policy.h>

#define SMOOTHING_S 90.0
#define SATURATED 0.9     /* the busy share from which a rate shows a capacity */
#define HELPFUL_SHARE 0.1 /* of the capacity that a scale-up was expected to add */
#define MIN_WORK_S 1e-12

enum {
    TRIAL_EPOCHS = 3, /* to judge a scale-up by */
};

typedef struct {
    double taken_per_s; /* smoothed alike, so that their ratio is one replica's speed */
    double busy_replicas;
    double demand_per_s; /* and these, so that theirs is its tuples for each of the job's */
    double input_per_s;
    double work_s; /* replica-seconds for each of the job's tuples, at the target busy share */

    uint32_t grown_from; /* while a scale-up is on trial */
    uint32_t trial_epochs;
    double capacity_before_per_s;
    double trial_capacity_per_s;
    uint32_t ceiling; /* since one was undone; 0 for none */
    int64_t ceiling_until_ns;
} Operator;

/* Of all of a job's scalable operators together. */
typedef struct {
    double replicas;
    double capacity_per_s;
} Size;

static inline double shards_of(const OrcaStage *stage)
{
    return stage->partitions > 0 ? stage->partitions : stage->key_groups;
}

/* With partitions or key groups, the replica that has most of them sets the pace. */
static inline double useful_replicas(const OrcaStage *stage, uint32_t replicas)
{
    double shards = shards_of(stage);

    return shards > 0 && replicas > 0 && replicas < shards ? shards / ceil(shards / replicas)
                                                           : replicas;
}

/* `weight` is that of this epoch. */
static inline void operator_learn(Operator *op, const OrcaStage *stage, double input_per_s,
                                  double weight, double target)
{
    if (stage->in_per_s > 0 && !isnan(stage->busiest)) {
        double busy_replicas = stage->busiest * useful_replicas(stage, stage->running);
        op->taken_per_s += weight * (stage->in_per_s - op->taken_per_s);
        op->busy_replicas += weight * (busy_replicas - op->busy_replicas);
    }
    if (input_per_s > 0 && !isnan(stage->demand_per_s)) {
        op->demand_per_s += weight * (stage->demand_per_s - op->demand_per_s);
        op->input_per_s += weight * (input_per_s - op->input_per_s);
    }

    double share = op->input_per_s > 0 ? op->demand_per_s / op->input_per_s : 0;
    if (stage->busiest >= SATURATED && input_per_s > 0)
        share = fmax(share, stage->demand_per_s / input_per_s);
    op->work_s = op->taken_per_s > 0 ? share * op->busy_replicas / op->taken_per_s / target : 0;
    op->work_s = fmax(op->work_s, MIN_WORK_S);
}

/* The fewest replicas that take `input_per_s`, as far as its bounds allow. */
static inline uint32_t operator_size_for(const Operator *op, const OrcaStage *stage,
                                         double input_per_s)
{
    double replicas = fmax(1, input_per_s * op->work_s);
    double shards = shards_of(stage);

    if (replicas > 1 && replicas < shards)
        replicas = shards / floor(shards / replicas + 1e-9);
    return orca_bounded(stage, op->ceiling > 0 && replicas > op->ceiling ? op->ceiling : replicas);
}

/* For NaN, the present size. */
static inline Size job_size_for(const Operator *ops, const OrcaSurvey *job, double input_per_s)
{
    Size size = {0, INFINITY};

    for (uint32_t i = 0; i < job->count; i++) {
        const OrcaStage *stage = job->stages[i];
        if (!stage->scalable)
            continue;

        uint32_t replicas = isnan(input_per_s) ? stage->parallelism
                                               : operator_size_for(&ops[i], stage, input_per_s);
        size.replicas += replicas;
        size.capacity_per_s =
            fmin(size.capacity_per_s, useful_replicas(stage, replicas) / ops[i].work_s);
    }
    return size;
}

/* Only an operator that was saturated can show that more replicas did not help. */
static inline void operator_rescale(Orca *orca, Operator *op, const OrcaStage *stage,
                                    uint32_t replicas)
{
    bool on_trial = replicas > stage->parallelism && stage->busiest >= SATURATED;

    op->grown_from = on_trial ? stage->parallelism : 0;
    op->capacity_before_per_s = stage->in_per_s / stage->busiest;
    op->trial_capacity_per_s = 0;
    op->trial_epochs = 0;
    orca_rescale(orca, stage->id, replicas);
}

/* Returns whether the verdict on the last scale-up is still out, or has just undone it. The
 * operator then grows no further for `hold_ns`. */
static inline bool operator_judge(Orca *orca, Operator *op, const OrcaStage *stage, int64_t hold_ns)
{
    if (op->ceiling > 0 && orca_now(orca) >= op->ceiling_until_ns)
        op->ceiling = 0;
    if (op->grown_from == 0 || stage->parallelism <= op->grown_from || !(stage->busiest > 0))
        return false;

    double before = op->capacity_before_per_s;
    double expected = before * stage->parallelism / op->grown_from;
    op->trial_capacity_per_s = fmax(op->trial_capacity_per_s, stage->in_per_s / stage->busiest);
    if (op->trial_capacity_per_s - before >= HELPFUL_SHARE * (expected - before)) {
        op->grown_from = 0;
        return false;
    }
    if (++op->trial_epochs < TRIAL_EPOCHS)
        return true;

    op->ceiling = op->grown_from;
    op->ceiling_until_ns = orca_now(orca) + hold_ns;
    orca_because(orca, "the last scale-up did not help");
    orca_note(orca, "capacity_before_per_s", before);
    orca_note(orca, "capacity_after_per_s", op->trial_capacity_per_s);
    operator_rescale(orca, op, stage, op->ceiling);
    return true;
}

#endif
