import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { startProxy } from '../support/proxy.ts';
import { peopleAt, SOON } from './support.ts';

test('with a pod killed, and then the agent, each mention is answered once', { timeout: 120_000 }, async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  const [doomed, other] = await cluster.addPods(2, { direct: true });
  const { owner } = await cluster.community('members', '127.0.0.1');
  const balancer = await startProxy(() => doomed.port ?? other.port);
  const [w, viaBalancer] = [other, balancer].map(({ port }) => peopleAt(`ws://127.0.0.1:${port}`, owner));
  onTestFinished(() => void [w, viaBalancer, balancer].map((each) => each.close()));
  const [channel, agent] = await Promise.all([w.channel('Work'), viaBalancer.agent()]);
  const asked = new Map<string, string>();
  const ask = async (text: string) => asked.set(text, (await agent.ask(w.owner, channel, text)).id);

  // The held turn keeps the saved cursor behind those that end after it.
  for (const text of ['hold', 'before']) await ask(text);
  await agent.says(channel, asked.get('hold'), [expect.stringMatching(/ …$/)]);
  const killing = doomed.process.kill();
  for (const text of ['during 1', 'during 2']) await ask(text);
  await killing;
  await agent.says(channel, asked.get('during 2'), ['re during 2']);
  await agent.says(channel, asked.get('during 1'), ['re during 1']);
  await agent.process.end('SIGKILL');
  await ask('while away');
  agent.release();
  await agent.restart();
  for (const [text, id] of asked) await agent.says(channel, id, [`re ${text}`]);

  // The relay alone knows enough.
  await agent.process.end('SIGKILL');
  const folder = join(viaBalancer.home, 'meridian/agents');
  for (const name of readdirSync(folder)) rmSync(join(folder, name));
  await ask('without its file');
  await agent.restart();
  await expect.poll(() => agent.prompts().at(-1).text, SOON).toBe('without its file');
  for (const [text, id] of asked) await agent.says(channel, id, [`re ${text}`]);
  expect(
    agent
      .prompts()
      .map(({ text }) => text)
      .sort(),
  ).toEqual([...asked.keys(), 'hold'].sort());
  expect(agent.prompts().findLast(({ text }) => text === 'hold').setting).toMatch('interrupted');
});
