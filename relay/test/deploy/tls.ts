import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { expect, onTestFinished } from 'vitest';
import { issueCertificate } from '../support/certificates.ts';
import { Client } from '../support/client.ts';
import type { Key } from '../support/keys.ts';
import { freePort } from '../support/postgres.ts';
import { type Env, ROOT } from '../support/relay-process.ts';
import { type Processes, replacing } from './processes.ts';

/** Not the proxy's own address, so that the relay's idea of the client's can be told from it. */
export const CLIENT_ADDRESS = '127.0.0.2';

interface Sending {
  method?: string;
  headers?: OutgoingHttpHeaders;
  body?: string | Uint8Array;
}

/** A client of a proxy on loopback, which checks the certificate against the host and that authority alone. */
function overTls(name: string, port: number, authority: string) {
  const host = `${name}:${port}`;
  const address = { host: '127.0.0.1', port, localAddress: CLIENT_ADDRESS };
  const createConnection = () => connect({ ...address, servername: name, ca: readFileSync(authority) });
  async function send(path: string, { method, headers, body }: Sending = {}) {
    const sent = request({ createConnection, path, method, headers: { host, ...headers } });
    const [response] = (await once(sent.end(body), 'response')) as [IncomingMessage];
    sent.on('error', () => {});
    return { status: response.statusCode, body: await buffer(response) };
  }
  return {
    base: `https://${host}`,
    send,
    ready: async () => expect((await send('/readyz')).status).toBe(200),
    async connect(key: Key) {
      const client = await Client.connect(port, { host, createConnection });
      onTestFinished(() => client.close());
      expect(await client.auth(key, `wss://${host}`)).toMatchObject({ ok: true });
      return client;
    },
  };
}

/** Runs the file as it is, under options that keep Caddy on loopback and make it its own authority. */
export async function startCaddy(processes: Processes, host: string, env: Env, file = join(ROOT, 'deploy/Caddyfile')) {
  const [folder, port] = [processes.folder(), await freePort()];
  const options = [
    'admin off',
    'local_certs',
    'skip_install_trust',
    'auto_https disable_redirects',
    'default_bind 127.0.0.1',
    `https_port ${port}`,
    `storage file_system ${folder}`,
  ];
  writeFileSync(join(folder, 'Caddyfile'), `{\n${options.join('\n')}\n}\nimport ${file}\n`);
  const caddy = processes.start(['caddy', 'run'], { cwd: folder, env });
  const client = overTls(host, port, join(folder, 'pki/authorities/local/root.crt'));
  await caddy.until(client.ready);
  return { ...client, stop: caddy.stop };
}

export async function startNginx(processes: Processes, host: string, relayPort: number) {
  const [folder, port] = [processes.folder(), await freePort()];
  const { ca, cert, key } = issueCertificate(folder, `DNS:${host}`);
  const site = replacing(readFileSync(join(ROOT, 'deploy/nginx.conf'), 'utf8'), {
    'listen 443': `listen 127.0.0.1:${port}`,
    'listen [::]:443 ssl;': '',
    '/etc/letsencrypt/live/relay.example.com/fullchain.pem': cert,
    '/etc/letsencrypt/live/relay.example.com/privkey.pem': key,
    'relay.example.com': host,
    '127.0.0.1:7447': `127.0.0.1:${relayPort}`,
  });
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
  const file = join(folder, 'nginx.conf');
  writeFileSync(file, `daemon off; pid pid; events {}\nhttp { access_log off; ${paths.join(' ')}\n${site}}`);
  const client = overTls(host, port, ca);
  const nginx = processes.start(['nginx', '-p', folder, '-e', 'stderr', '-c', file]);
  await nginx.until(client.ready);
  return { ...client, stop: nginx.stop };
}
