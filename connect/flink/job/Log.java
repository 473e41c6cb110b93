// When a source's tuples are due, and which keys they have.
package spyhop;

import java.util.Arrays;
import java.util.SplittableRandom;

/** Tuples are spread evenly within bins of one length. Partition i of n has serials i, i + n, ... */
final class Log {
    final int partitions;
    final boolean ends;

    private final long startNs;
    private final long binNs;
    private final long[] before;
    private final long seed;
    private final String keys;
    private final long keyCount;
    private final double skew;
    private final double[] zipfSums;

    Log(Arguments arguments) {
        String[] counts = arguments.words("counts");
        partitions = (int) arguments.integer("partitions");
        ends = arguments.has("ends");
        startNs = arguments.integer("submitted");
        binNs = arguments.integer("bin");
        before = new long[counts.length + 1];
        for (int i = 0; i < counts.length; i++) {
            before[i + 1] = before[i] + Long.parseLong(counts[i]);
        }

        seed = arguments.integer("seed");
        keys = arguments.text("keys");
        keyCount = arguments.integer("key-count");
        skew = arguments.numbers("key-skew")[0];
        zipfSums = new double[keys.equals("zipf") ? (int) keyCount : 0];
        for (int i = 0; i < zipfSums.length; i++) {
            zipfSums[i] = (i > 0 ? zipfSums[i - 1] : 0) + Math.pow(i + 1, -skew);
        }
    }

    long total() {
        return before[before.length - 1];
    }

    /** Long.MAX_VALUE past the last tuple. */
    long dueNs(long serial) {
        if (serial >= total()) {
            return Long.MAX_VALUE;
        }
        int low = 0;
        for (int high = before.length - 1; high - low > 1; ) {
            int middle = (low + high) >>> 1;
            if (before[middle] <= serial) {
                low = middle;
            } else {
                high = middle;
            }
        }
        double share = (double) (serial - before[low]) / (before[low + 1] - before[low]);
        return startNs + low * binNs + (long) (share * binNs);
    }

    /** How many tuples of a partition, from `serial` on, are due by `nowNs`. */
    long pending(long serial, long nowNs) {
        double bins = Math.max(0, (double) (nowNs - startNs) / binNs);
        long due = total();
        if (bins < before.length - 1) {
            int bin = (int) bins;
            due = before[bin] + (long) ((bins - bin) * (before[bin + 1] - before[bin]));
        }
        return Math.max(0, (due - serial + partitions - 1) / partitions);
    }

    /** A function of the serial, so that a tuple that is read again has the same key. */
    long key(long serial) {
        if (keys.equals("serial")) {
            return serial;
        }
        SplittableRandom random = new SplittableRandom(seed + serial);
        if (keys.equals("uniform")) {
            return random.nextLong(keyCount);
        }
        if (keys.equals("hot")) {
            return keyCount < 2 || random.nextDouble() < skew ? 0 : random.nextLong(1, keyCount);
        }
        int at = Arrays.binarySearch(zipfSums, random.nextDouble(zipfSums[zipfSums.length - 1]));
        return at < 0 ? -at - 1 : at;
    }
}
