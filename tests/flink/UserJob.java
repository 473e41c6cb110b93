// A job that knows nothing of Spyhop: a legacy source with a filter chained to it, a keyed step
// that takes the milliseconds in its argument, and a side output.
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

public final class UserJob {
    private static final OutputTag<Long> RARE = new OutputTag<>("rare", Types.LONG);

    /** A hundred a second. */
    static final class Ticks implements SourceFunction<Long> {
        private volatile boolean cancelled;

        @Override
        public void run(SourceContext<Long> context) throws InterruptedException {
            long beganMs = System.currentTimeMillis();
            for (long tick = 0; !cancelled; tick++) {
                Thread.sleep(Math.max(0, beganMs + 10 * tick - System.currentTimeMillis()));
                synchronized (context.getCheckpointLock()) {
                    context.collect(tick);
                }
            }
        }

        @Override
        public void cancel() {
            cancelled = true;
        }
    }

    /** One in five goes to the side output. */
    static final class Score extends ProcessFunction<Long, Long> {
        private final long sleepMs;

        Score(long sleepMs) {
            this.sleepMs = sleepMs;
        }

        @Override
        public void processElement(Long tick, Context context, Collector<Long> out)
                throws InterruptedException {
            Thread.sleep(sleepMs);
            if (tick % 5 == 0) {
                context.output(RARE, tick);
            } else {
                out.collect(tick);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        Configuration settings = new Configuration();
        settings.setString("restart-strategy.type", "fixed-delay");
        settings.setString("restart-strategy.fixed-delay.attempts", "1000");

        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.getExecutionEnvironment(settings);
        SingleOutputStreamOperator<Long> scored =
                flink.addSource(new Ticks(), "ticks")
                        .filter(tick -> tick % 2 == 0)
                        .name("even")
                        .keyBy(tick -> tick % 1000, Types.LONG)
                        .process(new Score(Long.parseLong(arguments[0])))
                        .name("score");
        scored.rebalance().sinkTo(new DiscardingSink<>()).name("usual");
        scored.getSideOutput(RARE).rebalance().sinkTo(new DiscardingSink<>()).name("rare");
        flink.execute("Scores");
    }
}
