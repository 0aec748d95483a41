// Compiles the formula anew for each row, with the row's values written into it.
const formula = 'price * quantity * (quantity > 10 ? 9 : 10)';

function evaluate(price, quantity) {
  return (0, eval)(`{ const price = ${price}, quantity = ${quantity}; ${formula} }`); // <- here
}

let total = 0;
for (let row = 0; row < 40000; row++) total += evaluate(row, row % 20);
console.log(total);
