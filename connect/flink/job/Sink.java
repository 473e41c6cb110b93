// A Sink, which keeps totals of what it took and how late.
package spyhop;

import java.util.List;
import org.apache.flink.api.common.accumulators.ListAccumulator;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.util.Collector;

/** The totals are checkpointed, so unlike Flink's counters they count each tuple exactly once. */
final class Sink extends RichFlatMapFunction<Tuple, Tuple> implements CheckpointedFunction {
    private static final long serialVersionUID = 1;

    // Totals are a count, a sum of microseconds, and buckets that grow by 2% from 1 us.
    private static final int COUNT = 0;
    private static final int SUM = 1;
    private static final int FIRST_BUCKET = 2;
    private static final int SIZE = 1500;
    private static final double GROWTH = 1.02;

    private final Arguments arguments;
    private final long warmupNs;
    private final long endNs;
    private final long periodNs;
    private transient CostModel cost;
    private transient ListState<long[]> state;
    private transient long[] totals;
    private transient long[] present;
    private transient long[] previous;
    private transient long period;

    Sink(Arguments arguments) {
        this.arguments = arguments;
        warmupNs = arguments.integer("warmup");
        endNs = arguments.integer("end");
        periodNs = arguments.integer("push");
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
        state =
                context.getOperatorStateStore()
                        .getListState(new ListStateDescriptor<>("totals", long[].class));
        totals = new long[SIZE];
        present = new long[SIZE];
        previous = new long[SIZE];
        for (long[] part : state.get()) {
            for (int i = 0; i < SIZE; i++) {
                totals[i] += part[i];
            }
        }
    }

    @Override
    public synchronized void snapshotState(FunctionSnapshotContext context) throws Exception {
        state.update(List.of(totals.clone()));
    }

    @Override
    public void open(OpenContext context) {
        MetricGroup metrics = getRuntimeContext().getMetricGroup();
        cost = Operators.cost(arguments, getRuntimeContext());
        metrics.gauge("spyhopLatencyMean", this::meanS);
        metrics.gauge("spyhopLatencyP99", this::p99S);
        metrics.gauge("spyhopTotals", this::report);
    }

    /** A job that has finished has no metrics, but it does have accumulators. */
    @Override
    public void close() {
        ListAccumulator<String> words = new ListAccumulator<>();
        int replica = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
        words.add(report());
        getRuntimeContext()
                .addAccumulator(
                        "spyhopTotals " + arguments.text("operator") + " " + replica, words);
    }

    private static void addLatency(long[] histogram, double latencyUs) {
        int bucket = (int) (Math.log(Math.max(1, latencyUs)) / Math.log(GROWTH));
        histogram[SUM] += Math.round(latencyUs);
        histogram[Math.min(SIZE - 1, FIRST_BUCKET + bucket)]++;
    }

    private void rotate(long nowNs) {
        if (nowNs / periodNs > period) {
            previous = nowNs / periodNs == period + 1 ? present : new long[SIZE];
            present = new long[SIZE];
            period = nowNs / periodNs;
        }
    }

    private synchronized void take(Tuple tuple) {
        long nowNs = arguments.nowNs();
        double latencyUs = Math.max(0, nowNs - tuple.dueNs) / 1e3;
        rotate(nowNs);
        present[COUNT]++;
        addLatency(present, latencyUs);
        if (nowNs < endNs) {
            totals[COUNT]++;
            if (nowNs >= warmupNs) {
                addLatency(totals, latencyUs);
            }
        }
    }

    @Override
    public void flatMap(Tuple tuple, Collector<Tuple> out) {
        cost.spend();
        take(tuple);
    }

    private synchronized double meanS() {
        rotate(arguments.nowNs());
        return previous[SUM] / 1e6 / previous[COUNT];
    }

    private static double middleS(int index) {
        return Math.pow(GROWTH, index - FIRST_BUCKET + 0.5) / 1e6;
    }

    private synchronized double p99S() {
        rotate(arguments.nowNs());
        long seen = 0;
        for (int i = FIRST_BUCKET; i < SIZE; i++) {
            seen += previous[i];
            if (seen > 0 && seen >= 0.99 * previous[COUNT]) {
                return middleS(i);
            }
        }
        return Double.NaN;
    }

    /** The time, the count, the sum of the latencies, then each latency and how many had it. */
    private synchronized String report() {
        StringBuilder text = new StringBuilder();
        text.append(arguments.nowNs()).append(' ').append(totals[COUNT]);
        text.append(' ').append(totals[SUM] / 1e6);
        for (int i = FIRST_BUCKET; i < SIZE; i++) {
            if (totals[i] > 0) {
                text.append(' ').append((float) middleS(i)).append(' ').append(totals[i]);
            }
        }
        return text.toString();
    }
}
