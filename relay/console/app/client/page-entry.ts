import type { ComponentType } from 'preact';
import type { Capability } from '../../../../schema/grants.ts';

/** A page gives its `view`, or if it is not needed at first, the way to `load` that. */
export type PageEntry = ({ readonly view: ComponentType } | { readonly load: () => Promise<ComponentType> }) & {
  /** A signed-in key, a way into the community, or a role that can do this. */
  readonly needs?: 'key' | 'entry' | Capability;
  /** Its name in the menu, which shows it to those who have what it needs. */
  readonly label?: string;
  /** Whether the menu has it at all. */
  readonly offered?: () => boolean;
  /** It stands alone, with no menu, and also works at a host that has no community. */
  readonly bare?: boolean;
};

/** By the first part of the path, in the menu's order. */
export type Pages = Record<string, PageEntry>;
