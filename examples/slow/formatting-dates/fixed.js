// Builds the formatter once.
const DAY = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'long', timeZone: 'UTC' });

function label(date) {
  return DAY.format(date);
}

let letters = 0;
for (let day = 0; day < 5000; day++) letters += label(new Date(day * 864e5)).length;
console.log(letters);
