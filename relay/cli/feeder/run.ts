import { hash, X509Certificate } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import type { IClientOptions } from 'mqtt';
import { unlessThrown } from '../../../schema/errors.ts';
import { EXIT, Failure, STOP_SIGNALS } from '../../../schema/failure.ts';
import { npubOf, readSecretKey } from '../../../schema/keys.ts';
import { findChannel } from '../../client/channels.ts';
import type { Client } from '../../client/client.ts';
import { asError } from '../../client/refused.ts';
import { retrying } from '../../client/retry.ts';
import { configPath, userKey } from '../client/account.ts';
import { withClient } from '../client/connect.ts';
import { printable } from '../client/shown.ts';
import { accessChecker } from './access.ts';
import { Broker } from './broker.ts';
import { type Config, type Route, readConfig } from './config.ts';
import { EventWriter } from './events.ts';
import { Feeder } from './feeder.ts';
import { frameSender } from './frames.ts';
import { Journal } from './journal.ts';
import { withoutOverlap } from './topics.ts';

/** How long a feeder that is told to stop waits for what is under way. */
const DRAIN_MS = 5000;
const REPORT_MS = 60_000;

const warned = new LRUCache<string, true>({ max: 100, ttl: REPORT_MS });

/** The same words are said once a minute at most. */
function warn(text: string): void {
  if (warned.has(text)) return;
  warned.set(text, true);
  console.error(printable(text));
}

function read(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new Failure(EXIT.config, `${path} cannot be read: ${asError(error).message}`);
  }
}

/** Node skips an authority that it cannot read, and finds a bad certificate only as it connects. */
function checkTls({ ca, cert, key }: Record<'ca' | 'cert' | 'key', Buffer | undefined>): void {
  if (ca && !unlessThrown(() => new X509Certificate(ca.toString())))
    throw new Failure(EXIT.config, 'ca_file must hold a certificate in PEM.');
  if (cert && key && !unlessThrown(() => createSecureContext({ cert, key })))
    throw new Failure(
      EXIT.config,
      'cert_file and key_file must hold a certificate and its own key, in PEM and with no passphrase.',
    );
}

/** A WebSocket address may have a token in its query. */
const shownBroker = ({ broker }: Config): string => broker.replace(/\?.*/s, '');

function brokerOptions(config: Config, folder: string): IClientOptions {
  const files = [config.password_file, config.ca_file, config.cert_file, config.key_file];
  const [secret, ca, cert, key] = files.map((path) => (path ? read(resolve(folder, path)) : undefined));
  const password = secret ? new TextDecoder().decode(secret).replace(/\r?\n$/, '') : process.env.MQTT_PASSWORD;
  const username = config.username ?? (process.env.MQTT_USERNAME || undefined);
  if (password && !username) throw new Failure(EXIT.config, 'A password needs username in the file, or MQTT_USERNAME.');
  checkTls({ ca, cert, key });
  const protocolVersion = config.version === '5' ? 5 : 4;
  // As bytes, since mqtt-packet's debugging output shows each string that it writes.
  return { protocolVersion, username, password: password ? Buffer.from(password) : undefined, ca, cert, key };
}

function describe({ topic, channel, as, kind, stream, sealed, qos, drop_repeats, drop_unchanged }: Route): string {
  const form = as === 'events' ? `events of kind ${kind}` : `the ${sealed ? 'sealed, ' : ''}${as} stream ${stream}`;
  const drops = Object.entries({ repeats: drop_repeats, unchanged: drop_unchanged })
    .map(([what, seconds]) => (seconds ? `, dropping ${what} for ${seconds} s` : ''))
    .join('');
  return `${topic} at QoS ${qos} goes to ${channel} as ${form}${drops}`;
}

