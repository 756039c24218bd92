import { z } from 'zod';
import { type NostrEvent, readEvent } from '../../schema/event.ts';
import { readJson } from '../../schema/json.ts';
import { Refusal } from '../../schema/reasons.ts';
import { type ChainHead, type CheckEvents, extend, headOf, type Link, leafHashes, leafOf, origin } from './format.ts';
import { leafHash, pathOf, rootBy } from './merkle.ts';
import { type AuditReader, logOf, readStored } from './reader.ts';

/** From a leaf to the root of its entry, and from there along the chain to a signed head. */
export interface Proof {
  readonly leaf: string;
  readonly index: number;
  readonly path: readonly string[];
  readonly before: ChainHead;
  /** The leaf's entry, and each one after it up to the head's. */
  readonly links: readonly Link[];
  readonly head: NostrEvent;
}

export interface Proven {
  /** `event`, `removal` or `act`. */
  readonly type: string;
  readonly seq: number;
  /** The event's id, or the digest of the act. */
  readonly id: string;
  readonly entry: number;
  readonly signedAt: number;
}

const digest = z.string().regex(/^[0-9a-f]{64}$/);
const count = z.int().min(0);
const proofSchema = z.object({
  leaf: z.string(),
  index: count.max(2 ** 30),
  path: z.array(digest),
  before: z.object({ entry: count, hash: digest }),
  links: z.array(z.object({ through: count, size: count.max(2 ** 30), acts: count, root: digest })).min(1),
  head: z.unknown(),
});
const leafSchema = z.tuple([z.enum(['event', 'removal', 'act']), count, digest], z.unknown());

function reaches({ leaf, index, path, before, links }: Omit<Proof, 'head'>, head: ChainHead | undefined): boolean {
  const end = links.reduce<ChainHead>(extend, before);
  const included = rootBy(leafHash(leaf), index, links[0].size, path) === links[0].root;
  return included && end.entry === head?.entry && end.hash === head.hash;
}

/** Proves the log entry with this number. It is `unsigned` until a head covers it, and `broken` if the chain does not hold. */
export async function prove(reader: AuditReader, seq: number): Promise<Proof | 'unsigned' | 'absent' | 'broken'> {
  const { chain, self } = reader;
  const entry = await chain.covering(seq);
  const [signed] = entry ? await chain.heads(entry.entry, 1) : [];
  if (!entry || !signed) return 'unsigned';
  const [before = origin(self)] = await chain.before(entry.entry, 1);
  const log = await logOf(reader, before.through, entry);
  const index = log.findIndex((logged) => logged.seq === seq);
  if (index < 0) return 'absent';
  const entries = await chain.from(entry.entry, signed.entry - entry.entry + 1);
  const proof = {
    leaf: leafOf(log[index]),
    index,
    path: pathOf(leafHashes(log), index),
    before: { entry: before.entry, hash: before.hash },
    links: entries.map(({ through, size, acts, root }) => ({ through, size, acts, root })),
  };
  const head = readStored(signed.event);
  return head && reaches(proof, headOf(head, self)) ? { ...proof, head } : 'broken';
}

/** What a proof shows, if it holds under the community's public key. It needs nothing else. */
export async function checkProof(input: unknown, self: string, check: CheckEvents): Promise<Proven | undefined> {
  const { data: proof } = proofSchema.safeParse(input);
  const head = readEvent(proof?.head);
  if (!proof || head instanceof Refusal || !reaches(proof, headOf(head, self)) || !(await check([head]))[0]) {
    return undefined;
  }
  // Whoever holds the key may have signed anything.
  const { data: leaf } = leafSchema.safeParse(readJson(Buffer.from(proof.leaf)));
  if (!leaf || Number.isNaN(new Date(head.created_at * 1000).getTime())) return undefined;
  const [type, seq, id] = leaf;
  return { type, seq, id, entry: proof.before.entry + 1, signedAt: head.created_at };
}
