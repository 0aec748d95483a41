// The hyphen is optional, so the pattern can cut a word into pieces in every possible way before it gives up.
function isSlug(text) {
  return /^([a-z0-9]+-?)*$/.test(text); // <- here
}

const slugs = ['summer-sale', 'new-in-2024', 'waterproof-hiking-boots-for-kids!'];
console.log(slugs.map(isSlug).join());
