// `node npm_install.cjs FOLDER ARGUMENT...` runs `npm install ARGUMENT...` against a registry on the loopback interface,
// which has only the packages in FOLDER. So npm itself chooses among the optional dependencies, as it does for a user.
'use strict';

const { execFileSync, spawn } = require('node:child_process');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');

const [folder, ...words] = process.argv.slice(2);
const documents = new Map();

const server = http.createServer((request, response) => {
  const document = documents.get(request.url);
  response.writeHead(document === undefined ? 404 : 200).end(document);
});

server.listen(0, '127.0.0.1', () => {
  const registry = `http://127.0.0.1:${server.address().port}`;
  for (const file of fs.readdirSync(folder).filter((name) => name.endsWith('.tgz'))) {
    const tarball = path.join(folder, file);
    const manifest = JSON.parse(execFileSync('tar', ['-xOf', tarball, 'package/package.json']));
    const { name, version } = manifest;
    const versions = { [version]: { ...manifest, dist: { tarball: `${registry}/${file}` } } };
    documents.set(`/${name}`, JSON.stringify({ name, versions, 'dist-tags': { latest: version } }));
    documents.set(`/${file}`, fs.readFileSync(tarball));
  }
  const options = [`--registry=${registry}`, '--noproxy=127.0.0.1', '--cache=npm-cache', '--no-audit', '--no-update-notifier'];
  spawn('npm', ['install', ...options, ...words], { stdio: 'inherit' }).on('exit', (status) => process.exit(status ?? 1));
});
