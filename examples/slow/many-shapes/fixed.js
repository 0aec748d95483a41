// Every order gets every field, so all have one shape.
function makeOrder(i) {
  return { coupon: i & 1 ? 'SPRING' : null, note: i & 2 ? 'leave at the door' : null, gift: Boolean(i & 4), price: i % 90 };
}

function revenue(orders) {
  let sum = 0;
  for (let i = 0; i < orders.length; i++) sum += orders[i].price;
  return sum;
}

const orders = Array.from({ length: 2000 }, (_, i) => makeOrder(i));
let total = 0;
for (let day = 0; day < 40000; day++) total += revenue(orders) % 7;
console.log(total);
