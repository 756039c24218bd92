import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { readJson } from '../../../schema/json.ts';
import { npubOf } from '../../../schema/keys.ts';
import { Kind } from '../../../schema/kinds.ts';
import { signEvent } from '../../../schema/signatures/sign.ts';
import { generateSecretKey } from '../../../subsystems/verify/index.ts';
import {
  type Check,
  type Finding,
  fail,
  hasFailed,
  notChecked,
  pass,
  run,
  type Verdict,
  warn,
} from '../../core/command-line/finding.ts';
import { type Fetched, getPage, HttpProbe, isSecure, type ProbedSite, shakeHands } from './http-probe.ts';

const RENEW_DAYS = 7;
/** Behind a balancer, some are likely to be on another pod than the sender. */
const LISTENERS = 4;
/** Ephemeral, and used by no NIP. */
const PROBE_KIND = 27_447;
const NIP_11 = { accept: 'application/nostr+json' };
const PASS_HOST = "Have the proxy pass on the client's Host (nginx: proxy_set_header Host $http_host;).";

const information = z.object({ self: z.string().regex(/^[0-9a-f]{64}$/) });

/** The key of the community whose NIP-11 document this is. */
function communityIn({ status, text }: Fetched): string | undefined {
  return status === 200 ? information.safeParse(readJson(Buffer.from(text))).data?.self : undefined;
}

async function checkTls(target: ProbedSite): Promise<Verdict> {
  if (!isSecure(target)) return warn('There is none.', 'Serve clients at wss://, through a proxy with a certificate.');
  const { protocol, expires } = await shakeHands(target);
  const detail = `${protocol}, with a certificate that is good until ${expires.toISOString()}.`;
  const soon = expires.getTime() - Date.now() < RENEW_DAYS * 86_400_000;
  return soon ? warn(detail, 'Renew it, or see that the proxy will.') : pass(detail);
}

async function checkHost(target: ProbedSite): Promise<Verdict> {
  const { hostname } = target.url;
  const page = await getPage(target, NIP_11);
  const self = communityIn(page);
  if (!self) {
    const remedies: Record<number, string> = {
      403: 'See with `meridian community show` whether it is suspended, or blocks this address.',
      404: `Make it with \`meridian community create ${hostname}\`, if \`community list\` lacks it. ${PASS_HOST}`,
    };
    const remedy = remedies[page.status] ?? 'See that the URL leads to the relay, and that its pods are ready.';
    return fail(`No community answers at ${hostname} (HTTP ${page.status}).`, remedy);
  }
  // A proxy may refuse a name that it does not serve by closing the connection.
  const other = await getPage(target, { ...NIP_11, host: `${randomUUID()}.invalid` }).catch(() => undefined);
  if (other && communityIn(other)) return fail('A made-up host leads to a community too.', PASS_HOST);
  return pass(`${hostname} is the community ${npubOf(self)}, and a made-up host is none.`);
}

/** The plain page names the URL that the relay takes to be its own, against which it checks HTTP tokens. */
async function checkProxy(target: ProbedSite): Promise<Verdict> {
  const { url } = target;
  const seen = URL.parse(/\bwss?:\/\/\S+/.exec((await getPage(target, {})).text)?.[0] ?? '');
  if (!seen) return warn('The page at / does not name the relay.', 'Have the proxy pass every path on to the relay.');
  if (seen.protocol === url.protocol) return pass(`The relay knows that it is reached at ${url.protocol}//.`);
  return fail(
    `The relay takes itself to be at ${seen.protocol}//, so it refuses HTTP tokens for ${url.origin}.`,
    "Put the proxy's address in MERIDIAN_TRUSTED_PROXIES, and have it send X-Forwarded-Proto and X-Forwarded-For.",
  );
}

