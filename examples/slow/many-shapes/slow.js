// Each order gets only the fields that it has, so orders come in many shapes.
function makeOrder(i) {
  const order = {};
  if (i & 1) order.coupon = 'SPRING';
  if (i & 2) order.note = 'leave at the door';
  if (i & 4) order.gift = true;
  order.price = i % 90;
  return order;
}

function revenue(orders) {
  let sum = 0;
  for (let i = 0; i < orders.length; i++) sum += orders[i].price; // <- here
  return sum;
}

const orders = Array.from({ length: 2000 }, (_, i) => makeOrder(i));
let total = 0;
for (let day = 0; day < 40000; day++) total += revenue(orders) % 7;
console.log(total);
