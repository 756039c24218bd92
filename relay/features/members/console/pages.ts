import type { Pages } from '../../../console/app/client/page-entry.ts';
import { lazy } from '../../../console/app/ui/lazy.tsx';

export const pages: Pages = {
  people: { view: lazy(async () => (await import('./people.tsx')).People), needs: 'moderate', label: 'People' },
  invites: { view: lazy(async () => (await import('./invites.tsx')).Invites), needs: 'manage', label: 'Invites' },
  access: { view: lazy(async () => (await import('./access.tsx')).Access), needs: 'moderate', label: 'Access' },
  moderation: { view: lazy(async () => (await import('./queue.tsx')).Queue), needs: 'moderate', label: 'Moderation' },
  invite: { view: lazy(async () => (await import('./join.tsx')).Invite) },
  claim: { view: lazy(async () => (await import('./join.tsx')).Claim) },
};
