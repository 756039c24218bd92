import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import Provider from 'oidc-provider';

// The provider's own sample page loads a font from the web.
const LOGIN = `<!doctype html><title>Issuer</title><form><label>Email <input name="email"></label>
<button>Log in</button> <button name="cancel" value="1">Cancel</button></form>`;

/** `oidc-provider` on loopback. Anyone may log in with any address, which counts as verified unless it says otherwise. */
export async function startIssuer() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const provider = new Provider(url, {
    jwks: { keys: [generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })] },
    cookies: { keys: ['test'] },
    claims: { email: ['email', 'email_verified', 'xms_edov'] },
    features: { devInteractions: { enabled: false }, registration: { enabled: true } },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({
        sub,
        email: sub,
        [sub.startsWith('entra') ? 'xms_edov' : 'email_verified']: !sub.includes('unverified'),
      }),
    }),
  });
  const serve = provider.callback();
  server.on('request', async (request, response) => {
    const { pathname, searchParams } = new URL(request.url as string, url);
    if (!pathname.startsWith('/interaction/')) return serve(request, response);
    if (searchParams.has('cancel')) return provider.interactionFinished(request, response, { error: 'access_denied' });
    const accountId = searchParams.get('email');
    if (!accountId) return response.setHeader('content-type', 'text/html').end(LOGIN);
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });

  return {
    url,
    /** Registers a client for the relay at this origin. */
    async register(origin: string) {
      const body = JSON.stringify({ redirect_uris: [`${origin}/oidc/callback`] });
      const answer = await fetch(`${url}/reg`, {
        method: 'POST',
        body,
        headers: { 'content-type': 'application/json' },
      });
      const { client_id, client_secret } = await answer.json();
      return { issuer: url, clientId: client_id as string, clientSecret: client_secret as string };
    },
    /** Does a browser's part of a sign-in, and returns what the relay needs to finish it. */
    async logIn({ url: start, ticket }: { url: string; ticket: string }, email: string) {
      const cookies = new Map<string, string>();
      let at = new URL(start);
      while (at.origin === url) {
        if (at.pathname.startsWith('/interaction/')) at.searchParams.set('email', email);
        const answer = await fetch(at, { redirect: 'manual', headers: { cookie: [...cookies.values()].join('; ') } });
        for (const cookie of answer.headers.getSetCookie()) cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
        const next = answer.headers.get('location');
        if (!next) throw new Error(`The issuer answered ${answer.status}: ${await answer.text()}`);
        at = new URL(next, at);
      }
      return { ticket, query: at.search };
    },
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
