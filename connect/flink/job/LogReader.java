// One replica of a Source.
package spyhop;

import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.core.io.InputStatus;
import spyhop.LogSource.Cursor;

final class LogReader implements SourceReader<Tuple, Cursor> {
    private static final long NS_PER_MS = 1_000_000;
    private static final long WATERMARK_PERIOD_NS = 200 * NS_PER_MS;
    private static final long SHORTEST_SLEEP_NS = 5 * NS_PER_MS;
    private static final int UNPADDED_BYTES = 46;

    private final Arguments arguments;
    private final SourceReaderContext context;
    private final Log log;
    private final CostModel cost;
    private final byte[] padding;
    private final List<Cursor> cursors = new CopyOnWriteArrayList<>();
    private final PriorityQueue<Cursor> next =
            new PriorityQueue<>(Comparator.comparingLong(cursor -> cursor.serial));
    private boolean assigned;
    private long sleepNs;
    private long watermarkedNs;

    LogReader(Arguments arguments, SourceReaderContext context) {
        this.arguments = arguments;
        this.context = context;
        log = new Log(arguments);
        cost = new CostModel(arguments, context.getIndexOfSubtask(), context.currentParallelism());
        padding = new byte[(int) Math.max(0, arguments.integer("bytes") - UNPADDED_BYTES)];
    }

    /** Until it has its partitions, it cannot know its backlog. */
    @Override
    public void notifyNoMoreSplits() {
        if (!assigned) {
            long first = backlog();
            context.metricGroup().gauge("spyhopFirstBacklog", () -> first);
            context.metricGroup().setPendingRecordsGauge(this::backlog);
        }
        assigned = true;
    }

    private long backlog() {
        long nowNs = arguments.nowNs();
        return cursors.stream().mapToLong(cursor -> log.pending(cursor.serial, nowNs)).sum();
    }

    /** Offsets are named as the Kafka connector names them, which is how partitions are counted. */
    @Override
    public void addSplits(List<Cursor> added) {
        cursors.addAll(added);
        next.addAll(added);
        for (Cursor cursor : added) {
            context.metricGroup()
                    .addGroup("partition", cursor.splitId())
                    .gauge("currentOffset", () -> cursor.serial / log.partitions);
        }
    }

    @Override
    public InputStatus pollNext(ReaderOutput<Tuple> output) {
        long nowNs = arguments.nowNs();
        long dueNs = next.isEmpty() ? Long.MAX_VALUE : log.dueNs(next.peek().serial);

        if (assigned && nowNs - watermarkedNs >= WATERMARK_PERIOD_NS) {
            output.emitWatermark(new Watermark(Math.min(dueNs, nowNs) / NS_PER_MS - 1));
            watermarkedNs = nowNs;
        }
        if (dueNs > nowNs) {
            sleepNs = Math.max(SHORTEST_SLEEP_NS, Math.min(dueNs - nowNs, WATERMARK_PERIOD_NS));
            boolean ended = assigned && log.ends && dueNs == Long.MAX_VALUE;
            return ended ? InputStatus.END_OF_INPUT : InputStatus.NOTHING_AVAILABLE;
        }

        Cursor cursor = next.poll();
        long serial = cursor.serial;
        cost.spend();
        cursor.serial = serial + log.partitions;
        next.add(cursor);
        context.metricGroup().getIOMetricGroup().getNumRecordsInCounter().inc();
        output.collect(new Tuple(serial, log.key(serial), dueNs, padding), dueNs / NS_PER_MS);
        return InputStatus.MORE_AVAILABLE;
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
        return new CompletableFuture<Void>().completeOnTimeout(null, sleepNs, TimeUnit.NANOSECONDS);
    }

    @Override
    public List<Cursor> snapshotState(long checkpoint) {
        return cursors.stream().map(cursor -> new Cursor(cursor.partition, cursor.serial)).toList();
    }

    @Override
    public void start() {}

    @Override
    public void close() {}
}
