import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { need } from './tools.ts';

/** A private authority in `folder`, and a certificate that it signed for `names`, such as `DNS:localhost`. */
export function issueCertificate(folder: string, names: string, days = 90) {
  need('OpenSSL');
  const [ca, caKey, cert, key] = ['ca.pem', 'ca.key', 'server.crt', 'server.key'].map((name) => join(folder, name));
  const request = (...flags: string[]) =>
    execFileSync(
      'openssl',
      ['req', '-x509', '-nodes', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', ...flags],
      {
        stdio: 'pipe',
      },
    );
  request('-subj', '/CN=Test authority', '-keyout', caKey, '-out', ca);
  request(
    ...['-subj', '/CN=Test server', '-keyout', key, '-out', cert, '-CA', ca, '-CAkey', caKey, '-days', String(days)],
    ...['-addext', `subjectAltName=${names}`, '-addext', 'basicConstraints=CA:FALSE'],
  );
  return { ca, cert, key, pair: { cert: readFileSync(cert), key: readFileSync(key) } };
}
