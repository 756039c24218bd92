export { SharedAuthors } from './authors.ts';
export {
  type Direction,
  LINK_STATES,
  type Link,
  type LinkState,
  LinkStore,
  linkTables,
  type NewLink,
  type Share,
  summarizeLinks,
} from './links.ts';
