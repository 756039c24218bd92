import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import sharp from 'sharp';
import { throwawayKey } from '../load/signer.ts';
import { blossomToken, signing, times } from '../load/venue.ts';
import { emptyCommunity, library, libraryHost } from './communities.ts';
import { type Load, load } from './load.ts';
import type { Noise } from './noise.ts';

const APP = signing(throwawayKey('app'));

async function upload(noise: Noise, index: number, body: Buffer): Promise<string> {
  const sha256 = hash('sha256', body);
  await noise.call(index, '/upload', { method: 'PUT', headers: blossomToken('upload', sha256), body });
  return sha256;
}

export const HTTP_LOADS: Load[] = [
  load({
    name: 'unfinished-bodies',
    about: '600 HTTP calls send all but the last byte of a 1 MB body',
    prepare: emptyCommunity,
    play(noise) {
      const body = Buffer.alloc(1_000_000, ' ');
      return noise.clients(600, async (index) => {
        const call = noise.begin(index, '/query', { headers: { 'content-length': body.length + 1 } });
        call.write(body);
        noise.note(`HTTP ${(await once(call, 'response'))[0].statusCode}`);
        call.destroy();
        await sleep(2000);
      });
    },
  }),
  load({
    name: 'unread-answers',
    about: '200 HTTP queries for 100,000 events are never read',
    prepare: libraryHost,
    play(noise) {
      const body = JSON.stringify(times(50, (topic) => ({ '#t': [`topic-${topic}`], limit: 2000 })));
      return noise.clients(200, (index) => noise.abandon(index, '/query', { body }));
    },
  }),
  load({
    name: 'feeds',
    about: "an app reads its feed's first page from 8 clients",
    async prepare(stage) {
      const venue = await library(stage);
      await venue.manage('installapp', APP.pubkey);
      return { host: venue.host };
    },
    play: (noise) => noise.clients(8, (index) => noise.call(index, '/feed', { as: APP, body: '{"after":0}' })),
  }),
  load({
    name: 'images',
    about: '16 clients upload images of 49 million pixels',
    async prepare(stage) {
      const create = { width: 7000, height: 7000, channels: 4, background: '#1238' } as const;
      const image = await sharp({ create }).png({ progressive: true }).toBuffer();
      return { ...(await emptyCommunity(stage)), image };
    },
    play: (noise, { image }) =>
      noise.clients(16, (index) => upload(noise, index, Buffer.concat([image, randomBytes(8)]))),
  }),
  load({
    name: 'downloads',
    about: '4 clients upload 50 MB each, and 200 downloads of it are never read',
    prepare: emptyCommunity,
    async play(noise) {
      const body = randomBytes(50_000_000);
      const sha256 = await upload(noise, 0, body);
      const download = { method: 'GET', headers: blossomToken('get', sha256) };
      await Promise.all([
        noise.clients(200, (index) => noise.abandon(index, `/${sha256}`, download)),
        noise.clients(4, (index) => upload(noise, index, body.subarray(1 + index))),
      ]);
    },
  }),
];
