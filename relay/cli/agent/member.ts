// How an agent gets its key and its place in a community.
import { existsSync } from 'node:fs';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { Kind } from '../../../schema/kinds.ts';
import { findChannel } from '../../client/channels.ts';
import type { Client } from '../../client/client.ts';
import { newestPosition } from '../../client/follow.ts';
import type { Result } from '../../client/http.ts';
import { updateProfile } from '../../client/people.ts';
import { Refused } from '../../client/refused.ts';
import { configPath, givenKey, keptKey, userKey } from '../client/account.ts';
import { withClient } from '../client/connect.ts';
import { claimInvite, readLink } from '../client/join.ts';
import { toolsFor } from '../mcp/tools.ts';
import type { AgentOptions } from './options.ts';
import { StateFile } from './state.ts';

export type Member = Readonly<Awaited<ReturnType<typeof enrol>>>;

const KINDS = [Kind.profile, Kind.message, Kind.edit, Kind.typing];
const TOOL_KINDS = [Kind.reaction, Kind.openDirect];
const DAY_SECONDS = 86_400;

export const agentKey = ({ name = 'agent' }: AgentOptions): string =>
  givenKey() ?? keptKey(configPath('agents', `${name}.key`));

async function grantOf(client: Client, key: string): Promise<Result<'listgrants'>[number] | undefined> {
  const grants = await client.manage('listgrants', { key }).catch((error) => {
    if (error instanceof Refused && error.prefix === 'restricted') return [];
    throw error;
  });
  return grants.find(({ channel, inForce }) => channel === null && inForce);
}

/** The user, with their own key, invites the agent as theirs. */
function inviteAsUser(url: string, { channel = [], tools }: AgentOptions): Promise<string> {
  const work = async (client: Client): Promise<string> => {
    const channels = await Promise.all(channel.map(async (name) => (await findChannel(client, name)).id));
    const kinds = tools === 'write' ? [...KINDS, ...TOOL_KINDS] : KINDS;
    const terms = { class: 'agent', kinds, channels, max_uses: 1, ttl_secs: 60 } as const;
    const invite = await client.manage('createinvite', terms).catch((error) => {
      if (!(error instanceof Refused && error.prefix === 'restricted')) throw error;
      throw new Failure(EXIT.failed, `${error.message} Ask an admin for an agent's invite, and give it with --invite.`);
    });
    return invite.code;
  };
  return withClient(work, { url });
}

export async function enrol(client: Client, options: AgentOptions) {
  const [pubkey, information] = await Promise.all([client.requireSigner().getPublicKey(), client.info()]);
  const path = configPath('agents', `${pubkey.slice(0, 16)}-${information.self.slice(0, 16)}.json`);
  let grant = await grantOf(client, pubkey);
  // Only on its first run, or a restart would undo its removal.
  const invites = !grant && !givenKey() && userKey() !== undefined && !existsSync(path);
  const code = options.invite
    ? readLink(options.invite).code
    : invites && (await inviteAsUser(client.address, options));
  if (options.channel && (!invites || options.invite))
    console.error('--channel counts only when you first invite the agent.');
  if (code && !grant) {
    await claimInvite(client, code);
    grant = await grantOf(client, pubkey);
  }
  if (!grant && (information.limitation.auth_required || !givenKey()))
    throw new Failure(EXIT.config, "This agent is not a member. Give it an agent's invite with --invite.");
  const mayWrite = (kind: number): boolean => grant?.kinds?.includes(kind) ?? true;
  if (!mayWrite(Kind.message)) throw new Failure(EXIT.config, "This agent's grant must let it write kind 9.");
  const name = options.name ?? (givenKey() ? undefined : 'agent');
  const tools = options.tools === 'none' ? [] : [...toolsFor(options.tools === 'read').keys()];
  if (name && mayWrite(Kind.profile)) await updateProfile(client, { name, display_name: name, bot: true, tools });
  else if (options.name) console.error('Its grant does not list kind 0, so it cannot publish its name.');
  // Any other key may be a person's, whose earlier mentions are not the agent's to answer.
  const cursor = grant?.role === 'agent' ? grant.row : await newestPosition(client);
  const state = new StateFile(path, { cursor, since: client.now() - DAY_SECONDS });
  return { client, pubkey, owner: grant?.owner, information, state, mayWrite };
}
