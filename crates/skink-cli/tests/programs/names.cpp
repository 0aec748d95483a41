#include <ctime>

namespace shapes {
volatile unsigned long sink;

template <typename T> struct Circle {
    __attribute__((always_inline)) static inline void inlined_area() {
        for (int i = 0; i < 1000000; i++) sink = sink + i;
    }
    __attribute__((noipa)) static void measure(T) {
        while (std::clock() < CLOCKS_PER_SEC * 3 / 10) inlined_area();
    }
};
}

int main() {
    shapes::Circle<int>::measure(1);
    return shapes::sink == 0;
}
