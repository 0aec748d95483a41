// Compiles the formula once.
const formula = 'price * quantity * (quantity > 10 ? 9 : 10)';

const evaluate = new Function('price', 'quantity', `return ${formula}`);

let total = 0;
for (let row = 0; row < 40000; row++) total += evaluate(row, row % 20);
console.log(total);
