// Reads the template once.
const fs = require('node:fs');
const template = fs.readFileSync(`${__dirname}/template.txt`, 'utf8');

function render(title) {
  return template.replace('TITLE', title);
}

let letters = 0;
for (let page = 0; page < 60000; page++) letters += render(`page ${page}`).length;
console.log(letters);
