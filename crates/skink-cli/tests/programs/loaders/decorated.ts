// Decorators move a class into closures, and give it and its private methods other names.
const kept = (...parameters: unknown[]): any => undefined;

@kept
class Till {
  hash = 1;

  constructor(rounds: number) {
    for (let index = 0; index < rounds; index++) this.hash = (this.hash * 31 + index) % 1000003;
  }

  @kept
  async total(rounds: number): Promise<void> {
    await null;
    for (let index = 0; index < rounds; index++) this.hash = (this.hash * 31 + index) % 1000003;
  }

  @kept
  count = (rounds: number): void => {
    for (let index = 0; index < rounds; index++) this.hash = (this.hash * 31 + index) % 1000003;
  };
}

(async () => {
  const till = new Till(0);
  for (const work of [() => new Till(2e5), () => till.total(2e5), () => till.count(2e5)]) {
    for (const end = process.cpuUsage().user + 80_000; process.cpuUsage().user < end; ) await work();
  }
})();
