import type { Pages } from '../../../console/app/client/page-entry.ts';
import { Access } from './access.tsx';
import { Invites } from './invites.tsx';
import { Claim, Invite } from './join.tsx';
import { People } from './people.tsx';
import { Queue } from './queue.tsx';

export const pages: Pages = {
  people: { view: People, needs: 'moderate', label: 'People' },
  invites: { view: Invites, needs: 'manage', label: 'Invites' },
  access: { view: Access, needs: 'moderate', label: 'Access' },
  moderation: { view: Queue, needs: 'moderate', label: 'Moderation' },
  invite: { view: Invite },
  claim: { view: Claim },
};
