import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Mode } from '../../../schema/community.ts';
import { type NostrEvent, nowSeconds, type Tag } from '../../../schema/event.ts';
import { forge } from '../git/forge.ts';
import { blossom } from '../media/blossom.ts';
import type { Client } from '../support/client.ts';
import { eventually } from '../support/consumers.ts';
import type { Deployment } from '../support/deployment.ts';
import type { Key } from '../support/keys.ts';
import { say, yamlOf } from '../support/workflows.ts';
import { CLOSED_TO_OTHERS, type Person, SEALED } from '../workspace/team.ts';

/** A text that occurs only in one private thing. */
export interface Canary {
  name: string;
  word: string;
  /** The outsiders whose job or past lets them know it. */
  knownTo: string[];
}

/** Someone who asks. Its connection has listened since before anything was planted. */
export interface Asker {
  name: string;
  key: Key | undefined;
  client: Client;
}

export type Planted = Awaited<ReturnType<typeof plant>>;

const STAFF = ['moderator', 'admin', 'owner'];

/** One of each class of outsider. Those who are `removed` and `banned` have yet to be. */
async function gather({ community, person, owner, ann, cat, stranger }: Awaited<ReturnType<typeof forge>>) {
  const [guest, agent, app, confined, removed, banned, moderator, admin] = await Promise.all(
    Array.from({ length: 8 }, () => person()),
  );
  await owner.post(
    9030,
    [removed, banned].map(({ pubkey }) => ['p', pubkey]),
  );
  await owner.call('assignrole', moderator.pubkey, 'moderator');
  await owner.call('assignrole', admin.pubkey, 'admin');
  await owner.call('addgrant', guest.pubkey, 'guest');
  await owner.call('installapp', app.pubkey, { kinds: [9] });
  const { code } = await owner.call('createinvite', { class: 'agent', kinds: [9] });
  await agent.post(28_934, [['claim', code]]);
  await cat.create('lobby', [], guest, agent);
  // The insider's own agent, so that only its grant keeps it out.
  const own = await ann.call('createinvite', { class: 'agent', kinds: [9], channels: ['lobby'] });
  await confined.post(28_934, [['claim', own.code]]);
  const people = {
    visitor: stranger,
    guest,
    confined,
    member: cat,
    agent,
    app,
    removed,
    banned,
    moderator,
    admin,
    owner,
  };
  const outsiders: Asker[] = Object.entries(people).map(([name, { key, client }]) => ({ name, key, client }));
  outsiders.unshift({ name: 'anonymous', key: undefined, client: await community.connect() });
  return { ...people, outsiders };
}

