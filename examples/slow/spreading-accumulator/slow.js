// Each step copies all the prices so far.
function addPrice(prices, { code, price }) {
  return { ...prices, [code]: price }; // <- here
}

const products = Array.from({ length: 1600 }, (_, i) => ({ code: `p${i}`, price: i % 90 }));
console.log(Object.keys(products.reduce(addPrice, {})).length);
