// Runs an application of a scenario on Flink, one vertex for each operator.
package spyhop;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

public final class ScenarioJob {
    private ScenarioJob() {}

    /** A restart goes back to a checkpoint, which must get through under back-pressure too. */
    private static Configuration configuration(Arguments arguments) {
        Configuration settings = new Configuration();
        settings.setString(
                "execution.checkpointing.interval", arguments.text("checkpoint") + " ns");
        settings.setString("execution.checkpointing.unaligned.enabled", "true");
        settings.setString("execution.checkpointing.tolerable-failed-checkpoints", "1000000");
        settings.setString("restart-strategy.type", "fixed-delay");
        settings.setString("restart-strategy.fixed-delay.attempts", "1000000");
        settings.setString("restart-strategy.fixed-delay.delay", "500 ms");
        settings.setString("pipeline.operator-chaining.enabled", "false");
        return settings;
    }

    private static SingleOutputStreamOperator<Tuple> addOperator(
            Arguments arguments, List<DataStream<Tuple>> built) {
        DataStream<Tuple> input = null;
        for (double index : arguments.numbers("inputs")) {
            input = input == null ? built.get((int) index) : input.union(built.get((int) index));
        }

        if (arguments.has("stride")) {
            KeyedStream<Tuple, Tuple.Key> keyed =
                    input.keyBy(
                            new Tuple.Router(
                                    (int) arguments.integer("max-parallelism"),
                                    arguments.integer("stride"),
                                    arguments.has("one-key")));
            if (arguments.text("kind").equals("Aggregate")) {
                return keyed.process(new Operators.Aggregate(arguments));
            }
            input = keyed;
        } else {
            input = input.rebalance();
        }
        boolean last = arguments.text("kind").equals("Sink");
        return input.flatMap(last ? new Sink(arguments) : new Operators.Work(arguments));
    }

    public static void main(String[] args) throws Exception {
        List<Arguments> sections = Arguments.parse(args);
        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.getExecutionEnvironment(configuration(sections.get(0)));
        List<DataStream<Tuple>> built = new ArrayList<>();

        for (Arguments arguments : sections.subList(1, sections.size())) {
            String name = arguments.text("operator");
            SingleOutputStreamOperator<Tuple> stream =
                    arguments.text("kind").equals("Source")
                            ? flink.fromSource(
                                    new LogSource(arguments),
                                    WatermarkStrategy.noWatermarks(),
                                    name)
                            : addOperator(arguments, built).name(name);
            stream.uid(name).setMaxParallelism((int) arguments.integer("max-parallelism"));
            built.add(stream.setParallelism((int) arguments.integer("parallelism")));
        }
        flink.executeAsync(sections.get(0).text("job"));
    }
}
