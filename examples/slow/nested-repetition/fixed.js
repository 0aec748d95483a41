// Each further word needs its hyphen, so there is one way to match.
function isSlug(text) {
  return /^([a-z0-9]+(-[a-z0-9]+)*-?)?$/.test(text);
}

const slugs = ['summer-sale', 'new-in-2024', 'waterproof-hiking-boots-for-kids!'];
console.log(slugs.map(isSlug).join());
