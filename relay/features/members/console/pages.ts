import type { Pages } from '../../../console/app/client/page-entry.ts';

export const pages: Pages = {
  people: { load: async () => (await import('./people.tsx')).People, needs: 'moderate', label: 'People' },
  invites: { load: async () => (await import('./invites.tsx')).Invites, needs: 'manage', label: 'Invites' },
  access: { load: async () => (await import('./access.tsx')).Access, needs: 'moderate', label: 'Access' },
  moderation: { load: async () => (await import('./queue.tsx')).Queue, needs: 'moderate', label: 'Moderation' },
  invite: { load: async () => (await import('./join.tsx')).Invite },
  claim: { load: async () => (await import('./join.tsx')).Claim },
};
