// Which community the client commands use, and as which key: from the environment, or else from the user's files.
import { createHash, randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { unlessThrown } from '../../../schema/errors.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { readSecretKey } from '../../../schema/keys.ts';
import type { Signer } from '../../client/signers.ts';
import { readRelayUrl } from '../../core/command-line/parsers.ts';

const LOCAL_URL = 'ws://localhost:7447';

export const configPath = (...names: string[]): string =>
  join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'meridian', ...names);

const read = (path: string): string | undefined => (existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined);

export function writePrivate(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(path, text, { mode: 0o600, flush: true });
}

/** The secret key in a file, which is made if it is not there. Of two commands that make it at once, one wins. */
export function keptKey(path: string): string {
  if (!existsSync(path)) {
    const draft = `${path}.${process.pid}`;
    writePrivate(draft, `${randomBytes(32).toString('hex')}\n`);
    try {
      linkSync(draft, path);
    } catch (error) {
      if (!existsSync(path)) throw error;
    } finally {
      rmSync(draft);
    }
  }
  return read(path) as string;
}

export const givenKey = (): string | undefined => process.env.NOSTR_SECRET_KEY?.trim() || undefined;

/** The user's own key, if they have one. */
export const userKey = (): string | undefined => givenKey() ?? read(configPath('key'));

export function communityUrl(): string {
  const url = readRelayUrl(process.env.MERIDIAN_URL || read(configPath('url')) || LOCAL_URL);
  if (url) return url.origin;
  throw new Failure(EXIT.config, "MERIDIAN_URL must be a community's address, such as wss://team.example.com.");
}

export const rememberUrl = (url: string): void => writePrivate(configPath('url'), `${url}\n`);

/** No message quotes the key. */
export async function signerFor(key: string): Promise<Signer & { close?(): void }> {
  if (!key.startsWith('bunker://')) {
    if (readSecretKey(key)) return (await import('../../client/signers.ts')).keySigner(key);
    const source = key === givenKey() ? 'NOSTR_SECRET_KEY' : `The key under ${configPath()}`;
    throw new Failure(EXIT.config, `${source} must be an nsec, 64 hex digits or a bunker:// address.`);
  }
  const { bunkerSigner, readBunker } = await import('../../client/bunker.ts');
  const bunker = await readBunker(key);
  // A signer knows its clients by their keys, and the secret in its address works once.
  const path = configPath('signers', createHash('sha256').update(key).digest('hex').slice(0, 32));
  const clientKey = Buffer.from(keptKey(path), 'hex');
  const signer = bunkerSigner(bunker, clientKey, (url) => console.error(`Your signer asks you to open ${url}`));
  try {
    if (!existsSync(`${path}.connected`)) await signer.connect();
  } catch (error) {
    signer.close();
    throw error;
  }
  writePrivate(`${path}.connected`, '');
  return signer;
}

/** The process that a pid file names, if that is another one and still runs. */
export function lockHolder(path: string): number | undefined {
  const pid = Number(read(path));
  // In a container, a restarted process has the number that it had before.
  return pid > 0 && pid !== process.pid && unlessThrown(() => process.kill(pid, 0)) ? pid : undefined;
}
