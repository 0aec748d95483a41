import java.lang.management.ManagementFactory;

/** Three methods do 40%, 30% and 30% of the work, and the last is two calls deep. */
public class Shares {
    static int first(int x, int unit) {
        for (int i = 0; i < 4 * unit; i++) x = x * x * x + 1;
        return second(x, unit);
    }

    static int second(int x, int unit) {
        for (int i = 0; i < 3 * unit; i++) x = x * x * x + 2;
        return third(x, unit);
    }

    static int third(int x, int unit) {
        for (int i = 0; i < 3 * unit; i++) x = x * x * x + 3;
        return x;
    }

    public static void main(String[] arguments) {
        int x = 1;
        long end = Long.parseLong(arguments[0]) * 1_000_000;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 2000; i++) x = first(x, 100);
        }
        System.out.println(x == 0);
    }
}
