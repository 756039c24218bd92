import { z } from 'zod';
import { isHex, readEvent, tagValues } from '../../../schema/event.ts';
import { readJson } from '../../../schema/json.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { validate } from '../../../schema/validate.ts';
import { readBody, uncachedJson } from '../../core/http/body.ts';
import { CORS_HEADERS, jsonResponse } from '../../core/transport/responses.ts';
import { ownCopy, uploadsOf } from './keep.ts';
import { descriptorOf } from './links.ts';
import { BlossomRefusal, type BlossomRequest, NO_SUCH_BLOB } from './request.ts';

const LONGEST_PAGE = 1000;
const LONGEST_REPORT = 64 * 1024;

const whole = z.coerce.number().int();
const seconds = whole.min(0).max(2 ** 33);
const pageSchema = z.object({
  limit: whole
    .min(1)
    .default(LONGEST_PAGE)
    .transform((limit) => Math.min(limit, LONGEST_PAGE)),
  cursor: z
    .string()
    .regex(/^[0-9a-f]{64}$/, "a blob's hash is needed")
    .optional(),
  since: seconds.optional(),
  until: seconds.optional(),
});

/** BUD-12. A list holds links to private attachments, so it is for its own key alone. */
export async function list(caller: BlossomRequest, pubkey: string): Promise<Response | Refusal> {
  if (!isHex(pubkey, 64)) return new BlossomRefusal(400, 'a public key is 64 lowercase hex digits');
  const page = validate(pageSchema, Object.fromEntries(caller.query));
  if (page instanceof Refusal) return new BlossomRefusal(400, page.cause);
  const key = await caller.signer('list');
  if (key instanceof Refusal) return key;
  if (key !== pubkey) return new Refusal('restricted', 'a key can list only its own blobs');
  const refusal = await caller.decide(() => caller.reader.check([]));
  if (refusal) return refusal;
  const uploads = await uploadsOf(caller.tenant).list(key, page);
  // Or a client that deletes as it pages would take an empty page for the end.
  const { cursor } = page;
  if (cursor && uploads.length === 0 && !(await ownCopy(caller.tenant, key, cursor)))
    return new BlossomRefusal(400, 'the cursor names no blob of this key; list again from the start');
  return uncachedJson(uploads.map((upload) => descriptorOf(caller, upload)));
}

/** BUD-12. It takes no grant, since a key that has lost its access may still take back what it left. */
export async function remove(caller: BlossomRequest, sha256: string): Promise<Response | Refusal> {
  const key = await caller.signer('delete');
  if (key instanceof Refusal) return key;
  const refusal = caller.checkCovers(sha256);
  if (refusal) return refusal;
  // Looking first keeps a stranger's request away from the community's lock.
  if (!(await ownCopy(caller.tenant, key, sha256))) return NO_SUCH_BLOB;
  await uploadsOf(caller.tenant).drop(sha256, caller.key);
  return new Response(null, { status: 204, headers: CORS_HEADERS });
}

/** BUD-09. The report's signature stands in for a token, and it goes the way of any other report. */
export async function report(caller: BlossomRequest): Promise<Response | Refusal> {
  const body = await readBody(caller.request, LONGEST_REPORT, caller.holder);
  const event = body
    ? readEvent(readJson(body))
    : new BlossomRefusal(413, `a report may be ${LONGEST_REPORT} bytes long`);
  if (event instanceof Refusal) return event;
  if (event.kind !== Kind.report || !tagValues(event, 'x').some((hash) => isHex(hash, 64))) {
    return new BlossomRefusal(400, `the body must be an event of kind ${Kind.report} with an x tag`);
  }
  const forged = await caller.verify(event);
  if (forged) return forged;
  caller.actAs(event.pubkey);
  const answer = await caller.publish(event);
  return answer instanceof Refusal ? answer : jsonResponse({ event_id: event.id, accepted: true, message: answer });
}
