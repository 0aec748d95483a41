// Removes a field from each record with `delete`.
function publish(id) {
  const user = { id, password: 'secret', name: 'user', visits: id % 10 };
  delete user.password; // <- here
  return user;
}

let total = 0;
for (let id = 0; id < 3e6; id++) total += publish(id).visits;
console.log(total);
