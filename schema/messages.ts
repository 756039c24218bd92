import { isRecord } from './event.ts';
import { quote, readJson } from './json.ts';
import type { Position } from './order.ts';
import { Refusal } from './reasons.ts';

/** A client's message: its verb, then whatever it sent. */
export type Message = readonly [verb: string, ...rest: unknown[]];

export function readMessage(bytes: Buffer, maxBytes: number): Message | Refusal {
  if (bytes.length > maxBytes) return new Refusal('invalid', `a message may be ${maxBytes} bytes long`);
  return asMessage(readJson(bytes));
}

export function asMessage(value: unknown): Message | Refusal {
  if (value instanceof Refusal) return value;
  if (Array.isArray(value) && typeof value[0] === 'string') return value as unknown as Message;
  return new Refusal('invalid', 'a message must be a JSON array that starts with a verb');
}

const OPENING =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: a JSON string has none, so what matches can be parsed.
  /^\s*\[\s*"(EVENT|AUTH|REQ|COUNT|NEG-OPEN|NEG-MSG)"\s*,\s*("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*")?/;
/** Room for a subscription id of 256 bytes that is all escapes. */
const OPENING_BYTES = 2048;

/** Enough of a message that could not be read to answer it in kind: its verb, and its subscription or event id. */
export function salvageMessage(bytes: Buffer): Message {
  const opening = OPENING.exec(bytes.toString('utf8', 0, OPENING_BYTES));
  if (!opening) return [''];
  const [, verb, subscription] = opening;
  if (verb !== 'EVENT' && verb !== 'AUTH') return [verb, subscription && JSON.parse(subscription)];
  return [verb, { id: /"id"\s*:\s*"([0-9a-f]{64})"/.exec(bytes.toString('latin1'))?.[1] }];
}

/** The refusal for this message: `OK false`, `CLOSED`, `NEG-ERR`, or a notice if there is no id to answer to. */
export function refusalFrame([verb, subject]: Message, refusal: Refusal): string {
  if (verb === 'EVENT' || verb === 'AUTH') {
    const id = isRecord(subject) && typeof subject.id === 'string' ? subject.id : '';
    return okFrame(id, refusal);
  }
  if ((verb === 'REQ' || verb === 'COUNT') && typeof subject === 'string') return closedFrame(subject, refusal);
  if (isNegentropy(verb) && typeof subject === 'string') return JSON.stringify(['NEG-ERR', subject, refusal.message]);
  return noticeFrame(refusal.message);
}

export function noticeFrame(text: string): string {
  return JSON.stringify(['NOTICE', text]);
}

/** A string is the message of an `OK true`. */
export function okFrame(id: string, answer: Refusal | string): string {
  // Only an event of checked shape is accepted, so its id needs no escaping.
  if (answer === '') return `["OK","${id}",true,""]`;
  return JSON.stringify(typeof answer === 'string' ? ['OK', id, true, answer] : ['OK', id, false, answer.message]);
}

export function closedFrame(subscription: string, refusal: Refusal): string {
  return JSON.stringify(['CLOSED', subscription, refusal.message]);
}

/** NIP-67. With no hint, nothing is claimed about what remains. */
export type Hint = 'finish' | 'more' | undefined;

export function eoseFrame(subscription: string, hint: Hint): string {
  return `["EOSE",${quote(subscription)}${hint ? `,["${hint}"]` : ''}]`;
}

export function countFrame(subscription: string, count: number): string {
  return JSON.stringify(['COUNT', subscription, { count }]);
}

function isNegentropy(verb: string): boolean {
  return verb === 'NEG-OPEN' || verb === 'NEG-MSG' || verb === 'NEG-CLOSE';
}

export function negentropyFrame(subscription: string, message: Buffer): string {
  return `["NEG-MSG",${quote(subscription)},"${message.toString('hex')}"]`;
}

export function authFrame(challenge: string): string {
  return JSON.stringify(['AUTH', challenge]);
}

/**
 * An `EVENT` message is this head and then the event's *body*: its JSON text followed by "]". Bodies are cached and
 * shared in that form, so that sending one copies bytes and builds nothing.
 */
export function eventHead(subscription: string): string {
  return `["EVENT",${quote(subscription)},`;
}

export function toBody(json: string): Buffer {
  return Buffer.from(`${json}]`);
}

/** A body that ends with its event's position. */
export function withPosition(body: Uint8Array, position: Position): Buffer {
  return Buffer.concat([bodyJson(body), Buffer.from(`,${JSON.stringify(position)}]`)]);
}

/** The event's JSON text within a body. */
export function bodyJson(body: Uint8Array): Buffer {
  return Buffer.from(body.buffer, body.byteOffset, body.length - 1);
}
