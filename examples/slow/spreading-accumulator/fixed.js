// Each step adds to the same object.
function addPrice(prices, { code, price }) {
  prices[code] = price;
  return prices;
}

const products = Array.from({ length: 1600 }, (_, i) => ({ code: `p${i}`, price: i % 90 }));
console.log(Object.keys(products.reduce(addPrice, {})).length);
