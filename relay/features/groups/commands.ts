import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { notBarred, proofOfWork } from '../../core/admission/rules.ts';
import { type CommandDefinition, inChannel } from '../../core/commands/command.ts';
import { hideDirect, openDirect, widenDirect } from './direct.ts';
import { createGroupInvite, joinGroup, leaveGroup } from './joining.ts';
import { createGroup, deleteGroup, editGroup } from './lifecycle.ts';
import { deleteEvents, namesOnlyCode, putUser, removeUser, setPins, withdrawInvite } from './moderation.ts';

const NIP29 = { kept: true, changesAccess: true } as const;

export const COMMANDS: readonly CommandDefinition[] = [
  // NIP-29 reserves the whole range. The definitions after this one take its place for their kinds.
  {
    ...NIP29,
    kinds: Array.from({ length: Kind.joinGroup - Kind.putUser }, (_, i) => Kind.putUser + i),
    plan: ({ event }) => new Refusal('unsupported', `kind ${event.kind} is no NIP-29 action`),
    except: [notBarred],
  },
  { ...NIP29, kinds: [Kind.createGroup], plan: createGroup, also: [proofOfWork] },
  { ...NIP29, kinds: [Kind.editGroup], plan: inChannel(editGroup) },
  { ...NIP29, kinds: [Kind.deleteGroup], plan: inChannel(deleteGroup) },
  { ...NIP29, kinds: [Kind.putUser], plan: inChannel(putUser) },
  { ...NIP29, kinds: [Kind.removeUser], plan: inChannel(removeUser) },
  { ...NIP29, kinds: [Kind.deleteEvent], plan: inChannel(deleteEvents) },
  { ...NIP29, kinds: [Kind.setPins], plan: inChannel(setPins) },
  { ...NIP29, kinds: [Kind.createInvite], plan: inChannel(createGroupInvite) },
  { ...NIP29, kinds: [Kind.joinGroup], plan: inChannel(joinGroup), except: [notBarred], refusesRepeat: true },
  { ...NIP29, kinds: [Kind.leaveGroup], plan: inChannel(leaveGroup), except: [notBarred] },
  { kinds: [Kind.deletion], when: namesOnlyCode, plan: inChannel(withdrawInvite), changesAccess: true },
  { kinds: [Kind.openDirect], plan: openDirect },
  { kinds: [Kind.widenDirect], plan: inChannel(widenDirect) },
  { kinds: [Kind.hideDirect], plan: inChannel(hideDirect) },
];
