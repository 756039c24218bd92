import { expect, test } from 'vitest';
import { readDefinition } from './index.ts';
import { nextTick } from './schedule.ts';

const step = (fields: string, trigger = '{on: message_posted}') =>
  `name: x\ntrigger: ${trigger}\nsteps:\n  - id: a\n    ${fields.replaceAll('|', '\n    ')}\n`;
const SAY = 'action: send_message|text: hi';
const CALL = 'action: call_webhook|url: https://example.com/';

test.each([
  ['', 1, 'a definition is a mapping'],
  ['name: x\nname: y', 2, 'unique'],
  ['name: x\n---\nname: y', 2, 'one definition'],
  ['```yaml\nname: x\n```', 1, 'Markdown fence'],
  ['name:\u00a0x\nsteps: []', 1, 'no-break space'],
  [step('action: explode').replaceAll('\n', '\r'), 5, 'steps[0].action'],
  ['a: &a [1]\nb: *a', 2, 'aliases'],
  ['#'.repeat(40_000), 1, '32768 characters'],
  ['['.repeat(30_000), 1, ''],
  ['name: x\ntrigger: {on: webhook}\nsteps: []', 3, 'it needs a step'],
  [step('action: explode'), 5, 'steps[0].action: it must be one of "send_message"'],
  [step('action: send_message'), 4, 'steps[0].text: it needs a value'],
  [step('action: send_message|text: {{trigger.text}}'), 6, 'must be in quotes'],
  [step('action: send_message|text: Fixed in #42'), 6, 'quotes'],
  [step('action: send_message|text: Ask in #日本'), 6, 'quotes'],
  [step('action: send_message|text: &nbsp; hi'), 6, 'begins with ! or &'],
  [step(`${SAY}|if: ! trigger_is_reply`), 7, 'begins with ! or &'],
  [step(`${SAY}|if: !trigger_is_reply && true`), 7, 'begins with ! or &'],
  [step(`${CALL}|body: {id: 1234567890123456789}`), 7, 'would be read as 1234567890123456800'],
  [step(`${CALL}|body: [0, 0.5, 01234]`), 7, '01234 would be read as 1234'],
  [step('action: send_message|text: "{{secrets.A}}"'), 6, 'only call_webhook'],
  [step(`${SAY}|channel: other`), 7, 'own channel'],
  [`${step(SAY)}  - {id: a, action: delay, duration: 1s}`, 7, 'an earlier step has this id'],
  [step(`${SAY}|if: trigger_txet == 'a'`), 7, 'trigger_txet is unknown'],
  [step(`${SAY}|if: steps_a_output_sent`), 7, 'steps_a_output_sent is unknown'],
  [step(`${SAY}|if: false && nope(1)`), 7, 'no function nope'],
  [step(`${SAY}|if: trigger_text`), 7, 'true or false'],
  [step(`${SAY}|if: trigger_text > 1`), 7, 'overload'],
  [step(`${SAY}|if: trigger_text.matches('(')`), 7, 'regexp'],
  [step(`${SAY}|if: 1 &&& 2`), 7, 'at column 3'],
  [step(`${SAY}|if: "['a'].all(x, x + x == 'b')"`), 7, 'inside a loop'],
  [step(`${SAY}|if: ${'true && '.repeat(600)}true`), 7, '4096 bytes'],
  [step('action: send_message|text: a {{trigger.pull_request.title}}'), 6, 'this trigger has only text, author'],
  [step('action: send_message|text: a {{trigger.author.name}}', '{on: webhook}'), 6, 'trigger.input_author'],
  [step('action: send_message|text: a {{steps.a.output.sent}}'), 6, 'no earlier step has the id a'],
  [step('action: send_message|text: a {{triger.text}}'), 6, 'is no template'],
  [step(`${CALL}|headers: {a: "{{trigger_text}}"}`), 7, 'is no template'],
  [`${step(CALL)}  - {id: b, action: send_message, text: "{{steps.a.output.json}}"}`, 7, 'has status, body'],
  [step(`${SAY}|if: trigger.pull_request.merged`), 7, 'this trigger has only'],
  [step(`${SAY}|if: steps.a.sent`), 7, 'steps.a.sent is unknown'],
  [step(`${SAY}|if: trigger.text > 1`), 7, 'overload'],
  [step('action: delay|duration: 5'), 6, 'with its unit'],
  [step('action: delay|duration: 999d'), 6, '366 days'],
  [step('action: request_approval|from: "@boss"|message: m'), 6, 'any, or one public key'],
  [step('action: add_reaction|emoji: x', '{on: webhook}'), 5, 'no message to answer'],
  [step('action: call_webhook|url: https://{{trigger.text}}/'), 6, 'before its path'],
  [step('action: call_webhook|url: https://example.com{{trigger.text}}'), 6, 'before its path'],
  [step(`${CALL}|body: '{"n": {{trigger.text}}}'`), 7, 'inside quotes'],
  [step(`${CALL}|headers: {Host: a}`), 7, 'cannot set this header'],
  [step(SAY, '{on: schedule}'), 2, 'exactly one'],
  [step(SAY, '{on: schedule, interval: 59s}'), 2, '60 seconds'],
  [step(SAY, '{on: schedule, cron: 61 * * * *}'), 2, 'trigger.cron'],
  [step(SAY, '{on: schedule, cron: 0 0 30 2 *}'), 2, 'never comes'],
  [step(SAY, '{on: schedule, cron: 0 0 * * *, timezone: Mars/Base}'), 2, 'trigger.timezone'],
])('fault %# is refused with its line and cause', async (source, line, cause) => {
  expect((await readDefinition(source, 'ops')).problems).toEqual([{ line, cause: expect.stringContaining(cause) }]);
});

test('a sound definition gets its defaults', async () => {
  const condition = `|if: "['a', 'b'].exists(w, str_starts_with(trigger_text, w)) && str_len(trigger_text) < 9"`;
  expect(await readDefinition(step(`action: delay|duration: 1d 1h30m # a comment${condition}`))).toMatchObject({
    definition: { enabled: true, history: 'summary', steps: [{ duration: 91_800 }] },
  });
});

test('a schedule keeps to its zone, and fires once on the days when the clocks change', () => {
  const trigger = { on: 'schedule', cron: '30 2 * * *', timezone: 'Europe/Berlin' } as const;
  const two = (from: string) => {
    const first = nextTick(trigger, Date.parse(from)) as number;
    return [first, nextTick(trigger, first + 5) as number].map((ms) => new Date(ms).toISOString().slice(5, 16));
  };
  expect(two('2027-03-27T12:00Z')).toEqual([expect.stringMatching(/^03-28T01:/), '03-29T00:30']);
  expect(two('2027-10-30T12:00Z')).toEqual(['10-31T00:30', '11-01T01:30']);
});
