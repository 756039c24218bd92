// The feeder's YAML file. No message quotes a value, since a password may have been put in the wrong place.
import { isNode, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { z } from 'zod';
import { unlessThrown } from '../../../schema/errors.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import {
  goesInChannels,
  isAddressable,
  isDeletion,
  isEphemeral,
  isGroupCommand,
  isRelayOnly,
  Kind,
} from '../../../schema/kinds.ts';
import { PLAIN_WORDS } from '../../../schema/validate.ts';
import { durationArgument } from '../../core/command-line/parsers.ts';
import { printable } from '../client/shown.ts';
import { covers, filterFault } from './topics.ts';

const MOST_ROUTES = 1000;
const MOST_PROBLEMS = 10;
const NO_PASSWORD = 'give the password in MQTT_PASSWORD or password_file';

/** Text that `fault` has nothing against. */
const checked = (fault: (text: string) => string | undefined) =>
  z.string().superRefine((text, context) => {
    const message = fault(text);
    if (message) context.addIssue({ code: 'custom', message });
  });

const pasted = (text: string): string | undefined =>
  /^[“”‘’„]|^\s|\s$/.test(text) ? 'it has curly quotes or a stray space around it' : undefined;

const text = checked(pasted).min(1);

function brokerFault(address: string): string | undefined {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url?.hostname || !/^(mqtt|ws)s?:$/.test(url.protocol))
    return 'an address that begins with mqtt://, mqtts://, ws:// or wss:// is needed';
  return url.username || url.password ? `give the user in username, and ${NO_PASSWORD}` : undefined;
}

const seconds = z.string().transform((duration, context) => {
  const read = unlessThrown(() => durationArgument(duration));
  if (read === undefined) context.addIssue({ code: 'custom', message: 'a time such as 30s or 5m is needed' });
  return read ?? z.NEVER;
});

const isKept = (kind: number): boolean =>
  goesInChannels(kind) && ![isEphemeral, isAddressable, isDeletion, isGroupCommand, isRelayOnly].some((is) => is(kind));

const kind = checked((digits) =>
  /^\d+$/.test(digits) && Number(digits) <= 65_535 && isKept(Number(digits))
    ? undefined
    : 'the number of a kind of which a channel keeps every event is needed, such as 9',
).transform(Number);

const route = z
  .strictObject({
    topic: checked((filter) => pasted(filter) ?? filterFault(filter)),
    channel: checked((name) => (name ? pasted(name) : 'a name is needed, with no # before it')),
    as: z.enum(['events', 'volatile', 'conflated']).default('events'),
    kind: kind.optional(),
    stream: text.optional(),
    sealed: z.stringbool('true or false is needed').default(false),
    qos: z.enum(['0', '1'], 'it must be 0 or 1').optional(),
    drop_repeats: seconds.optional(),
    drop_unchanged: seconds.optional(),
  })
  .superRefine(({ as, kind, stream, sealed }, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
    const needsStream = 'it needs "as: volatile" or "as: conflated"';
    if (as === 'events' && stream) refuse('stream', needsStream);
    if (as === 'events' && sealed) refuse('sealed', needsStream);
    if (as !== 'events' && !stream) refuse('stream', "the stream's name is needed");
    if (as !== 'events' && kind !== undefined) refuse('kind', 'a stream has no kind');
  })
  .transform(({ kind = Kind.message, qos, ...rest }) => ({
    ...rest,
    kind,
    qos: Number(qos ?? rest.as === 'events') as 0 | 1,
    levels: rest.topic.split('/'),
  }));

export type Route = z.output<typeof route>;

function routeFault(route: Route, earlier: Route[]): [string, string] | undefined {
  if (earlier.some(({ levels }) => covers(levels, route.levels)))
    return ['topic', 'an earlier route takes all of these topics. Put the narrower one first'];
  const twin = earlier.find(({ channel, stream }) => stream && channel === route.channel && stream === route.stream);
  if (twin && (twin.as !== route.as || twin.sealed !== route.sealed))
    return ['stream', 'an earlier route writes this stream with another "as" or "sealed"'];
  return undefined;
}

