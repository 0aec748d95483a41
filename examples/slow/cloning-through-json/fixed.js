// Copies only the path to what changes.
function onPage(state, page) {
  return { ...state, view: { ...state.view, page } };
}

const products = Array.from({ length: 200 }, (_, id) => ({ id, name: `product ${id}`, tags: ['new'] }));
let total = 0;
for (let page = 0; page < 2500; page++) total += onPage({ view: { page: 0, size: 20 }, products }, page).view.page;
console.log(total);
