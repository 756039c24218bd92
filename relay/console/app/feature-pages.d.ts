/** `scripts/console.js` makes this module from the `console/pages.ts` of each feature in `FEATURES`. */
declare module 'features:pages' {
  const pages: import('./client/page-entry.ts').Pages;
  export default pages;
}
