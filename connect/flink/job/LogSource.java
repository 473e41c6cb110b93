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

/** Partitions are assigned once. They are the readers' state, which a rescale redistributes. */
final class LogSource implements Source<Tuple, LogSource.Cursor, LogSource.Cursor> {
    private static final long serialVersionUID = 1;

    private final Arguments arguments;

    LogSource(Arguments arguments) {
        this.arguments = arguments;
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

    private static final class Serializer implements SimpleVersionedSerializer<Cursor> {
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

    /** Its checkpoint is a cursor whose serial is 1 once the partitions have been assigned. */
    private static final class Enumerator implements SplitEnumerator<Cursor, Cursor> {
        private final SplitEnumeratorContext<Cursor> context;
        private final int partitions;
        private boolean assigned;

        Enumerator(SplitEnumeratorContext<Cursor> context, int partitions, boolean assigned) {
            this.context = context;
            this.partitions = partitions;
            this.assigned = assigned;
        }

        @Override
        public void addReader(int reader) {
            int readers = context.currentParallelism();
            if (context.registeredReaders().size() < readers) {
                return;
            }
            for (int partition = 0; !assigned && partition < partitions; partition++) {
                context.assignSplit(
                        new Cursor(partition, partition),
                        (int) ((long) partition * readers / partitions));
            }
            assigned = true;
            context.registeredReaders().keySet().forEach(context::signalNoMoreSplits);
        }

        /** All partitions go out at once and all readers fail together, so all come back. */
        @Override
        public void addSplitsBack(List<Cursor> cursors, int reader) {
            assigned &= cursors.isEmpty();
        }

        @Override
        public Cursor snapshotState(long checkpoint) {
            return new Cursor(0, assigned ? 1 : 0);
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
    public SourceReader<Tuple, Cursor> createReader(SourceReaderContext context) {
        return new LogReader(arguments, context);
    }

    @Override
    public SplitEnumerator<Cursor, Cursor> createEnumerator(SplitEnumeratorContext<Cursor> context) {
        return new Enumerator(context, (int) arguments.integer("partitions"), false);
    }

    @Override
    public SplitEnumerator<Cursor, Cursor> restoreEnumerator(
            SplitEnumeratorContext<Cursor> context, Cursor checkpoint) {
        return new Enumerator(
                context, (int) arguments.integer("partitions"), checkpoint.serial == 1);
    }

    @Override
    public SimpleVersionedSerializer<Cursor> getSplitSerializer() {
        return new Serializer();
    }

    @Override
    public SimpleVersionedSerializer<Cursor> getEnumeratorCheckpointSerializer() {
        return new Serializer();
    }
}
