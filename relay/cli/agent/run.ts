import type { McpServer } from '@agentclientprotocol/sdk';
import { EXIT, Failure, STOP_SIGNALS } from '../../../schema/failure.ts';
import { npubOf } from '../../../schema/keys.ts';
import type { Client } from '../../client/client.ts';
import { asError } from '../../client/refused.ts';
import { retrying, within } from '../../client/retry.ts';
import { communityUrl } from '../client/account.ts';
import { withClient } from '../client/connect.ts';
import { readLink } from '../client/join.ts';
import { runHarness } from './harness.ts';
import { agentKey, enrol } from './member.ts';
import type { AgentOptions } from './options.ts';
import { AgentProcess } from './process.ts';

/** `npx` may have to fetch the agent first. */
const START_MS = 120_000;

function toolServers({ tools }: AgentOptions, url: string, key: string): McpServer[] {
  const args = [process.argv[1], 'mcp', ...(tools === 'read' ? ['--read-only'] : [])];
  const env = Object.entries({ MERIDIAN_URL: url, NOSTR_SECRET_KEY: key }).map(([name, value]) => ({ name, value }));
  return tools === 'none' ? [] : [{ name: 'meridian', command: process.execPath, args, env }];
}

export async function runAgent(command: string[], options: AgentOptions): Promise<void> {
  const [url, key] = [readLink(options.invite ?? '').url ?? communityUrl(), agentKey(options)];
  const start = (): AgentProcess => new AgentProcess(command, toolServers(options, url, key));
  let agent = start();
  const running = (): AgentProcess => {
    if (!agent.ended) return agent;
    agent.stop();
    agent = start();
    return agent;
  };
  const work = async (client: Client): Promise<void> => {
    for (const signal of STOP_SIGNALS) process.once(signal, () => client.close());
    const onRetry = (error: Error): void => console.error(`${url}: ${error.message} Trying again.`);
    try {
      const member = await retrying(() => enrol(client, options), { signal: client.signal, onRetry });
      const ready = (): void =>
        console.log(`${options.name ?? 'The agent'} is listening at ${url} as ${npubOf(member.pubkey)}`);
      await runHarness(member, options, running, ready).finally(() => member.state.close());
    } catch (error) {
      if (!client.signal?.aborted) throw error;
    }
  };
  try {
    await within(START_MS, agent.ready, 'it does not answer').catch((error) => {
      throw new Failure(EXIT.config, `${command[0]} did not start as an ACP agent: ${asError(error).message}`);
    });
    await withClient(work, { url, key, lasting: true });
  } finally {
    agent.stop();
  }
}
