// Gives the thread pool work from several places. With one thread, the later jobs have to wait.
const crypto = require('node:crypto');
const fs = require('node:fs/promises');
const { promisify } = require('node:util');
const zlib = require('node:zlib');

const hash = (rounds) => promisify(crypto.pbkdf2)('a', 'b', rounds, 32, 'sha512');
async function hashesMuch() { await hash(30000); } // <- much
async function hashesLittle() { await hash(10000); }
function compresses(data) { return new Promise((done) => zlib.gzip(data, done)); }
async function usesFile(data) {
  await fs.writeFile('data', data);
  for (let i = 0; i < 60; i++) await fs.readFile('data');
}

(async function main() {
  const data = Buffer.from(crypto.randomBytes(2e6).toString('hex'));
  await require('node:dns/promises').lookup('localhost');
  for (let i = 0; i < 12; i++) await Promise.all([hashesMuch(), hashesLittle()]);
  await compresses(data);
  await usesFile(data);
})();
