// Copies the whole state in order to change one number.
function onPage(state, page) {
  const next = JSON.parse(JSON.stringify(state)); // <- here
  next.view.page = page;
  return next;
}

const products = Array.from({ length: 200 }, (_, id) => ({ id, name: `product ${id}`, tags: ['new'] }));
let total = 0;
for (let page = 0; page < 2500; page++) total += onPage({ view: { page: 0, size: 20 }, products }, page).view.page;
console.log(total);
