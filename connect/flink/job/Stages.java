// Work, Filter and Aggregate.
package spyhop;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

final class Stages {
    private Stages() {}

    static Effort effort(Recipe recipe, RuntimeContext context) {
        return new Effort(
                recipe,
                context.getTaskInfo().getIndexOfThisSubtask(),
                context.getTaskInfo().getNumberOfParallelSubtasks());
    }

    /** Passes on a share or a multiple of the tuples that meet its condition, if it has one. */
    static final class Work extends RichFlatMapFunction<Item, Item> {
        private static final long serialVersionUID = 1;
        private static final long ONE = 1_000_000_000_000L;

        private final Recipe recipe;
        private transient Effort effort;
        private transient Condition condition;
        private transient long step;
        private transient long carry;

        Work(Recipe recipe) {
            this.recipe = recipe;
        }

        @Override
        public void open(OpenContext context) {
            effort = effort(recipe, getRuntimeContext());
            condition = new Condition(recipe.words("condition"));
            step = Math.round(recipe.numbers("selectivity")[0] * ONE);
        }

        @Override
        public void flatMap(Item item, Collector<Item> out) {
            effort.spend();
            if (condition.holds(item)) {
                for (carry += step; carry >= ONE; carry -= ONE) {
                    out.collect(item);
                }
            }
        }
    }

    /** Gives one result for each key and window. Nothing reads its figures, so it keeps none. */
    static final class Aggregate extends KeyedProcessFunction<Item.Key, Item, Item> {
        private static final long serialVersionUID = 1;
        private static final long NS_PER_MS = 1_000_000;

        private final Recipe recipe;
        private final long windowMs;
        private final long slideMs;
        private final long latenessMs;
        private transient Effort effort;
        private transient long results;

        Aggregate(Recipe recipe) {
            this.recipe = recipe;
            windowMs = recipe.whole("window") / NS_PER_MS;
            slideMs = recipe.whole("slide") / NS_PER_MS;
            latenessMs = recipe.whole("lateness") / NS_PER_MS;
        }

        @Override
        public void open(OpenContext context) {
            effort = effort(recipe, getRuntimeContext());
        }

        @Override
        public void processElement(Item item, Context context, Collector<Item> out) {
            long paneMs = item.dueNs / NS_PER_MS / slideMs * slideMs;
            effort.spend();
            for (long endMs = paneMs + slideMs; endMs <= paneMs + windowMs; endMs += slideMs) {
                context.timerService().registerEventTimeTimer(endMs + latenessMs);
            }
        }

        @Override
        public void onTimer(long timeMs, OnTimerContext context, Collector<Item> out) {
            long endNs = (timeMs - latenessMs) * NS_PER_MS;
            out.collect(new Item(results++, context.getCurrentKey().key, endNs, new byte[0]));
        }
    }
}
