import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntUnaryOperator;

/**
 * Loads two classes in turn, makes each hot, and has it unloaded, so that each takes over the other's memory. They also
 * make the JVM handle faults, throw, and deoptimize. Each method calls only those of its own class.
 */
public class Churn extends ClassLoader {
    public static class Left implements IntUnaryOperator {
        public int applyAsInt(int x) { return leftOuter(x, x % 997 == 0 ? null : new int[4]); }
        static int leftOuter(int x, int[] cells) {
            try { return leftInner(x, cells); } catch (NullPointerException expected) { return x + 1; }
        }
        static int leftInner(int x, int[] cells) {
            for (int i = 0; i < 20; i++) cells[i & 3] += x = x * 31 + i;
            return cells.clone()[1];
        }
    }

    public static class Right implements IntUnaryOperator {
        public int applyAsInt(int x) { return rightOuter(x, x % 991 == 0 ? null : new int[4]); }
        static int rightOuter(int x, int[] cells) {
            try { return rightInner(x, cells); } catch (NullPointerException expected) { return x + 1; }
        }
        static int rightInner(int x, int[] cells) {
            for (int i = 0; i < 20; i++) cells[i & 3] += x = x * 37 + i;
            return cells.clone()[1];
        }
    }

    IntUnaryOperator load(String name) throws IOException, ReflectiveOperationException {
        byte[] bytes = Files.readAllBytes(Path.of(name + ".class"));
        return (IntUnaryOperator) defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    static void runLeft() throws Exception {
        IntUnaryOperator left = new Churn().load("Churn$Left");
        for (int i = 0; i < 100_000; i++) left.applyAsInt(i);
    }

    static void runRight() throws Exception {
        IntUnaryOperator right = new Churn().load("Churn$Right");
        for (int i = 0; i < 100_000; i++) right.applyAsInt(i);
    }

    public static void main(String[] arguments) throws Exception {
        long end = Long.parseLong(arguments[0]) * 1_000_000;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end) {
            runLeft();
            System.gc();
            runRight();
            System.gc();
        }
        System.out.println(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
