// Builds a pattern around each user's id.
function isOwnFile(path, id) {
  return new RegExp(`^uploads/${id}/[a-z]+\\.(png|jpg)$`).test(path); // <- here
}

let count = 0;
for (let id = 0; id < 25000; id++) if (isOwnFile(`uploads/${id % 3 ? id : 0}/photo.png`, id)) count++;
console.log(count);