/** Connections that are authenticated with one key: the operator's, or one made for this run. */
function partyAt(target: ProbedSite, key: Uint8Array | undefined) {
  const visitors: HttpProbe[] = [];
  const secretKey = key ?? generateSecretKey();
  const given = key !== undefined;

  /** A community's own rules may keep the probe out, which is no fault. */
  function judge(refusal: string): Verdict {
    const detail = `The event could not be tried (${refusal}).`;
    if (/^(pow|blocked: kind)/.test(refusal))
      return warn(detail, 'Try a community that takes every kind, without proof of work.');
    if (!refusal.startsWith('restricted')) return fail(detail, 'Run `meridian doctor` on a pod.');
    return (given ? fail : warn)(detail, "Give a member's secret key with --key-file.");
  }

  function sign(kind: number, ...tags: string[][]): NostrEvent {
    return signEvent({ kind, tags, content: '', created_at: nowSeconds() }, secretKey);
  }

  return {
    async authenticate(): Promise<Verdict> {
      while (visitors.length <= LISTENERS) {
        const visitor = new HttpProbe(target);
        visitors.push(visitor);
        const [challenge] = (await visitor.next('AUTH')).rest;
        const answer = (text: unknown): Promise<string | undefined> =>
          visitor.submit('AUTH', sign(Kind.clientAuth, ['relay', target.url.href], ['challenge', `${text}`]));
        if (visitors.length === 1 && !(await answer(randomUUID()))) {
          return fail('An answer to another challenge was accepted.', 'See that the URL leads to the relay itself.');
        }
        const refusal = await answer(challenge);
        if (refusal) return fail(`It was refused (${refusal}).`, `Check both machines' clocks. ${PASS_HOST}`);
      }
      return pass('A signed challenge is accepted, and another challenge is refused.');
    },

    async deliver(): Promise<Verdict> {
      const [sender, ...listeners] = visitors;
      const event = sign(PROBE_KIND, ['t', randomUUID()]);
      const filter = { kinds: [PROBE_KIND], authors: [event.pubkey], '#t': [event.tags[0][1]] };
      const refusals = await Promise.all(listeners.map((listener) => listener.subscribe(filter)));
      const refusal = refusals.find(Boolean) ?? (await sender.submit('EVENT', event));
      if (refusal) return judge(refusal);
      const heard = await Promise.allSettled(listeners.map((listener) => listener.next('EVENT')));
      const count = heard.filter(
        (got) => got.status === 'fulfilled' && (got.value.rest[1] as NostrEvent)?.id === event.id,
      ).length;
      const detail = `An ephemeral event from one connection reached ${count} of ${LISTENERS} others.`;
      return count === LISTENERS ? pass(detail) : fail(detail, 'Run `meridian doctor` on a pod, and look at "bus".');
    },

    [Symbol.dispose](): void {
      for (const visitor of visitors) visitor.close();
    },
  };
}

/** Tries a relay as its clients do. It needs no settings, and stores nothing there. */
export async function* examineUrl(target: ProbedSite, key: Uint8Array | undefined): AsyncGenerator<Finding> {
  using party = partyAt(target, key);
  const reach = 'Check the name, the port, and that the relay and its proxy are running.';
  const steps: [name: string, check: Check, remedy: string][] = [
    [
      'tls',
      () => checkTls(target),
      `${reach} Serve a full, current chain for this name. NODE_EXTRA_CA_CERTS names a private authority.`,
    ],
    ['host', () => checkHost(target), reach],
    ['proxy', () => checkProxy(target), reach],
    [
      'auth',
      () => party.authenticate(),
      'Have the proxy pass WebSockets on (nginx: the Upgrade and Connection headers).',
    ],
    ['delivery', () => party.deliver(), 'Run `meridian doctor` on a pod.'],
  ];
  for (const [i, [name, check, remedy]] of steps.entries()) {
    const findings = await run(name, check, remedy);
    yield* findings;
    // WebSockets work even if the relay does not know its scheme.
    if (hasFailed(findings) && name !== 'proxy')
      return yield* notChecked(
        steps.slice(i + 1).map(([later]) => later),
        name,
      );
  }
}
