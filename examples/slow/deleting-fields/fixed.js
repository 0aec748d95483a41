// Builds each record without the field.
function publish(id) {
  return { id, name: 'user', visits: id % 10 };
}

let total = 0;
for (let id = 0; id < 3e6; id++) total += publish(id).visits;
console.log(total);