/** Makes the parts, once the relay has said that the key may write in every channel. */
async function prepare(client: Client, config: Config, folder: string, fail: (error: Error) => void) {
  const retry = {
    signal: client.signal,
    onRetry: (error: Error) => warn(`${client.address}: ${error.message}`),
  };
  const pubkey = await client.requireSigner().getPublicKey();
  const { self } = await retrying(() => client.info(), retry);
  const checkAccess = accessChecker(client, pubkey, retry);
  const ids = new Map<string, string>();
  for (const name of new Set(config.routes.map(({ channel }) => channel))) {
    const { id } = await retrying(() => findChannel(client, name), retry);
    await checkAccess(id);
    ids.set(name, id);
  }
  const routes = config.routes.map((route) => ({ ...route, channel: ids.get(route.channel) as string }));
  // Every broker must take an id of 23 letters and digits.
  const clientId = config.client_id ?? `meridian${hash('sha256', pubkey + self).slice(0, 15)}`;
  const session = hash('sha256', `${self} ${clientId}`).slice(0, 16);
  const sendFrame = await frameSender(client, routes, retry.onRetry, fail);
  const journal = new Journal(config.state_dir ? resolve(folder, config.state_dir) : configPath('feeders', session));
  const events = new EventWriter(client, readSecretKey(userKey() ?? ''), retry);
  // The relay tells a key that it has banned or removed by ending its connections, and answers none of its events.
  let connections = 0;
  client.listen({ began: () => void (connections++ > 0 && checkAccess(routes[0].channel).catch(fail)) });
  return {
    pubkey,
    clientId,
    journal,
    feeder: new Feeder({ client, journal, routes, events, sendFrame, checkAccess, warn }),
  };
}

async function forwardMessages(client: Client, config: Config, folder: string, options: IClientOptions): Promise<void> {
  // Each message that waits out a rate limit listens to it.
  setMaxListeners(0, client.signal as AbortSignal);
  let fail: (error: Error) => void = () => undefined;
  const stopped = new Promise<undefined>((stop, reject) => {
    fail = reject;
    for (const signal of STOP_SIGNALS) process.once(signal, () => stop(undefined));
  });
  const parts = await Promise.race([prepare(client, config, folder, fail), stopped]);
  if (!parts) return;
  const { pubkey, clientId, journal, feeder } = parts;
  const address = shownBroker(config);
  const subscriptions = withoutOverlap(config.routes);
  const filters = subscriptions.map(({ levels }) => levels.join('/'));
  let hadSession = journal.filters.length > 0;
  journal.filters = [...new Set([...journal.filters, ...filters])];
  await journal.save();

  async function subscribe(): Promise<void> {
    const stale = journal.filters.filter((filter) => !filters.includes(filter));
    if (!(await broker.subscribe(subscriptions, stale))) return;
    [journal.filters, hadSession] = [filters, true];
    warned.clear();
    console.log(printable(`Feeding ${address} into ${client.address} as ${npubOf(pubkey)} (client ${clientId})`));
  }

  const broker = new Broker(
    config.broker,
    { ...options, clientId },
    {
      connected(resumed) {
        if (hadSession && !resumed)
          warn('The broker has not kept the session, so what it held for this feeder is lost.');
        feeder.redeliveries.connected(resumed);
        subscribe().catch(fail);
      },
      message: (packet) => feeder.take(packet),
      caughtUp: () => feeder.redeliveries.endResending(),
      confirmed: () => void journal.save().catch(fail),
      problem: (text) => warn(`${address}: ${text} Trying again.`),
      refused: (text) => fail(new Failure(EXIT.config, printable(`${address}: ${text}`))),
      failed: fail,
    },
  );
  let reported = '';
  const report = (): void => {
    const counts = Object.entries(feeder.counts).map(([name, count]) => `${count} ${name}`);
    if (reported !== counts.join()) console.log(`So far: ${counts.join(', ')}`);
    reported = counts.join();
  };
  const reporting = setInterval(report, REPORT_MS);
  try {
    await stopped;
    await Promise.race([broker.drain(), sleep(DRAIN_MS, undefined, { ref: false })]);
  } finally {
    clearInterval(reporting);
    broker.close();
    client.close();
    report();
    await journal.close();
  }
}

export async function runFeeder(path: string, { check, json }: { check?: true; json?: true }): Promise<void> {
  const config = readConfig(read(path), path);
  const options = brokerOptions(config, dirname(path));
  if (!check) return withClient((client) => forwardMessages(client, config, dirname(path), options), { lasting: true });
  const filters = withoutOverlap(config.routes).map(({ levels }) => levels.join('/'));
  const broker = shownBroker(config);
  const lines = [...config.routes.map(describe), `It subscribes to ${filters.join(', ')} at ${broker}`];
  console.log(json ? JSON.stringify({ ...config, broker, filters }) : printable(lines.join('\n')));
}
