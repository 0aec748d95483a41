// webpack replaces imports with lines of its own and removes dead branches, so lines move by different amounts.
import {
  cpuUsage,
} from 'node:process';

export function declared(rounds) {
  let hash = 1;
  if (process.env.NODE_ENV === 'production') {
    hash += 1;
    hash *= 2;
  }
  for (let index = 0; index < rounds; index++) hash = (hash * 31 + index) % 1000003;
  return hash;
}

export default (rounds) => {
  let hash = 2;
  for (let index = 0; index < rounds; index++) hash = (hash * 31 + index) % 1000003;
  return hash;
};

export function keepBusy(work) {
  for (const end = cpuUsage().user + 80_000; cpuUsage().user < end; ) work(2e5);
}
