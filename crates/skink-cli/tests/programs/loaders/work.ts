// Types and comments move every line, so that generated positions cannot pass for these.
interface Shop {
  total(rounds: number): Promise<number>;
}

export enum Seed {
  First = 1,
}

export function declared(rounds: number): number {
  let hash: number = Seed.First;
  for (let index = 0; index < rounds; index++) hash = (hash * 31 + index) % 1000003;
  return hash;
}

type Hash = (rounds: number) => number;

export const assigned: Hash = (rounds) => {
  let hash = 2;
  for (let index = 0; index < rounds; index++) hash = (hash * 31 + index) % 1000003;
  return hash;
};

export class Till implements Shop {
  async total(rounds: number): Promise<number> {
    let hash = await Promise.resolve(3);
    for (let index = 0; index < rounds; index++) hash = (hash * 31 + index) % 1000003;
    return hash;
  }
}

export async function run(): Promise<void> {
  for (const work of [declared, assigned, new Till().total]) {
    for (const end = process.cpuUsage().user + 80_000; process.cpuUsage().user < end; ) await work(2e5);
  }
}
