// Summarizes a web server's access log: sessions, popular pages and slow requests.
// It is slower than it should be, in ways that are hard to see by reading it.
'use strict';

const LINE = /^(\S+) \[(.+?)\] "(\w+) (\S+)" (\d+) (\d+)ms$/;
const SESSION_GAP_MS = 30 * 60 * 1000;

function makeLog(count) {
  let seed = 42;
  const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const lines = [];
  for (let i = 0; i < count; i++) {
    const time = new Date(Date.UTC(2024, 0, 1) + i * 700).toISOString();
    const client = `client-${random(3000)}`;
    const path = `/products/${random(1 + random(900))}?ref=${random(50)}`;
    lines.push(`${client} [${time}] "GET ${path}" ${random(40) ? 200 : 500} ${5 + random(1 + random(800))}ms`);
  }
  return lines.join('\n');
}

function parseRequest(line) {
  const [, client, time, method, url, status, duration] = LINE.exec(line);
  return { client, time: Date.parse(time), method, path: url.split('?')[0], status: +status, duration: +duration };
}

function findOpenSession(sessions, request) {
  for (let i = sessions.length - 1; i >= 0; i--) {
    const session = sessions[i];
    if (session.client === request.client) {
      return request.time - session.end < SESSION_GAP_MS ? session : undefined;
    }
  }
  return undefined;
}

function groupIntoSessions(requests) {
  const sessions = [];
  for (const request of requests) {
    const session = findOpenSession(sessions, request);
    if (session) session.end = request.time;
    else sessions.push({ client: request.client, end: request.time });
  }
  return sessions;
}

function percentile(values, fraction) {
  const sorted = [...values].sort((a, b) => a - b);
  return sorted[Math.floor(fraction * (sorted.length - 1))];
}

function describePages(requests) {
  const durations = new Map();
  for (const { path, duration } of requests) {
    durations.set(path, [...(durations.get(path) ?? []), duration]);
  }
  const pages = [...durations].map(([path, all]) => ({ path, hits: all.length, p95: percentile(all, 0.95) }));
  return pages.sort((a, b) => b.hits - a.hits);
}

const requests = makeLog(60_000).split('\n').map(parseRequest);
console.log(`${requests.length} requests in ${groupIntoSessions(requests).length} sessions`);
for (const { path, hits, p95 } of describePages(requests).slice(0, 3)) {
  console.log(`${path}: ${hits} hits, 95% within ${p95} ms`);
}
