import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import type { NostrEvent, Tag } from '../../../schema/event.ts';
import { blossom } from '../media/blossom.ts';
import type { Deployment } from '../support/deployment.ts';
import { eventually, ON_MESSAGE, say, yamlOf } from '../support/workflows.ts';
import { type Person, team } from '../workspace/team.ts';
import type { Places } from './traces.ts';

export const newWord = (name: string) => `${name.replace(/\W/g, '').toLowerCase()}${randomBytes(6).toString('hex')}`;

export type Scene = Awaited<ReturnType<typeof scene>>;
export type Planted = Awaited<ReturnType<Scene['plant']>>;

/** A community in which words are planted. With `waiting`, each message leaves a run that waits for approval. */
export async function scene(d: Deployment, { waiting = true } = {}) {
  const t = await team(d);
  const { community, owner, bob } = t;
  const media = blossom(d.relay.port, community);
  const uploads: { path: string; author: Person }[] = [];
  await d.store.directory.change(community.id, () => ({ settings: { limits: { maxChannelPastSeconds: 10 ** 8 } } }));

  async function member() {
    const person = await t.person();
    await owner.call('addgrant', person.pubkey, 'member');
    return person;
  }

  /** Its workflow repeats each message, in a post and in a request for approval. */
  async function channel(id: string, tags: Tag[] = []) {
    await owner.create(id, tags);
    const ask = { action: 'request_approval', from: 'any', message: '{{trigger.text}}' };
    const steps = [say('Heard: {{trigger.text}}'), ...(waiting ? [ask] : [])];
    await owner.call('applyworkflow', yamlOf(ON_MESSAGE, steps), { channel: id });
  }

  /** Waits until the relay has posted these many events of a kind with the word. */
  const posted = (word: string, kind: number, count = 1) =>
    eventually(async () => {
      const events = await owner.client.query({ kinds: [kind], authors: [community.self] });
      expect(events.filter(({ content }) => content.includes(word))).toHaveLength(count);
    });

  const repost = (event: NostrEvent, tags: Tag[] = [['e', event.id]]) => bob.post(16, tags, JSON.stringify(event));

  /** A new member's message with a new word, and a copy of it of every sort. */
  async function plant(name: string, { h = 'room', kind = 9, tags = [] as Tag[], date = 0 } = {}) {
    const [word, author] = [newWord(name), await member()];
    const upload = await media.upload(author.key, Buffer.from(`A file about ${word}`));
    uploads.push({ path: upload.path, author });
    const message = await author.post(kind, [['h', h], ...tags], `${word} ${upload.url}`, date);
    let edit = message;
    for (const depth of [1, 2, 3])
      edit = await author.post(
        40_003,
        [
          ['h', h],
          ['e', edit.id],
        ],
        `${word} ${depth}`,
      );
    const copies = [edit, await repost(await repost(message)), await repost(edit), await repost(message, [])];
    if (kind === 9) await posted(word, waiting ? 46_010 : 9);
    return { word, author, message, copies };
  }

  /** What the owner, who may read everything here, is given, and each uploader for her own file. */
  async function inAnswers(words: string[]): Promise<Places> {
    const answers = {
      query: await owner.client.query({ limit: 2000 }),
      search: (await Promise.all(words.map((search) => owner.client.query({ search })))).flat(),
    };
    const places: Places = Object.entries(answers).map(([name, answer]) => [name, JSON.stringify(answer)]);
    for (const { path, author } of uploads) places.push(['download', (await media.get(path, author.key)).body]);
    for (const method of await owner.call('supportedmethods')) {
      if (method.startsWith('list')) places.push([method, JSON.stringify(await owner.rpc(method))]);
    }
    for (const { id } of await owner.call('listworkflows'))
      places.push(['listworkflowruns', JSON.stringify(await owner.rpc('listworkflowruns', id))]);
    return places;
  }

  await channel('room');
  return { ...t, media, member, channel, posted, repost, plant, inAnswers };
}
