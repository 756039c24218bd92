import * as kinds from '../../../schema/kinds.ts';
import { FEATURES } from '../../relay.ts';
import { page, table } from './markdown.ts';
import { docsOf, gaps, required } from './source.ts';

const READERS = {
  author: 'Only its author reads it.',
  recipients: 'Only the keys in its `p` tags read it.',
  both: 'Only its author and the keys in its `p` tags read it.',
};

const commands = FEATURES.flatMap((feature) => feature.commands ?? []);
const commandOf = (kind: number) => commands.findLast((command) => command.kinds.includes(kind));
const traitsOf = (kind: number) => FEATURES.findLast((feature) => feature.kinds?.[kind])?.kinds[kind];

function storageOf(kind: number): string {
  const command = commandOf(kind);
  if (command && !command.when) return command.kept ? 'command, kept' : 'command';
  if (kinds.isEphemeral(kind)) return 'ephemeral';
  if (kinds.addressOf({ kind, pubkey: '', tags: [] })) return kinds.isAddressable(kind) ? 'addressable' : 'replaceable';
  return command ? 'regular, or a command' : 'regular';
}

function rulesOf(kind: number): string {
  const { forGuests, forOwner, local } = traitsOf(kind) ?? {};
  const isAuthors = !kinds.privacyOf(kind) && kinds.partiesOf({ kind, pubkey: '', tags: [] });
  const rules = [
    kinds.isRelayOnly(kind) && "Only the community's key signs it.",
    READERS[kinds.privacyOf(kind)],
    isAuthors && 'Otherwise only its author reads it.',
    forGuests && 'A guest may send it outside their channels.',
    forOwner && 'An agent may always send it to its owner.',
    local && 'Sync leaves it out.',
  ];
  return rules.filter(Boolean).join(' ');
}

export function kindsPage(): string {
  const docs = docsOf('schema/kinds.ts#Kind');
  const named = new Map<number, string>(Object.entries(kinds.Kind).map(([name, kind]) => [kind, name]));
  const unnamed = Array.from({ length: 65_536 }, (_, kind) => kind).filter((kind) => !named.has(kind));
  for (const kind of unnamed.filter(
    (each) => (commandOf(each) && !kinds.isGroupCommand(each)) || traitsOf(each) || kinds.privacyOf(each),
  ))
    gaps.add(`the kind ${kind} has rules, and needs a name in Kind`);
  const list = (some: number[]) => new Intl.ListFormat('en-GB').format(some.map(String));
  return page(
    'Kinds',
    `Meridian takes events of any kind, and keeps them as NIP-01 says. These are the kinds that it treats in a way of its own.
A _command_ asks for a change, and is carried out only if its author's [role](access.md#roles) allows that. It is stored
as an event only where the table says that it is kept. Unless a row says otherwise, the community's
[mode](protocol.md#modes) and the event's [channel](channels.md) decide who may write and read it.`,
    table(
      ['Kind', 'Handling', 'Meaning'],
      [...named]
        .sort(([a], [b]) => a - b)
        .map(([kind, name]) => [
          String(kind),
          storageOf(kind),
          `${required(docs.get(name).text, `Kind.${name} needs a comment`)} ${rulesOf(kind)}`.trim(),
        ]),
    ),
    `Kinds ${list([...kinds.MESSAGE_KINDS])} count as messages, which can start or join a thread.`,
    `Kinds ${list(unnamed.filter(kinds.isGroupCommand))} are in NIP-29's range for moderation, and are refused.`,
    `Kinds ${list(unnamed.filter(kinds.isRelayOnly))} are reserved for the community's key.`,
  );
}
