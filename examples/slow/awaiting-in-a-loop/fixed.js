// Asks for all the prices at once.
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');

// This stands for a call to another service.
const fetchPrice = (id) => sleep(5, id * 3);

async function cart(ids) {
  const prices = await Promise.all(ids.map(fetchPrice));
  return prices.reduce((sum, price) => sum + price, 0);
}

const ids = Array.from({ length: 20 }, (_, id) => id);
const server = http.createServer(async (request, response) => response.end(request.url === '/cart' ? `${await cart(ids)}` : ''));

server.listen(0, '127.0.0.1', async () => {
  const get = () => new Promise((done) => http.get({ host: '127.0.0.1', port: server.address().port, path: '/cart' }, (reply) => reply.on('data', done)));
  let total = 0;
  for (let i = 0; i < 5; i++) total += Number(await get());
  console.log(total);
  server.close();
  server.closeAllConnections();
});
