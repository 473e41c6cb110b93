// Flink's side of the throughput benchmark: sequence, by key, running count, discard.

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

public class KeyedCount {
    /** Reads the process's CPU time after the first third of the records, and after the last. */
    static class Count extends RichMapFunction<Long, Long> {
        private final long total;
        private long seen;
        private long warmCpuNs;
        private transient ValueState<Long> count;

        Count(long total) {
            this.total = total;
        }

        @Override
        public void open(OpenContext context) {
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Types.LONG));
        }

        @Override
        public Long map(Long record) throws Exception {
            Long before = count.value();
            Long after = before == null ? 1 : before + 1;
            count.update(after);
            if (++seen == total / 3) {
                warmCpuNs = cpuNs();
            } else if (seen == total) {
                System.out.println("records_per_cpu_s " + (total - total / 3) * 1e9 / (cpuNs() - warmCpuNs));
            }
            return after;
        }
    }

    static long cpuNs() {
        return ((OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime();
    }

    public static void main(String[] arguments) throws Exception {
        long total = Long.parseLong(arguments[0]);
        long keys = Long.parseLong(arguments[1]);
        Configuration settings = new Configuration();
        for (String name : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            settings.setString(name, "127.0.0.1");
        }
        settings.setString("pipeline.object-reuse", "true");

        StreamExecutionEnvironment job = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
        job.fromSequence(1, total)
            .keyBy(record -> record % keys, Types.LONG)
            .map(new Count(total))
            .sinkTo(new DiscardingSink<>());
        job.execute();
    }
}
