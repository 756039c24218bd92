import { Kind } from '../../../schema/kinds.ts';
import type { Feature } from '../../core/feature.ts';
import { ACCESS_METHODS } from './access-methods.ts';
import { addAccessCommands } from './cli.ts';
import { COMMANDS, requestIsFresh } from './commands.ts';
import { INVITE_METHODS } from './invite-methods.ts';
import { inviteOnRequest } from './invites.ts';
import { KEY_METHODS } from './key-methods.ts';
import { addModerationRoutes } from './moderation-routes.ts';
import { listReported } from './reported.ts';
import { addInviteRoutes } from './routes.ts';
import { myStanding } from './standing.ts';

const methods = {
  ...KEY_METHODS,
  ...ACCESS_METHODS,
  ...INVITE_METHODS,
  /** Shows the events that some reports are about. @params reports */
  listreported: listReported,
  /** Gives the caller's own grants, ban and timeout, so that a client can say why it is kept out. @who Any key */
  mystanding: myStanding,
};

export { putRow } from './access-methods.ts';
export { BLOCKED_BY_SUBJECT, isBlockedByAny, readBlocks } from './blocks.ts';
export { disclosureTo, listGrants, showGrant } from './explain.ts';
export {
  checkInviter,
  checkUsable,
  countUse,
  INVALID_INVITE,
  invitedRow,
  inviteId,
  inviteMark,
  overruledScopes,
} from './invites.ts';
export { KEY_METHODS } from './key-methods.ts';
export { accessNamed, channelAccess, withChannelRows } from './programs.ts';
export { isAccused, isReportedFrom, moveReportsOut, settleReports } from './reports.ts';

export const members: Feature<typeof methods> = {
  name: 'members',
  kinds: { [Kind.report]: { forGuests: true } },
  rules: [requestIsFresh],
  commands: COMMANDS,
  onRequest: { kind: Kind.inviteCode, make: inviteOnRequest },
  methods,
  routes(app, { pod }) {
    addInviteRoutes(app, pod);
    addModerationRoutes(app, pod);
  },
  information: () => ({ supported_nips: [43, 56], supported_extensions: ['invites'] }),
  cli: addAccessCommands,
};
