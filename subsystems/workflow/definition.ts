import { z } from 'zod';
import { readPubkey } from '../../schema/keys.ts';

export const LONGEST_SOURCE = 32_768;
const MOST_STEPS = 50;

const UNITS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };
const DURATION = 'give a length of time with its unit, such as 30s, 10m, 1h30m or 3d';

const seconds = z
  .string(DURATION)
  .regex(/^(\d{1,9} ?[smhdw] ?){1,5}$/, DURATION)
  .transform((text) => [...text.matchAll(/(\d+) ?(\w)/g)].reduce((sum, [, n, unit]) => sum + +n * UNITS[unit], 0))
  .pipe(
    z
      .number()
      .min(1, 'it must be a second at least')
      .max(366 * UNITS.d, 'it may be 366 days at most'),
  );

const text = z.string({
  error: ({ input }) => (input == null ? 'it needs a value' : 'it must be text: put it in quotes'),
});
const filled = text.regex(/\S/, 'it must not be empty');
const flag = z.boolean('it must be true or false');
const condition = filled.refine((source) => Buffer.byteLength(source) <= 4096, 'it may be 4096 bytes long');

const trigger = z.discriminatedUnion('on', [
  z.strictObject({ on: z.enum(['message_posted', 'diff_posted']), filter: condition.optional() }),
  z.strictObject({ on: z.literal('reaction_added'), emoji: filled.optional(), filter: condition.optional() }),
  z.strictObject({
    on: z.literal('schedule'),
    cron: filled.max(200).optional(),
    interval: seconds.pipe(z.number().min(60, 'it must be 60 seconds at least')).optional(),
    timezone: filled.optional(),
  }),
  z.strictObject({ on: z.literal('webhook') }),
]);

const approver = text
  .nullable()
  .transform((from) => (!from || from === 'any' ? 'any' : readPubkey(from)))
  .pipe(z.string('it must be any, or one public key'));

const headerName = z
  .string()
  .regex(/^[\w-]+$/)
  .refine((name) => !/^(host|content-length|transfer-encoding|connection|idempotency-key|meridian-run)$/i.test(name));

const common = z.strictObject({
  id: text.regex(/^\w{1,64}$/, 'it must be 1 to 64 letters, digits or underscores'),
  name: text.optional(),
  if: condition.optional(),
  timeout_secs: z
    .int()
    .min(1)
    .max(366 * UNITS.d)
    .optional(),
});

const step = z.discriminatedUnion('action', [
  common.extend({
    action: z.literal('send_message'),
    text: filled,
    channel: filled.optional(),
    reply_in_thread: flag.optional(),
  }),
  common.extend({ action: z.literal('send_dm'), to: filled, text: filled }),
  common.extend({ action: z.literal('set_channel_topic'), topic: text }),
  common.extend({ action: z.literal('add_reaction'), emoji: filled }),
  common.extend({
    action: z.literal('call_webhook'),
    url: filled,
    method: text
      .toUpperCase()
      .pipe(z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']))
      .default('POST'),
    headers: z
      .record(headerName, text, {
        error: ({ code }) => (code === 'invalid_key' ? 'a workflow cannot set this header' : undefined),
      })
      .default({}),
    body: z.json().optional(),
    accept: z.array(z.int().min(300).max(599)).default([]),
    timeout_secs: z.int().min(1).max(300).default(10),
  }),
  common.extend({
    action: z.literal('request_approval'),
    from: approver,
    message: filled,
    timeout: seconds.optional(),
  }),
  common.extend({ action: z.literal('delay'), duration: seconds }),
]);

export const definitionSchema = z.strictObject(
  {
    name: filled.max(200).regex(/^[^\p{Cc}\p{Cs}]*$/u, 'it must be one line of text'),
    description: text.optional(),
    enabled: flag.default(true),
    history: z.enum(['summary', 'full']).default('summary'),
    trigger,
    steps: z.array(step).min(1, 'it needs a step').max(MOST_STEPS, `there may be ${MOST_STEPS} steps`),
  },
  'a definition is a mapping with name, trigger and steps',
);

/** As it is stored: with defaults filled in, and lengths of time in seconds. */
export type Definition = z.output<typeof definitionSchema> & {
  /** Its templates were checked, and reach into JSON. In one that was stored before they did, such a name is mere text. */
  readonly checked?: boolean;
};
export type Trigger = Definition['trigger'];
export type Step = Definition['steps'][number];
export type StepOf<Action> = Extract<Step, { action: Action }>;

export type Value = string | number | boolean;
export type Fields = Record<string, Value>;

/** A caller's fields are kept as text. Under this name is a JSON list of those that were not, for conditions. */
export const JSON_FIELDS = '.json';

/** The fields that every trigger has, with their values where it has nothing to say. */
export const BLANK_TRIGGER = {
  text: '',
  author: '',
  channel_id: '',
  timestamp: 0,
  emoji: '',
  message_id: '',
  is_reply: false,
};

/** What each action gives later steps, with the values that conditions see if it was skipped. */
export const BLANK_OUTPUTS: Record<Step['action'], Fields> = {
  send_message: { sent: false, event_id: '' },
  send_dm: { sent: false, event_id: '' },
  add_reaction: { sent: false, event_id: '' },
  set_channel_topic: { sent: false, event_id: '' },
  call_webhook: { status: 0, body: '' },
  request_approval: { approved: false, approver: '', note: '' },
  delay: {},
};

/** What templates and conditions can name. */
export interface Variables {
  readonly trigger: Fields;
  /** By step id. */
  readonly outputs: ReadonlyMap<string, Fields>;
  /** As the definition has it. */
  readonly checked?: boolean;
}

/** A scope under the flat names that conditions use. `earlier` are the steps before the one that asks. */
export function flatten({ trigger, outputs }: Variables, earlier: readonly Step[] = []): Fields {
  const named = (prefix: string, fields: Fields): [string, Value][] =>
    Object.entries(fields).map(([name, value]) => [prefix + name, value]);
  return Object.fromEntries([
    ...named('trigger_', trigger),
    ...earlier.flatMap(({ id, action }) => named(`steps_${id}_output_`, outputs.get(id) ?? BLANK_OUTPUTS[action])),
  ]);
}

export interface Problem {
  readonly line: number;
  readonly cause: string;
}

export type Reading = { definition: Definition; problems?: undefined } | { problems: Problem[] };

/** Why a step failed for good. It goes into the run's history, so it quotes no secret. */
export class StepFailure extends Error {}