const schema = z
  .strictObject({
    broker: checked((address) => pasted(address) ?? brokerFault(address)),
    version: z.enum(['5', '3.1.1']).default('5'),
    client_id: text.optional(),
    username: text.optional(),
    password: z.never(NO_PASSWORD).optional(),
    password_file: text.optional(),
    ca_file: text.optional(),
    cert_file: text.optional(),
    key_file: text.optional(),
    state_dir: text.optional(),
    routes: z.array(route).min(1).max(MOST_ROUTES),
  })
  .superRefine(
    (config, context) => {
      const refuse = (path: PropertyKey[], message: string): void =>
        context.addIssue({ code: 'custom', path, message });
      for (const key of ['ca_file', 'cert_file', 'key_file'] as const)
        if (config[key] && !/^(mqtt|ws)s:/i.test(config.broker))
          refuse([key], 'it needs a broker at mqtts:// or wss://');
      if (!config.cert_file !== !config.key_file)
        refuse([config.cert_file ? 'cert_file' : 'key_file'], 'cert_file and key_file go together');
      for (const [i, route] of config.routes.entries()) {
        const fault = routeFault(route, config.routes.slice(0, i));
        if (fault) refuse(['routes', i, fault[0]], fault[1]);
      }
    },
    { when: ({ issues }) => issues.length === 0 },
  );

export type Config = z.output<typeof schema>;

/** Throws a `Failure` with a line for each problem, which begins with `name`. */
export function readConfig(bytes: Uint8Array, name: string): Config {
  const source = new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
  const lineCounter = new LineCounter();
  // Every value is text until the schema says otherwise, so a channel may be called 007 or no.
  const document = parseDocument(source, { schema: 'failsafe', lineCounter, prettyErrors: false, logLevel: 'silent' });
  const fail = (problems: [offset: number, cause: string][]): never => {
    const lines = problems.map(
      ([offset, cause]) => `${name}, line ${lineCounter.linePos(offset).line || 1}: ${cause}.`,
    );
    throw new Failure(EXIT.config, printable(lines.slice(0, MOST_PROBLEMS).join('\n')));
  };
  const refuse = (pattern: RegExp, cause: string): void => {
    const found = pattern.exec(source);
    if (found) fail([[found.index, cause]]);
  };
  refuse(/\0|^[^#\n]*\ufffd/m, 'the file must be saved as UTF-8');
  refuse(/^[ -]*(\w+: *)?\u00a0/m, 'a no-break space stands where YAML needs a plain one');
  refuse(/^```/m, 'remove the Markdown fence');
  for (const { pos, code, message } of [...document.errors, ...document.warnings])
    fail([[pos[0], code === 'MULTIPLE_DOCS' ? 'a file holds one feeder' : message.replace(/: .*/s, '')]]);
  const offsets = new Map<unknown, number>();
  visit(document, {
    Alias: (_, { range }) => fail([[range?.[0] ?? 0, 'a value that begins with * must be in quotes']]),
    Pair: (_, { key, value }) => void (isScalar(key) && offsets.set(value, key.range?.[0] ?? 0)),
  });
  const offsetOf = (path: readonly PropertyKey[]): number => {
    const node = document.getIn(path, true);
    if (isNode(node)) return offsets.get(node) ?? node.range?.[0] ?? 0;
    return path.length > 0 ? offsetOf(path.slice(0, -1)) : 0;
  };

  const { data, error } = schema.safeParse(document.toJS(), PLAIN_WORDS);
  if (data) return data;
  return fail(
    error.issues.map((issue) => {
      const unknown = issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [];
      const key = unknown.length === 0 && issue.path.findLast((part) => typeof part === 'string');
      const cause = issue.path.length + unknown.length === 0 ? 'broker and routes are needed' : issue.message;
      return [offsetOf([...issue.path, ...unknown]), key ? `${key}: ${cause}` : cause];
    }),
  );
}
