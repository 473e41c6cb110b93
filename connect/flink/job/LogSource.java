// A Source: a partitioned log that fills whether or not it is read, as a Kafka topic does.
package spyhop;

import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** Partitions are dealt once. They are the readers' state, which Flink deals again at a rescale. */
final class LogSource implements Source<Item, LogSource.Cursor, LogSource.Cursor> {
    private static final long serialVersionUID = 1;

    private final Recipe recipe;

    LogSource(Recipe recipe) {
        this.recipe = recipe;
    }

    /** The serial of the next tuple of one partition. */
    static final class Cursor implements SourceSplit {
        final int partition;
        volatile long serial;

        Cursor(int partition, long serial) {
            this.partition = partition;
            this.serial = serial;
        }

        @Override
        public String splitId() {
            return Integer.toString(partition);
        }
    }

    private static final class Packer implements SimpleVersionedSerializer<Cursor> {
        @Override
        public int getVersion() {
            return 1;
        }

        @Override
        public byte[] serialize(Cursor cursor) {
            return ByteBuffer.allocate(12).putInt(cursor.partition).putLong(cursor.serial).array();
        }

        @Override
        public Cursor deserialize(int version, byte[] bytes) {
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            return new Cursor(buffer.getInt(), buffer.getLong());
        }
    }

    /** Its checkpoint is a cursor whose serial is 1 once the partitions have been dealt. */
    private static final class Dealer implements SplitEnumerator<Cursor, Cursor> {
        private final SplitEnumeratorContext<Cursor> context;
        private final int partitions;
        private boolean dealt;

        Dealer(SplitEnumeratorContext<Cursor> context, int partitions, boolean dealt) {
            this.context = context;
            this.partitions = partitions;
            this.dealt = dealt;
        }

        @Override
        public void addReader(int reader) {
            int readers = context.currentParallelism();
            if (context.registeredReaders().size() < readers) {
                return;
            }
            for (int partition = 0; !dealt && partition < partitions; partition++) {
                context.assignSplit(
                        new Cursor(partition, partition),
                        (int) ((long) partition * readers / partitions));
            }
            dealt = true;
            context.registeredReaders().keySet().forEach(context::signalNoMoreSplits);
        }

        /** All partitions go out at once and all readers fail together, so all come back. */
        @Override
        public void addSplitsBack(List<Cursor> cursors, int reader) {
            dealt &= cursors.isEmpty();
        }

        @Override
        public Cursor snapshotState(long checkpoint) {
            return new Cursor(0, dealt ? 1 : 0);
        }

        @Override
        public void start() {}

        @Override
        public void handleSplitRequest(int reader, String host) {}

        @Override
        public void close() {}
    }

    @Override
    public Boundedness getBoundedness() {
        return Boundedness.CONTINUOUS_UNBOUNDED;
    }

    @Override
    public SourceReader<Item, Cursor> createReader(SourceReaderContext context) {
        return new LogReader(recipe, context);
    }

    @Override
    public SplitEnumerator<Cursor, Cursor> createEnumerator(SplitEnumeratorContext<Cursor> context) {
        return new Dealer(context, (int) recipe.whole("partitions"), false);
    }

    @Override
    public SplitEnumerator<Cursor, Cursor> restoreEnumerator(
            SplitEnumeratorContext<Cursor> context, Cursor checkpoint) {
        return new Dealer(context, (int) recipe.whole("partitions"), checkpoint.serial == 1);
    }

    @Override
    public SimpleVersionedSerializer<Cursor> getSplitSerializer() {
        return new Packer();
    }

    @Override
    public SimpleVersionedSerializer<Cursor> getEnumeratorCheckpointSerializer() {
        return new Packer();
    }
}
