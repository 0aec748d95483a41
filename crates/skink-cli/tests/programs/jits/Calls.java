import java.lang.management.ManagementFactory;

public class Calls {
    static int inner(int x) {
        for (int i = 0; i < 1000; i++) x = x * x * x + 1;
        return x;
    }

    static int outer(int x) {
        for (int i = 0; i < 1000; i++) x = inner(x);
        return x;
    }

    public static void main(String[] arguments) {
        int x = 1;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < 1_500_000_000L) x = outer(x);
        System.out.println(ProcessHandle.current().pid());
    }
}
