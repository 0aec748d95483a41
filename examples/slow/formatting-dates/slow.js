// Each call with options builds a formatter, uses it once, and drops it.
function label(date) {
  return date.toLocaleDateString('en-GB', { day: 'numeric', month: 'long', timeZone: 'UTC' }); // <- here
}

let letters = 0;
for (let day = 0; day < 5000; day++) letters += label(new Date(day * 864e5)).length;
console.log(letters);
