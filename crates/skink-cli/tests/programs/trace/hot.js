// A hot function, in a form that gjs compiles as well as Node.js does.
(function () {
  function mix(value) {
    for (let round = 0; round < 200; round++) value = (value * 31 + round) & 0xffffff;
    return value;
  }
  let value = 1;
  for (const end = Date.now() + 1200; Date.now() < end; ) for (let i = 0; i < 100; i++) value = mix(value);
})();
