/** Java calls C, which works and then calls Java. The recursion overflows the stack first, which the JVM must survive. */
public class Bridge {
    static native void inC();

    static int sink;

    static void calledBack() {
        for (int i = 0; i < 50_000; i++) sink = sink * sink + i;
    }

    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    public static void main(String[] arguments) {
        int overflows = 0;
        for (int i = 0; i < 50; i++) {
            try { overflow(0); } catch (StackOverflowError expected) { overflows++; }
        }
        System.load(arguments[0]);
        inC();
        System.out.println(overflows);
    }
}
