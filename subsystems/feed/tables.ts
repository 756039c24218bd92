import { TIMELINE_KINDS } from '../../schema/kinds.ts';
import { type TableSet, table } from '../../schema/tables.ts';

export const FEED = 'feed';

export const Class = { topLevel: 0, reply: 1, other: 2 } as const;

/** The classes among which a filter's matches are. */
export function classesOf(kinds: ReadonlySet<number> | undefined, topLevel: boolean): number[] {
  const isMessage = kinds ? [...kinds].map((kind) => TIMELINE_KINDS.has(kind)) : [true, false];
  const messages = topLevel ? [Class.topLevel] : [Class.topLevel, Class.reply];
  return [...(isMessage.includes(true) ? messages : []), ...(isMessage.includes(false) ? [Class.other] : [])];
}

/** 52 bits of a key or an id. Rows only offer candidates, so a forged prefix gains nothing. */
export const prefixOf = (hex: string | undefined): number => (hex ? Number.parseInt(hex.slice(0, 13), 16) : 0);

export const feedTables: TableSet = {
  copied: [table('read_marks', 'thread seq scope pubkey')],
  leftOut: { channel_events: 'its consumer builds it again', inbox_items: 'its consumer builds it again' },
  rebuiltBy: FEED,
  eraser: 'erase_read_marks',
};
