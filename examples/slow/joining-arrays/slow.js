// Looks for each order's customer among all customers.
function revenue(orders, customers) {
  let sum = 0;
  for (const order of orders) {
    const customer = customers.find(({ id }) => id === order.customer); // <- here
    sum += order.price - customer.discount;
  }
  return sum;
}

const customers = Array.from({ length: 12000 }, (_, id) => ({ id, discount: id % 5 }));
const orders = Array.from({ length: 30000 }, (_, i) => ({ customer: (i * 7919) % 12000, price: 10 + (i % 90) }));
console.log(revenue(orders, customers));
