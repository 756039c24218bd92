import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connectAsync, type MqttClient } from 'mqtt';
import { afterAll, beforeAll, expect } from 'vitest';
import { stringify } from 'yaml';
import { tagValue } from '../../../schema/event.ts';
import { randomHex } from '../../client/http.ts';
import { background, SOON, workspace } from '../sdk/support.ts';
import { type Env, ROOT } from '../support/relay-process.ts';
import { type Mosquitto, startMosquitto } from './mosquitto.ts';

/** One relay, one broker and one device for a file's tests. */
export function plant(settings: Env = {}, brokerSettings?: string[]) {
  const team = workspace({ MERIDIAN_CONSUMERS: 'none', ...settings });
  const made = { team, site } as { team: typeof team; site: typeof site; broker: Mosquitto; device: MqttClient };
  beforeAll(async () => {
    made.broker = await startMosquitto(team.home, brokerSettings);
    made.device = await connectAsync(made.broker.url);
  });
  afterAll(async () => {
    await made.device?.endAsync(true);
    await made.broker?.stop();
  });

  /** A private channel, a key that may write there, and topics of their own. */
  async function site() {
    const root = `s${randomHex(4)}`;
    const [channel, self] = await Promise.all([team.channel(root, true), team.member()]);
    await team.owner.manage('addgrant', self.pubkey, 'member', { channel });
    const path = join(team.home, `${root}.yaml`);
    const stored = async () => {
      const events = await team.owner.queryAll({ authors: [self.pubkey], '#h': [channel] });
      const order = (event) => `${tagValue(event, 'received')} ${tagValue(event, 'uid')}`;
      return events.sort((a, b) => (order(a) < order(b) ? -1 : 1));
    };
    const contents = async () => (await stored()).map(({ content }) => content);
    return {
      root,
      channel,
      self,
      path,
      stored,
      contents,
      /** Topics are under the site's root, and the channel is the site's unless another is named. */
      write(routes: Record<string, unknown>[] = [{}], more: object = {}) {
        const all = routes.map(({ topic = '#', ...route }) => ({ topic: `${root}/${topic}`, channel, ...route }));
        writeFileSync(path, stringify({ broker: made.broker.url, state_dir: root, ...more, routes: all }));
      },
      start: (env: Env = {}, ready = /^Feeding/m) =>
        background(['feeder', 'mqtt', path], { ...self.env, ...env }, ready),
      publish: (topic: string, payload: string | Buffer, options = {}) =>
        made.device.publishAsync(`${root}/${topic}`, payload, { qos: 1, ...options }),
      holds: (expected: unknown[]) => expect.poll(contents, SOON).toEqual(expected),
      state: (name: string) =>
        readFileSync(join(team.home, root, name), 'utf8')
          .split('\n')
          .slice(0, -1)
          .map((line) => JSON.parse(line)),
    };
  }

  return made;
}

/** The fenced blocks of a page, in one language. */
export const blocksOf = (page: string, language: string) =>
  readFileSync(join(ROOT, 'docs', page), 'utf8')
    .split(`\`\`\`${language}\n`)
    .slice(1)
    .map((block) => block.split('\n```')[0]);