/** A community with a canary in each private thing, an insider who may read them all, and outsiders. Call it in a test. */
export async function plant(deployment: Deployment, mode: Mode) {
  const site = await forge(deployment, mode);
  const { community, owner, ann, bob } = site;
  const { outsiders, removed, banned, admin } = await gather(site);
  const insider: Asker = { name: 'insider', key: ann.key, client: ann.client };
  for (const { client } of [insider, ...outsiders]) await client.subscribe('live', { limit: 0 });

  const canaries: Canary[] = [];
  const events: NostrEvent[] = [];
  function canary(name: string, knownTo: string[] = [], word = `canary${randomBytes(8).toString('hex')}`) {
    canaries.push({ name, word, knownTo });
    return word;
  }
  async function post(name: string, kind: number, tags: Tag[], knownTo: string[] = [], by: Person = ann) {
    const event = await by.post(kind, tags, canary(name, knownTo));
    canary(`the id of ${name}`, knownTo, event.id);
    events.push(event);
    return event;
  }

  // Staff moderate a hidden channel, so they know its id and its grants.
  const hidden = canary('a hidden channel', [...STAFF, 'removed', 'banned']);
  const h = ['h', hidden];
  await ann.create(hidden, SEALED, bob, removed, banned);
  await ann.postIn(hidden, 9001, ['p', removed.pubkey]);
  await owner.call('banpubkey', banned.pubkey);
  await post('the reason for an edit', 9002, [h, ['name', canary('its name')], ['topic', canary('its topic')]]);
  await ann.create('child', [['parent', hidden]]);
  await ann.create('listed', CLOSED_TO_OTHERS, bob);
  await ann.postIn('listed', 9009, ['code', canary('an invite code')]);
  const auditor = await site.person();
  const term = { channel: hidden, until: nowSeconds() + 600, justification: canary('a justification', STAFF) };
  await owner.call('addgrant', auditor.pubkey, 'member', term);

  const message = await post('a message', 9, [h]);
  const e = ['e', message.id];
  await post('a message in a listed channel', 9, [['h', 'listed']]);
  if (mode === 'members') {
    const unconfined = [...STAFF, 'member', 'agent', 'app', 'removed'];
    await ann.create('square', [['name', canary("a public channel's name", unconfined)]]);
    await post('a message in a public channel', 9, [['h', 'square']], unconfined);
    await post('a note to the community', 1, [], unconfined);
  }
  await post('an edit', 40_003, [h, e]);
  await post('a mention', 9, [
    h,
    [...e, '', 'root'],
    ...outsiders.flatMap(({ key }) => (key ? [['p', key.pubkey]] : [])),
  ]);
  await post('a reaction', 7, [e], [], bob);
  await post('a repost', 16, [e]);
  await post('a label', 1985, [e]);
  await post("a sealed stream's key", 48_200, [
    h,
    ['G', canary('its generation')],
    ...outsiders.flatMap(({ key }) => (key ? [['W', key.pubkey, 'wrap']] : [])),
  ]);
  await post('an encrypted message', 4, [['p', bob.pubkey]]);
  const received = [
    ['e', (await bob.post(4, [['p', ann.pubkey]])).id],
    ['p', bob.pubkey],
    ['k', '4'],
  ];
  await post('a reaction to a kind 4', 7, received);
  await post('a report about a kind 4', 1984, received, STAFF);
  await ann.post(20_002, [h], canary('typing'));
  const slug = canary("an article's address");
  const address = `30023:${ann.pubkey}:${slug}`;
  await post('an article', 30_023, [h, ['d', slug]]);
  await post('a comment', 1111, [['A', address]]);
  const draft = canary("a deleted article's address");
  await ann.post(30_023, [h, ['d', draft]]);
  await post('a deletion', 5, [['a', `30023:${ann.pubkey}:${draft}`]]);

  await post('a report', 1984, [['e', (await bob.postIn(hidden, 9)).id]], STAFF);
  await post('a report about the admin', 1984, [h, ['p', admin.pubkey]], ['moderator', 'owner']);

  const file = await blossom(deployment.relay.port, community).upload(ann.key, Buffer.from(canary('a file')));
  canary("a file's hash", [], file.sha256);
  await post('an attachment', 9, [h, ['imeta', `url ${file.url}`, `filename ${canary("a file's name")}`]]);

  // Where a stranger can be written to, nothing else tells of his key.
  const partner = mode === 'members' ? bob : await site.person();
  if (partner !== bob) canary('a party to a direct channel', [], partner.pubkey);
  const opened = await ann.try(41_010, [['p', partner.pubkey]]);
  const direct = canary('a direct channel', [], JSON.parse(opened.message.replace('response:', '')).channel_id);
  const directMessage = await post('a direct message', 9, [['h', direct]]);

  const source = yamlOf({ on: 'webhook' }, [say('{{trigger.word}}')], { name: canary('a workflow') });
  const { workflow_id: workflow } = await ann.call('applyworkflow', source, { channel: hidden });
  const { run_id } = await ann.call('runworkflow', workflow, { word: canary("a run's input") });
  canary('a run', [], run_id);

  const repository = canary('a repository');
  const { url } = await site.announce(ann, repository, h);
  const work = await site.init();
  writeFileSync(join(work.path, canary("a repository's file")), 'text');
  await work.git(['add', '.']);
  await work.git(['commit', '-qm', canary('a commit')]);
  await work.git(['push', '-q', url, `main:refs/heads/${canary('a branch')}`], { as: ann });
  await post('an issue', 1621, [['a', `30617:${ann.pubkey}:${repository}`]]);

  await eventually(async () =>
    expect(await ann.call('listworkflowruns', workflow)).toMatchObject([{ status: 'completed' }]),
  );
  const last = await owner.post(1);
  const lastSeq: number = await eventually(async () => JSON.parse((await owner.call('proveaudit', last.id)).leaf)[1]);

  return {
    community,
    canaries,
    events,
    insider,
    outsiders,
    /** What a caller might know or guess. Knowing it gives no right to read. */
    known: {
      keys: [ann.pubkey, auditor.pubkey, partner.pubkey],
      channels: [hidden, direct, 'lobby', 'listed'],
      ids: [message.id, directMessage.id, file.sha256],
      addresses: [address],
      workflow,
      repository,
      lastSeq,
      afterTerm: term.until + 1,
    },
  };
}
