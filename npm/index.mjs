// Both kinds of module share one state.
export { start, stop, save, profile, withTags, mark } from './index.cjs';
