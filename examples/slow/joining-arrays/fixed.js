// Indexes the customers once.
function revenue(orders, customers) {
  const byId = new Map(customers.map((customer) => [customer.id, customer]));
  let sum = 0;
  for (const order of orders) sum += order.price - byId.get(order.customer).discount;
  return sum;
}

const customers = Array.from({ length: 12000 }, (_, id) => ({ id, discount: id % 5 }));
const orders = Array.from({ length: 30000 }, (_, i) => ({ customer: (i * 7919) % 12000, price: 10 + (i % 90) }));
console.log(revenue(orders, customers));
