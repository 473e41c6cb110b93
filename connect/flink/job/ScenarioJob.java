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
    private static Configuration configuration(Recipe recipe) {
        Configuration settings = new Configuration();
        settings.setString("execution.checkpointing.interval", recipe.text("checkpoint") + " ns");
        settings.setString("execution.checkpointing.unaligned.enabled", "true");
        settings.setString("execution.checkpointing.tolerable-failed-checkpoints", "1000000");
        settings.setString("restart-strategy.type", "fixed-delay");
        settings.setString("restart-strategy.fixed-delay.attempts", "1000000");
        settings.setString("restart-strategy.fixed-delay.delay", "500 ms");
        settings.setString("pipeline.operator-chaining.enabled", "false");
        return settings;
    }

    private static SingleOutputStreamOperator<Item> follow(
            Recipe recipe, List<DataStream<Item>> built) {
        DataStream<Item> input = null;
        for (double index : recipe.numbers("inputs")) {
            input = input == null ? built.get((int) index) : input.union(built.get((int) index));
        }

        if (recipe.has("stride")) {
            KeyedStream<Item, Item.Key> keyed =
                    input.keyBy(
                            new Item.Router(
                                    (int) recipe.whole("max-parallelism"),
                                    recipe.whole("stride"),
                                    recipe.has("one-key")));
            if (recipe.text("kind").equals("Aggregate")) {
                return keyed.process(new Stages.Aggregate(recipe));
            }
            input = keyed;
        } else {
            input = input.rebalance();
        }
        boolean last = recipe.text("kind").equals("Sink");
        return input.flatMap(last ? new Sink(recipe) : new Stages.Work(recipe));
    }

    public static void main(String[] arguments) throws Exception {
        List<Recipe> sections = Recipe.parse(arguments);
        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.getExecutionEnvironment(configuration(sections.get(0)));
        List<DataStream<Item>> built = new ArrayList<>();

        for (Recipe recipe : sections.subList(1, sections.size())) {
            String name = recipe.text("operator");
            SingleOutputStreamOperator<Item> stream =
                    recipe.text("kind").equals("Source")
                            ? flink.fromSource(
                                    new LogSource(recipe), WatermarkStrategy.noWatermarks(), name)
                            : follow(recipe, built).name(name);
            stream.uid(name).setMaxParallelism((int) recipe.whole("max-parallelism"));
            built.add(stream.setParallelism((int) recipe.whole("parallelism")));
        }
        flink.executeAsync(sections.get(0).text("job"));
    }
}
