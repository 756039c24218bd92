import { seal, tryUnseal } from '../../runtime/seal.ts';

/** State that the client holds for the relay, so that any pod can go on from it. The client can neither read nor change it. */
export function issueTicket(secret: Buffer, purpose: string, seconds: number, value: object): string {
  const text = JSON.stringify({ value, expires: Date.now() + seconds * 1000 });
  return seal(secret, Buffer.from(text), purpose).toString('base64url');
}

/** Nothing if it has expired, or was not issued for this purpose. */
export function readTicket<Value>(secret: Buffer, purpose: string, ticket: string): Value | undefined {
  const text = tryUnseal(secret, Buffer.from(ticket, 'base64url'), purpose)?.toString();
  const { value, expires } = JSON.parse(text ?? '{}');
  return expires > Date.now() ? value : undefined;
}
