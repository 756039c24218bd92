// What is hashed and signed. Others keep heads and proofs for years, so none of this may change.
import { hash } from 'node:crypto';
import { digestOfAct, type Interest, type LogEntry } from '../../schema/consumer.ts';
import { type EventTemplate, isHex, type NostrEvent, nowSeconds, tagValue } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { leafHash, rootOf } from './merkle.ts';

/** The whole log. An erased event keeps its log entry, so a range has the same leaves whenever it is read. */
export const EVERYTHING: Interest = { removals: true, acts: true, erased: true };

/** What an entry says of its batch. */
export interface Link {
  readonly through: number;
  readonly size: number;
  /** How many of its leaves are administrative. */
  readonly acts: number;
  readonly root: string;
}

export interface ChainEntry extends Link {
  readonly entry: number;
  readonly hash: string;
}

export type ChainHead = Pick<ChainEntry, 'entry' | 'hash'>;

/** A leaf is JSON text with digests and no content. */
export function leafOf(logged: LogEntry): string {
  const { seq } = logged;
  if (logged.type === 'event' || logged.type === 'erased') return `["event",${seq},"${logged.id}"]`;
  const { action, at } = logged;
  if (logged.type === 'removal') return JSON.stringify(['removal', seq, logged.id, logged.eventSeq, action, at]);
  return JSON.stringify(['act', seq, digestOfAct(logged), action, at]);
}

export function leafHashes(log: readonly LogEntry[]): string[] {
  return log.map((logged) => leafHash(leafOf(logged)));
}

export function isAdministrative(logged: LogEntry): boolean {
  return logged.type === 'act' || (logged.type === 'removal' && logged.action === 'moderated');
}

export function linkOf(log: readonly LogEntry[], through: number, root = rootOf(leafHashes(log))): Link {
  return { through, size: log.length, acts: log.filter(isAdministrative).length, root };
}

/** The chain begins from the community's public key, so no entry of one community fits another's. */
export function origin(self: string): ChainHead & Pick<ChainEntry, 'through'> {
  return { entry: 0, hash: self, through: 0 };
}

export function extend(before: ChainHead, { through, size, acts, root }: Link): ChainEntry {
  const entry = before.entry + 1;
  const text = JSON.stringify(['audit', before.hash, entry, through, size, acts, root]);
  return { entry, through, size, acts, root, hash: hash('sha256', text) };
}

export function headTemplate(head: ChainHead): EventTemplate {
  const tags = [
    ['entry', String(head.entry)],
    ['hash', head.hash],
  ];
  return { kind: Kind.auditHead, created_at: nowSeconds(), tags, content: '' };
}

/** Says of each event whether its id and signature are right. */
export type CheckEvents = (events: readonly NostrEvent[]) => Promise<boolean[]>;

export interface SignedHead extends ChainHead {
  readonly signedAt?: number;
}

/** What an event says, if it is a head by this key. Its signature is for the caller to check. */
export function headOf(event: NostrEvent, self: string): SignedHead | undefined {
  const [entry, digest] = [Number(tagValue(event, 'entry')), tagValue(event, 'hash')];
  const fits = event.kind === Kind.auditHead && event.pubkey === self && Number.isSafeInteger(entry) && entry > 0;
  return fits && isHex(digest, 64) ? { entry, hash: digest, signedAt: event.created_at } : undefined;
}
