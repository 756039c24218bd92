import { Kind } from '../../../schema/kinds.ts';
import type { Feature } from '../../core/feature.ts';
import { inviteOnRequest } from './invite-request.ts';

export const members: Feature = {
  name: 'members',
  onRequest: { kind: Kind.inviteCode, make: inviteOnRequest },
};
