// Gives the thread pool the smallest jobs that there are, as fast as it takes them.
const { stat } = require('node:fs/promises');

async function statMany() {
  for (let i = 0; i < 8000; i++) await stat(__filename);
}
for (let i = 0; i < 8; i++) statMany();
