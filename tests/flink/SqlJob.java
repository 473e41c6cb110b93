import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * Two sinks read one source of 100 rows a second, one of them through a filter that keeps half and a
 * join with a bounded table. It submits itself to the port of this machine that its argument names.
 */
public class SqlJob {
    public static void main(String[] arguments) {
        Configuration settings = new Configuration();

        settings.setString("execution.target", "remote");
        settings.setString("rest.address", "127.0.0.1");
        settings.setString("rest.port", arguments[0]);
        settings.setString("pipeline.name", "Shops");
        settings.setString("parallelism.default", "1");

        TableEnvironment tables = StreamTableEnvironment.create(new StreamExecutionEnvironment(settings));
        tables.executeSql("CREATE TABLE orders (shop INT) WITH ('connector' = 'datagen',"
                + " 'rows-per-second' = '100', 'fields.shop.min' = '1', 'fields.shop.max' = '50')");
        tables.executeSql("CREATE TABLE shops (shop INT) WITH ('connector' = 'datagen',"
                + " 'fields.shop.kind' = 'sequence', 'fields.shop.start' = '1', 'fields.shop.end' = '50')");
        tables.executeSql("CREATE TABLE counts (shop INT, n BIGINT) WITH ('connector' = 'blackhole')");
        tables.executeSql("CREATE TABLE known (shop INT) WITH ('connector' = 'blackhole')");
        tables.createStatementSet()
                .addInsertSql("INSERT INTO counts SELECT shop, COUNT(*) FROM orders GROUP BY shop")
                .addInsertSql("INSERT INTO known SELECT o.shop FROM orders o JOIN shops s ON o.shop = s.shop"
                        + " WHERE o.shop <= 25")
                .execute();
        System.exit(0);
    }
}
