// An ACP agent that does what the words of its message say. It logs each prompt to the file in its first argument.
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';

const [log, always] = process.argv.slice(2);
const [cancelled, servers] = [new Set(), new Map()];

async function answer({ params: { sessionId, prompt }, client }) {
  const at = performance.timeOrigin + performance.now();
  const text = prompt.at(-1).text.replace(/nostr:npub1\w+\s*/g, '');
  const again = existsSync(log) && text.includes('once') && readFileSync(log, 'utf8').includes(JSON.stringify(text));
  const given = { key: process.env.NOSTR_SECRET_KEY, servers: servers.get(sessionId) };
  appendFileSync(log, `${JSON.stringify({ at, sessionId, text, setting: prompt[0].text, ...given })}\n`);
  const update = (fields) => client.notify('session/update', { sessionId, update: fields });
  const say = (words) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: words } });
  cancelled.delete(sessionId);
  await say(`re ${text}`);
  if (always) await say(` ${always}`);
  if (text.includes('exit') && !again) process.exit(1);
  if (text.includes('throw')) throw new Error('the password is hunter2');
  for (let i = 0; text.includes('hold') && !existsSync(`${log}.go`); i++) {
    if (cancelled.has(sessionId)) return { stopReason: 'cancelled' };
    await sleep(100).then(() => i < 30 && say('.'));
  }
  if (text.includes('ask')) {
    await update({ sessionUpdate: 'tool_call', toolCallId: 't', title: 'Run a command', rawInput: { line: 'rm ```' } });
    const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({ optionId: kind, name: kind, kind }));
    const { outcome } = await client.request('session/request_permission', {
      sessionId,
      toolCall: { toolCallId: 't' },
      options,
    });
    await say(outcome.optionId ?? outcome.outcome);
  }
  return { stopReason: 'end_turn' };
}

acp
  .agent({ name: 'scripted' })
  .onRequest('initialize', () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest('session/new', ({ params }) => {
    const sessionId = randomUUID();
    servers.set(sessionId, params.mcpServers);
    return { sessionId };
  })
  .onRequest('session/prompt', answer)
  .onNotification('session/cancel', ({ params }) => void cancelled.add(params.sessionId))
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)))
  .closed.then(() => process.exit());
