// The same routes in each framework. Each answers with whether OpenTelemetry's context has survived an await.
const http = require('node:http');
const { context, createContextKey } = require('@opentelemetry/api');
const { AsyncLocalStorageContextManager } = require('@opentelemetry/context-async-hooks');
const { run, spin } = require('./harness');

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
const key = createContextKey('request');

function answer() {
  const own = {};
  return context.with(context.active().setValue(key, own), async function handleRoute() {
    await new Promise((done) => setTimeout(done, 1));
    spin(10);
    return String(context.active().getValue(key) === own);
  });
}

function withExpress(express) {
  const [app, posts, files, admin] = [express(), express.Router(), express.Router(), express()];
  const handler = async (_, response) => response.send(await answer());
  app.get('/item/:id', handler);
  app.post('/order', express.json({ type: () => true }), handler);
  app.use('/users/:user', posts.get('/posts/:post', handler).get('/fails', (_, __, next) => next(new Error('no'))));
  app.use(/\/[0-9a-f]{8}/, files.get('/file', handler));
  app.use(['/v1', '/v2'], express.Router().get('/', handler));
  app.use('/order-:id.json', express.Router().get('/lines', handler));
  app.use('/admin/:team', admin.get('/page', handler));
  app.use((_, __, response, ___) => response.status(500).end());
  return http.createServer(app);
}

const servers = {
  'express-4': () => withExpress(require('express-4')),
  express: () => withExpress(require('express')),
  async fastify() {
    const app = require('fastify')();
    app.get('/item/:id', answer).post('/order', answer);
    app.addContentTypeParser('*', { parseAs: 'string' }, (_, body, done) => done(null, body));
    app.register(async (posts) => posts.get('/posts/:post', answer), { prefix: '/users/:user' });
    await app.ready();
    return app.server;
  },
  async nest() {
    require('reflect-metadata');
    const [{ Controller, Get, Module, Post }, { NestFactory }] = [require('@nestjs/common'), require('@nestjs/core')];
    class Shop {
      item() { return answer(); }
      order() { return answer(); }
      post() { return answer(); }
    }
    for (const [name, route] of [['item', Get('item/:id')], ['order', Post('order')], ['post', Get('users/:user/posts/:post')]]) {
      route(Shop.prototype, name, Object.getOwnPropertyDescriptor(Shop.prototype, name));
    }
    Controller()(Shop);
    class App {}
    Module({ controllers: [Shop] })(App);
    return (await (await NestFactory.create(App, { logger: false })).init()).getHttpServer();
  },
};

const [name, ...paths] = process.argv.slice(2);
const step = (path) => ({ path, count: 4, connections: 2, ...(path === '/order' && { method: 'POST', body: '{}' }) });
Promise.resolve(servers[name]()).then((server) => run(server, paths.map(step)));
