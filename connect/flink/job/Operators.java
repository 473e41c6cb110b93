// Work, Filter and Aggregate.
package spyhop;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

final class Operators {
    private Operators() {}

    static CostModel cost(Arguments arguments, RuntimeContext context) {
        return new CostModel(
                arguments,
                context.getTaskInfo().getIndexOfThisSubtask(),
                context.getTaskInfo().getNumberOfParallelSubtasks());
    }

    /** Passes on a share or a multiple of the tuples that meet its condition, if it has one. */
    static final class Work extends RichFlatMapFunction<Tuple, Tuple> {
        private static final long serialVersionUID = 1;
        private static final long ONE = 1_000_000_000_000L;

        private final Arguments arguments;
        private transient CostModel cost;
        private transient Condition condition;
        private transient long step;
        private transient long carry;

        Work(Arguments arguments) {
            this.arguments = arguments;
        }

        @Override
        public void open(OpenContext context) {
            cost = cost(arguments, getRuntimeContext());
            condition = new Condition(arguments.words("condition"));
            step = Math.round(arguments.numbers("selectivity")[0] * ONE);
        }

        @Override
        public void flatMap(Tuple tuple, Collector<Tuple> out) {
            cost.spend();
            if (condition.holds(tuple)) {
                for (carry += step; carry >= ONE; carry -= ONE) {
                    out.collect(tuple);
                }
            }
        }
    }

    /** Gives one result for each key and window. Nothing reads its values, so it keeps none. */
    static final class Aggregate extends KeyedProcessFunction<Tuple.Key, Tuple, Tuple> {
        private static final long serialVersionUID = 1;
        private static final long NS_PER_MS = 1_000_000;

        private final Arguments arguments;
        private final long windowMs;
        private final long slideMs;
        private final long latenessMs;
        private transient CostModel cost;
        private transient long results;

        Aggregate(Arguments arguments) {
            this.arguments = arguments;
            windowMs = arguments.integer("window") / NS_PER_MS;
            slideMs = arguments.integer("slide") / NS_PER_MS;
            latenessMs = arguments.integer("lateness") / NS_PER_MS;
        }

        @Override
        public void open(OpenContext context) {
            cost = cost(arguments, getRuntimeContext());
        }

        @Override
        public void processElement(Tuple tuple, Context context, Collector<Tuple> out) {
            long paneMs = tuple.dueNs / NS_PER_MS / slideMs * slideMs;
            cost.spend();
            for (long endMs = paneMs + slideMs; endMs <= paneMs + windowMs; endMs += slideMs) {
                context.timerService().registerEventTimeTimer(endMs + latenessMs);
            }
        }

        @Override
        public void onTimer(long timeMs, OnTimerContext context, Collector<Tuple> out) {
            long endNs = (timeMs - latenessMs) * NS_PER_MS;
            out.collect(new Tuple(results++, context.getCurrentKey().key, endNs, new byte[0]));
        }
    }
}
