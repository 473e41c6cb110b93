// A tuple, and the key by which Flink routes it.
package spyhop;

import java.util.Arrays;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;

/** Public fields and a constructor without arguments make it a POJO for Flink's serializer. */
public final class Tuple {
    public long serial;
    public long key;
    public long dueNs;
    public byte[] padding;

    public Tuple() {}

    Tuple(long serial, long key, long dueNs, byte[] padding) {
        this.serial = serial;
        this.key = key;
        this.dueNs = dueNs;
        this.padding = padding;
    }

    /** Its hash is chosen so that it falls into the key group that it has in the other worlds. */
    public static final class Key {
        public long key;
        public int hash;

        @Override
        public int hashCode() {
            return hash;
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Key && ((Key) other).key == key;
        }
    }

    static final class Router implements KeySelector<Tuple, Key> {
        private static final long serialVersionUID = 1;

        private final int[] hashOfGroup;
        private final long stride;
        private final boolean oneKey;

        Router(int groups, long stride, boolean oneKey) {
            this.stride = stride;
            this.oneKey = oneKey;
            hashOfGroup = new int[groups];
            Arrays.fill(hashOfGroup, -1);
            for (int hash = 0, found = 0; found < groups; hash++) {
                int group = KeyGroupRangeAssignment.computeKeyGroupForKeyHash(hash, groups);
                if (hashOfGroup[group] < 0) {
                    hashOfGroup[group] = hash;
                    found++;
                }
            }
        }

        @Override
        public Key getKey(Tuple tuple) {
            int groups = hashOfGroup.length;
            Key routed = new Key();
            routed.key = oneKey ? 0 : tuple.key;
            routed.hash = hashOfGroup[(int) (routed.key % groups * stride % groups)];
            return routed;
        }
    }
}
