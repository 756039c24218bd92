import fc from 'fast-check';
import { expect, test } from 'vitest';
import { newKey } from '../test/support/keys.ts';
import { deletionDraft, editDraft, mentionOf, messageDraft, reactionDraft } from './compose.ts';
import { Conversation } from './conversation.ts';

const [ann, bob] = [newKey(), newKey()];
// The clocks run backwards, so only the numbers give the order.
let clock = 2_000_000_000;
const sign = (key, draft) => key.sign({ ...draft, created_at: clock-- });

const question = sign(ann, messageDraft({ channel: 'g', text: `Ready, ${mentionOf(bob.pubkey)}?` }));
const answer = sign(bob, messageDraft({ channel: 'g', text: 'Yes', replyTo: question }));
const thanks = sign(ann, messageDraft({ channel: 'g', text: 'Good', replyTo: answer }));
const spam = sign(bob, messageDraft({ channel: 'g', text: 'Buy' }));
const party = sign(bob, reactionDraft('g', question, '🎉'));
const log = [
  ...[question, answer, thanks, spam, party],
  ...['one', 'two', 'three'].map((text) => sign(bob, editDraft('g', answer.id, text))),
  sign(bob, reactionDraft('g', question, '+')),
  sign(bob, deletionDraft('g', party, bob.pubkey)),
  sign(bob, { kind: 5, tags: [['e', question.id]] }),
  sign(ann, deletionDraft('g', spam, ann.pubkey)),
];

test("messages, edits and deletions fold to the relay's order, however they arrive", () => {
  fc.assert(
    fc.property(fc.shuffledSubarray(log, { minLength: log.length }), (events) => {
      const conversation = new Conversation();
      for (const event of [...events, ...events]) {
        conversation.add(event, log.indexOf(event) + 1);
        conversation.messages();
      }
      const [first, ...replies] = conversation.messages();
      expect(replies.map(({ text, root }) => [text, root])).toEqual([
        ['three', question.id],
        ['Good', question.id],
      ]);
      expect([first.event, first.replies, [...first.reactions.keys()]]).toEqual([question, [answer, thanks], ['👍']]);
    }),
    { seed: 21 },
  );
});

test('a message notifies those whom it mentions and answers', () => {
  expect(question.tags).toContainEqual(['p', bob.pubkey]);
  expect(answer.tags).toContainEqual(['p', ann.pubkey]);
});

test('it can forget all but some messages, which keep their replies and those their edits', () => {
  const conversation = new Conversation();
  for (const [i, event] of log.slice(0, 8).entries()) conversation.add(event, i + 1);
  conversation.keepOnly([question.id]);
  expect(conversation.messages().map(({ text }) => text)).toEqual([question.content, 'three', 'Good']);
});
