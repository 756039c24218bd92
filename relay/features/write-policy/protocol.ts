// The lines of strfry's write-policy protocol: docs/plugins.md and src/PluginEventSifter.h in its repository.
import { isIPv6 } from 'node:net';
import { isRecord, nowSeconds } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Arrival } from '../../core/admission/rule.ts';
import { SilentRefusal } from '../../core/admission/verified-rule.ts';

function sourceTypeOf({ source, address = '' }: Arrival): string {
  if (source === 'import') return 'Import';
  if (source === 'sync') return 'Sync';
  return isIPv6(address) ? 'IP6' : 'IP4';
}

/** strfry knows one key for a connection. Of several, `authed` is the author's if that is among them. */
export function requestLine(arrival: Arrival, host: string): string {
  const { event, json, keys, address = '' } = arrival;
  const authed = keys.includes(event.pubkey) ? event.pubkey : keys[0];
  const rest = { receivedAt: nowSeconds(), sourceType: sourceTypeOf(arrival), sourceInfo: address, authed, host };
  return `{"type":"new","event":${json},${JSON.stringify(rest).slice(1)}\n`;
}

/** The plugin's message reaches the client as it is, with the prefix that NIP-01 asks for if it has none. */
class Rejection extends Refusal {
  override get message(): string {
    return /^[a-z-]+:/.test(this.cause) ? this.cause : super.message;
  }
}

export interface Reply {
  readonly id: string;
  readonly refusal: Refusal | undefined;
}

/** Reads a line that is JSON. A string says what is wrong with it. */
export function readReply(value: unknown): Reply | string {
  if (!isRecord(value) || typeof value.id !== 'string') return 'answered without an id';
  const { id, action } = value;
  const msg = value.msg ?? '';
  if (typeof msg !== 'string') return 'answered with a msg that is not a string';
  if (action === 'accept') return { id, refusal: undefined };
  if (action === 'reject') return { id, refusal: new Rejection('blocked', msg || "refused by this relay's policy") };
  if (action === 'shadowReject') return { id, refusal: new SilentRefusal('blocked', msg) };
  return 'answered with an unknown action';
}
