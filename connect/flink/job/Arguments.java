// What Spyhop says the job is to be. connect/flink/job_arguments.c writes it.
package spyhop;

import java.io.Serializable;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;

/** One section of the arguments: the job's, or an operator's. Each argument is "name=value". */
final class Arguments implements Serializable {
    private static final long serialVersionUID = 1;

    private final HashMap<String, String> values = new HashMap<>();
    private long originNs;

    /** The job's section comes first, and each "operator=" begins another. */
    static List<Arguments> parse(String[] args) {
        List<Arguments> sections = new ArrayList<>(List.of(new Arguments()));
        for (String argument : args) {
            String[] parts = argument.split("=", 2);
            if (parts[0].equals("operator")) {
                sections.add(new Arguments());
                sections.get(sections.size() - 1).values.putAll(sections.get(0).values);
            }
            sections.get(sections.size() - 1).put(parts[0], parts[1]);
        }
        for (Arguments section : sections) {
            section.originNs = section.integer("origin");
        }
        return sections;
    }

    /** Crashes add up to a list. Any other value replaces the job's. */
    private void put(String name, String value) {
        values.merge(name, value, (old, more) -> name.startsWith("crashes") ? old + " " + more : more);
    }

    boolean has(String name) {
        return values.containsKey(name);
    }

    String text(String name) {
        return values.getOrDefault(name, "");
    }

    long integer(String name) {
        return Long.parseLong(text(name));
    }

    String[] words(String name) {
        return text(name).isEmpty() ? new String[0] : text(name).split(" ");
    }

    double[] numbers(String name) {
        return Arrays.stream(words(name)).mapToDouble(Double::parseDouble).toArray();
    }

    /** The run's time, by this machine's clock. */
    long nowNs() {
        Instant now = Instant.now();
        return now.getEpochSecond() * 1_000_000_000L + now.getNano() - originNs;
    }
}
