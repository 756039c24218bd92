import { Kind } from '../../../schema/kinds.ts';
import type { Feature } from '../../core/feature.ts';
import { ACCESS_METHODS } from './access-methods.ts';
import { addAccessCommands } from './cli.ts';
import { INVITE_METHODS } from './invite-methods.ts';
import { inviteOnRequest } from './invite-request.ts';
import { KEY_METHODS } from './key-methods.ts';
import { addInviteRoutes } from './routes.ts';

const methods = { ...KEY_METHODS, ...ACCESS_METHODS, ...INVITE_METHODS };

type MembersMethods = typeof methods;
declare module '../../core/management/methods.ts' {
  interface Methods extends MembersMethods {}
}

export const members: Feature = {
  name: 'members',
  onRequest: { kind: Kind.inviteCode, make: inviteOnRequest },
  methods,
  routes: addInviteRoutes,
  information: () => ({ supported_nips: [43, 56], supported_extensions: ['invites'] }),
  cli: addAccessCommands,
};
