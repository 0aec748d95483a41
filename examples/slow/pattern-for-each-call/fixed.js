// One pattern captures the id.
const UPLOAD = /^uploads\/(\d+)\/[a-z]+\.(png|jpg)$/;

function isOwnFile(path, id) {
  return UPLOAD.exec(path)?.[1] === String(id);
}

let count = 0;
for (let id = 0; id < 25000; id++) if (isOwnFile(`uploads/${id % 3 ? id : 0}/photo.png`, id)) count++;
console.log(count);
