import type { Pages } from '../../../console/app/client/page-entry.ts';
import { offer } from './offers.ts';

export const pages: Pages = {
  names: { load: async () => (await import('./names.tsx')).Names, needs: 'write', label: 'Names' },
  staff: {
    load: async () => (await import('./staff.tsx')).StaffSignIn,
    label: 'Staff sign-in',
    offered: () => offer().issuer !== undefined,
  },
  sso: { load: async () => (await import('./staff.tsx')).StaffSettings, needs: 'own', label: 'Single sign-on' },
  hosting: {
    load: async () => (await import('./manage.tsx')).Hosted,
    needs: 'own',
    label: 'Hosting',
    offered: () => offer().hosting !== undefined,
  },
  register: { load: async () => (await import('./register.tsx')).Register, bare: true },
  operator: { load: async () => (await import('./operator.tsx')).Operator, bare: true },
  closed: { load: async () => (await import('./closed.tsx')).ClosedAddress, bare: true },
  welcome: { load: async () => (await import('./welcome.tsx')).Welcome },
  oidc: { load: async () => (await import('./oidc.tsx')).Returned, bare: true },
};
