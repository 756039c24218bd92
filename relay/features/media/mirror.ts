import { isRecord, type Unchecked } from '../../../schema/event.ts';
import { readJson } from '../../../schema/json.ts';
import { OutgoingError, type OutgoingFault, type OutgoingResponse } from '../../../schema/outgoing.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { readBody } from '../../core/http/body.ts';
import { BlossomRefusal, type BlossomRequest } from './request.ts';
import { receive, uploader } from './upload.ts';

interface Source {
  readonly url: string;
}

const LONGEST_BODY = 8192;
const FETCH_MS = 300_000;
const MOST_REDIRECTS = 3;
const REDIRECTS = [301, 302, 303, 307, 308];

const STATUS: Record<OutgoingFault, number> = {
  invalid: 400,
  forbidden: 403,
  'too-large': 413,
  timeout: 502,
  network: 502,
};
const failed = (status: number, cause: string): Refusal =>
  new BlossomRefusal(status, cause, status === 502 ? 'error' : 'invalid');
const BROKEN = failed(502, 'the other server stopped before the end of the blob');

/** Each hop is a request of its own, so the outgoing client judges every address. */
async function fetchBlob({ services, signal }: BlossomRequest, first: string): Promise<OutgoingResponse | Refusal> {
  // `receive` holds the body to the limit, and refuses it as it would an upload.
  const terms = { timeoutMs: FETCH_MS, maxBytes: Number.MAX_SAFE_INTEGER, signal };
  for (let url = first, hops = 0; ; hops++) {
    const answer = await services.outgoing.request({ url, ...terms }).catch((error: OutgoingError) => error);
    if (answer instanceof OutgoingError)
      return failed(STATUS[answer.fault], `the blob was not fetched: ${answer.message}`);
    const { status, headers } = answer;
    if (status === 200) return answer;
    answer.discard();
    const next = REDIRECTS.includes(status) && headers.location && URL.parse(String(headers.location), url);
    if (!next || hops === MOST_REDIRECTS) return failed(502, `the other server answered ${status}`);
    url = next.href;
  }
}

/** BUD-04. The bytes are always fetched: to name a hash that the community holds proves nothing. */
export async function mirror(caller: BlossomRequest): Promise<Response | Refusal> {
  const owner = await uploader(caller);
  if (owner instanceof Refusal) return owner;
  const body = await readBody(caller.request, LONGEST_BODY, caller.holder);
  const input = body && readJson(body);
  const { url }: Unchecked<Source> = isRecord(input) ? input : {};
  if (typeof url !== 'string')
    return new BlossomRefusal(400, `the body must be {url}, in ${LONGEST_BODY} bytes at most`);
  return caller.inTurn('uploads', async () => {
    const answer = await fetchBlob(caller, url);
    if (answer instanceof Refusal) return answer;
    const [type, length] = ['content-type', 'content-length'].map((name) => answer.headers[name]?.toString());
    const size = length === undefined ? undefined : Number(length);
    return receive(caller, owner, { body: answer.body, type, size, broken: BROKEN }).finally(answer.discard);
  });
}
