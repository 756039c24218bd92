// An ACP agent with no model behind it. It repeats what it is told, and asks for permission if that holds the word "deploy".
import { randomUUID } from 'node:crypto';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';

async function answer({ params: { sessionId, prompt }, client }) {
  const say = (text) =>
    client.notify('session/update', {
      sessionId,
      update: { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } },
    });
  // The last block is the message. Those before it say who wrote it, and where.
  const message = prompt.at(-1).text.replace(/nostr:npub1\w+\s*/g, '');
  await say(`You said: ${message}`);
  if (message.includes('deploy')) {
    const { outcome } = await client.request('session/request_permission', {
      sessionId,
      toolCall: { toolCallId: randomUUID(), title: 'Pretend to deploy' },
      options: [
        { optionId: 'yes', name: 'Allow', kind: 'allow_once' },
        { optionId: 'no', name: 'Refuse', kind: 'reject_once' },
      ],
    });
    await say(outcome.optionId === 'yes' ? '\n\nDeployed.' : '\n\nNot deployed.');
  }
  return { stopReason: 'end_turn' };
}

acp
  .agent({ name: 'echo' })
  .onRequest('initialize', () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest('session/new', () => ({ sessionId: randomUUID() }))
  .onRequest('session/prompt', answer)
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
