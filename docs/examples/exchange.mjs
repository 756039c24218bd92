// Sends messages on one WebSocket, each after the answer to the one before, and prints both directions.
// An EVENT is signed with the hex key in NOSTR_SECRET_KEY.
//   node docs/examples/exchange.mjs ws://localhost:7447 '["EVENT",{"kind":1,"content":"hi"}]' '["REQ","a",{"kinds":[1]}]'
import { finalizeEvent } from 'nostr-tools/pure';
import WebSocket from 'ws';

const [url, ...messages] = process.argv.slice(2);
const socket = new WebSocket(url);

function sendNext() {
  if (messages.length === 0) return socket.close();
  const message = JSON.parse(messages.shift());
  if (message[0] === 'EVENT') {
    const draft = { tags: [], created_at: Math.floor(Date.now() / 1000), ...message[1] };
    message[1] = finalizeEvent(draft, Buffer.from(process.env.NOSTR_SECRET_KEY, 'hex'));
  }
  console.log('>', JSON.stringify(message));
  socket.send(JSON.stringify(message));
}

socket.on('message', (data) => {
  console.log('<', String(data));
  // Meridian opens every connection with a challenge, which a public relay's clients may ignore.
  if (JSON.parse(data)[0] !== 'EVENT') sendNext();
});
