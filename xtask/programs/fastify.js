// A shop's API, with validated requests and serialized replies. With `--pprof`, Datadog's profiler samples it at 100 Hz.
// With `--labels`, its samples also get the route and the request, which its tracer does in the same way.
const hasLabels = process.argv[2] === '--labels';
const useCPED = parseInt(process.versions.node) >= 24;
const { time } = process.argv[2] ? require('@datadog/pprof') : {};
time?.start({ intervalMicros: 10_000, ...(hasLabels && { withContexts: true, useCPED }) });

const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
const array = (items) => ({ type: 'array', items });
const [integer, number, string] = ['integer', 'number', 'string'].map((type) => ({ type }));
const item = object({ id: integer, name: string, price: number, tags: array(string) });

const items = Array.from({ length: 1000 }, (_, id) => ({
  id,
  name: `item ${(id * 7919) % 10007}`,
  price: ((id * 37) % 1000) / 10,
  tags: [`color ${id % 7}`, `size ${id % 5}`],
}));
const find = async (id) => items[id % items.length];

const app = require('fastify')();
if (hasLabels) {
  const { AsyncLocalStorage, createHook } = require('node:async_hooks');
  const storage = new AsyncLocalStorage();
  if (!useCPED) createHook({ before: () => time.setContext(storage.getStore()) }).enable();
  app.addHook('onRequest', (request, _, done) => {
    const labels = { route: request.routeOptions.url, request: request.id };
    if (!useCPED) storage.enterWith(labels);
    time.setContext(labels);
    done();
  });
}
app.get('/item/:id', { schema: { params: object({ id: integer }), response: { 200: item } } }, ({ params }) => find(params.id));
app.get(
  '/search',
  { schema: { querystring: object({ text: string, limit: integer }), response: { 200: array(item) } } },
  async ({ query }) => items.filter(({ name }) => name.includes(query.text)).sort((a, b) => a.price - b.price).slice(0, query.limit),
);
app.post('/order', { schema: { body: object({ lines: array(object({ id: integer, count: integer })) }) } }, async ({ body }) => {
  const lines = await Promise.all(body.lines.map(async ({ id, count }) => ({ ...(await find(id)), count })));
  return { lines, total: lines.reduce((sum, { price, count }) => sum + price * count, 0) };
});

app.listen({ host: '127.0.0.1', port: 0 }).then(() => console.log(`${process.pid} ${app.server.address().port}`));
process.stdin.on('end', () => process.exit()).resume();
