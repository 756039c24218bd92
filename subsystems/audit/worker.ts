import { leafHash, rootOf } from './merkle.ts';

/** The root of these leaves, which are a line each. */
export default function rootOfLeaves(lines: string): string {
  return rootOf(lines.split('\n').map(leafHash));
}
