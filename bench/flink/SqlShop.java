// The SQL job that twin.py watches. It is compiled with connect/flink/job/, whose source it reads.
package spyhop;

import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.StatementSet;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.functions.ScalarFunction;

/**
 * Two sinks read one log: one a count by shop, the other through a join with a bounded table. The
 * arguments are the port of this machine's Flink, this class's jar, the log's counts in bins of 10 s,
 * a seed, and a name for each job. It prints when each one's log begins, in seconds since 1970.
 */
public final class SqlShop {
    private static final int SHOPS = 10000;
    private static final long LEAD_MS = 15000;

    private SqlShop() {}

    /** Waits, so that the job needs almost no core. What one row overshoots is taken off the next. */
    public static final class Pause extends ScalarFunction {
        private static final long serialVersionUID = 1;
        private static final long MAX_OVERSHOOT_NS = 20_000_000;

        private long owedNs;

        public Long eval(Long value, Integer ms) {
            long beganNs = System.nanoTime();
            owedNs += ms * 1_000_000L;
            LockSupport.parkNanos(owedNs);
            owedNs = Math.max(owedNs - (System.nanoTime() - beganNs), -MAX_OVERSHOOT_NS);
            return value;
        }
    }

    private static StatementSet plan(String[] args, String name, long originMs) {
        Configuration settings = new Configuration();
        settings.setString("execution.target", "remote");
        settings.setString("rest.address", "127.0.0.1");
        settings.setString("rest.port", args[0]);
        settings.setString("pipeline.jars", "file://" + args[1]);
        settings.setString("pipeline.name", name);
        settings.setString("pipeline.max-parallelism", "120");
        settings.setString("parallelism.default", "1");
        settings.setString("execution.checkpointing.interval", "1 s");
        settings.setString("execution.checkpointing.unaligned.enabled", "true");

        String fixed = "submitted=0 bin=10000000000 partitions=4 keys=uniform key-skew=0 bytes=0 contention=0";
        String given = " key-count=" + SHOPS + " seed=" + args[3] + " origin=" + originMs * 1_000_000;
        Stream<String> words = Stream.of((fixed + given).split(" "));
        Arguments log = Arguments.parse(Stream.concat(words, Stream.of("counts=" + args[2])).toArray(String[]::new)).get(0);

        StreamExecutionEnvironment flink = new StreamExecutionEnvironment(settings);
        StreamTableEnvironment tables = StreamTableEnvironment.create(flink);
        tables.createTemporarySystemFunction("PAUSE", Pause.class);
        tables.createTemporaryView("orders",
                flink.fromSource(new LogSource(log), WatermarkStrategy.noWatermarks(), "orders"));
        tables.executeSql("CREATE TABLE shops (shop BIGINT, region BIGINT) WITH ('connector' = 'datagen',"
                + " 'fields.shop.kind' = 'sequence', 'fields.shop.start' = '0', 'fields.shop.end' = '" + (SHOPS - 1) + "')");
        tables.executeSql("CREATE TABLE counts (shop BIGINT, n BIGINT) WITH ('connector' = 'blackhole')");
        tables.executeSql("CREATE TABLE regions (region BIGINT) WITH ('connector' = 'blackhole')");
        return tables.createStatementSet()
                .addInsertSql("INSERT INTO counts SELECT `key`, PAUSE(n, 4)"
                        + " FROM (SELECT `key`, COUNT(*) AS n FROM orders GROUP BY `key`)")
                .addInsertSql("INSERT INTO regions SELECT PAUSE(o.serial + s.region, 4)"
                        + " FROM orders o JOIN shops s ON o.`key` = s.shop");
    }

    public static void main(String[] args) {
        // The planner is slow the first time.
        plan(args, "", 0).explain();
        for (int i = 4; i < args.length; i++) {
            long originMs = System.currentTimeMillis() + LEAD_MS;
            plan(args, args[i], originMs).execute();
            System.out.println(originMs / 1000.0);
        }
        System.exit(0);
    }
}
