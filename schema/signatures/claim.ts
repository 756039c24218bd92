import { hash } from 'node:crypto';

/** That `pubkey` signed `id`, all in hex. */
export interface Claim {
  id: string;
  pubkey: string;
  sig: string;
}

/** Says of each claim whether BIP-340 accepts it. */
export type Engine = (claims: readonly Claim[]) => boolean[];

// Where `serializeEvent` puts each value.
const ID = '{"id":"'.length;
const PUBKEY = ID + 64 + '","pubkey":"'.length;
const SIG = PUBKEY + 64 + '","sig":"'.length;
const CREATED_AT = SIG + 128 + '","created_at":'.length;
const KIND_KEY = ',"kind":';
const TAGS_KEY = ',"tags":';
// No tag can hold this: a quote inside a string is escaped, and one that ends a string is followed by `,` or `]`.
const CONTENT_KEY = '],"content":';

/** What NIP-01 hashes for the id, with strings as `JSON.stringify` writes them. */
function preimageOf(text: string): string {
  const kind = text.indexOf(KIND_KEY, CREATED_AT);
  const tags = text.indexOf(TAGS_KEY, kind);
  const content = text.indexOf(CONTENT_KEY, tags);
  return (
    `[0,"${text.slice(PUBKEY, PUBKEY + 64)}",${text.slice(CREATED_AT, kind)},${text.slice(kind + KIND_KEY.length, tags)},` +
    `${text.slice(tags + TAGS_KEY.length, content)}],${text.slice(content + CONTENT_KEY.length, -1)}]`
  );
}

/** NIP-01 leaves raw the controls that have no short escape. `\\` is matched so that its second half starts nothing. */
function withRawControls(preimage: string): string {
  return preimage.replace(/\\\\|\\u00([01][0-9a-f])/g, (whole, code?: string) =>
    code === undefined ? whole : String.fromCharCode(Number.parseInt(code, 16)),
  );
}

/** The claim in a serialized event, unless its id is the hash of neither form of the event. */
export function readClaim(text: string): Claim | undefined {
  const id = text.slice(ID, ID + 64);
  const preimage = preimageOf(text);
  if (hash('sha256', preimage) !== id && hash('sha256', withRawControls(preimage)) !== id) return undefined;
  return { id, pubkey: text.slice(PUBKEY, PUBKEY + 64), sig: text.slice(SIG, SIG + 128) };
}
