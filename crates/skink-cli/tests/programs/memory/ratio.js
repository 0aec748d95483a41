// Two pairs of functions each allocate 3 to 1. The first pair is small enough to be inlined. Prints V8's own count of the bytes.
const v8 = require('node:v8');

const box = { value: null };
function small3(i) { box.value = [i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, i]; } // <- small3
function small1(i) { box.value = { a: i, b: i, c: i, d: i, e: i, f: i, g: i }; } // <- small1
function large3() { box.value = new Array(30000).fill(0); } // <- large3
function large1() { box.value = new Array(10000).fill(0); } // <- large1
function consume() { return box.value.length; }
// A call that is not inlined keeps the two allocations from being folded into one.
const opaque = new Proxy(consume, {});
function loop(count) { for (let i = 0; i < count; i++) { small3(i); opaque(); small1(i); opaque(); } }

const profiler = new v8.GCProfiler();
const before = v8.getHeapStatistics().used_heap_size;
profiler.start();
for (let round = 0; round < 1500; round++) {
  loop(1000);
  large3();
  large1();
}
const used = (moment) => moment.heapStatistics.usedHeapSize;
const freed = profiler.stop().statistics.reduce((sum, { beforeGC, afterGC }) => sum + used(beforeGC) - used(afterGC), 0);
console.log(freed + v8.getHeapStatistics().used_heap_size - before);
