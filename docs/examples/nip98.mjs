// Prints the Authorization header for one POST, signed with the hex key in NOSTR_SECRET_KEY.
//   node docs/examples/nip98.mjs URL BODY
import { createHash } from 'node:crypto';
import { finalizeEvent } from 'nostr-tools/pure';

const [url, body] = process.argv.slice(2);
const tags = [
  ['u', url],
  ['method', 'POST'],
  ['payload', createHash('sha256').update(body).digest('hex')],
];
const draft = { kind: 27235, tags, content: '', created_at: Math.floor(Date.now() / 1000) };
const event = finalizeEvent(draft, Buffer.from(process.env.NOSTR_SECRET_KEY, 'hex'));
console.log(`Authorization: Nostr ${Buffer.from(JSON.stringify(event)).toString('base64')}`);
