// Reads the same template for every page.
const fs = require('node:fs');
const TEMPLATE = `${__dirname}/template.txt`;

function render(title) {
  const template = fs.readFileSync(TEMPLATE, 'utf8'); // <- here
  return template.replace('TITLE', title);
}

let letters = 0;
for (let page = 0; page < 60000; page++) letters += render(`page ${page}`).length;
console.log(letters);
