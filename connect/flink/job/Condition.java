// A Filter's condition, which Spyhop has parsed and written in postfix order.
package spyhop;

/** NaN stands for a missing value, which is not true. Without words it always holds. */
final class Condition {
    private final String[] words;
    private final double[] constants;
    private final double[] stack;

    Condition(String[] words) {
        this.words = words;
        constants = new double[words.length];
        stack = new double[words.length];
        for (int i = 0; i < words.length; i++) {
            if (words[i].startsWith("#")) {
                constants[i] = Double.parseDouble(words[i].substring(1));
                words[i] = "#";
            }
        }
    }

    private static boolean isTrue(double value) {
        return value != 0 && !Double.isNaN(value);
    }

    private static double apply(String operation, double a, double b) {
        if (operation.equals("or") && (isTrue(a) || isTrue(b))) {
            return 1;
        }
        if (operation.equals("and") && (a == 0 || b == 0)) {
            return 0;
        }
        if (Double.isNaN(a) || Double.isNaN(b)) {
            return Double.NaN;
        }
        return switch (operation) {
            case "or" -> 0;
            case "and" -> 1;
            case "eq" -> a == b ? 1 : 0;
            case "ne" -> a != b ? 1 : 0;
            case "lt" -> a < b ? 1 : 0;
            case "le" -> a <= b ? 1 : 0;
            case "gt" -> a > b ? 1 : 0;
            case "ge" -> a >= b ? 1 : 0;
            case "add" -> a + b;
            case "sub" -> a - b;
            case "mul" -> a * b;
            case "div" -> b == 0 ? Double.NaN : a / b;
            case "mod" -> b == 0 ? Double.NaN : a - b * Math.floor(a / b);
            default -> throw new IllegalArgumentException(operation);
        };
    }

    boolean holds(Tuple tuple) {
        int top = -1;
        for (int i = 0; i < words.length; i++) {
            switch (words[i]) {
                case "#" -> stack[++top] = constants[i];
                case "key" -> stack[++top] = tuple.key;
                case "serial" -> stack[++top] = tuple.serial;
                default -> {
                    top--;
                    stack[top] = apply(words[i], stack[top], stack[top + 1]);
                }
            }
        }
        return top < 0 || isTrue(stack[0]);
    }
}
