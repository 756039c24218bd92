import { unlessThrown } from '../../schema/errors.ts';
import type { OutgoingRequest } from '../../schema/outgoing.ts';
import { StepFailure, type StepOf, type Variables } from './definition.ts';
import { render, type Secrets } from './templates.ts';

type Webhook = StepOf<'call_webhook'>;

export interface Call extends Pick<OutgoingRequest, 'url' | 'method' | 'timeoutMs'> {
  readonly headers: Record<string, string>;
  readonly body: string | undefined;
}

/** A noncharacter, which marks a secret's place where another secret cannot match it. */
const TAKEN_OUT = '\uffff';
const WHOLE_SECRET = /^\{\{ *secrets\.\w+ *\}\}$/;

/** Half a surrogate pair, which `encodeURIComponent` throws on, becomes U+FFFD. */
const inUrl = (text: string): string => encodeURIComponent(Buffer.from(text).toString());
const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
const inXml = (text: string): string => text.replace(/[<>&'"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
/** A header is one line of bytes. */
const asHeader = (text: string): string => Buffer.from(text.replace(/\p{Cc}/gu, ' ')).toString('latin1');

function contentType({ headers, body }: Webhook): string {
  const given = Object.entries(headers).find(([name]) => name.toLowerCase() === 'content-type')?.[1];
  const json = typeof body !== 'string' || /^\s*(\{(?!\{)|\[\s*["{[])/.test(body);
  return given ?? (json ? 'application/json' : 'text/plain; charset=utf-8');
}

function encoderFor(type: string): ((text: string) => string) | undefined {
  if (/json/i.test(type)) return inJson;
  if (/urlencoded/i.test(type)) return inUrl;
  return /xml|html/i.test(type) ? inXml : undefined;
}

/** Whoever sets a workflow off must not get to choose where its secrets go. */
export function urlFault({ url }: Webhook): string | undefined {
  if (WHOLE_SECRET.test(url) || (/^https?:\/\/[^/?#{@\\]+([/?]|$)/i.test(url) && URL.canParse(url))) return undefined;
  return 'it must be a secret, or an http or https URL with no template or password before its path';
}

export function bodyFault(step: Webhook): string | undefined {
  const type = contentType(step);
  if (step.body === undefined) return undefined;
  if (step.method === 'GET') return 'a GET has no body';
  if (type.includes('{{')) return 'its content type must be written out';
  if (typeof step.body !== 'string') return /json/i.test(type) ? undefined : 'with that content type it must be text';
  const { body } = step;
  const malformed = /json/i.test(type) && unlessThrown(() => JSON.parse(body)) === undefined;
  return malformed ? 'it must be valid JSON, with each template inside quotes' : undefined;
}

function renderUrl(template: string, scope: Variables & { secrets: Secrets }): string {
  if (WHOLE_SECRET.test(template)) return render(template, scope);
  const url = render(template, scope, inUrl);
  // No escape keeps a parser from climbing the path at these.
  if (/^[^?]*\/\.\.?([/?#]|$)/.test(url)) throw new StepFailure('the URL has . or .. as a part of its path');
  return url;
}

/** The request of a step, in which every value is text: it can add no field, parameter or header. */
export function renderCall(step: Webhook, scope: Variables & { secrets: Secrets }): Call {
  const type = contentType(step);
  const template = typeof step.body === 'string' ? step.body : (JSON.stringify(step.body) as string | undefined);
  const headers = Object.entries(step.headers).map(([name, value]) => [
    name.toLowerCase(),
    asHeader(render(value, scope)),
  ]);
  return {
    url: renderUrl(step.url, scope),
    method: step.method,
    headers: { ...(template !== undefined && { 'content-type': type }), ...Object.fromEntries(headers) },
    body: template && render(template, scope, encoderFor(type)),
    timeoutMs: step.timeout_secs * 1000,
  };
}

/** JSON's optional escapes, such as PHP's of a slash and Python's of an accent, as `inJson` would write them. */
function withPlainEscapes(text: string): string {
  return text.replace(/\\\\|\\\/|(\\u[\da-fA-F]{4})+/g, (escaped) => inJson(JSON.parse(`"${escaped}"`)));
}

/** Takes secrets out of an answer that echoes them, in the forms in which they were sent. */
export function redact(answer: string, secrets: Secrets): string {
  const forms = [...secrets.values()].flatMap((value) => {
    const url = URL.parse(value);
    const ofUrl = url ? [url.pathname + url.search, url.pathname, url.search.slice(1)] : [];
    // A header loses the spaces at its ends.
    const parts = [value, value.trim(), ...ofUrl.filter((part) => part.length > 1)];
    const sent = parts.flatMap((part) => [
      ...[part, inUrl(part), inJson(part), inXml(part), asHeader(part)],
      // The URL parser escapes this mark in a query.
      inUrl(part).replaceAll("'", '%27'),
    ]);
    return [...sent, ...sent.map(inJson)];
  });
  const longestFirst = [...new Set(forms)].filter(Boolean).sort((a, b) => b.length - a.length);
  // No regular expression: one that is too large throws an error that quotes it.
  const takeOut = (from: string): string => longestFirst.reduce((text, form) => text.replaceAll(form, TAKEN_OUT), from);
  const asSent = takeOut(answer);
  const plain = withPlainEscapes(asSent);
  const further = plain === asSent ? plain : takeOut(plain);
  return (further === plain ? asSent : further).replaceAll(TAKEN_OUT, '[secret]');
}
