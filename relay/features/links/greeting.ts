// What one side of a share answers to the other's `greetshare`.
import { hash } from 'node:crypto';
import { schnorr } from '@noble/curves/secp256k1.js';
import { z } from 'zod';
import { readJson } from '../../../schema/json.ts';
import { publicKeyOf } from '../../../subsystems/verify/index.ts';

const hex = (digits: number) => z.string().regex(new RegExp(`^[0-9a-f]{${digits}}$`));
const answer = z.object({
  result: z.union([
    z.object({ state: z.literal('ended') }),
    z.object({
      state: z.enum(['waiting', 'agreed']),
      side: z.enum(['offered', 'accepted']),
      peer: z.string(),
      key: hex(64),
      proof: hex(128),
      onward: z.boolean(),
    }),
  ]),
});

export type Greeting = z.output<typeof answer>['result'];

/** No event has this as its id, so the signature is good for nothing else. */
const digestOf = (id: string, side: string | null): Buffer => hash('sha256', `meridian share ${id} ${side}`, 'buffer');

/** A peer's key may write nothing, so a peer that could name someone else's could silence them. */
export function proveKey(secretKey: Uint8Array, id: string, side: string | null): { key: string; proof: string } {
  const proof = Buffer.from(schnorr.sign(digestOf(id, side), secretKey)).toString('hex');
  return { key: publicKeyOf(secretKey), proof };
}

/** There is nothing if the peer does not know the share, or gives any other answer. */
export function readGreeting(body: Buffer, id: string): Greeting | 'unproved' | undefined {
  const greeting = answer.safeParse(readJson(body)).data?.result;
  if (!greeting || greeting.state === 'ended') return greeting;
  const { proof, side, key } = greeting;
  return schnorr.verify(Buffer.from(proof, 'hex'), digestOf(id, side), Buffer.from(key, 'hex')) ? greeting : 'unproved';
}
