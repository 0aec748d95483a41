// Each `read` function has one property access, whose receivers are known.
class Base {
  constructor() {
    this.size = 1;
  }
}
class A extends Base {}
class B extends Base {}
class C extends Base {}
class D extends Base {}
class E extends Base {}

function readClasses(items, out) {
  for (let i = 0; i < items.length; i++) {
    // V8 gives the store of `size` the position of the load, though its receiver is the literal.
    out[0] = { index: i, size: items[i].size };
  }
}

function readLiterals(items) {
  let sum = 0;
  for (let i = 0; i < items.length; i++) sum += items[i].size;
  return sum;
}

function readDictionaries(items) {
  let sum = 0;
  for (let i = 0; i < items.length; i++) sum += items[i].size;
  return sum;
}

function withoutFirst() {
  const item = { first: 0, size: 1, last: 2 };
  delete item.first;
  return item;
}

function run(read, kinds) {
  const items = Array.from({ length: 1000 }, (_, i) => kinds[i % kinds.length]);
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 90_000) for (let i = 0; i < 100; i++) read(items, []);
}

run(readClasses, [new A(), new B(), new C(), new D(), new E()]);
run(readLiterals, ['a', 'b', 'c', 'd', 'ann@example.com'].map((key) => ({ [key]: 0, size: 1 })));
run(readDictionaries, [withoutFirst()]);

(function firstMatch() {
  /^(a+)+$/.test('a'.repeat(21) + '!');
})();
