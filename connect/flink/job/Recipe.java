// What Spyhop says the job is to be. connect/flink/recipe.c writes it.
package spyhop;

import java.io.Serializable;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;

/** One section of the recipe: the job's, or an operator's. Each argument is "name=value". */
final class Recipe implements Serializable {
    private static final long serialVersionUID = 1;

    private final HashMap<String, String> values = new HashMap<>();
    private long originNs;

    /** The job's section comes first, and each "operator=" begins another. */
    static List<Recipe> parse(String[] arguments) {
        List<Recipe> sections = new ArrayList<>(List.of(new Recipe()));
        for (String argument : arguments) {
            String[] parts = argument.split("=", 2);
            if (parts[0].equals("operator")) {
                sections.add(new Recipe());
                sections.get(sections.size() - 1).values.putAll(sections.get(0).values);
            }
            sections.get(sections.size() - 1).put(parts[0], parts[1]);
        }
        for (Recipe section : sections) {
            section.originNs = section.whole("origin");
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

    long whole(String name) {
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
