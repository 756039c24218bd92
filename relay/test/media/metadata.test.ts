import sharp from 'sharp';
import { beforeAll, expect, test } from 'vitest';
import { useDeployment } from '../support/acceptance.ts';
import { blossom, sha256, someBytes } from './blossom.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });
let community: Awaited<ReturnType<typeof deployment.community>>;
let api: ReturnType<typeof blossom>;
beforeAll(async () => {
  community = await deployment.community('open');
  api = blossom(deployment.relay.port, community);
});

const PLACE = 'Rue-du-Canari';
const share = (bytes: Buffer, headers = {}, verb = 'media') =>
  api.send('PUT', '/media', { ...api.signed(community.owner, verb, bytes), ...headers }, bytes);
const fetched = async (url: string) => (await api.get(url)).body;
const pixels = (bytes: Buffer) => sharp(bytes, { animated: true }).raw().toBuffer();
const noise = (frames = 1) =>
  sharp(someBytes(60 * 40 * 3 * frames), { raw: { width: 60, height: 40 * frames, channels: 3, pageHeight: 40 } });
const located = (image = noise()) =>
  image
    .withExif({ IFD0: { ImageDescription: PLACE }, IFD3: { GPSLatitudeRef: 'N', GPSLatitude: '51/1 30/1 3230/100' } })
    .withXmp(`<x:xmpmeta xmlns:x="adobe:ns:meta/">${PLACE}</x:xmpmeta>`);

test.each([
  ['jpeg', {}],
  ['jpeg', { progressive: true }],
  ['png', {}],
  ['webp', {}],
  ['avif', {}],
] as const)('/media strips a %s %j and keeps how it is shown, and /upload keeps its bytes', async (format, options) => {
  const image = located().withMetadata({ orientation: 6 }).withIccProfile('p3').toFormat(format, options);
  // Phones put a second image or a video after the first.
  const photo = Buffer.concat([await image.toBuffer(), Buffer.from(format === 'avif' ? '' : PLACE)]);
  const before = await sharp(photo).metadata();
  expect(before.exif.includes(PLACE)).toBe(true);

  const { status, json } = await share(photo);
  expect([status, json.type, json.dim]).toEqual([201, `image/${format}`, '40x60']);
  const served = await fetched(json.url);
  expect(Object.fromEntries(json.nip94)).toMatchObject({ x: sha256(served), ox: sha256(photo) });
  const after = await sharp(served).metadata();
  expect([served.includes(PLACE), after.xmp, after.icc]).toEqual([false, undefined, before.icc]);
  // There is room for the orientation alone.
  expect(after.exif?.length ?? 0).toBeLessThanOrEqual(32);
  if (format !== 'avif') expect(await pixels(served)).toEqual(await pixels(photo));
  expect((await api.get(`/${sha256(photo)}`, community.owner)).status).toBe(404);
  expect((await share(photo)).status).toBe(200);

  const kept = await api.upload(community.owner, photo);
  expect(await fetched(kept.url)).toEqual(photo);
  const thumbnail = await sharp(await fetched(kept.thumb)).metadata();
  expect([thumbnail.width, thumbnail.exif, thumbnail.xmp]).toEqual([40, undefined, undefined]);
});

test.each(['gif', 'webp'] as const)('an animated %s keeps its frames, delays and loops', async (format) => {
  const motion = { loop: 3, delay: [100, 200, 300] };
  let bytes = await located(noise(3)).toFormat(format, motion).toBuffer();
  const comment = Buffer.from(`\x21\xfe${String.fromCharCode(PLACE.length)}${PLACE}\0\x3b`, 'latin1');
  if (format === 'gif') bytes = Buffer.concat([bytes.subarray(0, -1), comment]);
  const served = await fetched((await share(bytes)).json.url);
  expect([bytes.includes(PLACE), served.includes(PLACE)]).toEqual([true, false]);
  expect(await sharp(served).metadata()).toMatchObject({ pages: 3, ...motion });
  expect(await pixels(served)).toEqual(await pixels(bytes));
});

test('what cannot be stripped is refused, and nothing of it is stored', async () => {
  const [tiff, jpeg] = [await located().tiff().toBuffer(), await located().jpeg().toBuffer()];
  const list = async () => (await api.list(community.owner)).json;
  const before = await list();
  expect(await share(tiff, { 'content-type': 'image/jpeg' })).toMatchObject({
    status: 415,
    reason: expect.stringContaining('PUT /upload'),
  });
  expect((await share(jpeg.subarray(0, -100))).status).toBe(422);
  expect((await share(jpeg, {}, 'delete')).status).toBe(401);
  const ask = async (type: string) => {
    const headers = { ...api.signed(community.owner, 'media', jpeg), 'x-content-length': 9, 'x-content-type': type };
    return (await api.send('HEAD', '/media', headers)).status;
  };
  expect([await ask('image/jpeg'), await ask('video/mp4')]).toEqual([200, 415]);
  await deployment.meridian(['media', 'takedown', sha256(jpeg), '--host', community.host]);
  expect((await share(jpeg)).status).toBe(403);
  expect(await list()).toEqual(before);
});
